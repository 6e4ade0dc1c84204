"""The rule by which a `fluid` function chooses between computing at once and adding to a program."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, overload

from paddle._core import dialect, replay
from paddle._core.checks import Rule, expects
from paddle._core.public import Function
from paddlewheel.dispatch import mode
from paddlewheel.ir import Variable
from paddlewheel.ir.binding import flatten
from paddlewheel.values.tensor import Tensor


def choose_mode(*arguments: Any) -> None:
    """Switch to static mode if this call belongs to a 1.x graph, whose scripts never asked for that mode."""
    if mode.is_static():
        if not mode.is_capturing():  # A captured function must give the shapes that it gives eagerly.
            replay.enter_graph()
    elif not mode.in_dygraph_guard():
        tensor = next((each for each in flatten(arguments) if isinstance(each, Tensor)), None)
        if mode.in_program_guard() if tensor is None else isinstance(tensor, Variable):
            replay.enter_graph()


def _inside_layers(fluids: dialect.Dialect) -> dialect.Dialect:
    """Our layers need the sizes that 1.8 hid."""
    return replace(fluids, unknown_sizes=False) if fluids.unknown_sizes else fluids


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
        choose_mode(*args, *keywords.values())
        if mode.is_static() and (own := (program := mode.main_program()).dialect).is_fluid:
            program.dialect = _inside_layers(own.for_fluid())
            try:
                return function(*args, **keywords)
            finally:
                program.dialect = own
        if mode.in_dygraph_guard() or mode.is_static():
            return function(*args, **keywords)
        result = replay.compute(function, args, keywords)
        for each in flatten([result]):
            if type(each) is Tensor:
                each._from_fluid = True
        return result

    return in_chosen_mode


def left_open(x: Tensor, *axes: int) -> Tensor:
    """As 1.8, show scripts -1 for the sizes that the release itself did not work out. Without `axes`, show no shape."""
    if dialect.current.unknown_sizes and isinstance(x, Variable) and not mode.is_capturing():
        x.shown_shape = tuple(-1 if axis in axes else size for axis, size in enumerate(x.shape)) if axes else ()
    return x
