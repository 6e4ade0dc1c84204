"""The short way for `x[index]` on eager tensors, where PyTorch's indexing means what Paddle's does.

Whatever is unusual or wrong is left to the ops, which also have the better error messages.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from paddlewheel.values.reversed_views import TIES, propagate
from paddlewheel.values.tensor import Tensor, wrap

_AS_THEY_ARE = frozenset({int, type(None), type(Ellipsis)})
_DECLINED = (RuntimeError, IndexError, TypeError, ValueError, AttributeError)


def _item(item: Any, on_cpu: bool) -> Any:
    kind = type(item)
    if kind in _AS_THEY_ARE or kind is slice:
        return item
    if isinstance(item, np.integer):
        return int(item)
    found = item._torch if isinstance(item, Tensor) else torch.from_numpy(np.array(item))
    # PyTorch reads uint8 as a mask, and on a GPU an index out of range ends the process.
    if found.ndim if found.dtype is torch.bool else on_cpu and found.dtype in (torch.int64, torch.int32):
        return found
    raise TypeError


def _native(index: Any, on_cpu: bool) -> Any:
    if type(index) is not tuple:
        return _item(index, on_cpu)
    items, gaps = [], 0
    for item in index:
        gaps += item is Ellipsis
        items.append(item if type(item) is slice or type(item) is int else _item(item, on_cpu))
    if gaps > 1:
        raise IndexError
    return tuple(items)


def read(x: Tensor, index: Any) -> Tensor | None:
    try:
        data = x._torch
        if type(index) is int or type(index) is slice:
            return wrap(data[index])
        if type(index) is tuple:
            for item in index:
                if type(item) is not slice and type(item) is not int:
                    break
            else:
                return wrap(data[index])
        found = data[_native(index, data.is_cpu)]
        return wrap(found.contiguous() if found._base is None else found)  # What is no view is laid out by rows.
    except _DECLINED:
        return None


def write(x: Tensor, index: Any, value: Any) -> bool:
    """Whether the assignment was done."""
    try:
        data = x._torch
        if isinstance(value, Tensor):
            value = value._torch
            shared = value.untyped_storage().data_ptr() == data.untyped_storage().data_ptr()
            value = value.to(data.device, data.dtype, copy=shared)
        elif type(value) not in (int, float, bool):
            value = torch.from_numpy(np.array(value)).to(data)
        data[_native(index, data.is_cpu)] = value
    except _DECLINED:
        return False
    if TIES:
        propagate(data)
    if data.requires_grad:
        x._attached = None
    return True
