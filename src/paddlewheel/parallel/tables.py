"""Agreeing on the rows of sparse embeddings that were looked up, whose gradients ranks exchange as dense ones."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import torch
import torch.distributed as dist

from paddlewheel.backend import groups
from paddlewheel.values import gradients
from paddlewheel.values.tensor import Tensor


def _on_any_rank(flags: torch.Tensor, ring_id: int) -> torch.Tensor:
    dist.all_reduce(flags, dist.ReduceOp.MAX, groups.find(ring_id))
    return flags


def is_sparse(parameter: Tensor) -> bool:
    return getattr(parameter, "_is_sparse_table", False)


def among(parameters: Sequence[Tensor], ring_id: int, may_differ: bool) -> list[Tensor]:
    """The sparse tables. `may_differ` says that a rank may never have used one that another has."""
    flags = list(map(is_sparse, parameters))
    if may_differ and parameters:
        own = torch.tensor(flags, dtype=torch.uint8, device=parameters[0]._torch.device)
        flags = _on_any_rank(own, ring_id).tolist()
    return [each for each, flag in zip(parameters, flags, strict=True) if flag]


def gather_rows(table: Tensor, ring_id: int) -> Callable[[], None]:
    """Gives the function that puts the rows of all ranks on the averaged gradient, once there is one."""
    data, rows = table._torch, gradients.rows_of(table)
    flags = torch.zeros(len(data) + 1, dtype=torch.uint8, device=data.device)  # The last: another layer uses it too.
    if rows is not None:
        flags[rows] = 1
    elif data.grad is not None:
        flags[-1] = 1
    _on_any_rank(flags, ring_id)
    return functools.partial(_mark, table, None if flags[-1] else flags.nonzero()[:, 0])


def _mark(table: Tensor, rows: torch.Tensor | None) -> None:
    table._is_sparse_table = True  # type: ignore[attr-defined]
    gradients.set_rows(table, rows)
