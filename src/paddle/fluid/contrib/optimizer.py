"""The optimizer that image models of 2020 train with."""

from __future__ import annotations

from paddle import optimizer as modern
from paddle.fluid.optimizer import Optimizer, Rate
from paddle.nn.clip import ClipGradBase
from paddle.optimizer.optimizer import Decay, Parameters

__all__ = ["Momentum"]


class Momentum(Optimizer, modern.Momentum):
    """`paddle.optimizer.Momentum`."""

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        parameter_list: Parameters = None,
        use_nesterov: bool = False,
        regularization: Decay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        name: str | None = None,
    ) -> None:
        settings = use_nesterov, regularization, grad_clip, multi_precision, rescale_grad
        modern.Momentum.__init__(self, learning_rate, momentum, parameter_list, *settings, name=name)
