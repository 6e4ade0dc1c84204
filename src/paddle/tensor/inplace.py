"""Deriving a function such as `add_` from `add`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from paddle._core import dialect
from paddle._core.public import DECLARED, public
from paddle.tensor._operands import tensor_argument
from paddlewheel.dispatch import in_place as engine
from paddlewheel.values.tensor import Tensor

# Paddle's programs either keep these writes or refuse them.
_WRITTEN_IN_PROGRAMS = {"item assignment", "apply_", "fill_", "fill_diagonal_", "fill_diagonal_tensor_"}


def update(x: Tensor, compute: Callable[[Tensor], Tensor], name: str, reshapes: bool = False) -> Tensor:
    """Make `compute(x)` the content of `x`."""
    always = name in _WRITTEN_IN_PROGRAMS or (name == "index_put_" and dialect.current.index_put_writes)
    tensor_argument(x)
    return engine.update(x, compute, name, reshapes, always)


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
