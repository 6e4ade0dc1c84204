"""A place in a network at which to quantize a value that no layer takes."""

from __future__ import annotations

from typing import Any

from paddle.nn import Layer
from paddlewheel.values.tensor import Tensor


class Stub(Layer):
    """It does nothing until the network is quantized. Then it applies `observer`, or that of the activations."""

    def __init__(self, observer: Any = None) -> None:
        super().__init__()
        self._observer = observer

    def forward(self, input: Tensor) -> Tensor:
        return input


class QuanterStub(Layer):
    """What a `Stub` becomes."""

    def __init__(self, layer: Stub, q_config: Any) -> None:
        super().__init__()
        factory = layer._observer or q_config.activation
        self._observer = None if factory is None else factory._instance(layer)

    def forward(self, input: Tensor) -> Tensor:
        return input if self._observer is None else self._observer(input)
