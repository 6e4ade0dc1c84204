"""The passes that trade accuracy for speed, which a predictor runs last and only on request."""

from __future__ import annotations

import collections
from collections.abc import Collection
from typing import Any

import torch

from paddlewheel.backend import low_precision, packed
from paddlewheel.compiler.graph import Graph, Node, Value
from paddlewheel.compiler.passes.inference_packing import packed_convolution, packed_dense
from paddlewheel.compiler.rewriting import Pass
from paddlewheel.core import dtypes
from paddlewheel.ops.nn.attention import attention
from paddlewheel.ops.shape.layout import reshape, transpose
from paddlewheel.schema import Op

_PRODUCTS = {"matmul", "matmul_v2"}
_TYPES = {packed_convolution: {"conv2d", "depthwise_conv2d"}, packed_dense: {"fc", "mul", *_PRODUCTS}}
_TYPE_OF = {True: torch.bfloat16, False: torch.float32}
_MOST_KEYS = 512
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


def _bfloat16_attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: Any, *, scale: float, dtype: torch.dtype
) -> torch.Tensor:
    """PyTorch's fused kernel gains nothing from bfloat16, but long sequences need it to save memory."""
    if key.shape[-2] > _MOST_KEYS:
        return attention.kernel(query.float(), key.float(), value.float(), mask, scale=scale).to(dtype)
    scores = (query.bfloat16() * scale) @ key.bfloat16().mT
    weights = torch.softmax(scores if mask is None else scores + mask, -1)
    return (weights.bfloat16() @ value.bfloat16()).to(dtype)


bfloat16_attention = Op(_bfloat16_attention, name="bfloat16_attention")


def _read_as_bfloat16(graph: Graph, readers: Collection[Node]) -> set[Value]:
    """The values that only these nodes read, perhaps after a change of shape."""
    read = collections.Counter[Value]()
    for node in reversed(graph.schedule()):
        if node in readers:
            read.update(value for name, value in node.args.items() if value and name not in ("mask", "finite"))
        elif node.op in (reshape, transpose) and read[node.out] == graph.uses[node.out]:
            read[node.args["x"]] += 1
    return {value for value, count in read.items() if count == graph.uses[value]}


def _is_float32(node: Node) -> bool:
    return node.out.spec is not None and node.out.spec.dtype is dtypes.float32


def in_bfloat16(types: Collection[str]) -> Pass:
    """A value stays in bfloat16 only on its way from one such layer to others."""

    def run(graph: Graph) -> None:
        layers = _layers(graph, types)
        attending = layers and (not types or not _PRODUCTS.isdisjoint(types))
        attentions = list(filter(_is_float32, graph.nodes_of([attention]))) if attending else []
        narrow = _read_as_bfloat16(graph, {*layers, *attentions})
        for node in layers:
            layer = node.attrs["layer"]
            weights = layer.plain_weight().bfloat16(), None if layer.bias is None else layer.bias.bfloat16()
            is_dense = node.op is packed_dense
            inner = (
                packed.Dense(*weights) if is_dense else packed.Convolution(*weights, layer.settings, layer.likely_input)
            )
            node.attrs["layer"] = low_precision.InBfloat16(inner, _TYPE_OF[node.out in narrow])
        for node in attentions:
            node.op, node.attrs["dtype"] = bfloat16_attention, _TYPE_OF[node.out in narrow]

    return Pass("in_bfloat16", run)
