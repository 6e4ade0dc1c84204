"""Collective and point-to-point calls, eager and in programs. Ranks are those of the whole job.

Only `isend` and `irecv` go on in the background. Every other call has ended when it returns, whatever `sync_op` says.
A rank that is not in the group does nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import paddle
from paddle._core.signatures import formerly
from paddle.distributed.communication.group import Group, joined, place_in
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import beside
from paddlewheel.dispatch.beside import put
from paddlewheel.ir import Variable
from paddlewheel.ops import collective
from paddlewheel.ops.creation import copies
from paddlewheel.parallel import transfers
from paddlewheel.parallel.transfers import Task
from paddlewheel.values.tensor import Tensor, overwrite

__all__ = [
    "P2POp", "ReduceOp", "all_gather", "all_gather_object", "all_reduce", "alltoall", "alltoall_single", "barrier",
    "batch_isend_irecv", "broadcast", "broadcast_object_list", "gather", "irecv", "isend", "recv", "recv_object_list",
    "reduce", "reduce_scatter", "scatter", "scatter_object_list", "send", "send_object_list", "wait",
]  # fmt: skip


class ReduceOp:
    SUM, MAX, MIN, PROD, AVG = range(5)


def _kind(op: int) -> str:
    if op not in range(len(collective.KINDS)):
        raise InvalidArgument(f"`op` must be a ReduceOp such as ReduceOp.SUM, but it is {op!r}.")
    return collective.KINDS[op]


def _deliver(target: Tensor | list[Tensor], rows: Tensor) -> None:
    """Put a stack with a row for each rank into a list, or joined into a tensor."""
    if not isinstance(target, list):
        put(target, rows if rows.ndim in (1, target.ndim) else rows.flatten(0, 1))
    elif len(target) == rows.shape[0]:
        for each, row in zip(target, paddle.unstack(rows), strict=True):
            put(each, row)
    else:
        target += paddle.unstack(rows)


def _stacked(tensor: Tensor, group: Group) -> Tensor:
    return collective.all_gather(beside.untracked(tensor).unsqueeze(0), nranks=group.nranks, ring_id=group.id)


def _in_group(group: Group | None, call: Callable[[Group], object]) -> Task:
    chosen = joined(group)
    if chosen.is_member():
        call(chosen)
    return Task()


def all_reduce(tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True) -> Task:
    """Replace `tensor` on each rank by its reduction over all of them."""
    return _in_group(group, lambda g: collective.all_reduce_(tensor, kind=_kind(op), ring_id=g.id))


def reduce(tensor: Tensor, dst: int, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True) -> Task:
    """As `all_reduce`, but only `dst` gets the result."""
    return _in_group(group, lambda g: collective.reduce_(tensor, kind=_kind(op), root=place_in(g, dst), ring_id=g.id))


def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    """Give `tensor` on each rank the value that it has on `src`."""
    return _in_group(group, lambda g: collective.broadcast_(tensor, root=place_in(g, src), ring_id=g.id))


def all_gather(tensor_list: Any, tensor: Tensor, group: Group | None = None, sync_op: bool = True) -> Task:
    """Put each rank's tensor into `tensor_list`. Their shapes must be equal."""
    return _in_group(group, lambda g: _deliver(tensor_list, _stacked(tensor, g)))


def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """As `all_gather`, but only the list of `dst` is filled."""

    def call(group: Group) -> None:
        rows = _stacked(tensor, group)
        if group.rank == place_in(group, dst) and gather_list is not None:
            _deliver(gather_list, rows)

    return _in_group(group, call)


def scatter(
    tensor: Tensor, tensor_list: Any = None, src: int = 0, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Give rank `i` item `i` of the list of `src`."""

    def call(group: Group) -> None:
        parts = paddle.split(tensor_list, group.nranks) if isinstance(tensor_list, Tensor) else tensor_list or []
        collective.scatter_(tensor, parts, root=place_in(group, src), ring_id=group.id)

    return _in_group(group, call)


def reduce_scatter(
    tensor: Tensor, tensor_list: Any, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Give rank `i` the reduction of item `i` of each rank's list."""

    def call(group: Group) -> None:
        rows = tensor_list if isinstance(tensor_list, Tensor) else paddle.stack(tensor_list)
        own = collective.reduce_scatter(rows, nranks=group.nranks, kind=_kind(op), ring_id=group.id)
        put(tensor, own if rows is tensor_list else own.squeeze(0))

    return _in_group(group, call)


def exchange(received: Any, sent: Any, group: Group | None) -> Task:
    if isinstance(sent, Tensor):
        return alltoall_single(out_tensor=received, in_tensor=sent, group=group)
    return _in_group(group, lambda g: _deliver(received, collective.all_to_all(paddle.stack(sent), ring_id=g.id)))


@formerly("in_tensor_list out_tensor_list group sync_op")
def alltoall(out_tensor_list: Any, in_tensor_list: Any, group: Group | None = None, sync_op: bool = True) -> Task:
    """Send item `i` to rank `i`, and get an item from each rank. Before 3.0 the lists came in the other order."""
    if not len(in_tensor_list):
        return exchange(in_tensor_list, out_tensor_list, group)
    return exchange(out_tensor_list, in_tensor_list, group)


@formerly("in_tensor out_tensor in_split_sizes out_split_sizes group sync_op")
def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    in_split_sizes: Sequence[int] | None = None,
    out_split_sizes: Sequence[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """`alltoall` of blocks of rows, equal unless their sizes are given. Before 3.0 the input came first."""
    sizes = {"sent": in_split_sizes or (), "received": out_split_sizes or ()}
    return _in_group(group, lambda g: put(out_tensor, collective.all_to_all(in_tensor, ring_id=g.id, **sizes)))


def barrier(group: Group | None = None) -> None:
    """Wait until all ranks of the group have come here."""
    _in_group(group, lambda g: collective.barrier(ring_id=g.id))


def wait(tensor: Tensor, group: Group | None = None, use_calc_stream: bool = True) -> None:
    """Collective calls are ordered with the computation already, so there is nothing to wait for."""


def isend(tensor: Tensor, dst: int, group: Group | None = None) -> Task:
    return transfers.start_sending(tensor, place_in(joined(group), dst), joined(group).id)


def irecv(tensor: Tensor, src: int | None = None, group: Group | None = None) -> Task:
    return transfers.start_receiving(tensor, place_in(joined(group), src or 0), joined(group).id)


def send(tensor: Tensor, dst: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    if not sync_op and not isinstance(tensor, Variable):
        return isend(tensor, dst, group)
    return _in_group(group, lambda g: collective.send(tensor, peer=place_in(g, dst), ring_id=g.id))


def recv(tensor: Tensor, src: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    if not sync_op and not isinstance(tensor, Variable):
        return irecv(tensor, src, group)
    form = {"out_shape": tensor.shape, "dtype": tensor.dtype}
    return _in_group(group, lambda g: put(tensor, collective.receive(peer=place_in(g, src), ring_id=g.id, **form)))


@dataclass
class P2POp:
    op: Callable[..., Task]
    tensor: Tensor
    peer: int
    group: Group | None = None


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Task]:
    return [each.op(each.tensor, each.peer, each.group) for each in p2p_op_list]


def all_gather_object(object_list: list[Any], obj: Any, group: Group | None = None) -> None:
    """Fill the list with each rank's object."""
    object_list[:] = transfers.gather_objects(obj, joined(group).id)


def broadcast_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    _in_group(group, lambda g: transfers.broadcast_objects(object_list, place_in(g, src), g.id))


def scatter_object_list(
    out_object_list: list[Any], in_object_list: list[Any] | None = None, src: int = 0, group: Group | None = None
) -> None:
    out_object_list[:] = [transfers.scatter_objects(in_object_list, place_in(joined(group), src), joined(group).id)]


def send_object_list(
    object_list: list[Any], dst: int | None = None, group: Group | None = None, dst_in_group: int | None = None
) -> None:
    peer = place_in(joined(group), dst or 0) if dst_in_group is None else dst_in_group
    transfers.send_objects(object_list, peer, joined(group).id)


def recv_object_list(
    object_list: list[Any], src: int | None = None, group: Group | None = None, src_in_group: int | None = None
) -> None:
    peer = place_in(joined(group), src or 0) if src_in_group is None else src_in_group
    transfers.receive_objects(object_list, peer, joined(group).id)


def _get_reduce_op(reduce_op: int, func_name: str = "") -> int:
    """What a group's transport takes for a `ReduceOp`, which here is the same number."""
    return reduce_op
