"""SqueezeNet."""

from __future__ import annotations

import paddle
from paddle import nn
from paddle._core.checks import one_of
from paddle.nn import functional as F
from paddle.vision.models.parts import Chain, Classifier, old_dropout
from paddle.vision.models.weights import builder
from paddlewheel.values.tensor import Tensor

__all__ = ["SqueezeNet", "squeezenet1_0", "squeezenet1_1"]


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
        stem, self._pooled_after = stems[one_of(version, stems, "version")]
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


squeezenet1_0, squeezenet1_1 = (builder(f"squeezenet1_{minor}", SqueezeNet, f"1.{minor}") for minor in (0, 1))
