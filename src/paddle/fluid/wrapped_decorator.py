"""Small helpers that libraries import from `fluid`, under this path and as `log_helper` and `annotations`."""

from __future__ import annotations

import contextlib
import functools
import logging
import warnings
from collections.abc import Callable
from typing import Any

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def wrap_decorator(decorator_func: Decorator) -> Decorator:
    """The same decorator, whose results keep the name and signature of what they wrap."""
    return lambda function: functools.wraps(function)(decorator_func(function))


signature_safe_contextmanager = contextlib.contextmanager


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


def get_logger(name: str, level: int, fmt: str | None = None) -> logging.Logger:
    """A logger that writes to standard error and leaves the root logger alone."""
    logger = logging.getLogger(name)
    logger.setLevel(level)
    logger.propagate = False
    if not logger.handlers:
        logger.addHandler(logging.StreamHandler())
    logger.handlers[0].setFormatter(logging.Formatter(fmt))
    return logger
