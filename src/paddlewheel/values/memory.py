"""What eager tensors do that is no op: copying data in, sharing memory, and moving between devices."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes, places
from paddlewheel.values.convert import from_data
from paddlewheel.values.tensor import Tensor, wrap

_SHARED_WITH_NUMPY = frozenset(dtype.numpy for dtype in dtypes.ALL if dtype.numpy.name == dtype.label != "uint16")


def copied(data: Any, dtype: dtypes.DType | None, place: Any, stop_gradient: bool) -> Tensor:
    """A new tensor, without history, that holds a copy of an array, a number, nested lists or another tensor."""
    device = places.device() if place is None else places.as_place(place).device
    if type(data) is np.ndarray and data.dtype in _SHARED_WITH_NUMPY:
        made = torch.from_numpy(data.copy())
        if dtype is not None or device.type != "cpu":
            made = made.to(device, dtype and dtype.torch)
    elif isinstance(data, Tensor | torch.Tensor):
        made = (data._torch if isinstance(data, Tensor) else data).detach()
        made = made.to(device, dtype and dtype.torch, copy=True, memory_format=torch.contiguous_format)
    else:
        made = from_data(data, dtype, device)
    tensor = wrap(made)
    if not stop_gradient:
        tensor.stop_gradient = False
    return tensor


def detached(tensor: Tensor) -> Tensor:
    return wrap(tensor._torch.detach())


def item(tensor: Tensor) -> Any:
    return tensor._only_element("a number")


def to_list(tensor: Tensor) -> Any:
    return tensor._torch.tolist()
