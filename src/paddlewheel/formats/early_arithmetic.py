"""Operators that meant something else to the release that wrote a ProgramDesc, read as steps that mean the same in all.

Before 2.5 the quotient of integers is cut towards zero, before 2.0 their remainder has the sign of the left operand,
and before 3.0 floats that are less than 1e-8 apart are equal.
"""

from __future__ import annotations

from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.ir import Operation, Program, Variable

_TYPES = ("elementwise_floordiv", "elementwise_mod", "equal", "not_equal")
_NEARNESS = {dtypes.float32: "less_equal", dtypes.float64: "less_than", dtypes.bfloat16: "less_than"}


class _Steps:
    """The operations that take the place of one. Each gives a value of the result's shape."""

    def __init__(self, original: Operation, out: Variable) -> None:
        self._original, self._out = original, out
        self._operations: list[Operation] = []

    def add(self, type_: str, dtype: DType, *operands: Variable, **attrs: Any) -> Variable:
        block, out = self._original.block, self._out
        number = len(block.vars)
        while block.find(name := f"{out.name}@EARLY{number}") is not None:
            number += 1
        result: Variable = block.create_var(name, shape=out.declared_shape, dtype=dtype)
        result.stop_gradient = True
        inputs = {slot: [each.name] for slot, each in zip("XY", operands, strict=False)}
        role = {key: value for key, value in self._original.attributes.items() if key == "op_role"}
        self._operations.append(Operation(block, type_, inputs, {"Out": [name]}, role | attrs))
        return result

    def finished(self) -> list[Operation]:
        block, last = self._original.block, self._operations[-1]
        del block.vars[last.output("Out")[0]]
        last.output_slots["Out"] = [self._out.name]
        for each in self._operations:
            each.built_at = None
            block.claim_outputs(each)
        return self._operations


def respell(program: Program, version: int) -> None:
    """`version` is that of the release, as 1008005."""
    for block in program.blocks:
        block.operations = [each for operation in block.operations for each in _as_computed(operation, version)]


def _as_computed(operation: Operation, version: int) -> list[Operation]:
    if operation.type not in _TYPES:
        return [operation]
    slots = operation.input_slots.get("X"), operation.input_slots.get("Y"), operation.output_slots.get("Out")
    x, y, out = (operation.block.find(names[0]) if names else None for names in slots)
    if x is None or y is None or out is None:
        return [operation]
    steps, axis = _Steps(operation, out), operation.attributes.get("axis", -1)
    are_integers = x.dtype.is_integer and y.dtype.is_integer
    if operation.type == "elementwise_floordiv" and are_integers and version < 2_005_000:
        steps.add("elementwise_div", out.dtype, x, y, axis=axis)
    elif operation.type == "elementwise_mod" and are_integers and version < 2_000_000:
        quotient = steps.add("elementwise_div", out.dtype, x, y, axis=axis)
        longer = len(x.declared_shape or ()) - len(y.declared_shape or ())
        whole = steps.add("elementwise_mul", out.dtype, quotient, y, axis=axis if longer > 0 else -1)
        steps.add("elementwise_sub", out.dtype, x, whole, axis=axis if longer < 0 else -1)
    elif operation.type.endswith("equal") and x.dtype in _NEARNESS and y.dtype is x.dtype and version < 3_000_000:
        distance = steps.add("abs", x.dtype, steps.add("elementwise_sub", x.dtype, x, y, axis=axis))
        limit = steps.add("fill_any_like", x.dtype, distance, value=1e-8)
        near = steps.add(_NEARNESS[x.dtype], dtypes.bool_, distance, limit)
        equal = steps.add("logical_or", dtypes.bool_, steps.add("equal", dtypes.bool_, x, y, axis=axis), near)
        if operation.type == "not_equal":
            steps.add("logical_not", dtypes.bool_, equal)
    else:
        return [operation]
    return steps.finished()
