"""The layers of `packed`, in bfloat16 and in 8-bit integers. They are called in the same way."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from paddlewheel.backend.kernels import direct
from paddlewheel.backend.packed import Activation, Layouts
from paddlewheel.core.errors import InvalidArgument

_INT8_NAMES = ("qconv_prepack", "qconv_pointwise", "qconv2d_pointwise", "qlinear_prepack", "qlinear_pointwise")
_AS_FLOAT32 = (1.0, 0, torch.float32)  # The scale, the zero point and the type of a result.


def gains_from_bfloat16() -> bool:
    """oneDNN also takes bfloat16 on AVX-512 without its instructions, but is then slower than in float32."""
    return torch.backends.mkldnn.is_available() and bool(torch.cpu._is_avx512_bf16_supported())


def gains_from_int8() -> bool:
    present = torch.backends.mkldnn.is_available() and all(hasattr(torch.ops.onednn, name) for name in _INT8_NAMES)
    return present and bool(torch.cpu._is_avx2_supported())


class InBfloat16:
    """`layer` has bfloat16 weights. Its results are given in `dtype`."""

    def __init__(self, layer: Any, dtype: torch.dtype) -> None:
        self.shape, self._layer, self._dtype = layer.shape, layer, dtype

    def __call__(self, x: torch.Tensor, activation: Activation) -> torch.Tensor:
        return self._layer(x.bfloat16(), activation).to(self._dtype)

    def onto(self, total: torch.Tensor, x: torch.Tensor, activation: Activation) -> torch.Tensor:
        return self._layer.onto(total.bfloat16(), x.bfloat16(), activation).to(self._dtype)


class _Int8:
    """Weights have a scale for each output channel. Inputs get a scale and a zero point on each call."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        largest = weight.flatten(1).abs().amax(1)
        scales = torch.where(largest > 0, largest / 127, 1.0)
        self._weight = (weight / scales.view(-1, *[1] * (weight.ndim - 1))).round().to(torch.int8).contiguous()
        self._terms = scales, torch.zeros(len(weight), dtype=torch.int64), bias
        # Without VNNI, pairs of products are added in 16 bits, which whole bytes would overflow.
        self._steps = 255 if torch.cpu._is_vnni_supported() else 127

    def _quantized(self, x: torch.Tensor) -> tuple[torch.Tensor, float, int]:
        in_memory = x.permute(0, 2, 3, 1) if x.stride(-1) != 1 and x.ndim == 4 else x
        low, high = (each.item() for each in torch.aminmax(in_memory)) if x.numel() else (0.0, 0.0)
        if not math.isfinite(high - low):
            raise InvalidArgument(f"A layer in int8 needs finite inputs, but they range from {low} to {high}.")
        low, high = min(low, 0.0), max(high, 0.0)
        scale = max((high - low) / (self._steps - (low < 0)), 1e-30)
        zero = math.ceil(-low / scale)
        # Floats from 2²³ on are whole, and their lowest bits count from there. A plain cast to bytes is not vectorized.
        steps = torch.add(x.new_full((), 2.0**23 + zero), x, alpha=1 / scale)
        return steps.view(torch.int32).to(torch.uint8), scale, zero


def _pack_filter(weight: Any, scales: Any, settings: Any, shape: Sequence[int], shifted: bool) -> torch.Tensor:
    return torch.ops.onednn.qconv_prepack(weight, scales, 1.0, int(shifted), *settings, shape)


class Int8Convolution(_Int8):
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, settings: Any) -> None:
        super().__init__(weight, bias)
        padding, strides, dilations, groups = settings
        self.shape, self._settings = weight.shape, (strides, padding, dilations, groups)
        self._layouts = Layouts(functools.partial(_pack_filter, self._weight, self._terms[0], self._settings))
        self._unary = direct(torch.ops.onednn.qconv_pointwise.default)
        self._onto = direct(torch.ops.onednn.qconv2d_pointwise.binary)

    def __call__(self, x: torch.Tensor, activation: Activation) -> torch.Tensor:
        given = self._quantized(x)
        weight = self._layouts.get(x.shape, given[2] != 0)
        return self._unary(*given, weight, *self._terms, *self._settings, *_AS_FLOAT32, *activation)

    def onto(self, total: torch.Tensor, x: torch.Tensor, activation: Activation) -> torch.Tensor:
        given, (scales, zeros, bias) = self._quantized(x), self._terms
        weight, after = self._layouts.get(x.shape, given[2] != 0), ("sum", 1.0, activation.name, (), "")
        return self._onto(*given, weight, scales, zeros, total, bias, *self._settings, *_AS_FLOAT32, 1.0, 0, *after)


class Int8Dense(_Int8):
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__(weight.t(), bias)
        self.shape, self._weight = weight.shape, torch.ops.onednn.qlinear_prepack(self._weight, None)
        self._unary = direct(torch.ops.onednn.qlinear_pointwise.default)

    def __call__(self, x: torch.Tensor, activation: Activation) -> torch.Tensor:
        given = self._quantized(x.view(-1, self.shape[0]))
        return self._unary(*given, self._weight, *self._terms, *_AS_FLOAT32, *activation).view(*x.shape[:-1], -1)
