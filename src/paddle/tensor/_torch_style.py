"""The PyTorch-like ways of calling that 3.x added to many functions."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from paddle._core.public import into
from paddlewheel.core import places

Function = TypeVar("Function", bound=Callable[..., Any])

_INTEGERS = (int, np.integer)
_OPTIONS = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
    for name, default in {"out": None, "device": None, "requires_grad": False, "pin_memory": False}.items()
]


def _is_size(value: Any) -> bool:
    return isinstance(value, _INTEGERS) or hasattr(value, "stop_gradient")


def by_dim(function: Function, pytorchs: Callable[..., Any]) -> Function:
    """`function`, which hands a call with one of PyTorch's keywords, such as `dim`, to `pytorchs`.

    Paddle's functions also take `dim` for `axis`, so a call that has other keywords of Paddle's stays with `function`.
    """
    theirs = {"out", *inspect.signature(pytorchs).parameters}

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        marked = keywords and keywords.keys() & {"dim", "src", "value", "reduce"}
        if marked and keywords.keys() <= theirs and (len(args) < 2 or isinstance(args[1], int)):
            out = keywords.pop("out", None)
            return into(pytorchs(*args, **keywords), out)
        return function(*args, **keywords)

    return cast(Function, call)


def spread(position: int) -> Callable[[Function], Function]:
    """Let the list of integers at this position be given as separate arguments, as in `x.reshape(2, 3)`."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def call(*args: Any, **keywords: Any) -> Any:
            if len(args) > position and not isinstance(first := args[position], (list, tuple)):
                numbered = isinstance(first, _INTEGERS)
                if (numbered or len(args) > position + 1) and all(map(_is_size, args[position:])):
                    return function(*args[:position], args[position:], **keywords)
                if numbered:
                    return function(*args[:position], [args[position]], *args[position + 1 :], **keywords)
            return function(*args, **keywords)

        if position == 1:
            vars(call)["takes_a_list"] = function  # For callers that know that they have one.
        return cast(Function, call)

    return decorate


def factory(function: Function) -> Function:
    """Add `device` and `requires_grad` to a function that makes a tensor. `pin_memory` is only a hint."""

    @functools.wraps(function)
    def call(
        *args: Any, device: Any = None, requires_grad: bool = False, pin_memory: bool = False, **keywords: Any
    ) -> Any:
        if device is None:
            made = function(*args, **keywords)
        else:
            with places.on(places.as_place(device)):
                made = function(*args, **keywords).to(device)
        if requires_grad:
            made.stop_gradient = False
        return made

    signature = inspect.signature(function)
    call.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *_OPTIONS])  # type: ignore[attr-defined]
    return cast(Function, call)
