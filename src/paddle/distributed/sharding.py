"""Data parallelism in which each rank keeps only its share of the optimizer's state."""

from __future__ import annotations

import os
from typing import Any

import paddle
from paddle.distributed.communication.group import Group, joined
from paddle.distributed.fleet.optimizers import Sharded
from paddle.distributed.parallel import DataParallel
from paddlewheel.core.errors import Unimplemented
from paddlewheel.parallel import job


def group_sharded_parallel(
    model: Any,
    optimizer: Any,
    level: str,
    scaler: Any = None,
    group: Group | None = None,
    offload: bool = False,
    sync_buffers: bool = False,
    buffer_max_size: int = 2**23,
    segment_size: int = 2**20,
    sync_comm: bool = False,
    dp_group: Group | None = None,
    exclude_layer: Any = None,
) -> tuple[Any, Any, Any]:
    """Return the model, optimizer and scaler to train with. At the level "os_g" gradients still stay whole."""
    if level not in ("os", "os_g") or offload or dp_group is not None:
        raise Unimplemented(f"Only the levels 'os' and 'os_g' work, without `offload` or `dp_group`; got {level!r}.")
    return DataParallel(model, group=group), Sharded(optimizer, joined(group)), scaler


def save_group_sharded_model(model: Any, output: str, optimizer: Any = None) -> None:
    """Write `model.pdmodel` and, with the state of all ranks joined, `model.pdopt`, as Paddle names them."""
    states: list[Any] = []
    if optimizer is not None:
        paddle.distributed.all_gather_object(states, optimizer.state_dict())
    if job.rank() == 0:
        paddle.save(model.state_dict(), os.path.join(output, "model.pdmodel"))
        if states:
            paddle.save(
                {key: value for state in states for key, value in state.items()}, os.path.join(output, "model.pdopt")
            )
