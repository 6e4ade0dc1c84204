"""What `paddle.compat` held while Paddle ran on Python 2 as well."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

__all__ = ["floor_division", "get_exception_message", "int_type", "long_type", "round", "to_bytes", "to_text"]

int_type = long_type = int


def _each(convert: Callable[[Any], Any], obj: Any, inplace: bool) -> Any:
    if not isinstance(obj, list | set | dict):
        return convert(obj)
    if isinstance(obj, dict):
        new: Any = {convert(key): convert(value) for key, value in obj.items()}
    else:
        new = type(obj)(map(convert, obj))
    if not inplace:
        return new
    obj.clear()
    (obj.extend if isinstance(obj, list) else obj.update)(new)
    return obj


def to_text(obj: Any, encoding: str = "utf-8", inplace: bool = False) -> Any:
    """Decode bytes, or those in a list, set or dict."""
    return _each(lambda item: item.decode(encoding) if isinstance(item, bytes) else item, obj, inplace)


def to_bytes(obj: Any, encoding: str = "utf-8", inplace: bool = False) -> Any:
    """Encode a string, or those in a list, set or dict."""
    return _each(lambda item: item.encode(encoding) if isinstance(item, str) else item, obj, inplace)


def round(x: float, d: int = 0) -> float:
    """Round to `d` decimals, with halves going away from zero."""
    return math.copysign(math.floor(abs(x) * 10**d + 0.5), x) / 10**d


def floor_division(x: Any, y: Any) -> Any:
    return x // y


def get_exception_message(exc: BaseException) -> str:
    if exc is None:
        raise AssertionError("Expected an exception, but got None.")
    return str(exc)
