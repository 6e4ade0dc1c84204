"""DenseNet."""

from __future__ import annotations

import paddle
from paddle import nn
from paddle._core.checks import one_of
from paddle.vision.models.parts import Chain, Classifier, old_dropout, plain_conv, uniform
from paddle.vision.models.weights import builder
from paddlewheel.values.tensor import Tensor

__all__ = ["DenseNet", "densenet121", "densenet161", "densenet169", "densenet201", "densenet264"]

# The growth rate, and the layers in each block.
_DENSE = {
    121: (32, 6, 12, 24, 16), 161: (48, 6, 12, 36, 24), 169: (32, 6, 12, 32, 32), 201: (32, 6, 12, 48, 32),
    264: (32, 6, 12, 64, 48),
}  # fmt: skip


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
        growth, *counts = _DENSE[one_of(layers, _DENSE, "layers")]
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


densenet121, densenet161, densenet169, densenet201, densenet264 = (builder(f"densenet{n}", DenseNet, n) for n in _DENSE)
