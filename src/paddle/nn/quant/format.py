"""The form in which quantized networks are exported: pairs of `quantize_linear` and `dequantize_linear`."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddle._core.param_attr import ParamAttr
from paddle.nn import Layer
from paddle.nn.initializer import Assign
from paddlewheel.core.errors import PreconditionNotMet
from paddlewheel.ops.nn import quantization
from paddlewheel.values.tensor import Tensor


def constant(layer: Layer, value: Any, dtype: Any = "float32") -> Tensor:
    """A parameter of `layer` that starts at `value` and is not trained."""
    start = np.asarray(value, "float64")
    return layer.create_parameter(start.shape, ParamAttr(initializer=Assign(start), trainable=False), dtype)


class _Linear(Layer):
    _op: Any

    def __init__(self, scales: Any, zero_point: Any = None, quant_axis: int | None = None, bit_length: int = 8) -> None:
        super().__init__()
        self._scales = constant(self, scales)
        self._zero_point = constant(self, np.zeros(self._scales.shape) if zero_point is None else zero_point)
        self._quant_axis, self._bit_length = -1 if quant_axis is None else quant_axis, bit_length

    @classmethod
    def from_quanter(cls, quanter: Any) -> Any:
        """One with the settings that a quanter or an observer has found."""
        if quanter.scales() is None:
            raise PreconditionNotMet(
                f"{type(quanter).__name__} has seen no data.", hint="Run the model before `convert`."
            )
        return cls(quanter.scales(), quanter.zero_points(), quanter.quant_axis(), quanter.bit_length())

    def forward(self, input: Tensor) -> Tensor:
        return type(self)._op(
            input, self._scales, self._zero_point, quant_axis=self._quant_axis, bit_length=self._bit_length
        )


class LinearQuanter(_Linear):
    """From real values to integers, in a floating type."""

    _op = quantization.quantize_linear


class LinearDequanter(_Linear):
    """From integers to real values."""

    _op = quantization.dequantize_linear


class LinearQuanterDequanter(Layer):
    """One after the other. Either may be None."""

    def __init__(self, quanter: Layer | None, dequanter: Layer | None) -> None:
        super().__init__()
        self._quanter, self._dequanter = quanter, dequanter

    @staticmethod
    def from_quanter(quanter: Any) -> LinearQuanterDequanter:
        """A pair with the settings that a quanter or an observer has found."""
        return LinearQuanterDequanter(LinearQuanter.from_quanter(quanter), LinearDequanter.from_quanter(quanter))

    def forward(self, input: Tensor) -> Tensor:
        for step in self.children():
            input = step(input)
        return input


class ConvertibleQuantedLayer(Layer):
    """A layer with quanters. A subclass names them, so that `convert` can put them in the exported form."""

    def __init__(self) -> None:
        super().__init__()
        self.converted = False

    def weights_to_quanters(self) -> list[tuple[str, str]]:
        """The attribute name of each weight, with that of its quanter."""
        raise NotImplementedError(f"{type(self).__name__} must define `weights_to_quanters`.")

    def activation_quanters(self) -> list[str]:
        """The attribute names of the other quanters."""
        raise NotImplementedError(f"{type(self).__name__} must define `activation_quanters`.")

    def _convert_quanters(self, remain_weight: bool = False) -> None:
        for weight_name, name in [*self.weights_to_quanters(), *(("", each) for each in self.activation_quanters())]:
            if getattr(self, name, None) is None:
                continue
            pair = LinearQuanterDequanter.from_quanter(getattr(self, name))
            setattr(self, name, pair)
            if weight_name and not remain_weight and pair._quanter is not None:
                weight = getattr(self, weight_name)
                weight.set_value(pair._quanter(weight))
                pair._quanter = None
        self.converted = True
