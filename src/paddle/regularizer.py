"""Penalties on weights. An optimizer adds their gradient to that of the loss, after clipping."""

from __future__ import annotations

from collections.abc import Hashable

from paddlewheel.dispatch.beside import untracked
from paddlewheel.ops.optimizers import gradients
from paddlewheel.values.tensor import Tensor

__all__ = ["L1Decay", "L2Decay"]


class WeightDecayRegularizer:
    """The base of penalties. A subclass defines `__call__(param, grad, block)`, which gives the penalty's gradient."""

    def __call__(self, param: Tensor, grad: Tensor | None = None, block: object = None) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define `__call__`.")

    def _add_to(self, grads: list[Tensor], params: list[Tensor]) -> list[Tensor]:
        return [untracked(g + self(p, g, getattr(g, "block", None))) for p, g in zip(params, grads, strict=True)]

    def _identity(self) -> Hashable:
        """Equal for penalties that act alike. Models make one for each layer, whose parameters can share an update."""
        return self


class _NormDecay(WeightDecayRegularizer):
    _absolute = False

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = self._regularization_coeff = coeff

    def __call__(self, param: Tensor, grad: Tensor | None = None, block: object = None) -> Tensor:
        return (param.sign() if self._absolute else param) * self._coeff

    def _add_to(self, grads: list[Tensor], params: list[Tensor]) -> list[Tensor]:
        if type(self).__call__ is not _NormDecay.__call__:
            return super()._add_to(grads, params)
        return gradients.add_decay(grads, params, coeff=self._coeff, absolute=self._absolute)

    def _identity(self) -> Hashable:
        is_stock = type(self) in (L1Decay, L2Decay) and type(self._coeff) in (float, int)
        return (self._absolute, self._coeff) if is_stock else self

    def __str__(self) -> str:
        return f"{'L1' if self._absolute else 'L2'}Decay, coeff={float(self._coeff):f}"


class L1Decay(_NormDecay):
    """The penalty `coeff · sum(|w|)`, which drives weights to exactly zero."""

    _absolute = True


class L2Decay(_NormDecay):
    """The penalty `coeff · sum(w²) / 2`."""
