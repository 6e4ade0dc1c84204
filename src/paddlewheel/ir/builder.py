"""Adding legacy operations to a program while it is translated, without touching the user's generated names."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import EnforceNotMet
from paddlewheel.ir import binding
from paddlewheel.ir.block import Block
from paddlewheel.ir.operation import Operation
from paddlewheel.ir.program import Program
from paddlewheel.ir.variable import Variable
from paddlewheel.schema import Spec, registry


class Builder:
    def __init__(self, program: Program, reserved: set[str]) -> None:
        self.program, self.block = program, program.global_block()
        self._reserved = reserved
        self._counts: dict[str, int] = collections.defaultdict(int)

    def variable(self, hint: str, spec: Spec | None = None, block: Block | None = None) -> Variable:
        while (name := f"{hint}_{self._counts[hint]}.tmp_0") in self._reserved:
            self._counts[hint] += 1
        self._counts[hint] += 1
        variable = Variable(block or self.block, name=name)
        if spec is not None:
            variable.set_spec(spec)
        return variable

    def add(self, type_: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any], attrs: Mapping[str, Any]) -> Any:
        operation = self.block.add(type_, _names(inputs), _names(outputs), attrs)
        operation.built_at = None
        return operation

    def keep(self, operation: Operation) -> None:
        self.block.operations.append(operation)

    def held(self, operation: Operation, slot: str) -> Variable:
        """The variable in an input or output slot."""
        return operation.block.var_recursive((operation.input(slot) or operation.output(slot))[0])

    def spell(self, type_: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any], attrs: Mapping[str, Any]) -> Any:
        """Add an operation as our own functions would write it, and give the spec that it infers for each slot.

        Any attribute may be a `VarRef` or a list of them, and numbers may have any width.
        """
        draft = Operation(self.block, type_, _names(inputs), _names(outputs), attrs)
        draft.built_at = None
        call, variables, values = binding.resolved(draft)
        slots, stored = binding.spell(call.op, call.spelling, variables, values, self._constant)
        unused = [slot for slot in (*call.spelling.unused_before, *call.spelling.unused_after) if slot not in outputs]
        dtype = next((each.dtype for each in binding.flatten(variables.values()) if each is not None), dtypes.float32)
        spare = {slot: self.variable(slot.lower(), Spec((0,), dtype)) for slot in unused}
        self.add(type_, slots, {**spare, **outputs}, stored)
        try:
            return dict(zip(call.spelling.out, binding.infer(call.op, variables, values), strict=False))
        except (EnforceNotMet, ValueError, IndexError):  # A rule may need sizes that the file leaves open.
            return {}

    def call(self, type_: str, *operands: Any, out: Variable | None = None, **attrs: Any) -> Variable:
        """The first result of an op on these inputs, in the order of its kernel."""
        op, spelling = registry.lookup(type_)
        inputs = {spelling.slot(port.name): each for port, each in zip(op.inputs, operands, strict=False)}
        result = self.variable(type_) if out is None else out
        spec = self.spell(type_, inputs, {spelling.out[0]: result}, attrs).get(spelling.out[0])
        if out is None and spec is not None:
            result.set_spec(spec)
        return result

    def full(self, value: Any, dtype: DType, shape: Any = ()) -> Variable:
        return self.call("fill_constant", shape=list(shape), value=value, dtype=dtype.value)

    def cast(self, x: Variable, dtype: DType, out: Variable | None = None) -> Variable:
        if x.dtype is dtype and out is None:
            return x
        return self.call("cast", x, in_dtype=x.dtype.value, out_dtype=dtype.value, out=out)

    def _constant(self, value: Any, like: Variable | None) -> Variable:
        return self.full(value, dtypes.as_dtype(type(value)) if like is None else like.dtype, [1])


def _names(slots: Mapping[str, Any]) -> dict[str, list[str]]:
    """Slots that hold a variable, a list of them or None, as lists of names."""
    listed = {
        slot: [each for each in binding.flatten([content]) if each is not None] for slot, content in slots.items()
    }
    return {slot: [v.name if isinstance(v, Variable) else v for v in each] for slot, each in listed.items() if each}
