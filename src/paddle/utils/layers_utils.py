"""Nests of lists, tuples and dicts, and lists of sizes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paddlewheel.core import nests
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.values.tensor import Tensor

__all__ = [
    "assert_same_structure", "convert_shape_to_list", "convert_to_list", "flatten", "is_sequence", "map_structure",
    "pack_sequence_as", "to_sequence",
]  # fmt: skip


def is_sequence(seq: Any) -> bool:
    """Whether this is a list, a tuple or a dict."""
    return nests.is_nest(seq)


def to_sequence(nest: Any) -> Any:
    return nest if nests.is_nest(nest) else [nest]


def flatten(nest: Any) -> list[Any]:
    """The leaves in order. A dict's values come in the order of its keys."""
    return nests.flatten(nest)


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """Undo `flatten`: a nest like `structure` with these leaves."""
    if not nests.is_nest(flat_sequence):
        raise WrongType(f"`flat_sequence` must be a list, but got {type(flat_sequence).__name__}.")
    return nests.pack(structure, flat_sequence)


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """A nest like the first, of `func` applied to the corresponding leaves of all."""
    return nests.pack(structure[0], map(func, *map(nests.flatten, structure)))


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Raise unless the nests differ only in their leaves and, without `check_types`, in lists for tuples."""
    shown = f"{nests.outline(nest1)} and {nests.outline(nest2)}"
    if not nests.same_structure(nest1, nest2):
        raise InvalidArgument(f"The two structures differ: {shown}.")
    if check_types and nests.map_leaves(lambda _: 0, nest1) != nests.map_leaves(lambda _: 0, nest2):
        raise WrongType(f"The two structures differ in their types: {shown}.")


def convert_to_list(value: Any, n: int, name: str, dtype: type = int) -> list[Any]:
    """`n` copies of one number, or a list of `n` numbers as it is."""
    items = list(value) if isinstance(value, list | tuple | np.ndarray) else [value] * n
    if len(items) != n or not all(isinstance(item, dtype | int | np.number | Tensor) for item in items):
        raise InvalidArgument(f"`{name}` must be one {dtype.__name__} or {n} of them, but got {value!r}.")
    return items


def convert_shape_to_list(shape: Any) -> list[int]:
    """A shape as integers, whether it is a tensor or holds some."""
    return [int(size) for size in shape]
