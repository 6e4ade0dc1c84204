"""The plain stacks of convolutions: LeNet, AlexNet and VGG."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from paddle import nn
from paddle.nn import functional as F
from paddle.vision.models.parts import Chain, Classifier, old_dropout, uniform
from paddle.vision.models.weights import with_weights
from paddlewheel.values.tensor import Tensor

__all__ = ["VGG", "AlexNet", "LeNet", "alexnet", "vgg11", "vgg13", "vgg16", "vgg19"]


class LeNet(nn.Layer):
    """For images of shape [1, 28, 28]. Without classes it gives the features."""

    def __init__(self, num_classes: int = 10) -> None:
        super().__init__()
        self.num_classes = num_classes
        convolutions = nn.Conv2D(1, 6, 3, padding=1), nn.Conv2D(6, 16, 5)
        self.features = nn.Sequential(
            *(each for conv in convolutions for each in (conv, nn.ReLU(), nn.MaxPool2D(2, 2)))
        )
        if num_classes > 0:
            self.fc = nn.Sequential(nn.Linear(400, 120), nn.Linear(120, 84), nn.Linear(84, num_classes))

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.features(inputs)
        return self.fc(features.flatten(1)) if self.num_classes > 0 else features


class AlexNet(nn.Layer):
    """For images of shape [3, 224, 224]. Without classes it gives the features."""

    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__()
        self.num_classes = num_classes
        shapes = (3, 64, 11, 4, 2), (64, 192, 5, 1, 2), (192, 384, 3, 1, 1), (384, 256, 3, 1, 1), (256, 256, 3, 1, 1)
        for number, shape in enumerate(shapes, 1):
            fan_in = shape[0] * shape[2] ** 2
            layer: nn.Layer = nn.Conv2D(*shape, weight_attr=uniform(fan_in), bias_attr=uniform(fan_in))
            if number not in (3, 4):
                layer = Chain(_conv=layer, relu=nn.ReLU(), _pool=nn.MaxPool2D(3, 2))
            self.add_sublayer(f"_conv{number}", layer)
        if num_classes > 0:
            self._drop1, self._drop2 = old_dropout(0.5), old_dropout(0.5)
            sizes = (9216, 4096), (4096, 4096), (4096, num_classes)
            self._fc6, self._fc7, self._fc8 = (nn.Linear(*size, uniform(9216), uniform(9216)) for size in sizes)

    def forward(self, inputs: Tensor) -> Tensor:
        x = self._conv5(F.relu(self._conv4(F.relu(self._conv3(self._conv2(self._conv1(inputs)))))))
        if self.num_classes <= 0:
            return x
        return self._fc8(F.relu(self._fc7(self._drop2(F.relu(self._fc6(self._drop1(x.flatten(1))))))))


def alexnet(pretrained: bool = False, **kwargs: Any) -> AlexNet:
    """An `AlexNet`, with ImageNet weights if `pretrained`."""
    return with_weights(AlexNet(**kwargs), "alexnet", pretrained)


class VGG(Classifier):
    """VGG's three dense layers on `features`, which must end in 512 channels."""

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.features = features
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(7)
        if num_classes > 0:
            hidden = (each for size in (25088, 4096) for each in (nn.Linear(size, 4096), nn.ReLU(), nn.Dropout()))
            self.classifier = nn.Sequential(*hidden, nn.Linear(4096, num_classes))

    def forward(self, x: Tensor) -> Tensor:
        return self._head(self.features(x), "avgpool", "classifier")


def make_layers(cfg: Sequence[int | str], batch_norm: bool = False) -> nn.Sequential:
    """A convolution for each width in `cfg`, and pooling for each "M"."""
    layers: list[nn.Layer] = []
    width = 3
    for item in cfg:
        if isinstance(item, str):
            layers.append(nn.MaxPool2D(2, 2))
        else:
            layers += [nn.Conv2D(width, item, 3, padding=1), *([nn.BatchNorm2D(item)] if batch_norm else []), nn.ReLU()]
            width = item
    return nn.Sequential(*layers)


def _vgg(name: str, early: int, late: int) -> Callable[..., VGG]:
    stages = (64, early), (128, early), (256, late), (512, late), (512, late)
    plan: list[Any] = [item for width, count in stages for item in (*[width] * count, "M")]

    def build(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
        """A `VGG` of this depth, with ImageNet weights if `pretrained`."""
        return with_weights(VGG(make_layers(plan, batch_norm), **kwargs), name + "_bn" * batch_norm, pretrained)

    build.__name__ = build.__qualname__ = name
    return build


vgg11, vgg13, vgg16, vgg19 = _vgg("vgg11", 1, 2), _vgg("vgg13", 2, 2), _vgg("vgg16", 2, 3), _vgg("vgg19", 2, 4)
