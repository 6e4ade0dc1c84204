"""Edits of a saved model. Each gives a new model, whose program one of the transforms has changed."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import NotFound
from paddlewheel.formats import export, variables
from paddlewheel.formats.model import Model
from paddlewheel.ir import Program
from paddlewheel.transforms import cutting, half_precision, reshaping


def _marked(
    model: Model, program: Program, values: Mapping[str, Any], inputs: Sequence[str] = (), outputs: Sequence[str] = ()
) -> Model:
    stored = [variable.name for variable in variables.stored_variables(program)]
    export.mark_feeds(program, inputs if outputs else model.feed_names)
    export.mark_fetches(program, outputs or model.fetch_names)
    info = {name: model.info[name] for name in stored if name in model.info}
    return dataclasses.replace(model, program=program, parameters={name: values[name] for name in stored}, info=info)


def cut(model: Model, starts: Sequence[str] = (), ends: Sequence[str] = (), exposed: Sequence[str] = ()) -> Model:
    """`starts` become inputs, `ends` take the place of the outputs, and `exposed` are outputs after those."""
    program, inputs = export.without_markers(model.program), model.feed_names
    for name in (*ends, *exposed):
        cutting.require_value(program, name)
    outputs = list(dict.fromkeys(ends)) or model.fetch_names
    outputs += [name for name in dict.fromkeys(exposed) if name not in outputs]
    if starts or ends:
        program, inputs = cutting.cut(program, inputs, starts, outputs)
    return _marked(model, program, model.parameters, inputs, outputs)


def reshaped(model: Model, shapes: Mapping[str, Sequence[int]]) -> Model:
    if unknown := [name for name in shapes if name not in model.feed_names]:
        raise NotFound(f"The model has no input named {unknown[0]!r}; its inputs are {model.feed_names}.")
    return _marked(model, reshaping.with_input_shapes(export.without_markers(model.program), shapes), model.parameters)


def stored_in(model: Model, half: DType) -> Model:
    program, values = export.without_markers(model.program), dict(model.parameters)
    half_precision.store_weights(program, values, half)
    return _marked(model, program, values)


def computing_in(model: Model, half: DType, white: Collection[str], black: Collection[str], keep_ends: bool) -> Model:
    program, values = export.without_markers(model.program), dict(model.parameters)
    if not keep_ends:
        half_precision.narrow_ends(program, model.feed_names, model.fetch_names, half)
    for name in model.feed_names:
        program.global_block().var(name).is_data = True
    half_precision.compute_layers(program, values, half, model.fetch_names, white, black)
    return _marked(model, program, values)
