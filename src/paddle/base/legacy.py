"""The rule by which a `fluid` function chooses between computing at once and adding to a program."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from paddle._core import dialect
from paddle.base import opening
from paddle.framework.modes import eager_requests
from paddlewheel.dispatch import mode
from paddlewheel.ir import Variable
from paddlewheel.ir.binding import flatten
from paddlewheel.ops.shape import layout
from paddlewheel.values.tensor import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])


def choose_mode(*arguments: Any) -> None:
    """Switch to static mode if this call belongs to a 1.x graph, whose scripts never asked for that mode."""
    if mode.is_static():
        if not mode.is_capturing():  # A captured function must give the shapes that it gives eagerly.
            opening.enter_graph()
    elif not eager_requests:
        tensor = next((each for each in flatten(arguments) if isinstance(each, Tensor)), None)
        if mode.in_program_guard() if tensor is None else isinstance(tensor, Variable):
            opening.enter_graph()


def legacy_layer(function: Function) -> Function:
    """Mark a function of `fluid.layers`. The program that it adds to becomes a legacy one."""

    @functools.wraps(function)
    def in_chosen_mode(*args: Any, **keywords: Any) -> Any:
        choose_mode(*args, *keywords.values())
        if eager_requests or mode.is_static():
            return function(*args, **keywords)
        result = opening.compute(function, args, keywords)
        for each in flatten([result]):
            if type(each) is Tensor:
                each._gives_numbers = True
        return result

    return cast(Function, in_chosen_mode)


def one(x: Tensor) -> Tensor:
    """Give a 0-d result the shape [1], since 1.x had no other."""
    if x.ndim:
        return x
    if isinstance(x, Variable) and x.op is not None:
        x.set_shape([1])  # The compiler widens what an op computes to what is declared.
        return x
    return layout.reshape(x, shape=[1])


def left_open(x: Tensor, *axes: int) -> Tensor:
    """As 1.8, show scripts -1 for the sizes that the release itself did not work out. Without `axes`, show no shape."""
    if dialect.current.unknown_sizes and isinstance(x, Variable) and not mode.is_capturing():
        x.shown_shape = tuple(-1 if axis in axes else size for axis, size in enumerate(x.shape)) if axes else ()
    return x
