"""ShuffleNet V2."""

from __future__ import annotations

import functools

import paddle
from paddle import nn
from paddle._core.checks import one_of
from paddle.nn import functional as F
from paddle.vision.models.parts import Classifier, Maker
from paddle.vision.models.weights import builder
from paddle.vision.ops import ConvNormActivation
from paddlewheel.values.tensor import Tensor

__all__ = [
    "ShuffleNetV2", "shufflenet_v2_swish", "shufflenet_v2_x0_5", "shufflenet_v2_x0_25", "shufflenet_v2_x0_33",
    "shufflenet_v2_x1_0", "shufflenet_v2_x1_5", "shufflenet_v2_x2_0",
]  # fmt: skip

# The channels of the three stages and of the last convolution.
_SHUFFLE = {
    0.25: (24, 48, 96, 512), 0.33: (32, 64, 128, 512), 0.5: (48, 96, 192, 1024), 1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024), 2.0: (224, 488, 976, 2048),
}  # fmt: skip
_ACTIVATIONS = {"relu": nn.ReLU, "swish": nn.Swish, None: None}


class ShuffleUnit(nn.Layer):
    """Work on half of the channels, then interleave the halves."""

    def __init__(self, channels: int, activation: Maker | None) -> None:
        super().__init__()
        half = channels // 2
        self._conv_pw = ConvNormActivation(half, half, 1, activation_layer=activation)
        self._conv_dw = ConvNormActivation(half, half, 3, groups=half, activation_layer=None)
        self._conv_linear = ConvNormActivation(half, half, 1, activation_layer=activation)

    def forward(self, x: Tensor) -> Tensor:
        kept, x = paddle.split(x, 2, 1)
        return F.channel_shuffle(paddle.concat([kept, self._conv_linear(self._conv_dw(self._conv_pw(x)))], 1), 2)


class ShuffleDownsampling(nn.Layer):
    def __init__(self, inputs: int, outputs: int, activation: Maker | None) -> None:
        super().__init__()
        half = outputs // 2
        mixing = functools.partial(ConvNormActivation, kernel_size=1, activation_layer=activation)
        self._conv_dw_1 = ConvNormActivation(inputs, inputs, 3, 2, groups=inputs, activation_layer=None)
        self._conv_linear_1, self._conv_pw_2 = mixing(inputs, half), mixing(inputs, half)
        self._conv_dw_2 = ConvNormActivation(half, half, 3, 2, groups=half, activation_layer=None)
        self._conv_linear_2 = mixing(half, half)

    def forward(self, x: Tensor) -> Tensor:
        halves = [self._conv_linear_1(self._conv_dw_1(x)), self._conv_linear_2(self._conv_dw_2(self._conv_pw_2(x)))]
        return F.channel_shuffle(paddle.concat(halves, 1), 2)


class ShuffleNetV2(Classifier):
    """Blocks that convolve half of the channels and shuffle them with the rest."""

    def __init__(
        self, scale: float = 1.0, act: str | None = "relu", num_classes: int = 1000, with_pool: bool = True
    ) -> None:
        super().__init__(num_classes, with_pool)
        *widths, last = _SHUFFLE[one_of(scale, _SHUFFLE, "scale")]
        activation = _ACTIVATIONS[one_of(act, _ACTIVATIONS, "act")]
        self.scale, width = scale, 24
        self._conv1 = ConvNormActivation(3, width, 3, 2, activation_layer=activation)
        self._max_pool = nn.MaxPool2D(3, 2, 1)
        self._block_list = []
        for stage, outputs, count in zip((2, 3, 4), widths, (4, 8, 4), strict=True):
            units: list[nn.Layer] = [ShuffleDownsampling(width, width := outputs, activation)]
            units += [ShuffleUnit(width, activation) for _ in range(count - 1)]
            self._block_list += [self.add_sublayer(f"{stage}_{n}", unit) for n, unit in enumerate(units, 1)]
        self._last_conv = ConvNormActivation(width, last, 1, activation_layer=activation)
        if with_pool:
            self._pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self._fc = nn.Linear(last, num_classes)

    def forward(self, inputs: Tensor) -> Tensor:
        x = self._max_pool(self._conv1(inputs))
        for block in self._block_list:
            x = block(x)
        return self._head(self._last_conv(x), "_pool2d_avg", "_fc")


(
    shufflenet_v2_x0_25,
    shufflenet_v2_x0_33,
    shufflenet_v2_x0_5,
    shufflenet_v2_x1_0,
    shufflenet_v2_x1_5,
    shufflenet_v2_x2_0,
) = (builder(f"shufflenet_v2_x{scale}".replace(".", "_"), ShuffleNetV2, scale) for scale in _SHUFFLE)
shufflenet_v2_swish = builder("shufflenet_v2_swish", ShuffleNetV2, 1.0, "swish")
