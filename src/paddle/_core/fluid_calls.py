"""What the functions of `fluid.layers` share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, overload

from paddle._core import dialect
from paddle._core.checks import Rule, expects
from paddle._core.public import Function
from paddlewheel.dispatch import beside, replay
from paddlewheel.values.tensor import Tensor


@overload
def layer(function: Function, /) -> Function: ...
@overload
def layer(**rules: Rule) -> Callable[[Function], Function]: ...
def layer(function: Any = None, /, **rules: Rule) -> Any:
    """Mark a function of `fluid.layers`, and say what its arguments must be.

    In a program it always computes as if `fluid` had begun that program.
    """
    if function is None:
        return lambda function: layer(expects(**rules)(function))

    @functools.wraps(function)
    def in_chosen_mode(*args: Any, **keywords: Any) -> Any:
        return replay.call(function, args, keywords)

    return in_chosen_mode


def left_open(x: Tensor, *axes: int) -> Tensor:
    """As 1.8, show scripts -1 for the sizes that the release itself did not work out. Without `axes`, show no shape."""
    if dialect.current.unknown_sizes:
        beside.hide_sizes(x, axes)
    return x
