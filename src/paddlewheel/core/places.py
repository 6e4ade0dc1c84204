"""Places: where tensors live, and where new ones are made."""

from __future__ import annotations

import contextlib
import re
from contextvars import ContextVar
from typing import Any

import torch

from paddlewheel.core import overriding
from paddlewheel.core.errors import InvalidArgument


class Place:
    """A device. Places that name the same device are equal."""

    def __init__(self, device: torch.device | None = None) -> None:
        self.device = device or torch.device("cpu")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self.device == other.device

    def __hash__(self) -> int:
        return hash(self.device)

    def __repr__(self) -> str:
        return f"Place({self.label})"

    @property
    def label(self) -> str:
        return str(self.device).replace("cuda", "gpu")

    _equals = __eq__

    def set_place(self, place: Place) -> None:
        self.device = place.device

    def is_cpu_place(self) -> bool:
        return bool(self.device.type == "cpu")

    def is_gpu_place(self) -> bool:
        return bool(self.device.type == "cuda")

    def is_cuda_pinned_place(self) -> bool:
        return isinstance(self, CUDAPinnedPlace)

    def is_custom_place(self) -> bool:
        return False

    is_xpu_place = is_npu_place = is_ipu_place = is_custom_place

    def get_device_id(self) -> int:
        return int(self.device.index or 0)

    gpu_device_id = get_device_id


class CPUPlace(Place):
    def __init__(self) -> None:
        super().__init__(torch.device("cpu"))


class CUDAPinnedPlace(CPUPlace):
    """Host memory on its way to a GPU."""


class CUDAPlace(Place):
    def __init__(self, device_id: int = 0) -> None:
        if not 0 <= device_id < gpu_count():
            raise InvalidArgument(
                f"GPU {device_id} was asked for, but PyTorch sees {gpu_count()} GPUs.",
                hint="Use CPUPlace(), or install a CUDA build of PyTorch on a machine with a GPU.",
            )
        super().__init__(torch.device("cuda", device_id))


def gpu_count() -> int:
    return int(torch.cuda.device_count())


def place_of(device: torch.device) -> Place:
    if device.type == "cuda":
        return CUDAPlace(device.index or 0)
    return CPUPlace() if device.type == "cpu" else Place(device)


def as_place(place: Any) -> Place:
    """Accept a place, a name such as "gpu:1", or None for the current place."""
    if isinstance(place, Place):
        return place
    if place is None:
        return place_of(device())
    match = re.fullmatch(r"(cpu|gpu_pinned|gpu|cuda)(?::(\d+))?", place.lower()) if isinstance(place, str) else None
    if match is None:
        raise InvalidArgument(f"Expected a place, 'cpu', 'gpu' or 'gpu:N', but got {place!r}.")
    if match[1] in ("gpu", "cuda"):
        return CUDAPlace(int(match[2] or 0))
    return CPUPlace() if match[1] == "cpu" else CUDAPinnedPlace()


_chosen: torch.device | None = None
_override: ContextVar[torch.device | None] = ContextVar("device", default=None)


def device() -> torch.device:
    """Where a kernel without tensor inputs makes its result. As in Paddle, that is a GPU if there is one."""
    global _chosen
    if _chosen is None:
        _chosen = torch.device("cuda", 0) if gpu_count() else torch.device("cpu")
    return _override.get() or _chosen


def set_current(place: Place) -> None:
    global _chosen
    _chosen = place.device


def on(place: Place) -> contextlib.AbstractContextManager[None]:
    """Make new tensors on `place`, in this thread only."""
    return overriding.variable(_override, place.device)
