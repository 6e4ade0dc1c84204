"""Masked softmax, and the first forms of the functions of `paddle.geometric`."""

from __future__ import annotations

from typing import Any

import paddle
from paddle import geometric
from paddle.nn._arguments import size_of
from paddle.nn.functional import softmax
from paddle.nn.functional.flash_attention import additive
from paddlewheel.values.tensor import Tensor


def softmax_mask_fuse(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """`softmax(x + mask)` over the last axis."""
    return softmax(x + mask, name=name)


def softmax_mask_fuse_upper_triangle(x: Tensor) -> Tensor:
    """Softmax over the last axis, of what lies on or below the diagonal."""
    return softmax(x + additive(paddle.arange(size_of(x, -1)) <= paddle.arange(size_of(x, -2)).unsqueeze(1), x.dtype))


def graph_send_recv(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    pool_type: str = "sum",
    out_size: Any = None,
    name: str | None = None,
) -> Tensor:
    """`paddle.geometric.send_u_recv`."""
    return geometric.send_u_recv(x, src_index, dst_index, pool_type, out_size, name)


def graph_reindex(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    flag_buffer_hashtable: bool = False,
    name: str | None = None,
) -> Any:
    """`paddle.geometric.reindex_graph`. The buffers are hints."""
    return geometric.reindex_graph(x, neighbors, count, name=name)


def graph_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    eids: Tensor | None = None,
    perm_buffer: Tensor | None = None,
    sample_size: int = -1,
    return_eids: bool = False,
    flag_perm_buffer: bool = False,
    name: str | None = None,
) -> Any:
    """`paddle.geometric.sample_neighbors`. The buffer is a hint."""
    return geometric.sample_neighbors(row, colptr, input_nodes, sample_size, eids, return_eids, name=name)


def graph_khop_sampler(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    sample_sizes: list[int],
    sorted_eids: Tensor | None = None,
    return_eids: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Sample neighbours, and theirs in turn. Eager only.

    Gives the edges' sources and targets as new ids, the old id of each node, the new ids of the inputs, and maybe
    the edges' ids.
    """
    numbers = {node: number for number, node in enumerate(dict.fromkeys(input_nodes.tolist()))}
    frontier, sources, targets, edges = list(numbers), [], [], []
    for size in sample_sizes:
        nodes, known = paddle.to_tensor(frontier, row.dtype), len(numbers)
        found, counts, *ids = geometric.sample_neighbors(row, colptr, nodes, size, sorted_eids, return_eids)
        sources += [numbers.setdefault(node, len(numbers)) for node in found.tolist()]
        targets += [numbers[node] for node, count in zip(frontier, counts.tolist(), strict=True) for _ in range(count)]
        edges += ids
        if not (frontier := list(numbers)[known:]):
            break
    columns = [paddle.to_tensor(each, row.dtype).reshape([-1, 1]) for each in (sources, targets)]
    lists = [paddle.to_tensor(each, row.dtype) for each in (list(numbers), [numbers[n] for n in input_nodes.tolist()])]
    return *columns, *lists, *([paddle.concat(edges)] if return_eids else [])
