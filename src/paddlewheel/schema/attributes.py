"""The types that an op's attributes can have, and how callers' values are brought to them."""

from __future__ import annotations

import operator
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch

from paddlewheel.core.dtypes import DType, as_dtype
from paddlewheel.core.errors import WrongType
from paddlewheel.values.tensor import Tensor

Number: TypeAlias = bool | int | float | complex
"""An attribute that keeps its Python type, such as a fill value."""

Coercion: TypeAlias = Callable[[Any], Any]


@dataclass(frozen=True)
class Body:
    """A compiled sub-block. `run` takes the values of the variables in `inputs` and returns those in `outputs`.

    `slots` has the variable names of the operation that owns the block, by input slot. `lower` gives the block's
    graph anew, for a gradient that is compiled too.
    """

    run: Callable[..., tuple[Any, ...]]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    slots: Mapping[str, Sequence[str]]
    lower: Callable[[], Any] | None = None


def as_number(value: Any) -> Any:
    if type(value) in (int, float, bool, complex):
        return value
    if isinstance(value, Tensor):
        return value._only_element("a number")
    if isinstance(value, torch.Tensor | np.ndarray | np.generic):
        return value.item()
    if isinstance(value, int | float | complex):
        return value
    raise WrongType(f"expected a number, but got {value!r}")


def as_int(value: Any) -> int:
    number = as_number(value)
    if isinstance(number, float) and number.is_integer():
        return int(number)
    if not isinstance(number, int):
        raise WrongType(f"expected an integer, but got {value!r}")
    return int(number) if type(number) is bool else number


def as_float(value: Any) -> float:
    return float(as_number(value))


def _items(value: Any) -> Any:
    if isinstance(value, list | tuple | range):
        return value
    if isinstance(value, Tensor):
        value = value._torch
    return value.reshape(-1).tolist() if isinstance(value, torch.Tensor | np.ndarray) else (value,)


def as_ints(value: Any) -> tuple[int, ...]:
    """Accept one integer, a tensor or array of them, or a list whose items are any of those."""
    items = value if type(value) is list or type(value) is tuple else _items(value)
    for item in items:
        if type(item) is not int:
            return tuple(map(as_int, items))
    return tuple(items)


def as_floats(value: Any) -> tuple[float, ...]:
    return tuple(map(as_float, _items(value)))


def _as_optional_dtype(value: Any) -> DType | None:
    return None if value is None or (type(value) is int and value == -1) else as_dtype(value)


def _as_str(value: Any) -> str:
    if not isinstance(value, str):
        raise WrongType(f"expected a string, but got {value!r}")
    return value


COERCIONS: dict[Any, Coercion] = {
    int: as_int,
    float: as_float,
    bool: operator.truth,
    str: _as_str,
    Number: as_number,
    DType: as_dtype,
    DType | None: _as_optional_dtype,
    tuple[int, ...]: as_ints,
    tuple[float, ...]: as_floats,
}


def without_none(annotation: Any) -> tuple[Any, bool]:
    """Split `X | None` into `X` and True."""
    members = typing.get_args(annotation) if typing.get_origin(annotation) in (types.UnionType, typing.Union) else ()
    if type(None) not in members:
        return annotation, False
    first, *others = (member for member in members if member is not type(None))
    for member in others:
        first |= member
    return first, True


def coercion(annotation: Any) -> Coercion | None:
    """The function that brings a value to an annotated type, or None where values pass as they are."""
    if annotation in COERCIONS:
        return COERCIONS[annotation]
    base, optional = without_none(annotation)
    convert = COERCIONS.get(base)
    if convert is None or not optional:
        return convert
    return lambda value: None if value is None else convert(value)
