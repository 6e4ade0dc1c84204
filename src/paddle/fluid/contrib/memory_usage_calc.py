"""An estimate of the memory that a program needs."""

from __future__ import annotations

import math

from paddle._core.checks import PROGRAM, require
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ir import Program


def memory_usage(program: Program, batch_size: int) -> tuple[float, float, str]:
    """Two estimates, 5% and 10% above the size of all results of a program, and their unit."""
    require(PROGRAM, program, "program", "memory_usage")
    if batch_size <= 0:
        raise InvalidArgument(f"`batch_size` must be positive, but it is {batch_size}.")
    block = program.global_block()
    results = {block.var(name) for operation in block.operations for name in operation.writes()}
    total, unit = 0.0, "B"
    for each in results:
        if each.type is Kind.LOD_TENSOR:
            total += each.dtype.itemsize * math.prod(batch_size if size < 0 else size for size in each.shape)
    for larger in ("KB", "MB"):
        total, unit = (total / 1024, larger) if total > 1024 else (total, unit)
    return total * 1.05, total * 1.1, unit
