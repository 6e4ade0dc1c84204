"""Linear maps and convolutions whose input and weight pass through quanters."""

from __future__ import annotations

from typing import Any

from paddle.nn import Layer, Linear, functional
from paddle.nn.functional.conv import convolve
from paddle.nn.layer.conv import _Transposed
from paddle.nn.quant.format import ConvertibleQuantedLayer
from paddlewheel.values.tensor import Tensor

_SETTINGS = (
    "_stride", "_padding", "_dilation", "_groups", "_data_format", "_kernel_size", "_padding_mode",
    "_reversed_padding_repeated_twice",
)  # fmt: skip


class WithWeightOf(Layer):
    """Computes what a linear or convolutional layer does, from an input and a weight that it may change first."""

    def _adopt(self, layer: Layer) -> None:
        self.weight, self.bias, self._is_linear = layer.weight, layer.bias, isinstance(layer, Linear)
        self._output_padding = layer.output_padding if isinstance(layer, _Transposed) else None
        vars(self).update({name: getattr(layer, name) for name in _SETTINGS if hasattr(layer, name)})

    def _compute(self, x: Tensor, weight: Tensor, output_size: Any = None) -> Tensor:
        if self._is_linear:
            return functional.linear(x, weight, self.bias)
        padding = self._padding
        if self._padding_mode != "zeros":
            padding = 0
            x = functional.pad(
                x, self._reversed_padding_repeated_twice, self._padding_mode, data_format=self._data_format
            )
        window = self._stride, padding, self._dilation, self._groups, self._data_format
        return convolve(
            weight.ndim - 2,
            x,
            weight,
            self.bias,
            *window,
            None,
            self._output_padding if output_size is None else 0,
            output_size,
        )


class _Quanted(ConvertibleQuantedLayer, WithWeightOf):
    def __init__(self, layer: Layer, q_config: Any) -> None:
        super().__init__()
        self._adopt(layer)
        self.weight_quanter, self.activation_quanter = (
            None if factory is None else factory._instance(layer) for factory in (q_config.weight, q_config.activation)
        )

    def forward(self, input: Tensor) -> Tensor:
        input = input if self.activation_quanter is None else self.activation_quanter(input)
        return self._compute(input, self.weight if self.weight_quanter is None else self.weight_quanter(self.weight))

    def weights_to_quanters(self) -> list[tuple[str, str]]:
        return [("weight", "weight_quanter")]

    def activation_quanters(self) -> list[str]:
        return ["activation_quanter"]


class QuantedLinear(_Quanted):
    """What a `Linear` becomes."""


class QuantedConv2D(_Quanted):
    """What a `Conv2D` becomes."""
