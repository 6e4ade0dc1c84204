"""How functions show themselves: the name of one of a family, and the order that parameters had up to 2.6."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from paddle._core import dialect
from paddlewheel.core.errors import WrongType

Function = TypeVar("Function", bound=Callable[..., Any])
UNCHANGED_PLACES: dict[Callable[..., Any], int] = {}
"""For each function that `formerly` made, how many of the first parameters are the same in both orders."""


def named(function: Function, name: str, doc: str) -> Function:
    """Give a function that is made for each of a family its own name and docstring."""
    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    return function


def formerly(
    order: str,
    recognized: Callable[..., bool] | None = None,
    *,
    where: str | None = "orders_of_2_6",
    defaults: Mapping[str, Any] | None = None,
) -> Callable[[Function], Function]:
    """Also take positional arguments in the order that they had up to 2.6.

    That order holds if the dialect's field `where` is true, when the new one has too few places, and when `recognized`
    says so of the arguments. `defaults` are those that the old signature shows, and must mean the same as the new ones.
    """
    names = order.split()

    def decorate(function: Function) -> Function:
        code = function.__code__
        same = next((i for i, pair in enumerate(zip(names, code.co_varnames, strict=False)) if len({*pair}) > 1), 0)
        same = min(same or code.co_argcount, code.co_argcount)

        @functools.wraps(function)
        def call(*args: Any, **keywords: Any) -> Any:
            if len(args) <= same:
                return function(*args, **keywords)
            is_old = where and getattr(dialect.current, where)
            if not is_old and len(args) <= code.co_argcount and not (recognized and recognized(*args)):
                return function(*args, **keywords)
            ends_at_name = names[len(args) - 1 :] == ["name"] and len(args) <= code.co_argcount
            if ends_at_name and not isinstance(args[-1], str | None):
                return function(*args, **keywords)
            if len(args) > len(names):
                raise WrongType(f"{function.__qualname__} takes {len(names)} positional arguments, not {len(args)}.")
            return function(**dict(zip(names, args, strict=False)), **keywords)

        if where and getattr(dialect.INITIAL, where):
            given = dict(inspect.signature(function).parameters)
            given.update({name: given[name].replace(default=value) for name, value in (defaults or {}).items()})
            old = [given.pop(name).replace(kind=inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
            new = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in given.values()]
            vars(call)["__signature__"] = inspect.Signature([*old, *new])
        UNCHANGED_PLACES[call] = same
        return cast(Function, call)

    return decorate
