"""`paddle.device` under PyTorch's names."""

from __future__ import annotations

from typing import Any

from paddle.device import (
    device as device,
    get_rng_state as get_rng_state,
    is_available as is_available,
    is_bf16_supported as is_bf16_supported,
    manual_seed as manual_seed,
    manual_seed_all as manual_seed_all,
    set_device as set_device,
    set_rng_state as set_rng_state,
)
from paddle.device.cuda import *  # noqa: F403
from paddle.device.cuda import Stream, stream_guard
from paddle.tensor.typed import *  # noqa: F403
from paddlewheel.backend.gpus import runtime
from paddlewheel.core import places


def is_initialized() -> bool:
    """Whether a GPU has been used in this process."""
    return bool(runtime.is_initialized())


def current_device() -> int:
    return places.as_place(None).get_device_id()


def stream(stream: Stream | None) -> Any:
    """Queue work on `stream` inside the block."""
    return stream_guard(stream)


def cudart() -> Any:
    """The CUDA runtime's own functions."""
    places.CUDAPlace()
    return runtime.cudart()


def check_error(res: int) -> None:
    """Raise unless this result of a `cudart` function means success."""
    places.CUDAPlace()
    runtime.check_error(res)
