"""Keeping NaN through oneDNN's fused relu and clipping, which turn it into a number.

A run looks at the few values by which NaN can reach such a layer. If one is not finite, the activation runs apart.
"""

from __future__ import annotations

import math

import torch

from paddlewheel.compiler.graph import Graph, Node, Value, make
from paddlewheel.compiler.passes.inference_folding import affine, constant
from paddlewheel.compiler.passes.inference_packing import LOSING_NAN, packed_convolution, packed_dense, pixel_dense
from paddlewheel.compiler.rewriting import graph_pass
from paddlewheel.ir.binding import flatten
from paddlewheel.ops.linalg.matmul import fc
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.nn import activation, conv, interpolate, pixels, pool
from paddlewheel.ops.shape import joining, layout
from paddlewheel.schema import Op

_PACKED = (packed_convolution, packed_dense)
# Short of an overflow, these make finite results of finite operands.
_KEEPING_FINITE = {
    *(*_PACKED, pixel_dense, affine, conv.convolution, fc),
    *(arithmetic.add, arithmetic.add_relu, arithmetic.multiply, activation.relu, activation.sigmoid),
    *(activation.hardsigmoid, activation.hardswish, activation.relu6, activation.silu, activation.swish),
    *(
        joining.concat,
        joining.split,
        layout.reshape,
        layout.transpose,
        pool.pool2d,
        pixels.channel_shuffle,
        *interpolate.V2.values(),
    ),
}


def _all_finite(values: list[torch.Tensor], so_far: bool | None) -> bool:
    """A sum that overflows gives a false alarm, which costs only time."""
    return so_far is not False and all(math.isfinite(each.sum()) for each in values)


all_finite = Op(_all_finite, name="all_finite")


def _loses_nan(node: Node) -> bool:
    return node.op in _PACKED and node.attrs["after"].name in LOSING_NAN


@graph_pass
def keep_nan(graph: Graph) -> None:
    covered: set[Value] = set()  # Finite if the latest verdict says so.
    verdict: Value | None = None

    def is_covered(value: Value) -> bool:
        return value in covered or ((fixed := constant(value)) is not None and _all_finite([fixed], True))

    nodes = graph.schedule()
    last = max((position for position, node in enumerate(nodes) if _loses_nan(node)), default=-1)
    for node in nodes[: last + 1]:
        if _loses_nan(node):
            if doubtful := [value for value in node.operands() if not is_covered(value)]:
                verdict = make(all_finite, node, doubtful, verdict).adopt().out
                covered.update(doubtful)
            node.args["finite"] = verdict
            covered.add(node.out)
        elif node.op in _KEEPING_FINITE and all(map(is_covered, filter(None, flatten(node.args.values())))):
            covered.update(node.products())
