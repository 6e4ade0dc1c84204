"""How often a program uses each op."""

from __future__ import annotations

import collections

from paddle._core.checks import PROGRAM, require
from paddlewheel.ir import Program


def op_freq_statistic(program: Program) -> tuple[list[tuple[str, int]], list[tuple[str, int]]]:
    """How often each type of operation occurs, and each pair "a->b" in which b reads a result of a."""
    require(PROGRAM, program, "program", "op_freq_statistic")
    operations = program.global_block().operations
    makers: dict[str, str] = {}
    pairs: collections.Counter[str] = collections.Counter()
    for operation in operations:
        pairs.update(f"{makers[name]}->{operation.type}" for name in operation.reads() if name in makers)
        makers.update(dict.fromkeys(operation.writes(), operation.type))
    return collections.Counter(operation.type for operation in operations).most_common(), pairs.most_common()
