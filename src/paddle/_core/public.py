"""The one wrapper of a public function: the ways of calling that 3.x added, and errors that name the argument.

A module lists its functions in `__all__`. One with more to say than the defaults says it with `@public(...)`.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from paddle._core.signatures import UNCHANGED_PLACES, Function as Function
from paddlewheel.core import places
from paddlewheel.core.errors import InvalidArgument, NotATensor
from paddlewheel.ops.creation import copies
from paddlewheel.values.tensor import Tensor

_INTEGERS = (int, np.integer)
_CREATION_OPTIONS = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
    for name, default in {"out": None, "device": None, "requires_grad": False, "pin_memory": False}.items()
]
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


class Declaration(NamedTuple):
    method: Callable[..., Any] | None
    aliases: Mapping[str, str]


DECLARED: dict[Callable[..., Any], Declaration] = {}


def public(
    *,
    method: bool = True,
    aliases: Mapping[str, str] | None = None,
    spread: int | None = None,
    creates: bool = False,
    by_dim: Callable[..., Any] | None = None,
) -> Callable[[Function], Function]:
    """Let a function take `out=`, the usual aliases, and `aliases`, given as `{"alias": "parameter"}`.

    method: whether a function of `paddle.tensor` is also a method of tensors.
    spread: the position of a list of integers that may come as separate arguments, as in `x.reshape(2, 3)`.
    creates: whether it also takes `device`, `requires_grad`, and the hint `pin_memory`.
    by_dim: PyTorch's function of the same name, for calls that have its keywords and none of Paddle's.
    """
    own = aliases or {}
    pytorchs = {"out", *inspect.signature(by_dim).parameters} if by_dim else set()

    def decorate(function: Any) -> Any:
        code = inspect.unwrap(function).__code__
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        if code.co_flags & inspect.CO_VARKEYWORDS and spread is None and not own:  # It reads its keywords itself.
            DECLARED[function] = Declaration(function if method else None, own)
            return function
        # Up to `plain` positional arguments mean what they say, and go straight to the body, past any `formerly`.
        names, plain = frozenset(parameters), UNCHANGED_PLACES.get(function, sys.maxsize) if spread is None else spread
        body = function.__wrapped__ if function in UNCHANGED_PLACES else function

        def translated(args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            marked = by_dim and keywords.keys() & {"dim", "src", "value", "reduce"} and keywords.keys() <= pytorchs
            if by_dim and marked and (len(args) < 2 or isinstance(args[1], int)):
                out = keywords.pop("out", None)
                return into(by_dim(*args, **keywords), out)
            for alias in keywords.keys() - names:
                meaning = own.get(alias) or next((each for each in _MEANINGS.get(alias, ()) if each in names), None)
                if meaning in keywords:
                    raise InvalidArgument(f"Cannot specify both '{meaning}' and its alias '{alias}'.")
                if meaning is not None:
                    keywords[meaning] = keywords.pop(alias)
            out = None if "out" in names else keywords.pop("out", None)
            return into(_created(function, args, **keywords) if creates else function(*args, **keywords), out)

        @functools.wraps(function)
        def call(first: Any = _ABSENT, second: Any = _ABSENT, /, *args: Any, **keywords: Any) -> Any:
            try:
                # Python enters a function much faster without a star, and most calls have one or two arguments.
                if not keywords and not args and first is not _ABSENT:
                    if second is _ABSENT:
                        if plain or type(first) is list:
                            return body(first)
                    elif plain > 1 or (spread == 1 and type(second) is list):
                        return body(first, second)
                args = () if first is _ABSENT else (first,) if second is _ABSENT else (first, second, *args)
                if spread is not None and len(args) > spread and not isinstance(args[spread], (list, tuple)):
                    args = _gathered(args, spread)
                if names.issuperset(keywords):
                    return (body if len(args) <= plain else function)(*args, **keywords)
                return translated(args, keywords)
            except AttributeError as error:
                args = args or tuple(each for each in (first, second) if each is not _ABSENT)
                _blame_argument(function, error, {**dict(zip(code.co_varnames, args, strict=False)), **keywords})
                raise

        if creates:
            shown = inspect.signature(function)
            vars(call)["__signature__"] = shown.replace(parameters=[*shown.parameters.values(), *_CREATION_OPTIONS])
        # No alias is left for a method that takes only these, so it is spared the wrapper.
        is_bare = parameters[1:] == ("name", "out")
        DECLARED[call] = Declaration((function if is_bare else call) if method else None, own)
        return call

    return decorate


def _gathered(args: tuple[Any, ...], position: int) -> tuple[Any, ...]:
    sizes, numbered = args[position:], isinstance(args[position], _INTEGERS)
    are_sizes = all(isinstance(each, _INTEGERS) or hasattr(each, "stop_gradient") for each in sizes)
    if are_sizes and (numbered or len(sizes) > 1):
        return *args[:position], sizes
    return (*args[:position], [sizes[0]], *sizes[1:]) if numbered else args


def _created(
    make: Any, args: Any, /, device: Any = None, requires_grad: bool = False, pin_memory: bool = False, **keywords: Any
) -> Any:
    if device is None:
        made = make(*args, **keywords)
    else:
        with places.on(places.as_place(device)):
            made = make(*args, **keywords).to(device)
    if requires_grad:
        made.stop_gradient = False
    return made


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


def export_definitions(namespace: dict[str, Any]) -> None:
    """As a module's last line, list in `__all__` each public function and class that it defines."""
    own = (name for name, value in namespace.items() if getattr(value, "__module__", None) == namespace["__name__"])
    namespace["__all__"] = [name for name in own if not name.startswith("_")]


def exports(modules: Iterable[ModuleType]) -> dict[str, Any]:
    """What the modules list in `__all__`. A function that declares nothing gets the defaults, in its modules too."""
    spaces = [vars(module) for module in modules]
    found = {name: space[name] for space in spaces for name in space.get("__all__", ())}
    made = {each: public()(each) for each in {*found.values()} if type(each) is FunctionType and each not in DECLARED}
    for space in (*spaces, found):
        space.update({name: made.get(each, each) for name, each in space.items() if type(each) is FunctionType})
    return found
