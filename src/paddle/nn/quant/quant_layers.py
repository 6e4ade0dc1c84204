"""Layers that simulate quantization, with scales of their own. `name` is a hint."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from paddle._core.checks import one_of
from paddle.nn import Conv2D, Layer
from paddle.nn.quant.format import constant
from paddle.nn.quant.qat import WithWeightOf
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Variable
from paddlewheel.ops.nn import batch_norm, quantization
from paddlewheel.values.tensor import Tensor

__all__ = [
    "FakeQuantAbsMax", "FakeQuantChannelWiseAbsMax", "FakeQuantMAOutputScaleLayer", "FakeQuantMovingAverageAbsMax",
    "MAOutputScaleLayer", "MovingAverageAbsMaxScale", "QuantStub", "QuantizedConv2D", "QuantizedConv2DTranspose",
    "QuantizedLinear", "QuantizedMatmul",
]  # fmt: skip

Maker = Callable[[], Layer] | None


class _Scaled(Layer):
    def __init__(self, reduce_type: str | None) -> None:
        super().__init__()
        if reduce_type is not None and batch_norm.rank_count() > 1:
            raise Unimplemented(f"Scales cannot be reduced across ranks, but `reduce_type` is {reduce_type!r}.")

    def _keeping(self, out: Tensor, scale: Tensor) -> Tensor:
        if self._scale is not None:
            paddle.assign(scale, self._scale) if isinstance(scale, Variable) else self._scale.set_value(scale)
        return out


class FakeQuantAbsMax(_Scaled):
    """Round to `quant_bits`, with the input's own peak as the scale. That is kept if the input is a weight."""

    def __init__(
        self,
        name: str | None = None,
        quant_bits: int = 8,
        dtype: Any = "float32",
        quant_on_weight: bool = False,
        reduce_type: str | None = None,
    ) -> None:
        super().__init__(reduce_type)
        self._quant_bits, self._scale = quant_bits, constant(self, [0.001], dtype) if quant_on_weight else None

    def forward(self, input: Tensor) -> Tensor:
        return self._keeping(*quantization.simulate_by_peak(input, bit_length=self._quant_bits))


class FakeQuantChannelWiseAbsMax(_Scaled):
    """As `FakeQuantAbsMax`, with a scale for each of `channel_num` channels along `quant_axis`."""

    def __init__(
        self,
        name: str | None = None,
        channel_num: int | None = None,
        quant_bits: int = 8,
        quant_axis: int = 0,
        dtype: Any = "float32",
        quant_on_weight: bool = False,
        reduce_type: str | None = None,
    ) -> None:
        super().__init__(reduce_type)
        self._quant_bits, self._quant_axis = quant_bits, quant_axis
        self._scale = constant(self, [0.0] * channel_num, dtype) if quant_on_weight and channel_num else None

    def forward(self, input: Tensor) -> Tensor:
        return self._keeping(
            *quantization.simulate_by_channel(input, bit_length=self._quant_bits, quant_axis=self._quant_axis)
        )


class FakeQuantMovingAverageAbsMax(_Scaled):
    """Round to `quant_bits`, with a moving average of the peaks seen in training as the scale."""

    def __init__(
        self,
        name: str | None = None,
        moving_rate: float = 0.9,
        quant_bits: int = 8,
        dtype: Any = "float32",
        reduce_type: str | None = None,
    ) -> None:
        super().__init__(reduce_type)
        self._moving_rate, self._quant_bits = moving_rate, quant_bits
        self._scale, self._state, self._accum = (constant(self, [start], dtype) for start in (0.001, 1, 1))

    def forward(self, input: Tensor) -> Tensor:
        return quantization.simulate_by_average(
            input,
            self._scale,
            self._state,
            self._accum,
            moving_rate=self._moving_rate,
            bit_length=self._quant_bits,
            is_test=not self.training,
        )


class MovingAverageAbsMaxScale(_Scaled):
    """Gives back its input, and keeps a moving average of its peak."""

    def __init__(
        self, name: str | None = None, moving_rate: float = 0.9, dtype: Any = "float32", reduce_type: str | None = None
    ) -> None:
        super().__init__(reduce_type)
        self._moving_rate = moving_rate
        self._scale, self._state, self._accum = (constant(self, [0], dtype) for _ in range(3))

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return input
        return self._keeping(
            *quantization.moving_average_abs_max_scale(input, self._state, self._accum, moving_rate=self._moving_rate)
        )


QuantStub = MovingAverageAbsMaxScale


def _fake_quant(make: Any, kind: str, bits: int, rate: float, channels: int | None = None, axis: int = 0) -> Layer:
    """The layer that the caller's `make` makes, or else one of this `kind`. `channels` is given for a weight."""
    if make:
        return make()  # type: ignore[no-any-return]
    one_of(kind, ["abs_max", "moving_average_abs_max", *["channel_wise_abs_max"] * bool(channels)], "quantize_type")
    if kind == "channel_wise_abs_max":
        return FakeQuantChannelWiseAbsMax(None, channels, bits, axis, quant_on_weight=True)
    if kind == "abs_max":
        return FakeQuantAbsMax(None, bits, quant_on_weight=bool(channels))
    return FakeQuantMovingAverageAbsMax(None, rate, bits)


def _through(x: Tensor, before: Layer | None, quantize: Layer) -> Tensor:
    return quantize(x if before is None else before(x))


class _Quantized(WithWeightOf):
    def __init__(
        self,
        layer: Layer,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "abs_max",
        weight_pre_layer: Maker = None,
        act_pre_layer: Maker = None,
        weight_quant_layer: Maker = None,
        act_quant_layer: Maker = None,
    ) -> None:
        super().__init__()
        self._adopt(layer)
        axis = int(not isinstance(layer, Conv2D))
        self._fake_quant_weight = _fake_quant(
            weight_quant_layer, weight_quantize_type, weight_bits, moving_rate, self.weight.shape[axis], axis
        )
        self._fake_quant_input = _fake_quant(act_quant_layer, activation_quantize_type, activation_bits, moving_rate)
        self._act_preprocess, self._weight_preprocess = (
            make() if make else None for make in (act_pre_layer, weight_pre_layer)
        )

    def forward(self, input: Tensor, output_size: Any = None) -> Tensor:
        weight = _through(self.weight, self._weight_preprocess, self._fake_quant_weight)
        return self._compute(_through(input, self._act_preprocess, self._fake_quant_input), weight, output_size)


class QuantizedLinear(_Quantized):
    """A `Linear` whose input and weight are rounded."""


class QuantizedConv2D(_Quantized):
    """A `Conv2D` whose input and weight are rounded."""


class QuantizedConv2DTranspose(_Quantized):
    """A `Conv2DTranspose` whose input and weight are rounded."""


class QuantizedMatmul(Layer):
    """A product whose operands are both rounded as activations. It has no weight, so those settings have no use."""

    def __init__(
        self,
        layer: Layer | None = None,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "abs_max",
        weight_pre_layer: Maker = None,
        act_pre_layer: Maker = None,
        weight_quant_layer: Maker = None,
        act_quant_layer: Maker = None,
    ) -> None:
        super().__init__()
        self._fake_quant_x, self._fake_quant_y = (
            _fake_quant(act_quant_layer, activation_quantize_type, activation_bits, moving_rate) for _ in "xy"
        )
        self._act_preprocess_x, self._act_preprocess_y = (act_pre_layer() if act_pre_layer else None for _ in "xy")

    def forward(
        self, x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False, name: str | None = None
    ) -> Tensor:
        x = _through(x, self._act_preprocess_x, self._fake_quant_x)
        y = _through(y, self._act_preprocess_y, self._fake_quant_y)
        return paddle.matmul(x, y, transpose_x, transpose_y, name)


class MAOutputScaleLayer(Layer):
    """Calls `layer`, and keeps a moving average of the peak of its output, if that is one tensor."""

    def __init__(
        self,
        layer: Any = None,
        moving_rate: float = 0.9,
        name: str | None = None,
        dtype: Any = "float32",
        reduce_type: str | None = None,
    ) -> None:
        super().__init__()
        self._layer, self._ma_output_scale = layer, MovingAverageAbsMaxScale(name, moving_rate, dtype, reduce_type)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        out = self._layer(*inputs, **kwargs)
        return self._ma_output_scale(out) if isinstance(out, Tensor) else out


class FakeQuantMAOutputScaleLayer(Layer):
    """Calls `layer`, and rounds its output, if that is one tensor."""

    def __init__(
        self,
        layer: Layer,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        name: str | None = None,
        reduce_type: str | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        self._layer = layer
        self._fake_quant_output = FakeQuantMovingAverageAbsMax(
            name, moving_rate, activation_bits, reduce_type=reduce_type
        )

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        out = self._layer(*inputs, **kwargs)
        return self._fake_quant_output(out) if isinstance(out, Tensor) else out
