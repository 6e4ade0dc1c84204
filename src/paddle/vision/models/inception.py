"""Networks of parallel branches: GoogLeNet and Inception v3."""

from __future__ import annotations

from typing import Any

import paddle
from paddle import nn
from paddle.nn import functional as F
from paddle.vision.models.parts import Chain, Classifier, old_dropout, plain_conv, uniform
from paddle.vision.models.weights import builder
from paddle.vision.ops import ConvNormActivation
from paddlewheel.values.tensor import Tensor

__all__ = ["GoogLeNet", "InceptionV3", "googlenet", "inception_v3"]

Branch = dict[str, nn.Layer]

# Input channels, then those of the 1 x 1, reduced and full 3 x 3, reduced and full 5 x 5, and pooled branches.
_GOOGLENET = {
    "3a": (192, 64, 96, 128, 16, 32, 32), "3b": (256, 128, 128, 192, 32, 96, 64),
    "4a": (480, 192, 96, 208, 16, 48, 64), "4b": (512, 160, 112, 224, 24, 64, 64),
    "4c": (512, 128, 128, 256, 24, 64, 64), "4d": (512, 112, 144, 288, 32, 64, 64),
    "4e": (528, 256, 160, 320, 32, 128, 128), "5a": (832, 256, 160, 320, 32, 128, 128),
    "5b": (832, 384, 192, 384, 48, 128, 128),
}  # fmt: skip


class Inception(nn.Layer):
    """Branches whose results are joined. Layers whose names end in "a" and "b" are a fork at the end of theirs."""

    def __init__(self, *branches: Branch) -> None:
        super().__init__()
        self._branches = [list(branch) for branch in branches]
        for name, layer in (item for branch in branches for item in branch.items()):
            self.add_sublayer(name, layer)

    def forward(self, x: Tensor) -> Tensor:
        ends = []
        for names in self._branches:
            fork, y = 2 if names[-1].endswith("b") else 1, x
            for name in names[:-fork]:
                y = getattr(self, name)(y)
            ends += [getattr(self, name)(y) for name in names[-fork:]]
        return paddle.concat(ends, 1)


def _bare(inputs: int, outputs: int, size: int, stride: int = 1) -> Chain:
    return Chain(_conv=plain_conv(inputs, outputs, size, stride))


class GoogLeNet(Classifier):
    """For images of shape [3, 224, 224]. It gives the main output and those of two auxiliary heads."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self._conv, self._pool = _bare(3, 64, 7, 2), nn.MaxPool2D(3, 2)
        self._conv_1, self._conv_2 = _bare(64, 64, 1), _bare(64, 192, 3)
        for name, (inputs, ones, to_threes, threes, to_fives, fives, pooled) in _GOOGLENET.items():
            block = Inception(
                {"_conv1": _bare(inputs, ones, 1)},
                {"_conv3r": _bare(inputs, to_threes, 1), "_conv3": _bare(to_threes, threes, 3)},
                {"_conv5r": _bare(inputs, to_fives, 1), "_conv5": _bare(to_fives, fives, 5)},
                {"_pool": nn.MaxPool2D(3, 1, 1), "_convprj": _bare(inputs, pooled, 1)},
            )
            self.add_sublayer(f"_ince{name}", block)
        if with_pool:
            self._pool_5, self._pool_o1, self._pool_o2 = nn.AdaptiveAvgPool2D(1), nn.AvgPool2D(5, 3), nn.AvgPool2D(5, 3)
        if num_classes > 0:
            self._drop, self._fc_out = old_dropout(0.4), nn.Linear(1024, num_classes, uniform(1024 / 3))
            self._conv_o1, self._fc_o1 = _bare(512, 128, 1), nn.Linear(1152, 1024, uniform(2048 / 3))
            self._drop_o1, self._out1 = old_dropout(0.7), nn.Linear(1024, num_classes, uniform(1024 / 3))
            self._conv_o2, self._fc_o2 = _bare(528, 128, 1), nn.Linear(1152, 1024, uniform(2048 / 3))
            self._drop_o2, self._out2 = old_dropout(0.7), nn.Linear(1024, num_classes, uniform(1024 / 3))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, seen = self._pool(self._conv_2(self._conv_1(self._pool(self._conv(inputs))))), {}
        for name in _GOOGLENET:
            x = seen[name] = F.relu(getattr(self, f"_ince{name}")(x))
            if name in ("3b", "4e"):
                x = self._pool(x)
        first, second = seen["4a"], seen["4d"]
        if self.with_pool:
            first, second = self._pool_o1(first), self._pool_o2(second)
        if self.num_classes > 0:
            first = self._out1(self._drop_o1(F.relu(self._fc_o1(self._conv_o1(first).flatten(1)))))
            second = self._out2(self._drop_o2(self._fc_o2(self._conv_o2(second).flatten(1))))
        return self._head(x, "_pool_5", "_drop", "_fc_out"), first, second


def _branch(name: str, inputs: int, *steps: tuple[int, Any], halving: bool = False) -> Branch:
    """Numbered convolutions, each given by its channels and kernel. With `halving`, the last has a stride of 2."""
    layers: Branch = {}
    for number, (outputs, size) in enumerate(steps, 1):
        padding = size // 2 if isinstance(size, int) else (size[0] // 2, size[1] // 2)
        geometry = (2, 0) if halving and number == len(steps) else (1, padding)
        layers[f"{name}_{number}" if len(steps) > 1 else name] = ConvNormActivation(inputs, outputs, size, *geometry)
        inputs = outputs
    return layers


def _pooled(inputs: int, outputs: int) -> Branch:
    return {"branch_pool": nn.AvgPool2D(3, 1, 1, exclusive=False), **_branch("branch_pool_conv", inputs, (outputs, 1))}


def _forked(name: str) -> Branch:
    return _branch(f"{name}a", 384, (384, (1, 3))) | _branch(f"{name}b", 384, (384, (3, 1)))


def _v3_blocks() -> list[Inception]:
    wide, tall = (1, 7), (7, 1)
    blocks = [
        Inception(
            _branch("branch1x1", inputs, (64, 1)),
            _branch("branch5x5", inputs, (48, 1), (64, 5)),
            _branch("branch3x3dbl", inputs, (64, 1), (96, 3), (96, 3)),
            _pooled(inputs, pooled),
        )
        for inputs, pooled in ((192, 32), (256, 64), (288, 64))
    ]
    blocks.append(
        Inception(
            _branch("branch3x3", 288, (384, 3), halving=True),
            _branch("branch3x3dbl", 288, (64, 1), (96, 3), (96, 3), halving=True),
            {"branch_pool": nn.MaxPool2D(3, 2)},
        )
    )
    blocks += [
        Inception(
            _branch("branch1x1", 768, (192, 1)),
            _branch("branch7x7", 768, (inner, 1), (inner, wide), (192, tall)),
            _branch("branch7x7dbl", 768, (inner, 1), (inner, tall), (inner, wide), (inner, tall), (192, wide)),
            _pooled(768, 192),
        )
        for inner in (128, 160, 160, 192)
    ]
    blocks.append(
        Inception(
            _branch("branch3x3", 768, (192, 1), (320, 3), halving=True),
            _branch("branch7x7x3", 768, (192, 1), (192, wide), (192, tall), (192, 3), halving=True),
            {"branch_pool": nn.MaxPool2D(3, 2)},
        )
    )
    return blocks + [
        Inception(
            _branch("branch1x1", inputs, (320, 1)),
            _branch("branch3x3_1", inputs, (384, 1)) | _forked("branch3x3_2"),
            _branch("branch3x3dbl", inputs, (448, 1), (384, 3)) | _forked("branch3x3dbl_3"),
            _pooled(inputs, 192),
        )
        for inputs in (1280, 2048)
    ]


class InceptionV3(Classifier):
    """For images of shape [3, 299, 299]."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.inception_stem = Chain(
            conv_1a_3x3=ConvNormActivation(3, 32, 3, 2, 0),
            conv_2a_3x3=ConvNormActivation(32, 32, 3, 1, 0),
            conv_2b_3x3=ConvNormActivation(32, 64, 3),
            max_pool=nn.MaxPool2D(3, 2),
            conv_3b_1x1=ConvNormActivation(64, 80, 1),
            conv_4a_3x3=ConvNormActivation(80, 192, 3, 1, 0),
            last_pool=nn.MaxPool2D(3, 2),
        )
        self.inception_block_list = nn.Sequential(*_v3_blocks())
        if with_pool:
            self.avg_pool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.dropout, self.fc = old_dropout(0.2), nn.Linear(2048, num_classes, uniform(2048))

    def forward(self, x: Tensor) -> Tensor:
        return self._head(self.inception_block_list(self.inception_stem(x)), "avg_pool", "dropout", "fc")


googlenet, inception_v3 = builder("googlenet", GoogLeNet), builder("inception_v3", InceptionV3)
