"""From a call's arguments, or from input specs, to the inputs of a program."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import paddle
from paddle.static.input_spec import InputSpec
from paddlewheel.capture import nests
from paddlewheel.capture.snapshot import SCALARS
from paddlewheel.core.errors import InvalidArgument, WrongType, of_type
from paddlewheel.values.tensor import Tensor

Arguments = dict[str, Any]
"""By parameter name, in the order of the parameters. `*args` is a tuple and `**kwargs` a dict."""


def as_specs(given: Any) -> list[Any]:
    """A list of input specs, in which examples have become the specs that they fit."""
    of_type(given, list | tuple, "a list with an item for each argument", "input_spec")

    def spec(leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            return InputSpec.from_tensor(leaf)
        return InputSpec.from_numpy(leaf) if isinstance(leaf, np.ndarray) else leaf

    return [nests.map_leaves(spec, item) for item in given]


def specs_in(arguments: Any) -> list[InputSpec]:
    values = list(arguments.values()) if isinstance(arguments, dict) else arguments
    return [leaf for leaf in nests.leaves(values) if isinstance(leaf, InputSpec)]


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self.parameters = inspect.signature(function)

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Arguments:
        try:
            return dict(self.parameters.bind(*args, **kwargs).arguments)
        except TypeError as error:
            raise WrongType(f"{self.name}{self.parameters}: {error}") from None

    def of_specs(self, specs: Sequence[Any], complete: bool = True) -> Arguments:
        try:
            return dict((self.parameters.bind if complete else self.parameters.bind_partial)(*specs).arguments)
        except TypeError as error:
            raise InvalidArgument(f"`input_spec` does not fit {self.name}{self.parameters}: {error}") from None

    def unbind(self, arguments: Arguments) -> tuple[tuple[Any, ...], dict[str, Any]]:
        bound = inspect.BoundArguments(self.parameters, arguments)  # type: ignore[arg-type]
        return bound.args, bound.kwargs


def describe(arguments: Arguments, declared: Arguments, tensors: list[Tensor]) -> Arguments:
    """The arguments with a spec in place of each tensor: the declared one, if it fits. The tensors go in `tensors`."""

    def walk(value: Any, spec: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            value = paddle.to_tensor(value)
        if isinstance(value, Tensor):
            tensors.append(value)
            shape = spec.shape if isinstance(spec, InputSpec) and spec.admits(value) else list(value.shape)
            return InputSpec(shape, value.dtype, getattr(spec, "name", None), value.stop_gradient)
        items = nests.children(value)
        if items is None:
            return value
        specs = nests.children(spec) or {}
        return nests.rebuilt(value, {key: walk(item, specs.get(key)) for key, item in items.items()})

    return {name: walk(value, declared.get(name)) for name, value in arguments.items()}


def key_of(value: Any) -> Any:
    """Equal for calls that one program can serve. Other objects count by identity; what is in them is watched."""
    if isinstance(value, InputSpec):
        return value.shape, value.dtype, value.name, value.stop_gradient
    items = nests.children(value)
    if items is not None:
        return type(value), tuple((key, key_of(items[key])) for key in (value if isinstance(value, dict) else items))
    if isinstance(value, float | np.generic):  # By their text, since NaN equals nothing and -0.0 equals 0.0.
        return type(value), repr(value)
    return (type(value), value) if isinstance(value, SCALARS) else id(value)


def twins_in(tensors: Sequence[Tensor]) -> tuple[int, ...]:
    """For each tensor, the first position at which it was passed. It is empty if none was passed twice."""
    ids = list(map(id, tensors))
    return tuple(map(ids.index, ids)) if len(set(ids)) < len(ids) else ()
