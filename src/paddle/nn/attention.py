"""Hints about attention kernels. PyTorch chooses the kernel, and all give the same result."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator, Sequence

from paddlewheel.core.errors import InvalidArgument

__all__ = ["SDPBackend", "sdpa_kernel"]


class SDPBackend(enum.IntEnum):
    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2


@contextlib.contextmanager
def sdpa_kernel(backends: SDPBackend | Sequence[SDPBackend], set_priority: bool = False) -> Iterator[None]:
    """Name the kernels that attention may use inside the block."""
    listed = list(backends) if isinstance(backends, list | tuple) else [backends]
    if not listed or not all(isinstance(each, SDPBackend) for each in listed):
        raise InvalidArgument(f"`backends` must be one SDPBackend or several, but it is {backends!r}.")
    yield
