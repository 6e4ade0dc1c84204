"""Turning the modules' functions into public ones: they take 3.x's argument aliases, and most become methods."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

from paddle._aliases import aliased
from paddlewheel.values.tensor import Tensor

# A function is a method if its first parameter has one of these names, unless it is listed below.
_RECEIVERS = {"x", "input", "arr", "condition", "y", "tensor"}
_NO_METHODS = {"shape", "assign", "array_write", "to_tensor", "tensor"}

# Aliases beyond those that every function takes.
_ALIASES: dict[str, dict[str, str]] = {
    "where": {"input": "x", "other": "y"},
    "bucketize": {"boundaries": "sorted_sequence"},
    "searchsorted": {"input": "values"},
    "dot": {"tensor": "y"},
    "outer": {"vec2": "y"},
    "lerp": {"end": "y"},
    "isin": {"elements": "x", "test_elements": "test_x"},
    "diagonal": {"dim1": "axis1", "dim2": "axis2"},
    "is_tensor": {"obj": "x"},
}


def publish(modules: Iterable[ModuleType]) -> dict[str, Any]:
    """Replace each exported function, in its module too, and return all exported names."""
    public: dict[str, Any] = {}
    replaced: dict[Any, Any] = {}
    modules = list(modules)
    for module in modules:
        for name in getattr(module, "__all__", ()):
            value = getattr(module, name)
            if isinstance(value, FunctionType):
                code = inspect.unwrap(value).__code__
                if value not in replaced:
                    open_ended = code.co_flags & inspect.CO_VARKEYWORDS
                    replaced[value] = value if open_ended else aliased(value, **_ALIASES.get(name, {}))
                value = replaced[value]
                receives = code.co_argcount and code.co_varnames[0] in _RECEIVERS
                if receives and name not in _NO_METHODS and name not in vars(Tensor):
                    setattr(Tensor, name, value)
            public[name] = value
    for module in modules:
        names = vars(module)
        names.update({key: replaced.get(value, value) for key, value in names.items() if type(value) is FunctionType})
    return public
