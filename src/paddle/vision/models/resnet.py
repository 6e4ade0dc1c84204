"""ResNet, ResNeXt and wide ResNet."""

from __future__ import annotations

from paddle import nn
from paddle._core.checks import one_of
from paddle.vision.models.parts import Classifier, Maker, plain_conv
from paddle.vision.models.weights import builder
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor

__all__ = [
    "ResNet", "resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "resnext50_32x4d", "resnext50_64x4d",
    "resnext101_32x4d", "resnext101_64x4d", "resnext152_32x4d", "resnext152_64x4d", "wide_resnet50_2",
    "wide_resnet101_2",
]  # fmt: skip

_BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}


class BasicBlock(nn.Layer):
    """Two 3 x 3 convolutions beside a shortcut. As in Paddle, `groups` and `base_width` change only its subclass."""

    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Maker | None = None,
    ) -> None:
        super().__init__()
        self._build(inplanes, planes, stride, groups, base_width, dilation, norm_layer or nn.BatchNorm2D)
        self.downsample, self.stride = downsample, stride

    def _build(
        self, inputs: int, planes: int, stride: int, groups: int, width: int, dilation: int, norm: Maker
    ) -> None:
        if dilation != 1:
            raise InvalidArgument(f"A BasicBlock takes no `dilation`, but got {dilation}; use BottleneckBlock.")
        self.conv1, self.bn1, self.relu = plain_conv(inputs, planes, 3, stride), norm(planes), nn.ReLU()
        self.conv2, self.bn2 = plain_conv(planes, planes, 3), norm(planes)

    def _residual(self, x: Tensor) -> Tensor:
        return self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))

    def forward(self, x: Tensor) -> Tensor:
        return self.relu(self._residual(x) + (x if self.downsample is None else self.downsample(x)))


class BottleneckBlock(BasicBlock):
    """A 3 x 3 convolution between two of 1 x 1, beside a shortcut."""

    expansion = 4

    def _build(
        self, inputs: int, planes: int, stride: int, groups: int, width: int, dilation: int, norm: Maker
    ) -> None:
        inner, outputs = planes * width // 64 * groups, planes * self.expansion
        self.conv1, self.bn1 = plain_conv(inputs, inner, 1), norm(inner)
        self.conv2 = nn.Conv2D(inner, inner, 3, stride, dilation, dilation, groups, bias_attr=False)
        self.bn2, self.conv3, self.bn3 = norm(inner), plain_conv(inner, outputs, 1), norm(outputs)
        self.relu = nn.ReLU()

    def _residual(self, x: Tensor) -> Tensor:
        return self.bn3(self.conv3(self.relu(super()._residual(x))))


class ResNet(Classifier):
    """Four stages of residual blocks. `groups` and `width`, the channels of each group, make it a ResNeXt or wide."""

    def __init__(
        self,
        block: type[BasicBlock],
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        one_of(depth, _BLOCKS, "depth")
        super().__init__(num_classes, with_pool)
        self.groups, self.base_width, self.inplanes = groups, width, 64
        self.conv1, self.bn1, self.relu = plain_conv(3, 64, 7, 2), nn.BatchNorm2D(64), nn.ReLU()
        self.maxpool = nn.MaxPool2D(3, 2, 1)
        for stage, count in enumerate(_BLOCKS[depth]):
            self.add_sublayer(f"layer{stage + 1}", self._make_layer(block, 64 << stage, count, 2 if stage else 1))
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(self.inplanes, num_classes)

    def _make_layer(self, block: type[BasicBlock], planes: int, blocks: int, stride: int = 1) -> nn.Sequential:
        inputs, self.inplanes = self.inplanes, planes * block.expansion
        shortcut = None
        if (inputs, stride) != (self.inplanes, 1):
            shortcut = nn.Sequential(plain_conv(inputs, self.inplanes, 1, stride), nn.BatchNorm2D(self.inplanes))
        starts = [(inputs, planes, stride, shortcut), *[(self.inplanes, planes, 1, None)] * (blocks - 1)]
        return nn.Sequential(*(block(*start, self.groups, self.base_width) for start in starts))

    def forward(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        return self._head(self.layer4(self.layer3(self.layer2(self.layer1(x)))), "avgpool", "fc")


resnet18, resnet34 = (builder(f"resnet{depth}", ResNet, BasicBlock, depth) for depth in (18, 34))
resnet50, resnet101, resnet152 = (builder(f"resnet{depth}", ResNet, BottleneckBlock, depth) for depth in (50, 101, 152))
resnext50_32x4d, resnext50_64x4d, resnext101_32x4d, resnext101_64x4d, resnext152_32x4d, resnext152_64x4d = (
    builder(f"resnext{depth}_{groups}x4d", ResNet, BottleneckBlock, depth, width=4, groups=groups)
    for depth in (50, 101, 152)
    for groups in (32, 64)
)
wide_resnet50_2, wide_resnet101_2 = (
    builder(f"wide_resnet{depth}_2", ResNet, BottleneckBlock, depth, width=128) for depth in (50, 101)
)
