"""Choosing how a network's images lie in memory."""

from __future__ import annotations

from paddlewheel.compiler.graph import Graph
from paddlewheel.compiler.rewriting import graph_pass
from paddlewheel.ops import conv


@graph_pass
def choose_layout(graph: Graph) -> None:
    """Run all two-dimensional convolutions channels-last, or none; the kernels between them follow their inputs.

    That layout spares oneDNN from reordering images and vectorizes pooling, but each filter and its gradient have to
    be reordered on each step. So it wins where images outweigh filters.
    """
    nodes = [node for node in graph.nodes_of([conv.convolution]) if node.has_static_attrs()]
    filters, images = [node.args["weight"].spec for node in nodes], [node.out.spec for node in nodes]
    if not all(spec is not None and spec.ndim == 4 for spec in (*filters, *images)):
        return
    if sum(map(conv.likely_size, (spec.shape for spec in images))) > conv.IMAGES_PER_FILTER * sum(
        spec.numel for spec in filters
    ):
        for node in nodes:
            node.attrs["channels_last"] = True
