"""The passes that trade accuracy for speed, which a predictor runs last and only on request."""

from __future__ import annotations

import collections
from collections.abc import Collection

import torch

from paddlewheel.backend import low_precision, packed
from paddlewheel.compiler.graph import Graph, Node
from paddlewheel.compiler.passes.inference_packing import packed_convolution, packed_dense
from paddlewheel.compiler.rewriting import Pass

_TYPES = {packed_convolution: {"conv2d", "depthwise_conv2d"}, packed_dense: {"fc", "mul", "matmul", "matmul_v2"}}
_LEAST_CHANNELS = 32
_LEAST_USES = 128  # An input that meets fewer weights takes longer to quantize than integers save.


def _layers(graph: Graph, types: Collection[str]) -> list[Node]:
    """Those that are one of these operator types, or all if there are none."""
    return graph.nodes_of([op for op, names in _TYPES.items() if not types or not names.isdisjoint(types)])


def in_int8(types: Collection[str]) -> Pass:
    def run(graph: Graph) -> None:
        for node in _layers(graph, types):
            layer = node.attrs["layer"]
            if node.op is packed_dense:
                if layer.shape[0] >= _LEAST_CHANNELS and layer.shape[1] >= _LEAST_USES:
                    node.attrs["layer"] = low_precision.Int8Dense(layer.plain_weight(), layer.bias)
                continue
            _, strides, _, groups = layer.settings
            uses = layer.shape.numel() / (layer.shape[1] * groups * strides[0] * strides[1])
            if layer.shape[1] >= _LEAST_CHANNELS and uses >= _LEAST_USES:
                node.attrs["layer"] = low_precision.Int8Convolution(layer.plain_weight(), layer.bias, layer.settings)

    return Pass("in_int8", run)


def in_bfloat16(types: Collection[str]) -> Pass:
    """A value stays in bfloat16 only on its way from one such layer to others."""

    def run(graph: Graph) -> None:
        nodes = _layers(graph, types)
        read = collections.Counter(value for node in nodes for value in node.operands())
        for node in nodes:
            layer = node.attrs["layer"]
            weights = layer.plain_weight().bfloat16(), None if layer.bias is None else layer.bias.bfloat16()
            is_dense = node.op is packed_dense
            inner = (
                packed.Dense(*weights) if is_dense else packed.Convolution(*weights, layer.settings, layer.likely_input)
            )
            stays = read[node.out] == graph.uses[node.out]
            node.attrs["layer"] = low_precision.InBfloat16(inner, torch.bfloat16 if stays else torch.float32)

    return Pass("in_bfloat16", run)
