"""Exchanging tensors with other libraries without a copy."""

from __future__ import annotations

from typing import Any

from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.values import memory
from paddlewheel.values.handles import LoDTensor
from paddlewheel.values.tensor import Tensor

__all__ = ["from_dlpack", "to_dlpack"]


def to_dlpack(x: Tensor) -> Any:
    """A DLPack capsule over the memory of `x`. It can be read once."""
    if not isinstance(x, Tensor | LoDTensor):
        raise WrongType(f"Expected a tensor, but got {type(x).__name__}.")
    return memory.export(x if isinstance(x, Tensor) else memory.over_handle(x))


def from_dlpack(dlpack: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of a capsule, or of an array of NumPy, PyTorch or another library."""
    if not hasattr(dlpack, "__dlpack__") and type(dlpack).__name__ != "PyCapsule":
        raise WrongType(f"Expected a DLPack capsule or an object with __dlpack__, but got {type(dlpack).__name__}.")
    shared = memory.imported(dlpack)
    made = shared.to(device=device, copy=bool(copy))
    if copy is False and made is not shared:
        raise InvalidArgument(f"`copy` is False, but the data is on {shared.place} and not on {device}.")
    return made
