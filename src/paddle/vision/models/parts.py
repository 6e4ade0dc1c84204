"""Pieces that several stock models share.

Attribute names in this package are those of Paddle's models, since saved weights are keyed by them.
"""

from __future__ import annotations

from collections.abc import Callable

from paddle import ParamAttr, nn
from paddlewheel.values.tensor import Tensor

Maker = Callable[..., nn.Layer]


class Chain(nn.Layer):
    """Named layers that run in order."""

    def __init__(self, **layers: nn.Layer) -> None:
        super().__init__()
        for name, layer in layers.items():
            self.add_sublayer(name, layer)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self._sub_layers.values():
            x = layer(x)
        return x


class Classifier(nn.Layer):
    """A trunk with an optional head: without `with_pool` nothing is pooled, and without classes there are no logits."""

    def __init__(self, num_classes: int, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool

    def _head(self, x: Tensor, pool: str, *layers: str) -> Tensor:
        if self.with_pool:
            x = getattr(self, pool)(x)
        if self.num_classes > 0:
            x = x.flatten(1)
            for name in layers:
                x = getattr(self, name)(x)
        return x


def plain_conv(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Layer:
    """A convolution without bias, padded to keep the size."""
    return nn.Conv2D(inputs, outputs, size, stride, (size - 1) // 2, groups=groups, bias_attr=False)


def uniform(fan_in: float) -> ParamAttr:
    return ParamAttr(initializer=nn.initializer.Uniform(-(fan_in**-0.5), fan_in**-0.5))


def old_dropout(rate: float) -> nn.Layer:
    return nn.Dropout(rate, mode="downscale_in_infer")


def rounded_width(width: float, multiple: int = 8) -> int:
    """The nearest multiple, but none that loses more than a tenth."""
    nearest = max(multiple, int(width + multiple / 2) // multiple * multiple)
    return nearest + multiple * (nearest < 0.9 * width)
