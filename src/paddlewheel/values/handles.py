"""Mutable holders of values: what a scope stores, and what users feed and fetch with a LoD."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet
from paddlewheel.values.convert import Array, from_numpy, to_numpy
from paddlewheel.values.nested import LoD, Ragged, Rows, TensorArray, lengths_of, offsets_of, split_lod


class LoDTensor:
    """A tensor with optional sequence offsets. A handle from a scope is live: programs see what it is set to."""

    def __init__(self, recursive_sequence_lengths: Sequence[Sequence[int]] = ()) -> None:
        self.data: torch.Tensor | None = None
        self.offsets: LoD = ()
        if len(recursive_sequence_lengths):
            self.set_recursive_sequence_lengths(recursive_sequence_lengths)

    def read(self) -> Any:
        return Ragged(self.data, self.offsets) if self.offsets and self.data is not None else self.data

    def write(self, value: Any) -> None:
        self.data, self.offsets = split_lod(value)

    def set(self, array: Any, place: Any = None, zero_copy: bool = False) -> None:
        """Replace the data, keeping the LoD. Unless `zero_copy` is set, the array is copied."""
        data = from_numpy(np.asarray(array) if zero_copy else np.array(array, order="C"))
        self.data = data.to(places.as_place(place).device)

    def _filled(self) -> torch.Tensor:
        if self.data is None:
            raise PreconditionNotMet("This tensor holds no data yet.", hint="Run the startup program, or call set().")
        return self.data

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(np.zeros(0, "float32") if self.data is None else to_numpy(self.data), dtype)

    def __getitem__(self, index: Any) -> LoDTensor:
        picked = LoDTensor()
        picked.set(np.asarray(self)[index], self._place())
        return picked

    def __float__(self) -> float:
        return float(self._filled())

    def __repr__(self) -> str:
        return f"LoDTensor(shape={self.shape()}, lod={self.lod()},\n{np.asarray(self)})"

    def shape(self) -> list[int]:
        return [] if self.data is None else list(self.data.shape)

    _get_dims = shape

    def lod(self) -> list[list[int]]:
        return [list(level) for level in self.offsets]

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        offsets = tuple(tuple(map(int, level)) for level in lod)
        if not _nests(offsets):
            raise InvalidArgument(
                "Each level of a LoD must rise from 0 to the number of sequences in the next level, "
                f"but the offsets are {[list(level) for level in offsets]}."
            )
        self.offsets = offsets

    def recursive_sequence_lengths(self) -> list[list[int]]:
        return [lengths_of(level) for level in self.offsets]

    def set_recursive_sequence_lengths(self, recursive_sequence_lengths: Sequence[Sequence[int]]) -> None:
        self.set_lod([offsets_of(level) for level in recursive_sequence_lengths])

    def has_valid_recursive_sequence_lengths(self) -> bool:
        return not self.offsets or self.shape()[:1] == [self.offsets[-1][-1]]

    def _is_initialized(self) -> bool:
        return self.data is not None

    def _dtype(self) -> dtypes.DType:
        return dtypes.FROM_TORCH[self._filled().dtype]

    def _place(self) -> places.Place:
        return places.place_of(self._filled().device)

    def _numel(self) -> int:
        return int(self._filled().numel())

    def _get_float_element(self, index: int) -> float:
        return float(self._filled().reshape(-1)[index])

    def _set_float_element(self, index: int, value: float) -> None:
        self.data = self._filled().clone(memory_format=torch.contiguous_format)
        self.data.view(-1)[index] = value

    _get_double_element, _set_double_element = _get_float_element, _set_float_element

    def _to_dlpack(self) -> Any:
        return torch.to_dlpack(self._filled())

    def _clear(self) -> None:
        self.write(None)

    def _share_data_with(self, other: LoDTensor) -> LoDTensor:
        self.write(other.read())
        return self

    def _copy(self, place: Any) -> LoDTensor:
        twin = LoDTensor()
        twin.write(Ragged(self._filled().to(places.as_place(place).device, copy=True), self.offsets))
        return twin


def _nests(lod: LoD) -> bool:
    rising = all(len(level) and level[0] == 0 and min(lengths_of(level), default=0) >= 0 for level in lod)
    return rising and all(outer[-1] == len(inner) - 1 for outer, inner in itertools.pairwise(lod))


class LoDTensorArray(list[LoDTensor]):
    """A list of tensors, as a scope holds a tensor array."""

    def read(self) -> TensorArray:
        return TensorArray(item.read() for item in self)

    def write(self, value: TensorArray) -> None:
        self[:] = map(handle_of, value)


class SelectedRows:
    """Some rows of a matrix, with their positions in it."""

    def __init__(self, rows: Sequence[int] = (), height: int = 0) -> None:
        self._rows, self._height, self._tensor = list(rows), height, LoDTensor()

    def read(self) -> Rows | None:
        data = self._tensor.data
        return None if data is None else Rows(data, tuple(self._rows), self._height)

    def write(self, value: Rows) -> None:
        self._rows, self._height = list(value.rows), value.height
        self._tensor.write(value.data)

    def get_tensor(self) -> LoDTensor:
        return self._tensor

    def rows(self) -> list[int]:
        return list(self._rows)

    def set_rows(self, rows: Sequence[int]) -> None:
        self._rows = [int(row) for row in rows]

    def height(self) -> int:
        return self._height

    def set_height(self, height: int) -> None:
        self._height = height

    def numel(self) -> int:
        return self._tensor._numel()


Handle = LoDTensor | LoDTensorArray | SelectedRows


def handle_of(value: Any) -> Any:
    """A new handle of the right class that holds a program's value."""
    handle: Handle
    if isinstance(value, TensorArray):
        handle = LoDTensorArray()
    else:
        handle = SelectedRows() if isinstance(value, Rows) else LoDTensor()
    handle.write(value)
    return handle
