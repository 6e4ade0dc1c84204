"""Training inside a branch, on a loss that starts outside it. Gradients do not cross blocks."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Block, Operation, binding
from paddlewheel.schema.op import Effect


def _between(outer: Block, sources: Iterable[str], wanted: set[str]) -> list[Operation]:
    """The operations of `outer` that lie between the variables in `sources` and those in `wanted`."""
    reached = set(sources)
    computed: set[str] = set()
    onward = []
    for operation in outer.operations:
        if not operation.is_training_only and not reached.isdisjoint(operation.reads()):
            onward.append(operation)
            written = map(outer.var_recursive, operation.writes())
            computed.update(each.name for each in written if not (each.stops_gradient or each.persistable))
            reached.update(computed.intersection(operation.writes()))
    between = []
    for operation in reversed(onward):
        if not (wanted & computed).isdisjoint(operation.writes()):
            between.append(operation)
            wanted.update(operation.reads())
    return between[::-1]


def repeat_outer_operations(block: Block, sources: Collection[str]) -> None:
    """Compute again, at the start of `block`, what it reads that depends on `sources`."""
    outer = block.parent
    while outer is not None:
        wanted = {name for operation in block.operations for name in operation.reads() if name not in block.vars}
        copies = []
        for operation in _between(outer, sources, wanted):
            call = binding.bind(operation)
            if call.op.effects is not Effect.NONE or call.op.written(call.attrs) or call.op.body_attribute:
                raise Unimplemented(
                    f"The loss is inside a branch, and depends on a {operation.type} outside it.",
                    hint="Compute the loss before the branch and only call `minimize` in it, or move the network in.",
                )
            for name in operation.writes():
                outer.var_recursive(name).copy_to(block)
            copies.append(operation.copy_to(block, {}))
            block.claim_outputs(copies[-1])
        block.operations[:0] = copies
        outer = outer.parent
