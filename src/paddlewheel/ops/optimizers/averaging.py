"""Running averages of weights."""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.dispatch import op
from paddlewheel.ops.optimizers.common import Tensors, blend, update_op
from paddlewheel.schema import Legacy

_AVERAGE_STATE = ("sum_1", "sum_2", "sum_3", "num_accumulates", "old_num_accumulates", "num_updates")
_AVERAGE_SLOTS: dict[str, Any] = {"param": "param", **{name: f"in_{name}" for name in _AVERAGE_STATE}}
_SPILL_EVERY = 16384  # Sums are kept in stages so that they stay precise.


@op(
    legacy=Legacy("average_accumulates", **_AVERAGE_SLOTS),
    writes={name: f"out_{name}" for name in _AVERAGE_STATE},
    batched=True,
    differentiable=False,
)
def average_accumulates_(
    param: Tensors,
    sum_1: Tensors,
    sum_2: Tensors,
    sum_3: Tensors,
    num_accumulates: Tensors,
    old_num_accumulates: Tensors,
    num_updates: Tensors,
    *,
    average_window: float = 0.0,
    max_average_window: int,
    min_average_window: int = 10000,
) -> None:
    rows = zip(param, sum_1, sum_2, sum_3, num_accumulates, old_num_accumulates, num_updates, strict=True)
    for p, recent, spilled, closed, count, old_count, updates in rows:
        steps, held = updates.add_(1).item(), count.add_(1).item()
        recent.add_(p.detach())
        if steps % _SPILL_EVERY == 0:
            spilled.add_(recent)
            recent.zero_()
        if held >= max(min_average_window, min(max_average_window, int(steps * average_window))):
            torch.add(recent, spilled, out=closed)
            old_count.copy_(count)
            for each in (recent, spilled, count):
                each.zero_()


@op(writes={"average": "AverageOut"}, batched=True, differentiable=False)
def moving_average_(average: Tensors, param: Tensors, decay: torch.Tensor) -> None:
    keep = decay.item()
    for mean, p in zip(average, param, strict=True):
        blend(mean, p.detach(), keep)


@update_op(None, "slow")
def lookahead_(param: Tensors, slow: Tensors, step: torch.Tensor, *, alpha: float, k: int, start: int = 0) -> None:
    """Every `k` steps, move the slow weights towards the fast ones and go on from there. At `start` they are set."""
    count = step.item()
    for fast, kept in zip(param, slow, strict=True):
        if count == start:
            kept.copy_(fast)
        if count % k == 0:
            fast.copy_(blend(kept, fast, 1 - alpha))
