"""Finding writes that eager mode would show through a view, and a program would not."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from paddlewheel.capture.scalars import CARRIED
from paddlewheel.ir import Block, Operation
from paddlewheel.schema import VIEW, registry


def _in_order(block: Block) -> Iterator[Operation]:
    for operation in block.operations:
        yield from [operation] if operation.sub_block is None else _in_order(operation.sub_block)


def lost_write(block: Block, visible: Collection[str]) -> Operation | None:
    """An operation that changes a tensor in place while another that shares its memory is still read, or `visible`."""
    sharing: dict[str, list[str]] = {}
    stale: dict[str, Operation] = {}
    for operation in _in_order(block):
        reads = list(operation.reads())
        if (name := next(filter(stale.__contains__, reads), None)) is not None:
            return stale[name]
        op = registry.find(operation.type)
        is_view = op is not None and op.aliasing is VIEW and len(op.inputs) == 1 and bool(reads)
        for name in operation.writes():
            if is_view and name not in sharing and operation.block.var_recursive(name).declared_shape != (0,):
                sharing[name] = sharing.setdefault(reads[0], [reads[0]])
                sharing[name].append(name)
            elif not is_view and not (operation.type == "assign" and name.startswith(CARRIED)):
                stale.update({other: operation for other in sharing.get(name, ()) if other != name})
    return next((stale[name] for name in visible if name in stale), None)
