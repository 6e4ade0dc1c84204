"""Trading time for memory in a program: gradients use copies of the forward operations, which run just before them."""

from __future__ import annotations

import collections
import contextlib
import contextvars
from collections.abc import Collection, Sequence

from paddlewheel.core import overriding, unique_name
from paddlewheel.core.dtypes import Kind
from paddlewheel.ir import Block, Operation, Variable, binding, pairing
from paddlewheel.schema.op import Effect

_checkpoints: contextvars.ContextVar[Collection[str]] = contextvars.ContextVar("checkpoints", default=())


def keeping_only(checkpoints: Collection[str]) -> contextlib.AbstractContextManager[None]:
    """Gradients that are added inside the block compute again what lies between these variables."""
    return overriding.variable(_checkpoints, checkpoints)


class Segments:
    """The stretches of `operations` that end at a checkpoint.

    One that is random, has state or touches a variable that is written again cannot be repeated, and keeps its values.
    """

    def __init__(self, block: Block, operations: Sequence[Operation]) -> None:
        self._block, self._kept = block, set(_checkpoints.get())
        self._pending: dict[Operation, list[Operation]] = {}
        self._copies: dict[Operation, Operation] = {}
        if not self._kept:
            return
        self._writes = collections.Counter(name for each in block.operations for name in each.writes())
        segment: list[Operation] = []
        for operation in operations:
            segment += [operation] * self._can_repeat(operation)
            if not self._kept.isdisjoint(operation.writes()):
                self._pending.update(dict.fromkeys(segment, segment))
                segment = []

    def _can_repeat(self, operation: Operation) -> bool:
        if pairing.order_of(operation.type):
            return False
        call = binding.bind(operation)
        if call.op.effects is not Effect.NONE or call.op.written(call.attrs) or call.op.body_attribute:
            return False
        variables = list(map(self._block.find, (*operation.reads(), *operation.writes())))
        return all(
            each is not None
            and each.type is Kind.LOD_TENSOR
            and self._writes[each.name] <= (not (each.persistable or each.is_data))
            for each in variables
        )

    def for_gradient(self, operation: Operation) -> Operation:
        """The operation to differentiate in place of this one. The first call for a segment adds its copies."""
        if operation in self._pending and operation not in self._copies:
            names: dict[str, str] = {}
            for each in self._pending[operation]:
                self._copies[each] = self._repeat(each, names)
        return self._copies.get(operation, operation)

    def _repeat(self, operation: Operation, names: dict[str, str]) -> Operation:
        inputs = {slot: [names.get(name, name) for name in given] for slot, given in operation.input_slots.items()}
        for old in map(self._block.var_recursive, operation.writes()):
            names[old.name] = unique_name.generate(f"{old.name}.subprog")
            new = Variable(self._block, old.type, names[old.name], old.declared_shape, old.dtype, old.lod_level)
            new.stops_gradient = old.stops_gradient
        outputs = {slot: [names.get(name, name) for name in made] for slot, made in operation.output_slots.items()}
        attrs = {key: value for key, value in operation.attributes.items() if not key.startswith("op_")}
        copy: Operation = self._block.add(operation.type, inputs, outputs, attrs)
        copy.built_at = operation.built_at
        return copy
