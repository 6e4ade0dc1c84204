"""The values that flow through a running program besides plain tensors. None of them is ever changed."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch

LoD: TypeAlias = tuple[tuple[int, ...], ...]
"""For each level, outermost first, the offset at which each sequence starts, and then the total."""


@dataclass(frozen=True, slots=True)
class Ragged:
    """Sequences of unequal length, end to end along axis 0. `lod` is empty for a tensor that has none."""

    data: torch.Tensor
    lod: LoD


class TensorArray(tuple[Any, ...]):
    """A tensor array. Each item is a tensor, a `Ragged`, or None where nothing has been written."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Rows:
    """Some rows of a matrix that has `height` of them."""

    data: torch.Tensor
    rows: tuple[int, ...]
    height: int


AnyValue: TypeAlias = torch.Tensor | Ragged | TensorArray | Rows | None
"""In a kernel's signature: the value as it is, with its LoD if it has one."""


def offsets_of(lengths: Iterable[int]) -> tuple[int, ...]:
    return (0, *itertools.accumulate(map(int, lengths)))


def lengths_of(offsets: Sequence[int]) -> list[int]:
    return [end - start for start, end in itertools.pairwise(offsets)]


def with_lod(data: Any, lod: LoD) -> Any:
    """Attach a LoD that was passed along by dense ops, unless one of them changed the number of rows.

    Where all sequences are empty, Paddle's decoders give one placeholder of the shape [1, 1], which keeps the LoD.
    """
    if lod and isinstance(data, torch.Tensor) and data.ndim:
        rows = lod[-1][-1]
        if rows == data.shape[0] or (not rows and data.shape == (1, 1)):
            return Ragged(data, lod)
    return data


def as_ragged(data: Any, lod: LoD) -> Ragged:
    value = with_lod(data, lod)
    return value if isinstance(value, Ragged) else Ragged(data, ())


def split_lod(value: Any) -> tuple[Any, LoD]:
    return (value.data, value.lod) if isinstance(value, Ragged) else (value, ())


def map_tensors(function: Any, value: Any) -> Any:
    """The same structure with `function` applied to each tensor in it."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, Ragged):
        return Ragged(function(value.data), value.lod)
    if isinstance(value, TensorArray):
        return TensorArray(map_tensors(function, item) for item in value)
    if isinstance(value, Rows):
        return Rows(function(value.data), value.rows, value.height)
    return value
