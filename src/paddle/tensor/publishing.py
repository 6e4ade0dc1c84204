"""Turning the modules' functions into public ones: they take 3.x's argument aliases, and most become methods."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from types import FunctionType, ModuleType
from typing import Any

from paddle._core.public import aliased
from paddle.tensor import scattering, stat
from paddle.tensor._torch_style import by_dim
from paddle.tensor.inplace import in_place

METHODS: dict[str, Any] = {}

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
    "exponential": {"lambd": "lam"},
    "eye": {"n": "num_rows", "m": "num_columns"},
    "finfo": {"type": "dtype"},
    "flatten": {"start_dim": "start_axis", "end_dim": "stop_axis"},
    "index_add": {"source": "value"},
    "index_put": {"values": "value"},
    "linspace": {"end": "stop", "steps": "num"},
    "take_along_axis": {"input": "arr"},
    "tensor_split": dict.fromkeys(("indices_or_sections", "indices", "sections"), "num_or_indices"),
    "tile": {"dims": "repeat_times"},
    "to_tensor": {"device": "place"},
    "transpose": {"dim0": "perm", "dim1": "name"},
    "unflatten": {"sizes": "shape"},
    "unfold": {"dimension": "axis"},
    "uniform": {"from": "min", "to": "max"},
    "view": dict.fromkeys(("size", "dtype"), "shape_or_dtype"),
    "is_tensor": {"obj": "x"},
}


# With the keyword `dim`, these are PyTorch's functions of the same names.
_BY_DIM: dict[str, Callable[..., Any]] = {
    "gather": scattering.gather_by_dim,
    "median": stat.median_by_dim,
    "scatter": scattering.scatter_by_dim,
    "scatter_": in_place(scattering.scatter_by_dim),
}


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
                    open_ended = code.co_flags & inspect.CO_VARKEYWORDS
                    aliases = _ALIASES.get(value.__name__.removesuffix("_"), {})
                    lenient = value if open_ended else aliased(value, **aliases)
                    if value.__name__ in _BY_DIM:
                        lenient = by_dim(lenient, _BY_DIM[value.__name__])
                    replaced[value] = lenient
                # No alias is left for a method that takes only these, so it is spared the wrapper.
                is_bare = tuple(code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]) == ("name", "out")
                method, value = value if is_bare else replaced[value], replaced[value]
                receives = name in _MORE_METHODS or (code.co_argcount and code.co_varnames[0] in _RECEIVERS)
                if receives and name not in _NO_METHODS:
                    METHODS.setdefault(name, method)
            public[name] = value
    for module in modules:
        names = vars(module)
        names.update({key: replaced.get(value, value) for key, value in names.items() if type(value) is FunctionType})
        names.setdefault("__getattr__", _finder(module, public))
    return public
