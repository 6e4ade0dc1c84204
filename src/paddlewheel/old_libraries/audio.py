"""Habits of librosa."""

from __future__ import annotations

import inspect
from typing import Any


def by_position(function: Any, *args: Any, **keywords: Any) -> Any:
    """librosa 0.10 made most parameters keyword-only, and for these functions kept their order."""
    names = list(inspect.signature(function).parameters)[: len(args)]
    return function(**dict(zip(names, args, strict=True)), **keywords)
