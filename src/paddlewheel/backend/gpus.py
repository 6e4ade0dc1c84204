"""What PyTorch knows about the GPUs, their memory and their streams."""

from __future__ import annotations

from typing import Any

import torch

runtime: Any = torch.cuda
"""Its functions take a device's number."""


def cuda_version() -> str | None:
    return torch.version.cuda and str(torch.version.cuda)


def cudnn_version() -> int | None:
    return torch.backends.cudnn.version() if torch.cuda.is_available() else None


def nccl_version() -> int:
    major, minor, patch = torch.cuda.nccl.version()[:3] if torch.cuda.is_available() else (0, 0, 0)
    return int(major * 10000 + minor * 100 + patch)


def is_rocm() -> bool:
    return torch.version.hip is not None and bool(torch.cuda.is_available())


def can_distribute() -> bool:
    return bool(torch.distributed.is_available())


def tune_cudnn(setting: str, value: bool) -> None:
    """`setting` is "deterministic" or "benchmark"."""
    setattr(torch.backends.cudnn, setting, value)
