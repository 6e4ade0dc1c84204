"""Marking a function as deprecated, as 1.x did."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

from paddle.fluid.wrapped_decorator import Decorator


def deprecated(since: str, instead: str, extra_message: str = "") -> Decorator:
    """Make a function warn, when it is called, that another has replaced it."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def warning(*args: Any, **keywords: Any) -> Any:
            warnings.warn(
                f"{function.__name__} is deprecated since {since}; use {instead}. {extra_message}", stacklevel=2
            )
            return function(*args, **keywords)

        return warning

    return decorate
