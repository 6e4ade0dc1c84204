"""Which ops run in half precision (white) and which in float32 (black), by Paddle's operator types."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.schema import ALWAYS_FLOAT32, FLOAT32, HALF, registry

_LEVELS = ("OD", "O1", "O2")


def _black(level: str) -> set[str]:
    classes = {"OD": [], "O1": [ALWAYS_FLOAT32, FLOAT32], "O2": [ALWAYS_FLOAT32]}[level]
    return set[str]().union(*map(registry.types_of, classes))


def white_list() -> dict[str, dict[str, set[str]]]:
    """The ops that run in half precision, by type and level."""
    return {dtype: {level: registry.types_of(HALF) for level in _LEVELS} for dtype in ("float16", "bfloat16")}


def black_list() -> dict[str, dict[str, set[str]]]:
    """The ops that run in float32, by type and level."""
    return {dtype: {level: _black(level) for level in _LEVELS} for dtype in ("float16", "bfloat16")}


def customized(
    level: str, white: Iterable[str] | None, black: Iterable[str] | None
) -> tuple[Collection[str], Collection[str]]:
    if isinstance(white, str) or isinstance(black, str):
        raise WrongType(f"A custom list must be a list of op types, not one string, but got {white!r} and {black!r}.")
    more_white, more_black = set(white or ()), set(black or ())
    if both := more_white & more_black:
        raise InvalidArgument(f"An op cannot be on both custom lists, but {sorted(both)} are.")
    return (registry.types_of(HALF) - more_black) | more_white, (_black(level) - more_white) | more_black
