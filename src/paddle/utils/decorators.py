"""Helpers for libraries that are built on Paddle."""

from __future__ import annotations

import functools
import importlib
import re
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from paddle._core import dialect
from paddlewheel.core.errors import PreconditionNotMet

_PACKAGES = {"cv2": "opencv-python", "PIL": "pillow", "yaml": "pyyaml", "sklearn": "scikit-learn"}


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    """Import a module, or raise an error that says which package to install."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        package = module_name.partition(".")[0]
        hint = f"Failed importing {module_name}. Install it with `pip install {_PACKAGES.get(package, package)}`."
        raise ImportError(err_msg or hint) from error


def deprecated(update_to: str = "", since: str = "", reason: str = "", level: int = 0) -> Callable[[Any], Any]:
    """Mark a function as outdated in its docstring. At level 1 a call also warns, and at level 2 it raises."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        message = f'API "{function.__module__}.{function.__name__}" is deprecated'
        message += f" since {since.strip()}." if since else "."
        message += f' Use "{update_to.strip()}" instead.' * bool(update_to) + f" Reason: {reason}" * bool(reason)
        function.__doc__ = f"\n\nWarning:\n    {message}\n\n{function.__doc__ or ''}"
        if not level:
            return function

        @functools.wraps(function)
        def call(*args: Any, **keywords: Any) -> Any:
            if level > 1:
                raise PreconditionNotMet(message)
            if tuple(map(int, re.findall(r"\d+", since))) <= dialect.current.version:
                warnings.warn(message, DeprecationWarning, stacklevel=2)
            return function(*args, **keywords)

        return call

    return decorate
