"""Choosing the device, and asking what devices there are."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from paddle._core.importer import make_callable
from paddle._core.unsupported import VENDOR_DEVICES, refused
from paddle.device import cuda
from paddle.device.cuda import *
from paddle.framework import random as _random
from paddle.tensor.devices import Device
from paddle.tensor.typed import *
from paddlewheel.backend import gpus
from paddlewheel.core import places
from paddlewheel.core.places import Place

XPUPlace, XPUPinnedPlace, NPUPlace, IPUPlace, MLUPlace, CustomPlace = (
    refused(f"{kind}Place", VENDOR_DEVICES) for kind in ("XPU", "XPUPinned", "NPU", "IPU", "MLU", "Custom")
)


def _convert_to_place(device: Any) -> Place:
    return places.as_place(f"gpu:{device}" if isinstance(device, int) else device)


def set_device(device: Any) -> Place:
    """Make new tensors, and run executors without a place, on "cpu", "gpu" or "gpu:N"."""
    place = _convert_to_place(device)
    if device in ("gpu", "cuda"):  # A launcher tells each process which GPU is its own.
        place = places.CUDAPlace(int(os.environ.get("FLAGS_selected_gpus", "0").split(",")[0]))  # noqa: SIM112
    places.set_current(place)
    if place.is_gpu_place():
        gpus.runtime.set_device(place.device)
    return place


def get_device(input: Any = None) -> Any:
    """The current device's name. Given a tensor, the number of its GPU, or -1."""
    return places.as_place(None).label if input is None else input.get_device()


def get_default_device() -> Place:
    return places.as_place(None)


def set_default_device(device: Any) -> None:
    set_device(device)


def get_device_module(device: Any = None) -> ModuleType:
    """`paddle.cuda` for a GPU, even one that is not there, and `paddle.device.cpu` for the CPU."""
    named_gpu = isinstance(device, str) and device.partition(":")[0].lower() in ("gpu", "cuda")
    is_gpu = named_gpu or _convert_to_place(device).is_gpu_place()
    return importlib.import_module("paddle.cuda" if is_gpu else "paddle.device.cpu")


def device_guard(device: Any) -> contextlib.AbstractContextManager[None]:
    """Make new tensors on this device inside the block."""
    return places.on(_convert_to_place(device))


def device(device: Any = None) -> contextlib.AbstractContextManager[None]:
    """`device_guard`, where None or a negative number keeps the current device."""
    return device_guard(None if isinstance(device, int) and device < 0 else device)


def is_compiled_with_cuda() -> bool:
    """Whether there is a GPU to compute on. Scripts use this to choose their device."""
    return places.gpu_count() > 0


is_available = is_compiled_with_cuda


def is_compiled_with_rocm() -> bool:
    return gpus.is_rocm()


def is_compiled_with_distribute() -> bool:
    return gpus.can_distribute()


def is_compiled_with_xpu() -> bool:
    """There is no support for vendors' accelerators or for CINN."""
    return False


is_compiled_with_npu = is_compiled_with_mlu = is_compiled_with_ipu = is_compiled_with_cinn = is_compiled_with_xpu


def is_compiled_with_custom_device(device_type: str) -> bool:
    return False


def get_cudnn_version() -> int | None:
    return gpus.cudnn_version()


def get_all_device_type() -> list[str]:
    """The kinds of accelerator that there are."""
    return ["gpu"] if places.gpu_count() else []


def get_available_device() -> list[str]:
    """The names of the accelerators."""
    return [f"gpu:{number}" for number in range(places.gpu_count())]


def get_all_custom_device_type() -> list[str]:
    return []


get_available_custom_device = get_all_custom_device_type


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether there is a GPU that computes in bfloat16."""
    return is_available() and bool(gpus.runtime.is_bf16_supported(including_emulation))


def manual_seed(seed: int) -> None:
    """Restart the random stream of the current device."""
    _random.Generator(places.as_place(None)).manual_seed(seed)


def manual_seed_all(seed: int) -> None:
    _random.seed(seed)


def get_rng_state(device: Any = None) -> _random.GeneratorState:
    return _random.Generator(_convert_to_place(device)).get_state()


def set_rng_state(new_state: _random.GeneratorState, device: Any = None) -> None:
    _random.Generator(_convert_to_place(device)).set_state(new_state)


make_callable(__name__, Device)  # `paddle.device("cuda:0")` names a device, as in PyTorch.
