"""The three generations of MobileNet. `scale` multiplies the number of channels."""

from __future__ import annotations

import functools
from typing import Any

from paddle import nn
from paddle.vision.models.parts import Chain, Classifier, Maker, plain_conv, rounded_width
from paddle.vision.models.weights import with_weights
from paddle.vision.ops import ConvNormActivation
from paddlewheel.values.tensor import Tensor

__all__ = [
    "MobileNetV1", "MobileNetV2", "MobileNetV3Large", "MobileNetV3Small", "mobilenet_v1", "mobilenet_v2",
    "mobilenet_v3_large", "mobilenet_v3_small",
]  # fmt: skip

# Name, output channels and stride of each block.
_V1 = [
    ("2_1", 64, 1), ("2_2", 128, 2), ("3_1", 128, 1), ("3_2", 256, 2), ("4_1", 256, 1), ("4_2", 512, 2),
    *((f"5_{number}", 512, 1) for number in range(1, 6)), ("5_6", 1024, 2), ("6", 1024, 1),
]  # fmt: skip
# Output channels, blocks and first stride of each stage.
_V2 = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
# Kernel, inner channels, output channels and stride of each block. "e" marks excitation and "h" hard swish.
_V3_SMALL = [
    (3, 16, 16, 2, "e"), (3, 72, 24, 2, ""), (3, 88, 24, 1, ""), (5, 96, 40, 2, "eh"), *[(5, 240, 40, 1, "eh")] * 2,
    (5, 120, 48, 1, "eh"), (5, 144, 48, 1, "eh"), (5, 288, 96, 2, "eh"), *[(5, 576, 96, 1, "eh")] * 2,
]  # fmt: skip
_V3_LARGE = [
    (3, 16, 16, 1, ""), (3, 64, 24, 2, ""), (3, 72, 24, 1, ""), (5, 72, 40, 2, "e"), *[(5, 120, 40, 1, "e")] * 2,
    (3, 240, 80, 2, "h"), (3, 200, 80, 1, "h"), *[(3, 184, 80, 1, "h")] * 2, (3, 480, 112, 1, "eh"),
    (3, 672, 112, 1, "eh"), (5, 672, 160, 2, "eh"), *[(5, 960, 160, 1, "eh")] * 2,
]  # fmt: skip


class MobileNetV1(Classifier):
    """A stack of depthwise separable convolutions."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.scale, width = scale, int(32 * scale)
        self.conv1 = ConvNormActivation(3, width, 3, 2)
        for name, channels, stride in _V1:
            depthwise = ConvNormActivation(width, width, 3, stride, groups=width)
            pointwise = ConvNormActivation(width, width := int(channels * scale), 1)
            self.add_sublayer(f"conv{name}", Chain(_depthwise_conv=depthwise, _pointwise_conv=pointwise))
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(width, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv1(x)
        for name, _, _ in _V1:
            x = getattr(self, f"conv{name}")(x)
        return self._head(x, "pool2d_avg", "fc")


class InvertedResidual(Chain):
    """Layers in order, with a shortcut around them if they keep the shape."""

    def __init__(self, keeps_shape: bool, **layers: nn.Layer) -> None:
        super().__init__(**layers)
        self.use_res_connect = keeps_shape

    def forward(self, x: Tensor) -> Tensor:
        y = Chain.forward(self, x)
        return x + y if self.use_res_connect else y


class MobileNetV2(Classifier):
    """Residual blocks that widen, filter each channel, and narrow again."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        unit = functools.partial(ConvNormActivation, activation_layer=nn.ReLU6)
        width, self.last_channel = rounded_width(32 * scale), rounded_width(1280 * max(scale, 1))
        layers: list[nn.Layer] = [unit(3, width, 3, 2)]
        for channels, count, first_stride in _V2:
            for stride in (first_stride, *[1] * (count - 1)):
                inner, outputs = width * (6 if len(layers) > 1 else 1), rounded_width(channels * scale)
                parts = [unit(width, inner, 1)] if inner != width else []
                parts.append(unit(inner, inner, 3, stride, groups=inner))
                conv = nn.Sequential(*parts, plain_conv(inner, outputs, 1), nn.BatchNorm2D(outputs))
                layers.append(InvertedResidual((width, stride) == (outputs, 1), conv=conv))
                width = outputs
        self.features = nn.Sequential(*layers, unit(width, self.last_channel, 1))
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(self.last_channel, num_classes))

    def forward(self, x: Tensor) -> Tensor:
        return self._head(self.features(x), "pool2d_avg", "classifier")


class SqueezeExcitation(Chain):
    """Weigh each channel by a function of all channels' means."""

    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__(
            avgpool=nn.AdaptiveAvgPool2D(1),
            fc1=nn.Conv2D(channels, squeezed, 1),
            activation=nn.ReLU(),
            fc2=nn.Conv2D(squeezed, channels, 1),
            scale_activation=nn.Hardsigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * Chain.forward(self, x)


def _v3_unit(inputs: int, outputs: int, size: int, activation: Maker | None, stride: int = 1, groups: int = 1) -> Any:
    norm = functools.partial(nn.BatchNorm2D, epsilon=0.001, momentum=0.99)
    return ConvNormActivation(inputs, outputs, size, stride, None, groups, norm, activation)


class _MobileNetV3(Classifier):
    _plan: list[tuple[int, int, int, int, str]]
    _hidden: int

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.scale, width = scale, rounded_width(16 * scale)
        self.conv = _v3_unit(3, width, 3, nn.Hardswish, 2)
        blocks = []
        for size, inner, outputs, stride, marks in self._plan:
            inner, outputs = rounded_width(inner * scale), rounded_width(outputs * scale)
            activation = nn.Hardswish if "h" in marks else nn.ReLU
            parts = {"expand_conv": _v3_unit(width, inner, 1, activation)} if inner != width else {}
            parts["bottleneck_conv"] = _v3_unit(inner, inner, size, activation, stride, inner)
            if "e" in marks:
                parts["mid_se"] = SqueezeExcitation(inner, rounded_width(inner // 4))
            parts["linear_conv"] = _v3_unit(inner, outputs, 1, None)
            blocks.append(InvertedResidual((width, stride) == (outputs, 1), **parts))
            width = outputs
        self.blocks, self.lastconv = nn.Sequential(*blocks), _v3_unit(width, 6 * width, 1, nn.Hardswish)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            hidden = rounded_width(self._hidden * scale)
            head = nn.Linear(6 * width, hidden), nn.Hardswish(), nn.Dropout(0.2), nn.Linear(hidden, num_classes)
            self.classifier = nn.Sequential(*head)

    def forward(self, x: Tensor) -> Tensor:
        return self._head(self.lastconv(self.blocks(self.conv(x))), "avgpool", "classifier")


class MobileNetV3Small(_MobileNetV3):
    """MobileNetV3 with 11 blocks."""

    _plan, _hidden = _V3_SMALL, 1024


class MobileNetV3Large(_MobileNetV3):
    """MobileNetV3 with 15 blocks."""

    _plan, _hidden = _V3_LARGE, 1280


def mobilenet_v1(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV1:
    """A `MobileNetV1`, with ImageNet weights if `pretrained`."""
    return with_weights(MobileNetV1(scale, **kwargs), f"mobilenetv1_{float(scale)}", pretrained)


def mobilenet_v2(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV2:
    """A `MobileNetV2`, with ImageNet weights if `pretrained`."""
    return with_weights(MobileNetV2(scale, **kwargs), f"mobilenetv2_{float(scale)}", pretrained)


def mobilenet_v3_small(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV3Small:
    """A `MobileNetV3Small`, with ImageNet weights if `pretrained`."""
    return with_weights(MobileNetV3Small(scale, **kwargs), f"mobilenet_v3_small_x{float(scale)}", pretrained)


def mobilenet_v3_large(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV3Large:
    """A `MobileNetV3Large`, with ImageNet weights if `pretrained`."""
    return with_weights(MobileNetV3Large(scale, **kwargs), f"mobilenet_v3_large_x{float(scale)}", pretrained)
