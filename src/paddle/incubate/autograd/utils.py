"""One tensor or several, as a tuple."""

from __future__ import annotations

from typing import Any


def as_tensors(xs: Any) -> tuple[Any, ...]:
    return tuple(xs) if isinstance(xs, list | tuple) else (xs,)
