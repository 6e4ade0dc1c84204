"""Which precision a program's operations run in."""

from __future__ import annotations

import collections

from paddle.amp.debugging import print_counts
from paddlewheel.dispatch import mode
from paddlewheel.ir import Program


def collect_operator_stats(program: Program | None = None, print_subblocks: bool = False) -> None:
    """Print how many operations of each type give each floating type: in all blocks together, or block by block."""
    blocks = (program or mode.main_program()).blocks
    for group in [[block] for block in blocks] if print_subblocks else [blocks]:
        counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        for block in group:
            for operation in block.operations:
                results = map(block.find, operation.writes())
                counts[operation.type].update([each.dtype.label for each in results if each is not None][:1])
        print_counts(counts)
