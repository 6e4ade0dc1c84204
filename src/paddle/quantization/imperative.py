"""Quantization-aware training as Paddle 2 had it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import paddle
from paddle import nn
from paddle.nn.quant import quant_layers
from paddlewheel.core.errors import Unimplemented

_REPLACEMENTS = {
    nn.Conv2D: quant_layers.QuantizedConv2D,
    nn.Conv2DTranspose: quant_layers.QuantizedConv2DTranspose,
    nn.Linear: quant_layers.QuantizedLinear,
}


class ImperativeQuantAware:
    """Replaces layers by those of `nn.quant.quant_layers`, except any with a true attribute `skip_quant`."""

    def __init__(
        self,
        quantizable_layer_type: Sequence[Any] = ("Conv2D", "Linear", "Conv2DTranspose"),
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "moving_average_abs_max",
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        fuse_conv_bn: bool = False,
        weight_preprocess_layer: Any = None,
        act_preprocess_layer: Any = None,
        weight_quantize_layer: Any = None,
        act_quantize_layer: Any = None,
        onnx_format: bool = False,
    ) -> None:
        names = {getattr(each, "__name__", each) for each in quantizable_layer_type}
        self._replacements = {plain: made for plain, made in _REPLACEMENTS.items() if plain.__name__ in names}
        if fuse_conv_bn or onnx_format or len(names) > len(self._replacements):
            raise Unimplemented(
                f"Of {sorted(names)} only Conv2D, Conv2DTranspose and Linear can be quantized, "
                "and without `fuse_conv_bn` and `onnx_format`.",
                hint="paddle.quantization.QAT exports quantize_linear ops.",
            )
        self._settings = (
            weight_bits, activation_bits, moving_rate, weight_quantize_type, activation_quantize_type,
            weight_preprocess_layer, act_preprocess_layer, weight_quantize_layer, act_quantize_layer,
        )  # fmt: skip

    def quantize(self, model: nn.Layer) -> nn.Layer:
        """Change `model` in place, and return it."""
        for name, layer in model.named_sublayers():
            made = next((made for plain, made in self._replacements.items() if isinstance(layer, plain)), None)
            if made is not None and not getattr(layer, "skip_quant", False):
                path, _, last = name.rpartition(".")
                model.get_sublayer(path).add_sublayer(last, made(layer, *self._settings).train(layer.training))
        return model

    def save_quantized_model(self, layer: nn.Layer, path: str, input_spec: Any = None, **config: Any) -> None:
        """Export the network with its simulated quantization."""
        paddle.jit.save(layer, path, input_spec, **config)
