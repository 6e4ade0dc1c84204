"""Observers for calibrating a trained network."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.nn import Layer
from paddle.quantization.base_observer import BaseObserver
from paddle.quantization.factory import ObserverFactory
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor


class AbsmaxObserverLayer(BaseObserver):
    """The layer that `AbsmaxObserver` makes."""

    def __init__(self, layer: Layer, quant_bits: int = 8) -> None:
        super().__init__()
        self._quant_bits = quant_bits
        self._max: Any = None

    def _peak(self, magnitudes: Tensor) -> Tensor:
        return magnitudes.max()

    def forward(self, input: Tensor) -> Tensor:
        peak = self._peak(input.detach().abs().astype("float32"))
        self._max = peak if self._max is None else paddle.maximum(self._max, peak)
        return input

    def cal_thresholds(self) -> None:
        """The scale is the peak itself, which is kept up to date."""

    def scales(self) -> Tensor | None:
        return self._max

    def zero_points(self) -> None:
        return None

    def quant_axis(self) -> int:
        return -1

    def bit_length(self) -> int:
        return self._quant_bits


class GroupWiseWeightObserverLayer(AbsmaxObserverLayer):
    """The layer that `GroupWiseWeightObserver` makes."""

    def __init__(self, layer: Layer, quant_bits: int = 8, group_size: int = 128) -> None:
        super().__init__(layer, quant_bits)
        self.group_size = group_size

    def _peak(self, magnitudes: Tensor) -> Tensor:
        if magnitudes.ndim != 2 or magnitudes.shape[0] % self.group_size:
            raise InvalidArgument(f"Expected a matrix with groups of {self.group_size} rows, not {magnitudes.shape}.")
        return magnitudes.reshape([-1, self.group_size, magnitudes.shape[1]]).max(1)


class AbsmaxObserver(ObserverFactory):
    """Take the largest magnitude seen as the scale."""

    def __init__(self, quant_bits: int = 8) -> None:
        super().__init__(quant_bits=quant_bits)

    def _get_class(self) -> type:
        return AbsmaxObserverLayer


class GroupWiseWeightObserver(ObserverFactory):
    """Take a scale for each `group_size` rows of each column of a weight."""

    def __init__(self, quant_bits: int = 8, group_size: int = 128) -> None:
        super().__init__(quant_bits=quant_bits, group_size=group_size)

    def _get_class(self) -> type:
        return GroupWiseWeightObserverLayer
