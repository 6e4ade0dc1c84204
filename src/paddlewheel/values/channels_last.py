"""Eager images that lie channels-last in memory, while a script sees contiguous ones.

Such a tensor has no `_torch` of its own yet. Reading that moves the values into rows, for good. So only code that calls
`as_it_lies` ever meets the other layout, and it must neither write to the memory nor hand out a view of it.
"""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch.overrides import has_torch_function_unary

from paddlewheel.backend import recording
from paddlewheel.core.forking import BARRED

if TYPE_CHECKING:
    from paddlewheel.values.tensor import Tensor

IN_USE: list[bool] = []  # Looking for images slows a tiny op by 7%, so it starts with the first one.
_moving = threading.RLock()


class Image(NamedTuple):
    """`result` gets other memory and keeps its place in autograd's graph, with its hooks and its count of writes.

    Kernels read `alias`, whose memory stays, since one may be running in another thread.
    """

    result: torch.Tensor
    alias: torch.Tensor


def held(result: torch.Tensor) -> Image:
    return Image(result, result[...])


def as_it_lies(tensor: Tensor) -> torch.Tensor:
    """A capture knows a tensor by its memory, so it gets the lasting one."""
    image = tensor._image
    if image is None or "_torch" in tensor.__dict__ or has_torch_function_unary(image[1]):
        return tensor._torch
    return image[1]


def shown(data: torch.Tensor) -> torch.Tensor:
    """A gradient or a saved tensor, as a script gets it."""
    return data.contiguous() if data.ndim == 4 and not data.is_sparse else data


class ByRows:
    """`Tensor._torch`, for a tensor that has none."""

    def __get__(self, tensor: Tensor | None, kind: type) -> Any:
        if tensor is None:
            return self
        with BARRED.lock, _moving:
            if (image := tensor._image) is not None and "_torch" not in vars(tensor):
                with recording.unobserved():
                    image.result.data = image.result.detach().contiguous()
                tensor._torch, tensor._image = image.result, None
        if "_torch" not in vars(tensor):
            raise AttributeError(f"{kind.__name__} has no values yet.")
        return vars(tensor)["_torch"]
