"""Initializers whose values are fixed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from paddle._core.initializer import Constant, Initializer
from paddlewheel.core.errors import BadShape, InvalidArgument, of_type
from paddlewheel.ops.creation import constants
from paddlewheel.values.convert import Array
from paddlewheel.values.tensor import Tensor


class ConstantInitializer(Constant):
    """Fill with one value. `force_cpu` is a hint."""

    def __init__(self, value: float = 0.0, force_cpu: bool = False) -> None:
        super().__init__(value)


class _FromArray(Initializer):
    def _array(self, shape: tuple[int, ...]) -> Array:
        raise NotImplementedError

    def _make(self, shape: tuple[int, ...], dtype: Any, seed: int, out: Tensor | None) -> Tensor:
        values = self._array(shape)
        return constants.assign_value(values=values, shape=values.shape, dtype=dtype, out=out)


class Assign(_FromArray):
    """Fill with an array, a list or a tensor. The parameter takes the value's shape."""

    def __init__(self, value: Any, name: str | None = None) -> None:
        of_type(value, np.ndarray | np.generic | list | tuple | Tensor, "an array, a list or a tensor", "value")
        self._value = np.asarray(value)

    def _array(self, shape: tuple[int, ...]) -> Array:
        return self._value


NumpyArrayInitializer = Assign


class Bilinear(_FromArray):
    """Fill each square filter so that a transposed convolution enlarges smoothly.

    As in Paddle, a cell's row is its index over the width, unrounded, so the filter is not quite symmetric.
    """

    def _array(self, shape: tuple[int, ...]) -> Array:
        if len(shape) != 4 or shape[2] != shape[3]:
            raise InvalidArgument(f"A bilinear filter has the shape [out, in, k, k], but got {list(shape)}.")
        factor = math.ceil(shape[3] / 2)
        centre, cells = (2 * factor - 1 - factor % 2) / 2, np.arange(shape[3] ** 2).reshape(shape[2:])
        columns, rows = (1 - np.abs(each - centre) / factor for each in (cells % shape[3], cells / shape[3]))
        return np.broadcast_to(columns * rows, shape)


class Dirac(_FromArray):
    """Fill a convolution's filter so that it passes on as many channels as it can, in each of `groups`."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        self._groups = groups

    def _array(self, shape: tuple[int, ...]) -> Array:
        if len(shape) not in (3, 4, 5) or self._groups < 1 or shape[0] % self._groups:
            raise BadShape(
                f"Dirac needs a filter of 3 to 5 axes whose outputs divide into {self._groups} groups, "
                f"but its shape is {list(shape)}."
            )
        values = np.zeros(shape, "float32")
        centre: Any = (..., *(size // 2 for size in shape[2:]))
        values[centre] = np.tile(np.eye(shape[0] // self._groups, shape[1]), (self._groups, 1))
        return values
