"""The exchanges that 1.x scripts call by their private names. Where they run is a hint."""

from __future__ import annotations

from paddle.distributed.parallel import init_parallel_env
from paddlewheel.ops import collective
from paddlewheel.ops.creation import copies
from paddlewheel.values.tensor import Tensor


def _c_allreduce(
    x: Tensor, out: Tensor | None = None, reduce_type: str = "sum", ring_id: int = 0, use_calc_stream: bool = False
) -> Tensor:
    init_parallel_env()
    total = copies.assign(x, out=out)
    collective.all_reduce_(total, kind=reduce_type, ring_id=ring_id)
    return total


def _allreduce(x: Tensor, out: Tensor | None = None, reduce_type: str = "sum", sync_mode: bool = False) -> Tensor:
    return _c_allreduce(x, out, reduce_type)


def _broadcast(x: Tensor, root: int, sync_mode: bool = False) -> Tensor:
    collective.broadcast_(x, root=root, ring_id=init_parallel_env().id)
    return x


def _c_allgather(x: Tensor, nranks: int, ring_id: int = 0, use_calc_stream: bool = False) -> Tensor:
    init_parallel_env()
    return collective.all_gather(x, nranks=nranks, ring_id=ring_id)
