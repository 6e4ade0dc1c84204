"""Declaring other shapes for a program's inputs, and inferring again those of the values that follow."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import EnforceNotMet, InvalidArgument
from paddlewheel.ir import Block, Operation, Program, Variable, binding
from paddlewheel.ir.block import shapes_are_declared
from paddlewheel.ops.creation import copies
from paddlewheel.schema import Spec
from paddlewheel.schema.op import Form

_FAILURES = (EnforceNotMet, ValueError, IndexError, RuntimeError)
_MOST_SIZES = 16  # A value with more elements is no list of sizes.
_PICKERS = ("slice", "strided_slice", "gather", "split", "cast")  # An open size stays -1 through these.


def _in_order(block: Block) -> Iterator[Operation]:
    for operation in block.operations:
        yield from [operation] if operation.sub_block is None else _in_order(operation.sub_block)


def _following(program: Program, names: set[str]) -> set[str]:
    """These names, and those of all values that are computed from them. A loop takes more than one round."""
    operations, count = list(program.all_operations()), 0
    while count < (count := len(names)):
        for operation in operations:
            if not names.isdisjoint(operation.reads()):
                names = names.union(operation.writes())
    return names


class _Sizes:
    """The small values that follow from shapes and constants alone, such as the target of a reshape."""

    def __init__(self) -> None:
        self._known: dict[str, torch.Tensor] = {}
        self._partly: dict[str, torch.Tensor] = {}

    def _attribute(self, call: binding.Call, name: str, given: Any) -> Any:
        if isinstance(given, Variable) and given.name in self._known:
            return call.op.coerce(name, self._known[given.name])
        if isinstance(given, tuple) and given and isinstance(given[0], Variable):
            return tuple(self._known[each.name].item() if each.name in self._known else each for each in given)
        return given

    def infer(self, operation: Operation) -> dict[str, Spec]:
        call, inputs, given = binding.resolved(operation)
        if not shapes_are_declared(inputs):
            return {}
        attrs = {name: self._attribute(call, name, value) for name, value in given.items()}
        specs = _by_name(operation, call, binding.infer(call.op, inputs, attrs))
        if all(0 <= spec.numel <= _MOST_SIZES for spec in specs.values()):
            self._compute(operation, call, inputs, attrs)
        return specs

    def _compute(self, operation: Operation, call: binding.Call, inputs: dict[str, Any], attrs: dict[str, Any]) -> None:
        op, read = call.op, set(operation.reads())
        if op is copies.shape:
            self._note(operation.output("Out")[0], torch.tensor(inputs["input"].declared_shape, dtype=torch.int32))
            return
        is_pure = (
            not op.effects and not op.writes and all(each.form is Form.DENSE for each in (*op.inputs, *op.results))
        )
        unknown = read - self._known.keys()
        picks = operation.type in _PICKERS and unknown <= self._partly.keys() & set(operation.input("X") or read)
        if is_pure and (not unknown or picks) and not any(map(_is_open, attrs.values())):
            values = collections.ChainMap(self._known, self._partly)
            found = op.kernel(*(binding.map_operand(lambda v: values[v.name], x) for x in inputs.values()), **attrs)
            for name, value in _by_name(operation, call, found if op.returns_tuple else [found]).items():
                self._note(name, value.cpu(), may_be_open=bool(unknown))

    def _note(self, name: str, value: torch.Tensor, may_be_open: bool = True) -> None:
        (self._partly if may_be_open and bool((value < 0).any()) else self._known)[name] = value

    def forget(self, name: str) -> None:
        self._known.pop(name, None)
        self._partly.pop(name, None)


def _is_open(attribute: Any) -> bool:
    return any(isinstance(each, Variable) for each in (attribute if isinstance(attribute, tuple) else [attribute]))


def _by_name(operation: Operation, call: binding.Call, results: Sequence[Any]) -> dict[str, Any]:
    return {
        name: item
        for slot, result in zip(call.spelling.out, results, strict=False)
        for name, item in zip(operation.output(slot), binding.flatten([result]), strict=False)
        if item is not None
    }


def _has_rule(operation: Operation) -> bool:
    """Old files declare shapes that no rule accepts."""
    try:
        return bool(operation.block.inferred_outputs(operation))
    except _FAILURES:
        return False


def with_input_shapes(program: Program, shapes: Mapping[str, Sequence[int]]) -> Program:
    """A copy whose inputs have these shapes, in which -1 is an open size. The operations stay as they are."""
    twin = program.clone()
    before, changed = twin.clone(), set()
    for name, shape in shapes.items():
        variable = twin.global_block().var(name)
        if len(shape) != variable.ndim:
            raise InvalidArgument(
                f"The input {name!r} has the shape {list(variable.shape)}, so {list(shape)} has another rank."
            )
        if any(old not in (-1, new) for old, new in zip(variable.shape, shape, strict=True)):
            changed.add(name)
        variable.set_shape(shape)
    # What was declared for an open size holds for each fixed one, and may say more than the rules can.
    outdated, affected = _following(twin, changed) - set(shapes), _following(twin, set(shapes))
    operations = list(_in_order(twin.global_block()))
    writers = collections.Counter(name for operation in operations for name in operation.writes())
    single = set()
    for variable in twin.list_vars():
        shape = variable.declared_shape or ()
        if variable.name in outdated and shape and shape[0] and not variable.persistable:
            single.update([variable.name] * (shape == (1,)))
            variable.set_shape(shape if shape == (1,) and writers[variable.name] > 1 else [-1] * len(shape))
    sizes = _Sizes()
    for operation, former in zip(operations, _in_order(before.global_block()), strict=True):
        try:
            specs = sizes.infer(operation)
        except _FAILURES as error:
            is_fixed = all(operation.block.var_recursive(name).spec.numel >= 0 for name in operation.reads())
            if is_fixed and not affected.isdisjoint(operation.reads()) and _has_rule(former):
                raise InvalidArgument(f"The shapes {dict(shapes)} do not fit {operation.describe()}: {error}") from None
            continue
        for name, spec in specs.items():
            variable = operation.block.var_recursive(name)
            if writers[name] > 1 or variable.persistable:
                sizes.forget(name)
            elif name in affected and variable.type is Kind.LOD_TENSOR and variable.declared_shape is not None:
                if spec.ndim == variable.ndim:
                    pairs = zip(spec.shape, variable.declared_shape, strict=True)
                    variable.set_shape([new if new >= 0 else old for new, old in pairs])
                elif not spec.shape and name in single:  # Up to Paddle 2.4, a number has the shape [1].
                    variable.set_shape([1])
    twin.changed()
    return twin
