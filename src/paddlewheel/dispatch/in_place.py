"""Making a function's result the new content of its first argument."""

from __future__ import annotations

import contextlib
import contextvars
import warnings
import weakref
from collections.abc import Callable
from typing import Any, cast

import torch

from paddlewheel.backend import recording as backend
from paddlewheel.core import overriding
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.eager import shares_memory
from paddlewheel.ir import Variable
from paddlewheel.schema import registry
from paddlewheel.values import memory
from paddlewheel.values.shadows import recorded
from paddlewheel.values.tensor import Tensor, wrap

_KEEPS_WRITES = contextvars.ContextVar("keeps_writes", default=False)


def keeping_writes() -> contextlib.AbstractContextManager[None]:
    """For code that was written for eager mode and now adds to a program: every in-place function writes."""
    return overriding.variable(_KEEPS_WRITES, True)


def version(x: Tensor) -> int:
    """How often `x` was changed in place, counting the changes that gave it other memory."""
    return backend.version(x._torch) + int(vars(x).get("_writes", 0))


def _keep_old_gradient(data: torch.Tensor) -> None:
    """In Paddle, `retain_grads` keeps the gradient of the value that the tensor had at that time."""
    reference = weakref.ref(data)

    def keep(grad: torch.Tensor | None) -> None:
        if grad is not None and (found := reference()) is not None:
            found.grad = grad.clone(memory_format=torch.contiguous_format)

    data.register_hook(keep)


def update(x: Tensor, compute: Callable[[Tensor], Tensor], name: str, reshapes: bool, always: bool = True) -> Tensor:
    """Write `compute(x)` into the memory of `x`, so that its views see it and autograd records it.

    A result of another type replaces that memory instead, as does a view or a new shape, which need `reshapes`.
    In a captured function, later uses of the variable see the new value. In a program that is built by hand, Paddle's
    in-place functions warn and return a new variable, but for those that `always` write.
    """
    if isinstance(x, Variable) or mode.is_static():
        if always or mode.is_capturing() or _KEEPS_WRITES.get():
            return cast(Any, registry.lookup("assign")[0])(compute(x), out=x)
        same = f"{name}() is the same as {name.removesuffix('_')}()"
        warnings.warn(f"In static graph mode, {same} and does not perform inplace operation.", stacklevel=3)
        return compute(x)
    data = x._torch
    recording = torch.is_grad_enabled()
    if recording and data.requires_grad and recorded(data).is_leaf:
        raise InvalidArgument(
            f"Leaf Tensor ({x.name}) that doesn't stop gradient can't use inplace strategy, which {name} does.",
            hint="Call it under paddle.no_grad(), or use the function without the trailing underscore.",
        )
    # The gradient may need the old content, which is about to be overwritten.
    source = wrap(data.clone()) if recording and data.requires_grad else x
    result = compute(source)._torch
    if result.requires_grad and not data.requires_grad:
        result = compute(source := wrap(data.clone()))._torch
    if result.shape != data.shape and not reshapes:
        raise InvalidArgument(
            f"{name} cannot change the shape of its tensor from {list(data.shape)} to {list(result.shape)}."
        )
    if result.requires_grad and (held := recorded(data)).retains_grad:
        _keep_old_gradient(held)
    if (
        result.shape != data.shape
        or result.dtype is not data.dtype
        or (reshapes and shares_memory(result, [source._torch]))
    ):
        torch.autograd.graph.increment_version(data)
        writes = version(x)
        x._torch = result
        x._writes = writes - backend.version(result)
        if result.requires_grad:
            x._attached = None
    else:
        memory.write(x, result)
    return x
