"""Marking a value as the loss."""

from __future__ import annotations

from paddle.nn.functional.value_losses import reduced
from paddlewheel.values.tensor import Tensor


def identity_loss(x: Tensor, reduction: str | int = "none") -> Tensor:
    """`x`, or its sum or mean. The numbers 0, 1 and 2 stand for "sum", "mean" and "none"."""
    return reduced(x, {0: "sum", 1: "mean", 2: "none"}.get(reduction, str(reduction).lower()))  # type: ignore[arg-type]
