"""Averaging gradients by hand, as scripts do after a step under `no_sync`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from paddle.distributed.communication.group import joined
from paddlewheel.ops import collective
from paddlewheel.parallel import tables
from paddlewheel.values.tensor import Tensor


def fused_allreduce_gradients(parameter_list: Iterable[Tensor], hcg: Any) -> None:
    group = joined(None if hcg is None else hcg.get_data_parallel_group())
    if trained := [each for each in parameter_list if each.grad is not None]:
        collective.average_([each.grad for each in trained], ring_id=group.id)
        for each in tables.among(trained, group.id, may_differ=True) if group.nranks > 1 else ():
            tables.gather_rows(each, group.id)()


def obtain_optimizer_parameters_list(optimizer: Any) -> list[Tensor]:
    """The parameters of all of an optimizer's groups."""
    return list(optimizer._all_parameters())
