"""Entering and leaving a tensor-parallel region, with the gradients that belong to each way."""

from __future__ import annotations

from typing import Any

import paddle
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


def _c_lookup_table(
    table: Tensor, index: Tensor, start_index: int = 0, vocab_size: int = -1, name: str | None = None
) -> Tensor:
    """Look ids up in the part of an embedding that begins at the row `start_index`. Other ids give zeros."""
    rows = index - start_index
    held = (rows >= 0) & (rows < table.shape[0])
    found = paddle.nn.functional.embedding(rows * held.astype(rows.dtype), table)
    return found * held.astype(found.dtype).unsqueeze(-1)


def _c_softmax_with_cross_entropy(
    logits: Tensor, label: Tensor, group: Group | None = None, return_softmax: bool = False, ignore_index: int = -100
) -> Any:
    """The cross entropy of logits whose classes are split. The ranks exchange two numbers for each row."""
    group, classes = joined(group), logits.shape[-1]
    label = label if label.ndim == logits.ndim else label.unsqueeze(-1)
    total = paddle.logsumexp(_c_concat(paddle.logsumexp(logits, -1, keepdim=True), group), -1, keepdim=True)
    column = label - group.rank * classes
    held = (column >= 0) & (column < classes)
    picked = paddle.take_along_axis(logits, column * held.astype(column.dtype), -1) * held.astype(logits.dtype)
    loss = (total - _mp_allreduce(picked, group=group)) * (label != ignore_index).astype(logits.dtype)
    return (loss, paddle.exp(logits - total).detach()) if return_softmax else loss
