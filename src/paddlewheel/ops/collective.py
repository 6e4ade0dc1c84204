"""Ops that all ranks of a group run together. A rank in an attribute is one within the group.

In a job of one process each does what it would do in a group of one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from paddlewheel.backend import groups
from paddlewheel.core import places
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.rules import same, with_size
from paddlewheel.schema import IO, MAY_ALIAS, Legacy, Spec, without_onnx

KINDS = ("sum", "max", "min", "prod", "avg")
_IN_PLACE: dict[str, Any] = {"effects": IO, "writes": {"x": "Out"}, "differentiable": False}


def _reduction(kind: str) -> Any:
    return getattr(dist.ReduceOp, {"prod": "PRODUCT", "avg": "SUM"}.get(kind, kind.upper()))


def _in_place(x: torch.Tensor, ring_id: int, call: Callable[[torch.Tensor, Any], object], kind: str = "") -> None:
    if (group := groups.find(ring_id)) is not None:
        dense = x.contiguous()
        call(dense, group)
        x.copy_(dense / group.size() if kind == "avg" else dense)


@op(legacy=[Legacy(f"c_allreduce_{kind}", fixed={"kind": kind}, ignored=["Cond"]) for kind in KINDS], **_IN_PLACE)
def all_reduce_(x: torch.Tensor, *, kind: str = "sum", ring_id: int = 0) -> None:
    _in_place(x, ring_id, lambda dense, group: dist.all_reduce(dense, _reduction(kind), group), kind)


@op(legacy=[Legacy(f"c_reduce_{kind}", fixed={"kind": kind}, root="root_id") for kind in KINDS], **_IN_PLACE)
def reduce_(x: torch.Tensor, *, kind: str = "sum", root: int = 0, ring_id: int = 0) -> None:
    total = x.clone(memory_format=torch.contiguous_format)  # Gloo leaves partial sums on the other ranks.
    _in_place(
        total, ring_id, lambda dense, group: dist.reduce(dense, None, _reduction(kind), group, group_dst=root), kind
    )
    if (group := groups.find(ring_id)) is not None and group.rank() == root:
        x.copy_(total)


@op(legacy="c_broadcast", **_IN_PLACE)
def broadcast_(x: torch.Tensor, *, root: int = 0, ring_id: int = 0) -> None:
    _in_place(x, ring_id, lambda dense, group: dist.broadcast(dense, group=group, group_src=root))


@op(effects=IO, writes={"grads": "GradsOut"}, differentiable=False)
def average_(grads: list[torch.Tensor], *, ring_id: int = 0) -> None:
    """One message for all the tensors."""
    flat = torch.cat([each.reshape(-1) for each in grads])
    all_reduce_.kernel(flat, kind="avg", ring_id=ring_id)
    for each, part in zip(grads, flat.split([each.numel() for each in grads]), strict=True):
        each.copy_(part.view(each.shape))


def _gathered(x: torch.Tensor, axis: int, ring_id: int) -> torch.Tensor:
    group, x = groups.find(ring_id), torch.atleast_1d(x).contiguous()
    if group is None:
        return x.clone()
    parts = [torch.empty_like(x) for _ in range(group.size())]
    dist.all_gather(parts, x, group)
    return torch.cat(parts, axis)


def _own_part(x: torch.Tensor, axis: int, ring_id: int) -> torch.Tensor:
    group = groups.find(ring_id)
    count, rank = (1, 0) if group is None else (group.size(), group.rank())
    if x.shape[axis] % count:
        raise InvalidArgument(f"Axis {axis} has the size {x.shape[axis]}, which {count} ranks cannot share equally.")
    return x.chunk(count, axis)[rank].clone()


def _summed(x: torch.Tensor, ring_id: int, kind: str = "sum") -> torch.Tensor:
    total = x.clone(memory_format=torch.contiguous_format)
    all_reduce_.kernel(total, kind=kind, ring_id=ring_id)
    return total


def _longer(x: Spec, *, nranks: int, axis: int) -> Spec:
    return x.shaped(with_size(x.shape or (1,), axis, (x.shape or (1,))[axis] * nranks))


def _shorter(x: Spec, *, nranks: int, axis: int) -> Spec:
    return x.shaped(with_size(x.shape, axis, x.shape[axis] // nranks))


@op(legacy=[Legacy("c_allgather", fixed={"axis": 0}), Legacy("pw_all_gather")], infer=_longer, effects=IO)
def all_gather(x: torch.Tensor, *, nranks: int, axis: int = 0, ring_id: int = 0) -> torch.Tensor:
    """Each rank goes on to compute something else from the result, so gradients are summed."""
    return _gathered(x, axis, ring_id)


@all_gather.overriding_gradient
def _(x_shape: torch.Size, out_grad: torch.Tensor, *, axis: int, ring_id: int) -> torch.Tensor:
    return _own_part(_summed(out_grad, ring_id), axis, ring_id).reshape(x_shape)


@op(legacy="c_reducescatter", infer=_shorter, effects=IO)
def reduce_scatter(x: torch.Tensor, *, nranks: int, axis: int = 0, kind: str = "sum", ring_id: int = 0) -> torch.Tensor:
    return _own_part(_summed(x, ring_id, kind), axis, ring_id)


@reduce_scatter.overriding_gradient
def _(out_grad: torch.Tensor, *, axis: int, ring_id: int) -> torch.Tensor:
    return _gathered(out_grad, axis, ring_id)


@op(effects=IO, differentiable=False)
def all_to_all(
    x: torch.Tensor, *, sent: tuple[int, ...] = (), received: tuple[int, ...] = (), ring_id: int = 0
) -> torch.Tensor:
    """Send rank `i` the `i`th block of rows. The blocks are equal unless their sizes are given."""
    if (group := groups.find(ring_id)) is None:
        return x.clone()
    out = x.new_empty(sum(received) if received else len(x), *x.shape[1:])
    dist.all_to_all_single(out, x.contiguous(), list(received) or None, list(sent) or None, group)
    return out


@all_to_all.infer
def _(x: Spec, *, received: tuple[int, ...]) -> Spec:
    return x.shaped(with_size(x.shape, 0, sum(received)) if received else x.shape)


@op(effects=IO, writes={"x": "Out"}, differentiable=False)
def scatter_(x: torch.Tensor, parts: list[torch.Tensor], *, root: int = 0, ring_id: int = 0) -> None:
    """`parts` counts only on the root."""

    def call(dense: torch.Tensor, group: Any) -> None:
        given = [each.detach().contiguous() for each in parts] if group.rank() == root else None
        dist.scatter(dense, given, group=group, group_src=root)

    if groups.find(ring_id) is None:
        x.copy_(parts[0].detach())
    _in_place(x, ring_id, call)


@op(legacy="send_v2", effects=IO, differentiable=False)
def send(x: torch.Tensor, *, peer: int, ring_id: int = 0) -> None:
    dist.send(x.detach().contiguous(), group=groups.find(ring_id), group_dst=peer)


@op(legacy="recv_v2", infer=lambda *, out_shape, dtype: Spec(out_shape, dtype), effects=IO, differentiable=False)
def receive(*, out_shape: tuple[int, ...], dtype: DType, peer: int, ring_id: int = 0) -> torch.Tensor:
    out = torch.empty(out_shape, dtype=dtype.torch, device=places.device())
    dist.recv(out, group=groups.find(ring_id), group_src=peer)
    return out


@op(effects=IO)
def barrier(*, ring_id: int = 0) -> None:
    if (group := groups.find(ring_id)) is not None:
        dist.barrier(group)


# The four ends of a tensor-parallel region. Outside it all ranks compute the same, and so hold the same gradients.


@op(legacy="c_identity", infer=same, aliasing=MAY_ALIAS)
def enter_whole(x: torch.Tensor, *, ring_id: int = 0) -> torch.Tensor:
    return x.view_as(x)


@enter_whole.overriding_gradient
def _(out_grad: torch.Tensor, *, ring_id: int) -> torch.Tensor:
    return _summed(out_grad, ring_id)


@op(legacy=Legacy("c_split", hints="rank"), infer=_shorter)
def enter_split(x: torch.Tensor, *, nranks: int, axis: int = -1, ring_id: int = 0) -> torch.Tensor:
    return _own_part(x, axis, ring_id)


@enter_split.overriding_gradient
def _(out_grad: torch.Tensor, *, axis: int, ring_id: int) -> torch.Tensor:
    return _gathered(out_grad, axis, ring_id)


@op(legacy="mp_allreduce_sum", infer=same, effects=IO)
def leave_summed(x: torch.Tensor, *, ring_id: int = 0) -> torch.Tensor:
    return _summed(x, ring_id)


@leave_summed.overriding_gradient
def _(out_grad: torch.Tensor) -> torch.Tensor:
    return out_grad


@op(legacy=Legacy("c_concat", hints="rank"), infer=_longer, effects=IO)
def leave_joined(x: torch.Tensor, *, nranks: int, axis: int = -1, ring_id: int = 0) -> torch.Tensor:
    return _gathered(x, axis, ring_id)


@leave_joined.overriding_gradient
def _(out_grad: torch.Tensor, *, axis: int, ring_id: int) -> torch.Tensor:
    return _own_part(out_grad, axis, ring_id)


without_onnx("it is one rank's part of a split model", enter_whole, enter_split)
