"""Products of vectors and matrices."""

from __future__ import annotations

from paddlewheel.ops import matmul as products
from paddlewheel.values.tensor import Tensor

__all__ = [
    "matmul",
]  # fmt: skip


def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The matrix product over the last two axes; the others broadcast. A vector is never transposed."""
    return products.matmul(x, y, transpose_x=transpose_x, transpose_y=transpose_y, name=name, out=out)
