"""Checks of a function's arguments while a program is built, so that a mistake is reported at the line that made it."""

from __future__ import annotations

import functools
import inspect
import numbers
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from paddle._core.public import Function
from paddlewheel.core import dtypes
from paddlewheel.core.errors import NotATensor, WrongType, one_of as one_of
from paddlewheel.dispatch import mode
from paddlewheel.ir import Program, Variable
from paddlewheel.values.tensor import Tensor


class Rule(NamedTuple):
    """What an argument must be, as words and as a test."""

    words: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: Rule) -> Rule:
        return Rule(f"{self.words} or {other.words}", lambda value: self.accepts(value) or other.accepts(value))


def _tensor_of(words: str, allowed: Collection[dtypes.DType]) -> Rule:
    return Rule(f"a tensor of {words}", lambda value: isinstance(value, Tensor) and value.dtype in allowed)


def list_of(item: Rule) -> Rule:
    return Rule(
        f"a list in which each is {item.words}",
        lambda value: isinstance(value, list | tuple) and all(map(item.accepts, value)),
    )


def instance(words: str, *classes: type) -> Rule:
    return Rule(words, lambda value: isinstance(value, classes))


def dtype_in(tensors: Rule, allowed: Collection[dtypes.DType]) -> Rule:
    return Rule(tensors.words.replace("a tensor", "the type"), lambda value: dtypes.as_dtype(value) in allowed)


_FLOATS = frozenset(each for each in dtypes.ALL if each.is_inexact)
_INDICES = frozenset((dtypes.int32, dtypes.int64))

PROGRAM = instance("a Program", Program)
TENSOR = instance("a tensor", Tensor)
VARIABLE = instance("a program's variable", Variable)
FLOATS = _tensor_of("floats", _FLOATS)
INDICES = _tensor_of("int32 or int64", _INDICES)
WIDE_FLOATS = _tensor_of("float32 or float64", [dtypes.float32, dtypes.float64])
INT64 = _tensor_of("int64", [dtypes.int64])
BOOLS = _tensor_of("bools", [dtypes.bool_])
NUMBERS = _tensor_of("floats, int32 or int64", _FLOATS | _INDICES)
VALUES = _tensor_of("floats, int32, int64 or bools", _FLOATS | _INDICES | {dtypes.bool_})
FLOAT_TYPE = dtype_in(FLOATS, _FLOATS)
INDEX_TYPE = dtype_in(INDICES, _INDICES)
VALUE_TYPE = dtype_in(VALUES, _FLOATS | _INDICES | {dtypes.bool_})
INT = instance("an integer", numbers.Integral)
REAL = instance("a number", numbers.Real)
INTS = list_of(INT | INDICES) | INDICES
SIZES = list_of(REAL | NUMBERS) | NUMBERS  # Scripts compute sizes by division, so whole floats pass too.


def _describe(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value[:8]))}]"
    if isinstance(value, Tensor):
        return f"a tensor of {value.dtype.label}"
    return repr(value) if isinstance(value, str | numbers.Number | dtypes.DType | None) else type(value).__name__


def require(rule: Rule, value: Any, argument: str, function: str) -> None:
    if not rule.accepts(value):
        raise WrongType(f"`{argument}` of {function} must be {rule.words}, but got {_describe(value)}.")


def variables(given: Any, argument: str) -> list[Variable]:
    """A program's variable, or a list of them, as a list."""
    items = list(given) if isinstance(given, list | tuple) else [given]
    if not all(map(VARIABLE.accepts, items)):
        raise NotATensor(f"`{argument}` must be a program's variable or a list of them, but got {_describe(given)}.")
    return items


def expects(**rules: Rule) -> Callable[[Function], Function]:
    """Check the named arguments, unless they have their defaults.

    An eager call is checked only to explain a failure.
    """

    def decorate(function: Any) -> Any:
        names = function.__code__.co_varnames[: function.__code__.co_argcount]

        def check(args: Any, keywords: Any) -> None:
            given = {**dict(zip(names, args, strict=False)), **keywords}
            for name, rule in rules.items():
                if name in given and (given[name] is not None or _default(function, name) is not None):
                    require(rule, given[name], name, function.__name__)

        @functools.wraps(function)
        def checked(*args: Any, **keywords: Any) -> Any:
            if mode.is_static():
                check(args, keywords)
            try:
                return function(*args, **keywords)
            except AttributeError:
                check(args, keywords)
                raise

        return checked

    return decorate


def _default(function: Callable[..., Any], name: str) -> Any:
    return inspect.signature(function).parameters[name].default
