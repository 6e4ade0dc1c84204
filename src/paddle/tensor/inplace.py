"""Deriving a function such as `add_` from `add`."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from paddle._core import dialect
from paddle._core.public import DECLARED, public
from paddle.tensor._operands import tensor_argument
from paddlewheel.dispatch import in_place as engine, mode
from paddlewheel.ir import Variable
from paddlewheel.ops.creation import copies
from paddlewheel.values.tensor import Tensor

# Paddle's programs either keep these writes or refuse them.
_WRITTEN_IN_PROGRAMS = {"item assignment", "apply_", "fill_", "fill_diagonal_", "fill_diagonal_tensor_"}
_KEEPS_WRITES = contextvars.ContextVar("keeps_writes", default=False)


@contextlib.contextmanager
def keeping_writes() -> Iterator[None]:
    """For code that was written for eager mode and now adds to a program: every in-place function writes."""
    token = _KEEPS_WRITES.set(True)
    try:
        yield
    finally:
        _KEEPS_WRITES.reset(token)


def update(x: Tensor, compute: Callable[[Tensor], Tensor], name: str, reshapes: bool = False) -> Tensor:
    """Make `compute(x)` the content of `x`. In a captured function, later uses of the variable see the new value.

    In a program that is built by hand, Paddle's in-place functions warn and return a new variable instead.
    """
    if not (isinstance(tensor_argument(x), Variable) or mode.is_static()):
        return engine.update(x, compute, name, reshapes)
    is_written = name in _WRITTEN_IN_PROGRAMS or (name == "index_put_" and dialect.current.index_put_writes)
    if is_written or mode.is_capturing() or _KEEPS_WRITES.get():
        return copies.assign(compute(x), out=x)
    plain = name.removesuffix("_")
    warnings.warn(
        f"In static graph mode, {name}() is the same as {plain}() and does not perform inplace operation.", stacklevel=2
    )
    return compute(x)


def in_place(function: Callable[..., Tensor], reshapes: bool = False, by_dim: Any = None) -> Callable[..., Tensor]:
    """The variant of `function` that writes to its first argument. Only with `reshapes` may it change its shape."""
    name = f"{function.__name__}_"

    @functools.wraps(function)
    def variant(*args: Any, **keywords: Any) -> Tensor:
        x, *rest = args or [keywords.pop(inspect.unwrap(function).__code__.co_varnames[0], None)]
        return update(x, lambda x: function(x, *rest, **keywords), name, reshapes)

    variant.__name__ = variant.__qualname__ = name
    variant.__doc__ = f"`{function.__name__}`, with the result written into the first argument, which is returned."
    return public(aliases=DECLARED[function].aliases, by_dim=by_dim)(variant) if function in DECLARED else variant
