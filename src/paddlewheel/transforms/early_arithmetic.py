"""Operators that meant something else to the release that wrote a ProgramDesc, read as steps that mean the same in all.

Before 2.5 the quotient of integers is cut towards zero, before 2.0 their remainder has the sign of the left operand,
and before 3.0 floats that are less than 1e-8 apart are equal.
"""

from __future__ import annotations

from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.ir import Operation, Program, Variable, Walker

_TYPES = ("elementwise_floordiv", "elementwise_mod", "equal", "not_equal")
_NEARNESS = {dtypes.float32: "less_equal", dtypes.float64: "less_than", dtypes.bfloat16: "less_than"}


def respell(program: Program, version: int) -> None:
    """`version` is that of the release, as 1008005."""
    for walker in map(Walker, program.blocks):
        for operation in walker:
            if operation.type in _TYPES:
                _as_computed(walker, operation, version)


def _as_computed(walker: Walker, operation: Operation, version: int) -> None:
    slots = operation.input_slots.get("X"), operation.input_slots.get("Y"), operation.output_slots.get("Out")
    x, y, out = (operation.block.find(names[0]) if names else None for names in slots)
    if x is None or y is None or out is None:
        return
    block, axis, steps = walker.block, operation.attributes.get("axis", -1), []

    def step(type_: str, dtype: DType, *operands: Variable, **attrs: Any) -> Variable:
        """Each gives a value of the result's shape."""
        number = len(block.vars)
        while block.find(name := f"{out.name}@EARLY{number}") is not None:
            number += 1
        result = block.create_var(name, shape=out.declared_shape, dtype=dtype, stop_gradient=True)
        inputs = {slot: [each.name] for slot, each in zip("XY", operands, strict=False)}
        steps.append(walker.emit(type_, inputs, {"Out": [name]}, {"op_role": operation.role, **attrs}))
        return result

    are_integers = x.dtype.is_integer and y.dtype.is_integer
    if operation.type == "elementwise_floordiv" and are_integers and version < 2_005_000:
        step("elementwise_div", out.dtype, x, y, axis=axis)
    elif operation.type == "elementwise_mod" and are_integers and version < 2_000_000:
        quotient = step("elementwise_div", out.dtype, x, y, axis=axis)
        longer = len(x.declared_shape or ()) - len(y.declared_shape or ())
        whole = step("elementwise_mul", out.dtype, quotient, y, axis=axis if longer > 0 else -1)
        step("elementwise_sub", out.dtype, x, whole, axis=axis if longer < 0 else -1)
    elif operation.type.endswith("equal") and x.dtype in _NEARNESS and y.dtype is x.dtype and version < 3_000_000:
        distance = step("abs", x.dtype, step("elementwise_sub", x.dtype, x, y, axis=axis))
        limit = step("fill_any_like", x.dtype, distance, value=1e-8)
        near = step(_NEARNESS[x.dtype], dtypes.bool_, distance, limit)
        equal = step("logical_or", dtypes.bool_, step("equal", dtypes.bool_, x, y, axis=axis), near)
        if operation.type == "not_equal":
            step("logical_not", dtypes.bool_, equal)
    if steps:
        del block.vars[steps[-1].output("Out")[0]]
        steps[-1].output_slots["Out"], out.op = [out.name], steps[-1]
        walker.remove(operation)
