"""Helpers for networks that are built on the stock models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping

from paddle import nn
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor


class IntermediateLayerGetter(nn.LayerDict):
    """Calls the children of `model` in turn, and gives the outputs of those in `return_layers` under new names."""

    def __init__(self, model: nn.Layer, return_layers: Mapping[str, str]) -> None:
        children = list(model.named_children())
        names = [name for name, _ in children]
        self.return_layers = {str(name): str(label) for name, label in return_layers.items()}
        if not self.return_layers or not self.return_layers.keys() <= set(names):
            raise InvalidArgument(f"`return_layers` must name some of {names}, but it names {list(return_layers)}.")
        super().__init__(children[: max(map(names.index, self.return_layers)) + 1])

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        outputs = OrderedDict()
        for name, layer in self.items():
            x = layer(x)
            if name in self.return_layers:
                outputs[self.return_layers[name]] = x
        return outputs
