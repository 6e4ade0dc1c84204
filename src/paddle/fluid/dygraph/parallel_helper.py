"""What a layer that builds itself at its first call asks about data parallelism."""

from __future__ import annotations

from collections.abc import Iterable

import paddle
from paddlewheel.values.tensor import Tensor


def _is_data_parallel_mode() -> bool:
    return bool(paddle.distributed.is_initialized() and paddle.distributed.get_world_size() > 1)


def _broadcast_parameters(parameters: Iterable[Tensor]) -> None:
    """Give every rank the values of the first, except for parameters that are split over the ranks."""
    with paddle.no_grad():
        for parameter in parameters:
            if parameter is not None and not getattr(parameter, "is_distributed", False):
                paddle.distributed.broadcast(parameter, 0)
