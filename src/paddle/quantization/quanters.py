"""Quanters for training."""

from __future__ import annotations

from typing import Any

from paddle.nn import Layer
from paddle.nn.quant.format import constant
from paddle.nn.quant.quant_layers import FakeQuantMovingAverageAbsMax
from paddle.quantization.base_quanter import BaseQuanter
from paddle.quantization.factory import QuanterFactory
from paddle.quantization.observers import AbsmaxObserverLayer
from paddlewheel.values.tensor import Tensor


class FakeQuanterWithAbsMaxObserverLayer(BaseQuanter):
    """The layer that `FakeQuanterWithAbsMaxObserver` makes."""

    def __init__(
        self,
        layer: Layer,
        name: str | None = None,
        moving_rate: float = 0.9,
        bit_length: int = 8,
        dtype: Any = "float32",
    ) -> None:
        super().__init__()
        self._moving_rate, self._quant_bits = moving_rate, bit_length
        self._scale, self._state, self._accum = (constant(self, [start], dtype) for start in (0.001, 1, 1))

    forward = FakeQuantMovingAverageAbsMax.forward  # type: ignore[assignment]

    def scales(self) -> Tensor:
        return self._scale

    zero_points = AbsmaxObserverLayer.zero_points
    quant_axis = AbsmaxObserverLayer.quant_axis
    bit_length = AbsmaxObserverLayer.bit_length


class FakeQuanterWithAbsMaxObserver(QuanterFactory):
    """Round to `bit_length` bits, with a moving average of the peaks seen in training as the scale."""

    def __init__(
        self, moving_rate: float = 0.9, bit_length: int = 8, dtype: Any = "float32", name: str | None = None
    ) -> None:
        super().__init__(name=name, moving_rate=moving_rate, bit_length=bit_length, dtype=dtype)

    def _get_class(self) -> type:
        return FakeQuanterWithAbsMaxObserverLayer
