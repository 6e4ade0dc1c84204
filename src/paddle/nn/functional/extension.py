"""Helpers for padded sequences and beams."""

from __future__ import annotations

from typing import Any

from paddle import diag_embed
from paddle._core.checks import INDICES, expects
from paddle.nn._arguments import with_rank
from paddle.nn.functional.vision import temporal_shift
from paddlewheel.ops.sequence import arranging, beam_search
from paddlewheel.values.tensor import Tensor

__all__ = ["diag_embed", "gather_tree", "sequence_mask", "temporal_shift"]


def sequence_mask(x: Tensor, maxlen: Any = None, dtype: Any = "int64", name: str | None = None) -> Tensor:
    """Add an axis of `maxlen`, by default the largest length, that is 1 before each length in `x`."""
    if isinstance(maxlen, Tensor):
        maxlen = maxlen.astype("int32")  # Paddle 2.6 reads no other type from a saved model.
    return arranging.sequence_mask(x, maxlen=-1 if maxlen is None else maxlen, dtype=dtype, name=name)


@expects(ids=INDICES, parents=INDICES)
def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """Follow each beam's parents back from the last step, to give its ids. Both are [time, batch, beam]."""
    return beam_search.gather_tree(with_rank(ids, (3,), "ids"), with_rank(parents, (3,), "parents"))
