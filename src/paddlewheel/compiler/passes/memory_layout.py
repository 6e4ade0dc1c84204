"""Choosing how a network's images lie in memory."""

from __future__ import annotations

from paddlewheel.compiler.graph import Graph, Node
from paddlewheel.compiler.rewriting import rewrite
from paddlewheel.ops.nn import conv


@rewrite(conv.convolution)
def choose_layout(graph: Graph, node: Node) -> None:
    """Run two-dimensional convolutions channels-last. The kernels between them follow their inputs, both ways.

    That layout spares oneDNN from reordering images, and max pooling is ten times as fast in it. Its cost is that of
    reordering filters, which tells only where images are tiny, and there `ops.patches` does the work.
    """
    weight = node.args["weight"].spec
    node.attrs["channels_last"] = weight is not None and weight.ndim == 4
