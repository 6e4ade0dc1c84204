"""Fused linear maps."""

from __future__ import annotations

from typing import Any

from paddle.incubate.nn.functional import fused_linear
from paddle.nn import Layer
from paddlewheel.values.tensor import Tensor


class FusedLinear(Layer):
    """`Linear`, whose weight is [out, in] if `transpose_weight` is set."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        transpose_weight: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.transpose_weight, self.name = transpose_weight, name
        self.weight = self.create_parameter([in_features, out_features][:: -1 if transpose_weight else 1], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return fused_linear(input, self.weight, self.bias, self.transpose_weight, self.name)
