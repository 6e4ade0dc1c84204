"""Recurrent layers in their unfused operators, and a LoD for the operators that cannot do without one."""

from __future__ import annotations

import itertools
import math
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.dispatch import mode
from paddlewheel.ir import Variable
from paddlewheel.ops.sequence.recurrent import stacked_lstm_shapes
from paddlewheel.schema import registry
from paddlewheel.schema.op import Form
from paddlewheel.transforms.exporting.rules import flat, number, ops, part, plus, reshaped, rule, size
from paddlewheel.transforms.exporting.targets import ANY, LATER


def is_dense(x: Variable) -> bool:
    """Whether nothing can have given it a LoD. Its own declaration does not tell: many operators leave that at 0."""
    program = mode.current_block().program
    ragged = {each.name for each in program.list_vars() if each.lod_level}
    for operation in program.all_operations():
        op = registry.lookup(operation.type)[0] if registry.find(operation.type) else None
        makes_one = op is not None and any(port.form is Form.RAGGED for port in op.results)
        if makes_one or (not ragged.isdisjoint(operation.reads()) and (op is None or op.lod)):
            ragged.update(operation.writes())
    return x.name not in ragged


def as_one_sequence(x: Variable) -> Any:
    return ops.lod_reset(x, ops.concat([number(each, dtypes.int32) for each in (0, size(x, 0))]))


@rule(ops.sequence_scatter, always=ANY)
def _(x: Variable, ids: Variable, updates: Variable) -> Any:
    return None if updates.lod_level else ops.sequence_scatter(x, ids, ops.lod_reset(updates, ids))


@rule(ops.get_tensor_from_selected_rows, ops.merge_selected_rows, always=ANY)
def _(x: Variable) -> Any:
    return x if x.type is Kind.LOD_TENSOR else None


@rule(ops.expand_concat_fc, always=ANY)
def _(x: list[Variable], weight: Variable, bias: Variable | None, *, fc_activation: str) -> Any:
    """The fused operator wants a LoD on each input."""
    if not any(map(is_dense, x[1:])):
        return None
    spread = [ops.sequence_expand(each, x[0]) for each in x[1:]]
    out = plus(ops.mul(ops.concat([x[0], *spread], axis=1), weight), bias)
    return out if fc_activation in ("", "identity") else getattr(ops, fc_activation)(out)


@rule(ops.fc_gru, always=ANY)
def _(x: Variable, weight_x: Variable, *others: Any, **attrs: Any) -> Any:
    """The fused operator passes over `origin_mode`."""
    return ops.gru(ops.mul(x, weight_x), *others, **attrs)[0] if attrs["origin_mode"] else None


@rule(ops.fc_lstm, always=LATER)
def _(x: Variable, weight_x: Variable, *others: Any, **attrs: Any) -> Any:
    """In 3.0 the fused operator has only the usual activations."""
    activations = [attrs[f"{each}_activation"] for each in ("gate", "cell", "candidate")]
    return None if activations == ["sigmoid", "tanh", "tanh"] else ops.lstm(ops.mul(x, weight_x), *others, **attrs)


@rule(ops.cudnn_lstm, always=LATER)
def _(x: Variable, init_h: Variable, init_c: Variable, w: Variable, *, hidden_size: int, **attrs: Any) -> Any:
    """Since 2.0 the operator of this name has other slots."""
    if isinstance(features := size(x, 2), Variable):
        return None
    ways, layers, seed = 1 + attrs["is_bidirec"], attrs["num_layers"], max(attrs["seed"], 0)
    shapes = stacked_lstm_shapes(features, hidden_size, layers, ways)
    spans = itertools.pairwise(itertools.accumulate(map(math.prod, shapes), initial=0))
    pieces = [reshaped(part(flat(w), 0, *span), shape) for span, shape in zip(spans, shapes, strict=True)]
    settings, states = {"mode": "LSTM", "hidden_size": hidden_size, "is_bidirec": attrs["is_bidirec"]}, []
    for layer in range(layers):
        if layer and attrs["dropout_prob"] and not attrs["is_test"]:
            seeding = {"seed": seed and seed + layer, "fix_seed": bool(seed)}
            x = ops.dropout(x, None, p=attrs["dropout_prob"], mode="upscale_in_train", **seeding)[0]
        weights = [pieces[2 * ways * at + each] for at in (layer, layers + layer) for each in range(2 * ways)]
        first = [part(each, 0, layer * ways, (layer + 1) * ways) for each in (init_h, init_c)]
        x, last = ops.rnn(x, first, weights, None, input_size=size(weights[0], 1), is_test=attrs["is_test"], **settings)
        states.append(last)
    return x, *(ops.concat(list(column)) for column in zip(*states, strict=True))
