"""Estimating the memory that a program needs."""

from __future__ import annotations

import itertools
import math
from typing import Any

from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ir import Program, Variable

__all__ = ["get_max_memory_info", "pre_allocate_memory"]


def _bytes(variable: Variable, batch_size: int) -> int:
    if variable.type is not Kind.LOD_TENSOR:
        return 0
    if variable.shape.count(-1) > 1:
        raise InvalidArgument(
            f"Only the batch size may be unknown, but {variable.name} has the shape {variable.shape}."
        )
    return variable.dtype.itemsize * math.prod(batch_size if size < 0 else size for size in variable.shape)


def get_max_memory_info(program: Program, batch_size: int) -> tuple[int, int]:
    """The peak bytes of temporaries, each living from its first mention to its last, and the bytes of persistables."""
    if program.num_blocks != 1:
        raise InvalidArgument(f"The program must have one block, but it has {program.num_blocks}.")
    block = program.global_block()
    first: dict[str, int] = {}
    last: dict[str, int] = {}
    for index, operation in enumerate(block.operations):
        # A gradient operation lists all of its forward operation's variables, so this is an upper bound.
        for name in (*operation.reads(), *operation.writes()):
            first.setdefault(name, index)
            last[name] = index
    changes, persistent = [0] * (len(block.operations) + 1), 0
    for name, start in first.items():
        size = _bytes(block.var(name), batch_size)
        if block.var(name).persistable:
            persistent += size
        else:
            changes[start] += size
            changes[last[name] + 1] -= size
    return max(itertools.accumulate(changes)), persistent


def pre_allocate_memory(size: int, place: Any) -> None:
    """A hint. Freed memory is kept for reuse anyway, so only the first step would gain from it."""
