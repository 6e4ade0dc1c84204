"""Decorators that keep the signature of what they wrap."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def wrap_decorator(decorator_func: Decorator) -> Decorator:
    """The same decorator, whose results keep the name and signature of what they wrap."""
    return lambda function: functools.wraps(function)(decorator_func(function))


signature_safe_contextmanager = contextlib.contextmanager
