"""Passing messages along the edges of a graph, and sampling its neighbourhoods."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes, randomness
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import detached_op, op, sampling_op
from paddlewheel.ops.math import summation
from paddlewheel.ops.rules import Pair, broadcast_shapes
from paddlewheel.schema import UNKNOWN, Dynamic, Legacy, Pir, Spec

_REDUCTIONS = {"SUM": "sum", "MEAN": "mean", "MAX": "amax", "MIN": "amin"}
_MESSAGES = {"ADD": torch.add, "MUL": torch.mul}
_EDGES: dict[str, Any] = {"src_index": "Src_index", "dst_index": "Dst_index"}
_RECEIVING: dict[str, Any] = {"out_size": Dynamic("out_size", tensor="Out_size"), "out": ("Out", "Dst_count"), **_EDGES}
Sizes = tuple[int, ...]


def _gathered_in(rows: torch.Tensor, index: torch.Tensor, count: int, reduction: str) -> torch.Tensor:
    """A row that receives nothing is 0."""
    if reduction not in _REDUCTIONS:
        raise InvalidArgument(f"The reduction must be sum, mean, max or min, but it is {reduction.lower()!r}.")
    out, index = rows.new_zeros((count, *rows.shape[1:])), index.reshape(-1).long()
    if reduction in ("SUM", "MEAN") and rows.dtype is torch.float32 and summation.has_many_repeats(index):
        return _gathered_in(rows.double(), index, count, reduction).float()
    if reduction == "SUM":
        return out.index_add(0, index, rows)
    spread = index.reshape(-1, *[1] * (rows.ndim - 1)).expand_as(rows)
    if reduction == "MEAN" and not rows.is_floating_point():  # PyTorch would round down, not towards zero.
        return _gathered_in(rows.double(), index, count, reduction).to(rows.dtype)
    if reduction == "MEAN" or not rows.requires_grad:
        return out.scatter_reduce(0, spread, rows, _REDUCTIONS[reduction], include_self=False)
    # PyTorch would share the gradient of an extreme that is 0 with the zero that it replaces.
    start = out.index_fill(0, index, torch.inf if reduction == "MIN" else -torch.inf)
    return start.scatter_reduce(0, spread, rows, _REDUCTIONS[reduction])


@op(
    legacy=Legacy("segment_pool", unused=["SummedIds"]),
    pir=True,
    infer=lambda x, ids: x.shaped((UNKNOWN, *x.shape[1:])),
    lod=False,
)
def segment_pool(x: torch.Tensor, segment_ids: torch.Tensor, *, pooltype: str = "SUM") -> torch.Tensor:
    return _gathered_in(x, segment_ids, int(segment_ids.max()) + 1 if len(x) else 0, pooltype)


def _count(x: Any, out_size: Sizes) -> int:
    return out_size[0] if out_size and (out_size[0] > 0 or out_size[0] is UNKNOWN) else x.shape[0]


def _received(rows: torch.Tensor, index: torch.Tensor, count: int, reduction: str) -> Pair:
    """The reduced rows and, for a mean, how many went into each."""
    out = _gathered_in(rows, index, count, reduction)
    counted = torch.bincount(index.reshape(-1), minlength=count) if reduction == "MEAN" else index.new_empty(0)
    return out, counted.int()


def _received_specs(x: Spec, row: Sizes, out_size: Sizes) -> tuple[Spec, Spec]:
    return x.shaped((_count(x, out_size), *row)), Spec((UNKNOWN,), dtypes.int32)


def _message(first: torch.Tensor, second: torch.Tensor, message_op: str) -> torch.Tensor:
    """The axes after the first broadcast."""
    rank = max(first.ndim, second.ndim)
    aligned = (each.reshape(len(each), *[1] * (rank - each.ndim), *each.shape[1:]) for each in (first, second))
    return _MESSAGES[message_op](*aligned)


@op(
    legacy=Legacy("graph_send_recv", **_RECEIVING),
    pir=Pir(operands="x src_index dst_index out_size"),
    infer=lambda x, *edges, out_size: _received_specs(x, x.shape[1:], out_size),
    lod=False,
)
def send_u_recv(
    x: torch.Tensor, src_index: torch.Tensor, dst_index: torch.Tensor, *, reduce_op: str = "SUM", out_size: Sizes = (0,)
) -> Pair:
    return _received(x.index_select(0, src_index.reshape(-1)), dst_index, _count(x, out_size), reduce_op)


@op(
    legacy=Legacy("graph_send_ue_recv", **_RECEIVING),
    pir=Pir(operands="x y src_index dst_index out_size"),
    infer=lambda x, y, *edges, out_size: _received_specs(x, broadcast_shapes(x.shape[1:], y.shape[1:]), out_size),
    lod=False,
)
def send_ue_recv(
    x: torch.Tensor,
    y: torch.Tensor,
    src_index: torch.Tensor,
    dst_index: torch.Tensor,
    *,
    message_op: str = "ADD",
    reduce_op: str = "SUM",
    out_size: Sizes = (0,),
) -> Pair:
    messages = _message(x.index_select(0, src_index.reshape(-1)), y, message_op)
    return _received(messages, dst_index, _count(x, out_size), reduce_op)


@op(
    legacy=Legacy("graph_send_uv", verbatim=True, out="out"),
    pir=True,
    infer=lambda x, y, src, dst: x.shaped((src.shape[0], *broadcast_shapes(x.shape[1:], y.shape[1:]))),
    lod=False,
)
def send_uv(
    x: torch.Tensor, y: torch.Tensor, src_index: torch.Tensor, dst_index: torch.Tensor, *, message_op: str = "ADD"
) -> torch.Tensor:
    return _message(x.index_select(0, src_index.reshape(-1)), y.index_select(0, dst_index.reshape(-1)), message_op)


@detached_op(
    legacy=Legacy(
        "graph_reindex", out=("Reindex_Src", "Reindex_Dst", "Out_Nodes"), ignored=["HashTable_Value", "HashTable_Index"]
    ),
    pir=Pir(operands="x neighbors count HashTable_Value HashTable_Index"),
    infer=lambda x, *others: (x.shaped((UNKNOWN,)),) * 3,
)
def reindex_graph(
    x: torch.Tensor, neighbors: torch.Tensor, count: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Nodes are numbered as they first occur. `count` may run through `x` once for each edge type."""
    seen = torch.cat([x.reshape(-1), neighbors.reshape(-1)])
    _, first, kind = np.unique(seen.numpy(force=True), return_index=True, return_inverse=True)
    numbers = seen.new_tensor(first.argsort().argsort()[kind])
    targets = numbers[: x.numel()].repeat(count.numel() // max(x.numel(), 1)).repeat_interleave(count.reshape(-1))
    return numbers[x.numel() :], targets, seen[np.sort(first)]


@sampling_op(
    infer=lambda row, *others: (row.shaped((UNKNOWN,)), Spec((UNKNOWN,), dtypes.int32), Spec((UNKNOWN,), dtypes.int64)),
    lod=False,
)
def sample_neighbors(
    row: torch.Tensor, colptr: torch.Tensor, nodes: torch.Tensor, weights: torch.Tensor | None, *, sample_size: int = -1
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The neighbours, how many each node has, and the positions of their edges.

    Each edge gets an exponential waiting time at the rate of its weight, and the earliest ones win.
    """
    nodes, colptr = nodes.reshape(-1).long(), colptr.reshape(-1).long()
    degrees = colptr[nodes + 1] - colptr[nodes]
    owner = torch.repeat_interleave(degrees)
    rank = torch.arange(len(owner), device=row.device) - (degrees.cumsum(0) - degrees)[owner]
    edges = colptr[nodes][owner] + rank
    if sample_size >= 0:
        times = torch.empty(len(edges), device=row.device).exponential_(generator=randomness.generator(row.device))
        order = (times if weights is None else times / weights.reshape(-1)[edges]).argsort()
        edges = edges[order[owner[order].argsort(stable=True)][rank < sample_size].sort().values]
        degrees = degrees.clamp(max=sample_size)
    return row.reshape(-1)[edges], degrees.int(), edges
