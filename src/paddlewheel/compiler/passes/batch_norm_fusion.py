"""Joining a batch norm with the activation after it."""

from __future__ import annotations

from paddlewheel.compiler.graph import Graph, Node, Value, make
from paddlewheel.compiler.rewriting import rewrite
from paddlewheel.core import dtypes
from paddlewheel.native import team
from paddlewheel.ops.math.arithmetic import add
from paddlewheel.ops.nn.activation import leaky_relu, relu
from paddlewheel.ops.nn.batch_norm import batch_norm
from paddlewheel.ops.nn.rectified_batch_norm import rectified_batch_norm


def _is_image(value: Value) -> bool:
    return value.spec is not None and value.spec.ndim == 4 and value.spec.dtype is dtypes.float32


@rewrite(relu, leaky_relu)
def fuse_bn_act_pass(graph: Graph, node: Node) -> None:
    """A residual may be added in between. The pass has the name that Paddle's build strategy lists."""
    slope, joined, choices = node.attrs.get("negative_slope", 0.0), [node], [(node.args["x"], None)]
    if node.op is leaky_relu and not slope > 0:
        return
    if (adding := graph.sole_source(node.args["x"], add)) and all(map(_is_image, pair := [*adding.args.values()])):
        joined, choices = [adding, node], [(pair[0], pair[1]), (pair[1], pair[0])]
    for value, residual in choices:
        source = graph.sole_source(value, batch_norm)
        if source is None or source.attrs["data_layout"] != "NCHW":
            continue
        x, scale, bias, mean, variance = source.args.values()
        if _is_image(x) and scale is not None and bias is not None and team.available():
            inputs = x, scale, bias, residual, mean, variance
            fused = make(rectified_batch_norm, node, *inputs, results=node.results, slope=slope, **source.attrs)
            fused.written = source.written
            graph.replace([source, *joined], [fused])
            return
