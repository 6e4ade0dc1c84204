"""Gradients of integer tensors, which Paddle has and PyTorch has not.

An integer tensor that asks for one is paired with a float64 shadow, and arithmetic on it is repeated on the shadow.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

# The functions that gradients pass through, by which of their arguments are data rather than indices.
_OF_ALL = frozenset({
    "add", "sub", "rsub", "mul", "div", "true_divide", "pow", "matmul", "mm", "bmm", "dot", "cat", "stack", "maximum",
    "minimum", "where", "broadcast_tensors", "__rsub__", "__rdiv__", "__rpow__",
})  # fmt: skip
_OF_FIRST = frozenset({
    "neg", "abs", "square", "sum", "prod", "mean", "amax", "amin", "cumsum", "clamp", "clone", "contiguous", "to",
    "reshape", "view", "permute", "transpose", "t", "flatten", "squeeze", "unsqueeze", "expand", "repeat", "tile",
    "flip", "roll", "split_with_sizes", "unbind", "narrow", "index_select", "gather", "tril", "triu", "diagonal",
    "__getitem__",
})  # fmt: skip
_WRITING = frozenset({"index_put", "diagonal_scatter"})  # Their indices, if any, come in a tuple.


class Shadowed(torch.Tensor):  # type: ignore[misc]
    plain: torch.Tensor
    shadow: torch.Tensor
    requires_grad = True

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), keywords: Any = None) -> Any:
        keywords = {key: _each(plain, value) for key, value in (keywords or {}).items()}
        plains = _each(plain, args)
        result, name = function(*plains, **keywords), getattr(function, "__name__", "")
        if name in ("__setitem__", "copy_") and _is_shadowed(args[0]):
            function(args[0].shadow, *plains[1:-1], _widened(args[-1]))
        if name in _WRITING and torch.is_grad_enabled():
            return paired(
                result, function(*(each if type(each) is tuple else _widened(each) for each in args), **keywords)
            )
        if not torch.is_grad_enabled() or not (name in _OF_ALL or (name in _OF_FIRST and _is_shadowed(args[0]))):
            return result
        if name == "to":
            return paired(result, args[0].shadow.to(result.device))
        keywords.pop("dtype", None)
        shadows = _each(_widened, args) if name in _OF_ALL else (args[0].shadow, *plains[1:])
        found = function(*shadows, **keywords)
        return paired(result, found) if isinstance(found, torch.Tensor) else tuple(map(paired, result, found))


def _is_shadowed(value: Any) -> bool:
    return type(value) is Shadowed


def _each(function: Callable[[Any], Any], value: Any) -> Any:
    return type(value)(_each(function, item) for item in value) if type(value) in (list, tuple) else function(value)


def _widened(value: Any) -> Any:
    if type(value) is Shadowed:
        return value.shadow
    is_real = isinstance(value, torch.Tensor) and value.dtype is not torch.bool and not value.is_complex()
    return value.double() if is_real else value


def plain(value: Any) -> Any:
    """The value without its shadow."""
    return value.plain if type(value) is Shadowed else value


def recorded(data: torch.Tensor) -> torch.Tensor:
    """The tensor that autograd sees."""
    return data.shadow if type(data) is Shadowed else data


def paired(data: torch.Tensor, shadow: torch.Tensor) -> torch.Tensor:
    """The values of `data`, with the history of `shadow`."""
    if data.is_floating_point() or data.is_complex():
        return shadow.to(data.dtype)
    if data.dtype is torch.bool:
        return data
    pair = data.as_subclass(Shadowed)
    pair.plain, pair.shadow = data, shadow
    return pair


def wanting_gradient(data: torch.Tensor) -> torch.Tensor:
    return data if type(data) is Shadowed else paired(data, data.double().requires_grad_())
