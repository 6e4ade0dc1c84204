"""Data parallelism inside one process: the program is lowered once for each place, into one graph."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from paddlewheel.compiler.lowering import Bound, Lowering
from paddlewheel.ir import Role
from paddlewheel.ops.math import arithmetic


def lower_in_step(places: Sequence[Lowering], loss_scale: float, fed: Collection[str]) -> None:
    """Each place computes its own gradients. They are summed, and the update runs once, for all."""
    first, block = places[0], places[0].block
    names = {parameter.grad_name for parameter in block.program.all_parameters()}
    backward = (operation for operation in block.operations if operation.role & Role.Backward)
    # Clipping may write a gradient again, but it has to see the sum.
    writers = {
        name: operation for operation in reversed(list(backward)) for name in operation.writes() if name in names
    }
    for operation in block.operations:
        written = list(operation.writes())
        if operation.role & Role.Optimize:
            first.lower_one(operation)
            for place in places[1:]:
                place.names.update({name: first.names[name] for name in written if name in first.names})
            continue
        seeding = operation.role == Role.Backward | Role.Loss
        if seeding and written[0] in fed:
            continue
        for place in places:
            place.lower_one(operation)
            if seeding:
                scaled = place.call(arithmetic.scale, place.names[written[0]].value, scale=loss_scale)
                place.names[written[0]] = Bound(scaled)
        for name in (name for name in written if writers.get(name) is operation):
            total = Bound(first.call(arithmetic.add_n, [place.names[name].value for place in places]))
            for place in places:
                place.names[name] = total
