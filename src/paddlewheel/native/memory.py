"""Arenas, which hold the values between the steps of a plan. All plans share them, one for each running thread."""

from __future__ import annotations

import contextlib
import mmap

import torch

_HUGE_PAGE = 2 << 20
_LARGEST_KEPT = 512 << 20

_idle: list[tuple[int, int, torch.Tensor]] = []


def _mapped(size: int) -> torch.Tensor:
    """At least this many bytes, from the start of a huge page. Only those that are touched take memory."""
    try:
        area = mmap.mmap(-1, -(-size // _HUGE_PAGE) * _HUGE_PAGE + _HUGE_PAGE, mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f"Cannot allocate {size} bytes: {error.strerror}.") from None
    with contextlib.suppress(OSError):  # Streaming through small pages stalls at each, but a system may have no others.
        area.madvise(mmap.MADV_HUGEPAGE)
    whole = torch.frombuffer(area, dtype=torch.uint8)
    return whole[-whole.data_ptr() % _HUGE_PAGE :]


def borrow(size: int) -> tuple[int, int, torch.Tensor]:
    """The address and size of an arena that nobody else uses until it is given back, and its owner."""
    try:
        if (arena := _idle.pop())[1] >= size:
            return arena
    except IndexError:
        pass
    owner = _mapped(size + size // 4)
    return owner.data_ptr(), len(owner), owner


def give_back(arena: tuple[int, int, torch.Tensor]) -> None:
    if arena[1] <= _LARGEST_KEPT:
        _idle.append(arena)


def release_idle() -> int:
    """Returns the number of bytes."""
    released, _idle[:] = _idle[:], []
    return sum(size for _, size, _ in released)
