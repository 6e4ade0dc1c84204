"""The second names that 3.x accepts for arguments, such as `input=` and `dim=`, and its `out=`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from paddlewheel.core.errors import InvalidArgument, NotATensor
from paddlewheel.ops.creation import copies
from paddlewheel.values.tensor import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])
_ABSENT = object()

# An alias stands for the first of these that the function has.
_MEANINGS = {
    "input": ("x",),
    "x": ("input",),
    "tensors": ("x", "inputs", "input"),
    "other": ("y",),
    "mat2": ("y",),
    "exponent": ("y",),
    "dim": ("axis", "axes"),
    "dims": ("axis", "axes", "perm"),
    "axis": ("dim",),
    "keepdims": ("keepdim",),
    "size": ("shape",),
    "ord": ("p",),
    "A": ("x",),
    "B": ("y",),
}


def aliased(function: Function, **aliases: str) -> Function:
    """`function`, taking the usual aliases, those given here as `alias="parameter"`, and `out=`."""
    code = inspect.unwrap(function).__code__
    names = frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])

    def translated(args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        for alias in keywords.keys() - names:
            meaning = aliases.get(alias) or next((each for each in _MEANINGS.get(alias, ()) if each in names), None)
            if meaning in keywords:
                raise InvalidArgument(f"Cannot specify both '{meaning}' and its alias '{alias}'.")
            if meaning is not None:
                keywords[meaning] = keywords.pop(alias)
        out = None if "out" in names else keywords.pop("out", None)
        return into(function(*args, **keywords), out)

    inner = getattr(function, "__wrapped__", function)
    with_list: Any = inner if inner is getattr(function, "takes_a_list", None) else function

    @functools.wraps(function)
    def call(first: Any = _ABSENT, second: Any = _ABSENT, /, *args: Any, **keywords: Any) -> Any:
        try:
            # Python enters a function much faster without a star, and most calls have one or two arguments.
            if not keywords and not args and first is not _ABSENT:
                if second is _ABSENT:
                    return function(first)
                return (with_list if type(second) is list else function)(first, second)
            args = () if first is _ABSENT else (first,) if second is _ABSENT else (first, second, *args)
            return function(*args, **keywords) if names.issuperset(keywords) else translated(args, keywords)
        except AttributeError as error:
            args = args or tuple(each for each in (first, second) if each is not _ABSENT)
            _blame_argument(function, error, {**dict(zip(code.co_varnames, args, strict=False)), **keywords})
            raise

    return cast(Function, call)


def _blame_argument(function: Callable[..., Any], error: AttributeError, given: dict[str, Any]) -> None:
    """Name the argument that should have been a tensor, where that is why an attribute was missing."""
    annotations = inspect.unwrap(function).__annotations__
    for name, value in given.items():
        suspect = error.obj is value or error.obj is getattr(value, "dtype", value)
        if error.name and suspect and annotations.get(name) == "Tensor" and not isinstance(value, Tensor):
            kind = type(value).__name__
            raise NotATensor(f"`{name}` of {function.__name__} must be a tensor, but got {kind}.") from None


def into(result: Any, out: Any) -> Any:
    """Give `result`, a tensor or a tuple of them, to the tensors of `out` if there are any."""
    if out is None:
        return result
    if not isinstance(out, list | tuple):
        return copies.assign(result, out=out)
    written = [copies.assign(each, out=target) for each, target in zip(result, out, strict=True)]
    return result._make(written) if hasattr(result, "_make") else tuple(written)
