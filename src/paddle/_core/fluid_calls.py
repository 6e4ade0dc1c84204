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


def former_keywords(**names: str | None) -> Callable[[Function], Function]:
    """Also take keywords that 1.6 or an earlier release had: each under its new name, or, for None, as a hint."""

    def decorate(function: Any) -> Any:
        @functools.wraps(function)
        def call(*args: Any, **keywords: Any) -> Any:
            former = {names[old]: keywords.pop(old) for old in names if old in keywords}
            return function(*args, **keywords, **{new: value for new, value in former.items() if new})

        return call

    return decorate


def left_open(x: Tensor, *axes: int) -> Tensor:
    """As 1.8, show scripts -1 for the sizes that the release itself did not work out. Without `axes`, show no shape."""
    if dialect.current.unknown_sizes:
        beside.hide_sizes(x, axes)
    return x
