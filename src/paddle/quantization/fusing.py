"""Folding batch norm into the layer before it, so that the weight which is rounded is the one that is served."""

from __future__ import annotations

import copy
from collections.abc import Sequence

from paddle import nn
from paddle.nn.layer.norm import _Running
from paddlewheel.core.errors import InvalidArgument, Unimplemented


def fuse_layers(model: nn.Layer, layers_to_fuse: Sequence[Sequence[str]] | None, inplace: bool = False) -> nn.Layer:
    """Each pair is the dotted name of a `Conv2D` or `Linear` and that of the batch norm which reads its output."""
    if layers_to_fuse is None:
        raise InvalidArgument('With `fuse`, `fuse_list` must name pairs such as [["conv1", "bn1"]], but it is None.')
    model = model if inplace else copy.deepcopy(model)
    for names in layers_to_fuse:
        layer, *rest = map(model.get_sublayer, names)
        if not isinstance(layer, nn.Conv2D | nn.Linear) or len(rest) != 1 or not isinstance(rest[0], _Running):
            kinds = [type(each).__name__ for each in (layer, *rest)]
            raise InvalidArgument(f"Only a Conv2D or Linear and a batch norm can be fused, but {names} are {kinds}.")
        if rest[0].training:
            raise Unimplemented(f"The batch norm {names[1]!r} is training, so it cannot be fused. Call eval() first.")
        act = getattr(rest[0], "_act", None)
        if act is not None:
            raise InvalidArgument(f"The batch norm {names[1]!r} also applies {act!r}, so it cannot be fused.")
        _fold(layer, rest[0])
        model.set_sublayer(names[1], nn.Identity())
    return model


def _fold(layer: nn.Layer, norm: nn.Layer) -> None:
    factor = (norm._variance + norm._epsilon).rsqrt() * (1.0 if norm.weight is None else norm.weight)
    if layer.bias is None:
        layer.bias = layer.create_parameter(factor.shape, None, layer.weight.dtype, is_bias=True)
    layer.weight.set_value(layer.weight * (factor if isinstance(layer, nn.Linear) else factor.reshape([-1, 1, 1, 1])))
    layer.bias.set_value((layer.bias - norm._mean) * factor + (0.0 if norm.bias is None else norm.bias))
