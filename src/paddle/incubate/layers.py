"""Batch tools of recommendation models."""

from __future__ import annotations

from collections.abc import Sequence

import paddle
from paddle.nn._arguments import size_of, with_rank
from paddlewheel.ops import random
from paddlewheel.values.tensor import Tensor


def shuffle_batch(x: Tensor, seed: int | None = None) -> Tensor:
    """Shuffle the vectors along the last axis among all other positions."""
    rows = x.reshape([-1, x.shape[-1]])
    order = random.uniform(shape=[size_of(rows, 0)], seed=0 if seed is None else seed + 1).argsort()
    return rows.gather(order).reshape([size_of(x, axis) if axis else -1 for axis in range(x.ndim)])


def _columns(input: Tensor | Sequence[Tensor], start: int, length: int) -> list[Tensor]:
    matrices = [with_rank(x, (2,), "input") for x in ([input] if isinstance(input, Tensor) else input)]
    return [x[:, start:] if length < 0 else x[:, start:][:, :length] for x in matrices]


def partial_concat(input: Sequence[Tensor], start_index: int = 0, length: int = -1) -> Tensor:
    """Join `length` columns of each matrix, from `start_index` on."""
    return paddle.concat(_columns(input, start_index, length), 1)


def partial_sum(input: Sequence[Tensor], start_index: int = 0, length: int = -1) -> Tensor:
    """Add `length` columns of each matrix, from `start_index` on."""
    return paddle.add_n(_columns(input, start_index, length))
