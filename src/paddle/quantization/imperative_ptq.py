"""Post-training quantization as Paddle 2 had it: hooks gather statistics, and the export rounds by them."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

import paddle
from paddle import nn
from paddle.nn.quant import quant_layers
from paddle.quantization.calibration import Histogram
from paddle.quantization.fusing import fuse_layers
from paddlewheel.core.errors import PreconditionNotMet, WrongType
from paddlewheel.values.tensor import Tensor

__all__ = [
    "SUPPORT_ACT_QUANTIZERS", "SUPPORT_WT_QUANTIZERS", "AbsmaxQuantizer", "BaseQuantizer", "HistQuantizer",
    "ImperativePTQ", "KLQuantizer", "PTQConfig", "PerChannelAbsmaxQuantizer", "default_ptq_config",
]  # fmt: skip


class BaseQuantizer:
    """Sees tensors in `sample_data`. After `cal_thresholds`, `thresholds` has the bound for each of them."""

    def __init__(self, quant_bits: int = 8) -> None:
        self.quant_bits = quant_bits
        self.abs_max_vals: list[Any] = []
        self.thresholds: list[Any] = []

    def _peak(self, layer: nn.Layer, tensor: Tensor) -> Any:
        return float(tensor.abs().max())

    def sample_data(self, layer: nn.Layer, tensors: Sequence[Tensor]) -> None:
        peaks = [self._peak(layer, each) for each in tensors]
        self.abs_max_vals = [np.maximum(*pair).tolist() for pair in zip(peaks, self.abs_max_vals or peaks, strict=True)]

    def cal_thresholds(self) -> None:
        self.thresholds = self.abs_max_vals


class AbsmaxQuantizer(BaseQuantizer):
    """The bound is the largest magnitude."""


class PerChannelAbsmaxQuantizer(BaseQuantizer):
    """A weight has a bound for each output channel: its largest magnitude."""

    def _peak(self, layer: nn.Layer, tensor: Tensor) -> Any:
        return (
            tensor.abs().moveaxis(int(isinstance(layer, nn.Linear | nn.Conv2DTranspose)), 0).flatten(1).max(1).tolist()
        )


class _ByHistogram(BaseQuantizer):
    def __init__(self, quant_bits: int = 8, bins: int = 1024, upsample_bins: int = 64) -> None:
        super().__init__(quant_bits)
        self.bins, self.upsample_bins = bins, upsample_bins
        self._histograms: list[Histogram] = []

    def sample_data(self, layer: nn.Layer, tensors: Sequence[Tensor]) -> None:
        self._histograms = self._histograms or [Histogram(self.bins, self.upsample_bins) for _ in tensors]
        for histogram, tensor in zip(self._histograms, tensors, strict=True):
            histogram.add(tensor.astype("float32").numpy())
        self.abs_max_vals = [each.peak for each in self._histograms]


class HistQuantizer(_ByHistogram):
    """The bound covers the share `hist_percent` of all values."""

    def __init__(
        self, quant_bits: int = 8, bins: int = 1024, upsample_bins: int = 64, hist_percent: float = 0.99999
    ) -> None:
        super().__init__(quant_bits, bins, upsample_bins)
        self.hist_percent = hist_percent

    def cal_thresholds(self) -> None:
        self.thresholds = [each.percentile(self.hist_percent) for each in self._histograms]


class KLQuantizer(_ByHistogram):
    """The bound is the one at which rounding changes the distribution least."""

    def cal_thresholds(self) -> None:
        self.thresholds = [each.least_divergent(self.quant_bits) for each in self._histograms]


SUPPORT_ACT_QUANTIZERS = [AbsmaxQuantizer, HistQuantizer, KLQuantizer]
SUPPORT_WT_QUANTIZERS = [AbsmaxQuantizer, PerChannelAbsmaxQuantizer]


class PTQConfig:
    """The quantizers of inputs and of weights. Each layer gets its own copy."""

    def __init__(self, activation_quantizer: BaseQuantizer, weight_quantizer: BaseQuantizer) -> None:
        for name, given, kinds in (
            ("activation_quantizer", activation_quantizer, SUPPORT_ACT_QUANTIZERS),
            ("weight_quantizer", weight_quantizer, SUPPORT_WT_QUANTIZERS),
        ):
            if not isinstance(given, tuple(kinds)):
                expected = [kind.__name__ for kind in kinds]
                raise WrongType(f"`{name}` must be one of {expected}, but got {type(given).__name__}.")
        self.in_act_quantizer, self.wt_quantizer = copy.deepcopy((activation_quantizer, weight_quantizer))


default_ptq_config = PTQConfig(KLQuantizer(), PerChannelAbsmaxQuantizer())


def _observe(layer: nn.Layer, inputs: tuple[Tensor, ...]) -> None:
    layer._quant_config.in_act_quantizer.sample_data(layer, inputs)


def _rounding(name: str, layer: nn.Layer) -> nn.Layer:
    inputs, weights = layer._quant_config.in_act_quantizer, layer._quant_config.wt_quantizer
    inputs.cal_thresholds()
    if not inputs.thresholds:
        raise PreconditionNotMet(f"The layer {name!r} has seen no data.", hint="Run the model before saving it.")
    made = (quant_layers.QuantizedLinear if isinstance(layer, nn.Linear) else quant_layers.QuantizedConv2D)(
        layer,
        weights.quant_bits,
        inputs.quant_bits,
        weight_quantize_type="channel_wise_abs_max" if isinstance(weights, PerChannelAbsmaxQuantizer) else "abs_max",
        activation_quantize_type="moving_average_abs_max",
    )
    made._fake_quant_input._scale.set_value(np.float32(inputs.thresholds))
    return made.eval()


class ImperativePTQ:
    """Quantizes each `Conv2D` and `Linear`, except any with a true attribute `skip_quant`."""

    def __init__(self, quant_config: PTQConfig = default_ptq_config) -> None:
        self._quant_config = quant_config

    def quantize(self, model: nn.Layer, inplace: bool = False, fuse: bool = False, fuse_list: Any = None) -> nn.Layer:
        """A network that gathers statistics, to be run on some data. `fuse` folds the batch norms of `fuse_list`."""
        model = model if inplace else copy.deepcopy(model)
        if fuse:
            fuse_layers(model.eval(), fuse_list, inplace=True)
        for layer in model.sublayers():
            if isinstance(layer, nn.Conv2D | nn.Linear) and not getattr(layer, "skip_quant", False):
                layer._quant_config = copy.deepcopy(self._quant_config)
                layer.register_forward_pre_hook(_observe)
        return model

    def save_quantized_model(self, model: nn.Layer, path: str, input_spec: Any = None, **config: Any) -> None:
        """Export the network with its inputs and weights rounded. `model` itself is left as it is."""
        model = copy.deepcopy(model)
        for name, layer in list(model.named_sublayers(remove_duplicate=False)):
            if hasattr(layer, "_quant_config"):
                model.set_sublayer(name, _rounding(name, layer))
        paddle.jit.save(model, path, input_spec, **config)
