"""Exchanging tensors with other libraries and with files, without a copy."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from paddle._core.public import public
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.values import memory
from paddlewheel.values.handles import LoDTensor
from paddlewheel.values.tensor import Tensor

__all__ = ["MmapStorage", "from_dlpack", "to_dlpack"]


def to_dlpack(x: Tensor) -> Any:
    """A DLPack capsule over the memory of `x`. It can be read once."""
    if not isinstance(x, Tensor | LoDTensor):
        raise WrongType(f"Expected a tensor, but got {type(x).__name__}.")
    return memory.export(x if isinstance(x, Tensor) else memory.over_handle(x))


@public(method=False)
def from_dlpack(dlpack: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of a capsule, or of an array of NumPy, PyTorch or another library."""
    if not hasattr(dlpack, "__dlpack__") and type(dlpack).__name__ != "PyCapsule":
        raise WrongType(f"Expected a DLPack capsule or an object with __dlpack__, but got {type(dlpack).__name__}.")
    shared = memory.imported(dlpack)
    made = shared.to(device=device, copy=bool(copy))
    if copy is False and made is not shared:
        raise InvalidArgument(f"`copy` is False, but the data is on {shared.place} and not on {device}.")
    return made


class MmapStorage:
    """The first `nbytes` of a file, which are read only as they are used. Changes to them never reach the file."""

    def __init__(self, filename: str, nbytes: int) -> None:
        if not 0 < nbytes <= (size := os.path.getsize(filename)):
            raise InvalidArgument(f"`nbytes` must be from 1 to {size}, the size of {filename}, but it is {nbytes}.")
        self._filename, self._bytes = filename, np.memmap(filename, np.uint8, "c", shape=nbytes)

    def get_slice(self, dtype: DTypeLike | None = "uint8", start: int = 0, stop: int = -1, step: int = 1) -> Tensor:
        """A vector of `stop - start` elements from the byte `start` on, or with a `stop` of -1, of all that follow."""
        chosen, rest = dtypes.as_dtype(dtype or "uint8"), self._bytes[start:]
        count = len(rest) // chosen.itemsize if stop == -1 else stop - start
        if start < 0 or step < 1 or not 0 <= count * chosen.itemsize <= len(rest):
            raise InvalidArgument(
                f"{count} elements of {chosen.label} from byte {start} in steps of {step} do not lie within the "
                f"{len(self._bytes)} bytes of {self._filename}."
            )
        raw = np.asarray(rest[: count * chosen.itemsize])
        return memory.over_array(raw.copy() if start % chosen.itemsize else raw).view(chosen)[::step]
