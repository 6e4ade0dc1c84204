"""The methods that scripts call most, straight from a plain eager tensor to the kernel.

On a small tensor, the way through a public function and an entry takes as long as the kernel. Any other call, and any
that fails, goes to `general`, the method that the shortcut stands for.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.dispatch.eager import KERNEL_FAILURES, by_position, seeming_by_rows
from paddlewheel.dispatch.mode import DEPARTED, PROCESS, RETAINING, THREAD
from paddlewheel.schema import VIEW, Op
from paddlewheel.schema.op import Aliasing
from paddlewheel.values.channels_last import IN_USE
from paddlewheel.values.tensor import Tensor

Method = Callable[..., Any]

_PLAIN, _FLOAT32, _new = torch.Tensor, torch.float32, object.__new__
_LISTS, _ABSENT = (list, tuple), object()


def _idle(x: Tensor) -> bool:
    """Whether the thread's route would add nothing: it at most retains gradients, and `x` has none."""
    return THREAD.routes[PROCESS.static] <= RETAINING and not x._torch.requires_grad


def of_each_element(op: Op, general: Method) -> Method:
    """For `x.exp()`."""
    if op.aliasing is not Aliasing.FRESH:
        return general
    kernel = op.kernel

    @functools.wraps(general)
    def method(x: Any, name: Any = None, *, out: Any = None) -> Any:
        if not DEPARTED and name is out is None and type(x) is Tensor and not (IN_USE and x._image):
            data = x._torch
            if type(data) is _PLAIN:
                try:
                    data = kernel(data)
                except KERNEL_FAILURES:
                    pass
                else:
                    if not data.is_contiguous():
                        return seeming_by_rows(data, False)
                    x = _new(Tensor)
                    x._torch = data
                    return x
        return general(x, name, out=out)

    return method


def of_all_elements(op: Op, general: Method, finish: Method) -> Method:
    """For `x.sum()` of contiguous float32, which the op leaves to PyTorch. `finish` gives the release's shape."""
    kernel = getattr(torch, op.name)

    @functools.wraps(general)
    def method(x: Any, /, *args: Any, **keywords: Any) -> Any:
        if not (args or keywords) and type(x) is Tensor and not (IN_USE and x._image) and (not DEPARTED or _idle(x)):
            data = x._torch
            if type(data) is _PLAIN and data.dtype is _FLOAT32 and data.is_contiguous():
                x = _new(Tensor)
                x._torch = kernel(data)
                return finish(x)
        return general(x, *args, **keywords)

    return method


def of_integers(op: Op, general: Method) -> Method:
    """For `x.reshape([2, 3])`, in a release where that is a view."""
    kernel: Any = by_position(op)

    @functools.wraps(general)
    def method(x: Any, given: Any = _ABSENT, /, *args: Any, **keywords: Any) -> Any:
        if type(given) in _LISTS and not (args or keywords) and type(x) is Tensor and op.aliasing is VIEW:
            for each in given:
                if type(each) is not int:
                    break
            else:
                if (not DEPARTED or _idle(x)) and type(data := x._torch) is _PLAIN:
                    try:
                        data = kernel(data, given)
                    except KERNEL_FAILURES:
                        pass
                    else:
                        x = _new(Tensor)
                        x._torch = data
                        return x
        return general(x, **keywords) if given is _ABSENT else general(x, given, *args, **keywords)

    return method
