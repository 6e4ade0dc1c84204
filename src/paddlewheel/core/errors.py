"""The exceptions that the engine raises.

Paddle 1.x raised `EnforceNotMet` for everything and later releases raise built-in types, so each class is both.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, TypeVar

T = TypeVar("T")


class EnforceNotMet(Exception):
    """The base of every error here. `hint` says what to do about it."""

    def __init__(self, message: str = "", hint: str | None = None) -> None:
        super().__init__(f"{message}\n  Hint: {hint}" if hint else message)


class InvalidArgument(EnforceNotMet, ValueError):
    """An argument, feed or file holds a value that cannot be used."""


class WrongType(EnforceNotMet, TypeError):
    """An argument has a type or element type that cannot be used."""


class OutOfRange(InvalidArgument, IndexError):
    """An index or axis lies outside its tensor."""


class BadChoice(InvalidArgument, WrongType):
    """An argument is none of a few allowed values. Paddle's releases differ on the type of this error."""


class NotATensor(InvalidArgument, WrongType):
    """Something else came in place of a tensor: a `TypeError` in Paddle's old programs, a `ValueError` elsewhere."""


class BadAxis(OutOfRange, AssertionError):
    """An axis lies outside its tensor, which many of Paddle's functions find with `assert`."""


class BadIndex(OutOfRange, RuntimeError):
    """An element of a tensor of indices lies outside its axis, which Paddle's kernels report in several ways."""


class BadValue(InvalidArgument, AssertionError):
    """A setting is out of range, or values do not fit together, which Paddle often finds with `assert`."""


class BadShape(BadValue):
    """A shape breaks a rule that Paddle checked with `assert` up to 2.6."""


class NotFound(InvalidArgument, RuntimeError):
    """A variable, op or file does not exist."""


class PreconditionNotMet(EnforceNotMet, RuntimeError):
    """Something else had to happen first."""


class Unimplemented(EnforceNotMet, NotImplementedError):
    """Paddle offers this and Paddlewheel does not."""


class KernelError(InvalidArgument, RuntimeError):
    """A kernel refused its inputs."""


class NoValue(PreconditionNotMet, AttributeError, TypeError, AssertionError):  # type: ignore[misc]
    """A program's variable was asked for numbers, which it has only while the program runs."""


class EOFException(Exception):
    """A reader that feeds a program has reached the end of its data."""


def one_of(value: Any, choices: Collection[Any], argument: str) -> Any:
    if value not in choices:
        raise InvalidArgument(f"`{argument}` must be one of {list(choices)}, but it is {value!r}.")
    return value


def of_type(value: T, kind: Any, words: str, argument: str) -> T:
    """`value`, if it is an instance of `kind`, which `words` describe."""
    if not isinstance(value, kind):
        raise WrongType(f"`{argument}` must be {words}, but got {type(value).__name__}.")
    return value
