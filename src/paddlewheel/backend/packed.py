"""oneDNN's fused convolution and dense layer, on weights that are laid out for it once.

They have no public name, no gradient and no float64. Where `available` is False, the plain ops run instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

_NAMES = (
    "_convolution_pointwise", "_convolution_pointwise_", "_reorder_convolution_weight", "_linear_pointwise",
    "_reorder_linear_weight",
)  # fmt: skip


class Activation(NamedTuple):
    """As oneDNN names it."""

    name: str = "none"
    scalars: tuple[float, ...] = ()
    algorithm: str = ""


def available(weight: torch.Tensor) -> bool:
    switched_on = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    fits = weight.is_cpu and weight.dtype is torch.float32 and weight.numel() > 0
    return bool(switched_on and fits and all(hasattr(torch.ops.mkldnn, name) for name in _NAMES))


class Convolution:
    def __init__(
        self,
        weight: torch.Tensor,
        bias: torch.Tensor | None,
        padding: Any,
        stride: Any,
        dilation: Any,
        groups: int,
        likely_input: Sequence[int],
    ) -> None:
        self.shape, self.bias = weight.shape, bias
        self.settings = (padding, stride, dilation, groups)
        weight = weight.contiguous(memory_format=torch.channels_last)
        self.weight = torch.ops.mkldnn._reorder_convolution_weight(weight, *self.settings, likely_input)
        self._unary = torch.ops.mkldnn._convolution_pointwise.default
        self._onto = torch.ops.mkldnn._convolution_pointwise_.binary

    def __call__(self, x: torch.Tensor, activation: Activation) -> torch.Tensor:
        return self._unary(x, self.weight, self.bias, *self.settings, *activation)

    def onto(self, total: torch.Tensor, x: torch.Tensor, activation: Activation) -> torch.Tensor:
        """Add the result to `total`, which is channels-last, in its memory. The activation is none or relu."""
        after = None if activation.name == "none" else activation.name
        return self._onto(total, x, self.weight, self.bias, *self.settings, "add", 1.0, after, [], None)


class Dense:
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        self.shape, self.bias = weight.shape, bias
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.t().contiguous(), None)
        self._unary = torch.ops.mkldnn._linear_pointwise.default

    def __call__(self, x: torch.Tensor, activation: Activation) -> torch.Tensor:
        return self._unary(x, self.weight, self.bias, *activation)
