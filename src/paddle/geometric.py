"""Learning on graphs: reducing segments, passing messages along edges, and sampling neighbourhoods.

A reduction is "sum", "mean", "max" or "min", and a row that receives nothing is 0. The buffers that some functions take
only tune Paddle's GPU kernels, and are not needed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import paddle
from paddle._core.checks import one_of
from paddle._core.signatures import named
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.nn import graphs
from paddlewheel.values.tensor import Tensor

__all__ = [
    "reindex_graph", "reindex_heter_graph", "sample_neighbors", "segment_max", "segment_mean", "segment_min",
    "segment_sum", "send_u_recv", "send_ue_recv", "send_uv", "weighted_sample_neighbors",
]  # fmt: skip


def _of_segments(reduction: str) -> Callable[..., Tensor]:
    def function(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
        return graphs.segment_pool(data, segment_ids, pooltype=reduction.upper(), name=name)

    doc = f"Row `i` of the result is the {reduction} of the rows of `data` whose id is `i`."
    return named(function, f"segment_{reduction}", doc)


segment_sum, segment_mean, segment_max, segment_min = map(_of_segments, ("sum", "mean", "max", "min"))


def _combined(y: Tensor, message_op: str) -> tuple[Tensor, str]:
    """Paddle's ops only add and multiply."""
    one_of(message_op, ("add", "sub", "mul", "div"), "message_op")
    return -y if message_op == "sub" else 1 / y if message_op == "div" else y, "ADD" if message_op in (
        "add",
        "sub",
    ) else "MUL"


def send_u_recv(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    reduce_op: str = "sum",
    out_size: int | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Send each edge's source row to its destination, and reduce there. `out_size` sets the number of rows."""
    size = 0 if out_size is None else out_size
    return graphs.send_u_recv(x, src_index, dst_index, reduce_op=reduce_op.upper(), out_size=size, name=name)[0]


def send_ue_recv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    reduce_op: str = "sum",
    out_size: int | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`send_u_recv`, with each message first combined with its edge's row of `y`."""
    (y, how), size = _combined(y, message_op), 0 if out_size is None else out_size
    return graphs.send_ue_recv(
        x, y, src_index, dst_index, message_op=how, reduce_op=reduce_op.upper(), out_size=size, name=name
    )[0]


def send_uv(
    x: Tensor, y: Tensor, src_index: Tensor, dst_index: Tensor, message_op: str = "add", name: str | None = None
) -> Tensor:
    """For each edge, its source's row of `x` combined with its destination's row of `y`."""
    y, how = _combined(y, message_op)
    return graphs.send_uv(x, y, src_index, dst_index, message_op=how, name=name)


def reindex_graph(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Number the nodes of a sampled graph from 0, `x` first. Returns sources, destinations and the old numbers."""
    return graphs.reindex_graph(x, neighbors, count, name=name)


def reindex_heter_graph(
    x: Tensor,
    neighbors: Sequence[Tensor],
    count: Sequence[Tensor],
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`reindex_graph` for several kinds of edges, one after another."""
    return graphs.reindex_graph(x, paddle.concat(neighbors), paddle.concat(count), name=name)


def weighted_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    edge_weight: Tensor | None,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """`sample_neighbors`, with each edge's chance in proportion to its weight."""
    neighbors, counts, edges = graphs.sample_neighbors(
        row, colptr, input_nodes, edge_weight, sample_size=sample_size, name=name
    )
    if not return_eids:
        return neighbors, counts
    if eids is None:
        raise InvalidArgument("`return_eids` needs `eids`.")
    return neighbors, counts, eids.reshape([-1]).gather(edges)


def sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    perm_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Up to `sample_size` neighbours of each node of a graph in compressed columns, their counts and edge ids."""
    return weighted_sample_neighbors(row, colptr, None, input_nodes, sample_size, eids, return_eids, name)
