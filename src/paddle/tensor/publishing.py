"""Turning the modules' functions into public ones: they take 3.x's argument aliases, and most become methods."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from types import FunctionType, ModuleType
from typing import Any

from paddle._aliases import aliased
from paddle._release import RELEASE
from paddle.base import checks
from paddlewheel.dispatch import mode
from paddlewheel.values.tensor import Tensor

# A function is a method if its first parameter has one of these names, unless it is listed below.
_RECEIVERS = {"x", "input", "arr", "condition", "y", "tensor", "inputs", "abs", "index", "x_shape"}
_MORE_METHODS = {"atleast_1d", "atleast_2d", "atleast_3d"}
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
    "swapaxes": {"perm": "axis0", "dim0": "axis0", "dim1": "axis1"},
    "take_along_dim": {"arr": "input"},
    "vsplit": {"num_or_sections": "num_or_indices"},
    "is_tensor": {"obj": "x"},
}


_WIDE_FLOATS = checks.Rule(
    "a tensor of float32 or float64", lambda x: checks.FLOATS.accepts(x) and x.dtype.itemsize > 2
)
# The types that programs took up to 2.6. Since then these functions promote the others.
_OLD_RULES = {
    **dict.fromkeys(("tanh", "sqrt", "sinh", "cosh", "stanh", "std", "var", "norm"), checks.FLOATS),
    **dict.fromkeys(("prod", "clip", "clip_"), checks.NUMBERS),
    **dict.fromkeys(("inverse", "solve"), _WIDE_FLOATS),
    "add_n": checks.NUMBERS | checks.list_of(checks.NUMBERS),
}


def _refusing(function: Callable[..., Any], rule: checks.Rule) -> Callable[..., Any]:
    first = inspect.unwrap(function).__code__.co_varnames[0]

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if mode.is_static() and not mode.is_capturing():
            checks.require(rule, args[0] if args else keywords.get(first), first, function.__name__)
        return function(*args, **keywords)

    return call


def _finder(module: ModuleType, public: dict[str, Any]) -> Callable[[str], Any]:
    """Paddle moved functions between these modules, so each module answers for all."""

    def find(name: str) -> Any:
        if name not in public:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return public[name]

    return find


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
                    rule = _OLD_RULES.get(value.__name__)
                    open_ended = code.co_flags & inspect.CO_VARKEYWORDS
                    checked = value if RELEASE.is_3 or rule is None else _refusing(value, rule)
                    replaced[value] = value if open_ended else aliased(checked, **_ALIASES.get(value.__name__, {}))
                value = replaced[value]
                receives = name in _MORE_METHODS or (code.co_argcount and code.co_varnames[0] in _RECEIVERS)
                if receives and name not in _NO_METHODS and name not in vars(Tensor):
                    setattr(Tensor, name, value)
            public[name] = value
    for module in modules:
        names = vars(module)
        names.update({key: replaced.get(value, value) for key, value in names.items() if type(value) is FunctionType})
        names.setdefault("__getattr__", _finder(module, public))
    return public
