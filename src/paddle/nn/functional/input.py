"""From ids to vectors."""

from __future__ import annotations

from paddle._core.signatures import formerly
from paddle.nn._arguments import with_rank
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.nn import embedding as ops
from paddlewheel.values.tensor import Tensor

__all__ = ["embedding", "one_hot"]


def padding_row(padding_idx: int | None, rows: int) -> int:
    """The row as the op takes it: counted from the start, or -1 for none."""
    if padding_idx is None:
        return -1
    if not -rows <= padding_idx < rows:
        raise InvalidArgument(f"`padding_idx` must be from {-rows} to {rows - 1}, but it is {padding_idx}.")
    return padding_idx % rows


@formerly("x weight padding_idx sparse name", lambda *args: isinstance(args[3], bool))
def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Tensor:
    """The rows of `weight` with the ids `x`. The row `padding_idx` reads as zeros and gets no gradient.

    Rows that are looked up are first shrunk, in place, to at most `max_norm`. `sparse` lets an optimizer's lazy mode
    skip the other rows.
    """
    row = padding_row(padding_idx, with_rank(weight, (2,), "weight").shape[0])
    if max_norm:
        ops.embedding_renorm_(x, weight, max_norm=max_norm, norm_type=norm_type)
    if sparse:
        weight._is_sparse_table = True
    return ops.embedding(x, weight, padding_idx=row, is_sparse=sparse, scale_grad_by_freq=scale_grad_by_freq, name=name)


def one_hot(x: Tensor, num_classes: int = -1, name: str | None = None) -> Tensor:
    """Add an axis, in float32, that is 1 at each id. By default it is just long enough for the largest."""
    return ops.one_hot(x, depth=num_classes, name=name)
