"""Adding an op to a program."""

from __future__ import annotations

import contextlib
import dataclasses
from types import SimpleNamespace
from typing import Any

import numpy as np

from paddlewheel.core import dtypes, unique_name
from paddlewheel.core.errors import EnforceNotMet, InvalidArgument
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.layer_names import prefix_of_results
from paddlewheel.ir import Block, Variable, binding
from paddlewheel.ir.binding import flatten, map_operand
from paddlewheel.ir.block import shapes_are_declared
from paddlewheel.schema import UNKNOWN, Legacy, Op, Spec, registry
from paddlewheel.values.tensor import Tensor


def append(op: Op, inputs: dict[str, Any], attrs: dict[str, Any], name: str | None, out: Any, first: Any) -> Any:
    """Add the call to the current program, or to that of `first`, one of its variables, if it cannot be used here."""
    if first is not None and not (
        mode.is_static() and (first.persistable or mode.current_block().find(first.name) is not None)
    ):
        with mode.building(first.block.program):
            return _append(op, inputs, attrs, name, out)
    return _append(op, inputs, attrs, name, out)


def _append(op: Op, inputs: dict[str, Any], attrs: dict[str, Any], name: str | None, out: Any) -> Any:
    inputs = {key: map_operand(as_variable, operand) for key, operand in inputs.items()}
    attrs = {key: _attribute(op, key, value) for key, value in attrs.items()}
    if op.decomposition is not None:
        with _one_prefix(op.name, name):
            return op.decomposition(*inputs.values(), **attrs, **({} if out is None else {"out": out}))
    spelling = next((each for each in op.spellings if each.fits(attrs)), None)
    if spelling is None:
        shown = {key: attrs[key] for each in op.spellings for key in each.fixed}
        raise InvalidArgument(f"{op.name} does not support {shown}.")
    if not op.batched:
        with _one_prefix(spelling.named, name):
            return _add(op, spelling, inputs, attrs, out)
    for row in range(len(next(iter(inputs.values())))):
        picked = {key: [value[row]] if isinstance(value, list) else value for key, value in inputs.items()}
        with _one_prefix(spelling.named, name):
            _add(op, spelling, picked, attrs, None)
    return None


def _one_prefix(kind: str, name: str | None) -> contextlib.AbstractContextManager[Any]:
    if name or mode.THREAD.prefix is None:
        return mode.named(kind, name or prefix_of_results(kind))
    return contextlib.nullcontext()


def _inferred(op: Op, inputs: dict[str, Any], attrs: dict[str, Any], empty_broadcasts: bool) -> list[Any]:
    def opened(variable: Variable) -> Any:
        spec = dataclasses.replace(variable.spec, shape=tuple(size or UNKNOWN for size in variable.spec.shape))
        return SimpleNamespace(spec=spec, lod_level=variable.lod_level)

    try:
        return binding.infer(op, inputs, attrs)
    except InvalidArgument:
        if not empty_broadcasts:
            raise
    return binding.infer(op, {key: map_operand(opened, operand) for key, operand in inputs.items()}, attrs)


def _add(op: Op, spelling: Legacy, inputs: dict[str, Any], attrs: dict[str, Any], out: Any) -> Any:
    block = mode.current_block()
    variables = [variable for variable in flatten(inputs.values()) if variable is not None]
    declared = shapes_are_declared(inputs)
    try:
        specs = _inferred(op, inputs, attrs, block.program.dialect.empty_broadcasts and "elementwise_" in spelling.type)
    except (EnforceNotMet, ValueError, IndexError) as error:
        if declared:
            shown = ", ".join(f"{variable.name} {list(variable.shape)}" for variable in variables[:8])
            kind = type(error) if isinstance(error, EnforceNotMet) else InvalidArgument
            raise kind(f"In {op.name}{shown and ', given '}{shown}: {error}") from None
        if any(port.many for port in op.results):
            raise
        specs = [Spec((), variables[0].dtype)] * len(op.results)
    slots, stored = binding.spell(op, spelling, inputs, attrs, constant)
    inherits = not block.program.dialect.began_in_fluid
    stopped = inherits and (not op.differentiable or all(v.stop_gradient for v in variables))

    def result(spec: Spec, target: Variable | None = None) -> Variable:
        variable = temporary(block) if target is None else as_variable(target)
        kept_shape = variable.declared_shape
        variable.set_spec(spec)
        if not declared:
            variable.declared_shape = kept_shape
        variable.inherits_stop = stopped
        return variable

    def unused(names: tuple[str, ...]) -> dict[str, Any]:
        return {slot: result(Spec((0,), variables[0].dtype if variables else dtypes.float32)) for slot in names}

    targets = [None] * len(specs) if out is None else list(out) if op.returns_tuple else [out]
    outputs = unused(spelling.unused_before)
    results = [
        map_operand(result, spec) if target is None else result(spec, target)
        for spec, target in zip(specs, targets, strict=True)
    ]
    outputs.update(zip(spelling.out, results, strict=False), **unused(spelling.unused_after))
    outputs.update({slot: inputs[key] for key, slot in op.writes.items()})
    names = {slot: [v.name for v in flatten([content]) if v is not None] for slot, content in outputs.items()}
    block.add(spelling.type, _filled(slots), _filled(names), stored)
    return tuple(results) if op.returns_tuple else results[0] if results else None


def _filled(slots: dict[str, list[str]]) -> dict[str, list[str]]:
    return {slot: names for slot, names in slots.items() if names}


def own_block() -> Block | None:
    """Where a script that builds its own program declares state. What a captured function makes stays its layer's."""
    return mode.main_program().global_block() if mode.is_static() and not mode.is_capturing() else None


def temporary(block: Block) -> Variable:
    """A new variable with a generated name, which is `tmp_N` alone under the prefix "tmp"."""
    prefix = mode.THREAD.prefix or "tmp"
    key = prefix if prefix == "tmp" else prefix + ".tmp"
    while block.find(name := unique_name.generate(key)) is not None:  # A loaded program has such names already.
        pass
    return Variable(block, name=name)


def _attribute(op: Op, key: str, value: Any) -> Any:
    if isinstance(value, Variable):
        return value
    if isinstance(value, list | tuple) and any(isinstance(item, Variable) for item in value):
        return tuple(item if isinstance(item, Variable) else op.coerce(key, [item])[0] for item in value)
    return op.coerce(key, value)


def as_variable(tensor: Tensor) -> Variable:
    """A variable of the current program that stands for `tensor`. An eager one is adopted, or becomes a constant."""
    if isinstance(tensor, Variable):
        block = mode.current_block()
        if block.find(tensor.name) is not None:
            return tensor
        if tensor.persistable:  # Layers are often made under one program and used under another.
            return tensor.copy_to(block.program.global_block())
        raise InvalidArgument(
            f"The variable {tensor.name!r} belongs to another program, or to a branch or loop body that has ended."
        )
    if mode.THREAD.adopt is not None:
        return mode.THREAD.adopt(tensor)
    reason = vars(tensor).get("_left_out") or vars(mode.main_program()).get("_left_out")
    if reason and mode.main_program().dialect.is_fluid:
        raise InvalidArgument(f"The eager tensor {tensor.name!r} would be frozen as a constant of the program.", reason)
    if not tensor.stop_gradient:
        raise InvalidArgument(
            f"The eager tensor {tensor.name!r} needs gradients, so it cannot become a constant of a program.",
            hint="Create layers after paddle.enable_static(), or use paddle.jit.to_static.",
        )
    return constant(tensor.numpy())


def constant(value: Any, like: Variable | None = None) -> Variable:
    """A variable that holds a number or an array, in the type of `like` if that is given."""
    array = np.asarray(value)
    plain = not isinstance(value, np.ndarray)
    dtype = dtypes.as_dtype(array.dtype) if like is None else like.dtype
    if plain and like is None:
        dtype = {"i": dtypes.int32, "f": dtypes.float32}.get(array.dtype.kind, dtype)
    full: Any = registry.lookup("fill_constant" if plain and not array.ndim else "assign_value")[0]
    with mode.named(full.types[0]):
        if plain and not array.ndim:
            variable: Variable = full(shape=[1], value=value, dtype=dtype)
        else:
            variable = full(values=array.astype(dtype.numpy), shape=array.shape, dtype=dtype)
    return variable
