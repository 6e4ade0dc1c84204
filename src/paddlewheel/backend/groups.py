"""The process groups that collective ops name by their `ring_id`. Ring 0 is the whole job."""

from __future__ import annotations

from typing import Any

import torch.distributed as dist

from paddlewheel.core.errors import NotFound

_rings: dict[int, Any] = {}


def is_connected() -> bool:
    return bool(dist.is_available() and dist.is_initialized())


def add(ranks: list[int], backend: str | None = None, timeout: Any = None) -> int:
    """Make a group, which all ranks must do in the same order, and return its ring."""
    _rings[len(_rings) + 1] = dist.new_group(ranks, timeout, backend) if is_connected() else None
    return len(_rings)


def find(ring_id: int) -> Any:
    """The group, or None if this process is on its own."""
    if ring_id and ring_id not in _rings:
        raise NotFound(f"There is no group with the ring {ring_id}.", hint="Call paddle.distributed.new_group first.")
    return _rings[ring_id] if ring_id else dist.group.WORLD if is_connected() else None


def destroy(ring_id: int = 0) -> None:
    if (group := find(ring_id)) is not None:
        dist.destroy_process_group(group)
    if not ring_id:
        _rings.clear()
