"""The tensors through which a predictor takes its inputs and gives its outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.inference.enums import DataType
from paddlewheel.core import places
from paddlewheel.core.errors import PreconditionNotMet, WrongType
from paddlewheel.dispatch import eager
from paddlewheel.ir import Variable
from paddlewheel.values import tensor
from paddlewheel.values.convert import Array
from paddlewheel.values.handles import LoDTensor
from paddlewheel.values.nested import map_tensors


class Tensor:
    """One input or output of one predictor. It stays valid from run to run."""

    def __init__(self, variable: Variable, place: places.Place) -> None:
        self._variable, self._place = variable, place
        self._held = LoDTensor()
        self._shape: list[int] | None = None

    def name(self) -> str:
        return self._variable.name

    def reshape(self, shape: Sequence[int]) -> None:
        """Announce the next input's shape. There is no need to: the array that is copied in decides."""
        self._shape = [int(size) for size in shape]

    def copy_from_cpu(self, data: Array) -> None:
        if not isinstance(data, np.ndarray):
            raise WrongType(f"The input {self.name()!r} takes a NumPy array, but got {type(data).__name__}.")
        self._held.set(data, self._place)
        self._shape = None

    def share_external_data(self, data: Any) -> None:
        """Use the memory of a tensor or `LoDTensor`, so that each run sees what it holds then."""
        if not isinstance(data, tensor.Tensor | LoDTensor):
            raise WrongType(f"The input {self.name()!r} can share a tensor or a LoDTensor, not {type(data).__name__}.")
        value = data.read() if isinstance(data, LoDTensor) else eager.unwrap(data.detach())
        self._held.write(map_tensors(lambda each: each.to(self._place.device), value))
        self._shape = None

    def copy_to_cpu(self) -> Array:
        if not self._held._is_initialized():
            raise PreconditionNotMet(f"{self.name()!r} holds no data yet.", hint="Call the predictor's run() first.")
        return np.asarray(self._held)

    def shape(self) -> list[int]:
        return self._shape or (self._held.shape() if self._held._is_initialized() else list(self._variable.shape))

    def type(self) -> DataType:
        return DataType.of(self._held._dtype() if self._held._is_initialized() else self._variable.dtype)

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        self._held.set_lod(lod)

    def lod(self) -> list[list[int]]:
        return self._held.lod()
