"""Networks whose blocks join channels side by side: DenseNet, SqueezeNet and ShuffleNet."""

from __future__ import annotations

import functools
from typing import Any

import paddle
from paddle import nn
from paddle.nn import functional as F
from paddle.vision.models.parts import Chain, Classifier, Maker, old_dropout, plain_conv, uniform
from paddle.vision.models.weights import builder
from paddle.vision.ops import ConvNormActivation
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor

__all__ = [
    "DenseNet", "ShuffleNetV2", "SqueezeNet", "densenet121", "densenet161", "densenet169", "densenet201",
    "densenet264", "shufflenet_v2_swish", "shufflenet_v2_x0_5", "shufflenet_v2_x0_25", "shufflenet_v2_x0_33",
    "shufflenet_v2_x1_0", "shufflenet_v2_x1_5", "shufflenet_v2_x2_0", "squeezenet1_0", "squeezenet1_1",
]  # fmt: skip

# The growth rate, and the layers in each block.
_DENSE = {
    121: (32, 6, 12, 24, 16), 161: (48, 6, 12, 36, 24), 169: (32, 6, 12, 32, 32), 201: (32, 6, 12, 48, 32),
    264: (32, 6, 12, 64, 48),
}  # fmt: skip
# The channels of the three stages and of the last convolution.
_SHUFFLE = {
    0.25: (24, 48, 96, 512), 0.33: (32, 64, 128, 512), 0.5: (48, 96, 192, 1024), 1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024), 2.0: (224, 488, 976, 2048),
}  # fmt: skip


def _chosen(name: str, value: Any, choices: dict[Any, Any]) -> Any:
    if value not in choices:
        raise InvalidArgument(f"`{name}` must be one of {list(choices)}, but it is {value!r}.")
    return choices[value]


def _norm_then_conv(inputs: int, outputs: int, size: int) -> Chain:
    return Chain(_batch_norm=nn.BatchNorm(inputs, act="relu"), _conv=plain_conv(inputs, outputs, size))


class DenseLayer(Chain):
    def forward(self, x: Tensor) -> Tensor:
        return paddle.concat([x, Chain.forward(self, x)], 1)


class DenseNet(Classifier):
    """Blocks in which each layer sees the outputs of all before it."""

    def __init__(
        self, layers: int = 121, bn_size: int = 4, dropout: float = 0.0, num_classes: int = 1000, with_pool: bool = True
    ) -> None:
        super().__init__(num_classes, with_pool)
        growth, *counts = _chosen("layers", layers, _DENSE)
        width = 2 * growth
        trunk: dict[str, nn.Layer] = {
            "conv1_func": Chain(_conv=plain_conv(3, width, 7, 2), _batch_norm=nn.BatchNorm(width, act="relu")),
            "pool2d_max": nn.MaxPool2D(3, 2, 1),
        }
        for stage, count in enumerate(counts, 2):
            block = {}
            for number in range(1, count + 1):
                block[f"conv{stage}_{number}"] = DenseLayer(
                    bn_ac_func1=_norm_then_conv(width, bn_size * growth, 1),
                    bn_ac_func2=_norm_then_conv(bn_size * growth, growth, 3),
                    **({"dropout_func": old_dropout(dropout)} if dropout else {}),
                )
                width += growth
            trunk[f"db_conv_{stage}"] = Chain(**block)
            if stage < 5:
                narrowing = _norm_then_conv(width, width := width // 2, 1)
                trunk[f"tr_conv{stage}_blk"] = Chain(conv_ac_func=narrowing, pool2d_avg=nn.AvgPool2D(2, 2))
        trunk["batch_norm"] = nn.BatchNorm(width, act="relu")
        self._trunk = tuple(self.add_sublayer(name, layer) for name, layer in trunk.items())
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.out = nn.Linear(width, num_classes, uniform(width))

    def forward(self, input: Tensor) -> Tensor:
        for layer in self._trunk:
            input = layer(input)
        return self._head(input, "pool2d_avg", "out")


class Fire(nn.Layer):
    def __init__(self, inputs: int, squeezed: int) -> None:
        super().__init__()
        shapes = (inputs, squeezed, 1), (squeezed, 4 * squeezed, 1), (squeezed, 4 * squeezed, 3, 1, 1)
        self._conv, self._conv_path1, self._conv_path2 = (Chain(_conv=nn.Conv2D(*s), relu=nn.ReLU()) for s in shapes)

    def forward(self, x: Tensor) -> Tensor:
        x = self._conv(x)
        return paddle.concat([self._conv_path1(x), self._conv_path2(x)], 1)


class SqueezeNet(Classifier):
    """Blocks that squeeze the channels and expand them again. `version` is "1.0" or the lighter "1.1"."""

    def __init__(self, version: str, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        stems = {"1.0": ((96, 7, 2, 0), (3, 7)), "1.1": ((64, 3, 2, 1), (2, 4))}
        stem, self._pooled_after = _chosen("version", version, stems)
        self.version, width = version, stem[0]
        self._conv, self._pool = nn.Conv2D(3, *stem), nn.MaxPool2D(3, 2)
        for number in range(1, 9):
            squeezed = 16 * ((number + 1) // 2)
            self.add_sublayer(f"_conv{number}", Fire(width, squeezed))
            width = 8 * squeezed
        if num_classes > 0:
            self._drop, self._conv9 = old_dropout(0.5), nn.Conv2D(width, num_classes, 1)
        if with_pool:
            self._avg_pool = nn.AdaptiveAvgPool2D(1)

    def forward(self, inputs: Tensor) -> Tensor:
        x = self._pool(F.relu(self._conv(inputs)))
        for number in range(1, 9):
            x = getattr(self, f"_conv{number}")(x)
            if number in self._pooled_after:
                x = self._pool(x)
        if self.num_classes > 0:
            x = self._conv9(self._drop(x))
        return self._avg_pool(F.relu(x)).flatten(1) if self.with_pool else x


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
        *widths, last = _chosen("scale", scale, _SHUFFLE)
        activation = _chosen("act", act, {"relu": nn.ReLU, "swish": nn.Swish, None: None})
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


densenet121, densenet161, densenet169, densenet201, densenet264 = (builder(f"densenet{n}", DenseNet, n) for n in _DENSE)
squeezenet1_0, squeezenet1_1 = (builder(f"squeezenet1_{minor}", SqueezeNet, f"1.{minor}") for minor in (0, 1))
(
    shufflenet_v2_x0_25,
    shufflenet_v2_x0_33,
    shufflenet_v2_x0_5,
    shufflenet_v2_x1_0,
    shufflenet_v2_x1_5,
    shufflenet_v2_x2_0,
) = (builder(f"shufflenet_v2_x{scale}".replace(".", "_"), ShuffleNetV2, scale) for scale in _SHUFFLE)
shufflenet_v2_swish = builder("shufflenet_v2_swish", ShuffleNetV2, 1.0, "swish")
