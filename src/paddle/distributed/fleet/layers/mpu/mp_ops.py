"""Entering and leaving a tensor-parallel region, with the gradients that belong to each way."""

from __future__ import annotations

from typing import Any

from paddle.distributed.communication.group import Group, joined
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ops import collective
from paddlewheel.values.tensor import Tensor


def _c_identity(tensor: Tensor, group: Group | None = None, skip_c_identity_dynamic: bool = False) -> Tensor:
    return collective.enter_whole(tensor, ring_id=joined(group).id)


def _c_split(tensor: Tensor, group: Group | None = None) -> Tensor:
    return collective.enter_split(tensor, nranks=joined(group).nranks, ring_id=joined(group).id)


def _c_concat(tensor: Tensor, group: Group | None = None) -> Tensor:
    return collective.leave_joined(tensor, nranks=joined(group).nranks, ring_id=joined(group).id)


def _mp_allreduce(
    tensor: Tensor,
    op: Any = 0,
    group: Group | None = None,
    use_calc_stream: bool = True,
    use_model_parallel: bool = True,
    skip_c_identity_dynamic: bool = False,
) -> Tensor:
    if op != 0:
        raise Unimplemented(f"Only ReduceOp.SUM has a gradient here, but `op` is {op}.")
    return collective.leave_summed(tensor, ring_id=joined(group).id)
