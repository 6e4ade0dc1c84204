"""Penalties on weights, with their 1.x argument names."""

from __future__ import annotations

from typing import Any

from paddle import regularizer
from paddle.regularizer import WeightDecayRegularizer

__all__ = ["L1Decay", "L1DecayRegularizer", "L2Decay", "L2DecayRegularizer", "WeightDecayRegularizer"]


class L1DecayRegularizer(regularizer.L1Decay):
    """The penalty `regularization_coeff · sum(|w|)`."""

    def __init__(self, regularization_coeff: float = 0.0) -> None:
        super().__init__(regularization_coeff)


class L2DecayRegularizer(regularizer.L2Decay):
    """The penalty `regularization_coeff · sum(w²) / 2`."""

    def __init__(self, regularization_coeff: float = 0.0) -> None:
        super().__init__(regularization_coeff)


L1Decay, L2Decay = L1DecayRegularizer, L2DecayRegularizer


def append_regularization_ops(parameters_and_grads: Any, regularization: Any = None) -> list[tuple[Any, Any]]:
    """Add to each gradient that of its parameter's regularizer, or else of `regularization`."""
    pairs = []
    for param, grad in parameters_and_grads:
        chosen = getattr(param, "regularizer", None) or regularization
        pairs.append((param, grad if grad is None or chosen is None else chosen._add_to([grad], [param])[0]))
    return pairs
