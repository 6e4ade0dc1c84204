"""Optimizers that scale each element's step by the history of its squared gradient."""

from __future__ import annotations

from collections.abc import Sequence

from paddle._core import dialect
from paddle.nn.clip import ClipGradBase
from paddle.optimizer.optimizer import Batch, Decay, Optimizer, Options, Parameters, Rate, Slot
from paddle.optimizer.sgd import require
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.optimizers import adaptive
from paddlewheel.values.tensor import Tensor

__all__ = ["Adadelta", "Adagrad", "RMSProp"]


class Adagrad(Optimizer):
    """Divide each step by the root of the sum of all squared gradients so far."""

    type = "adagrad"
    _group_settings = "epsilon initial_accumulator_value"
    _takes_rows = True

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        require(epsilon=epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self._initial_accumulator_value = epsilon, initial_accumulator_value

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        return [Slot("moment", self._option(options, "initial_accumulator_value"))]

    def _update(self, batch: Batch) -> None:
        settings = self._settings(batch.options, "epsilon")
        adaptive.adagrad_(batch.params, batch.grads, batch.rate, *batch.state, **settings)


class Adadelta(Optimizer):
    """Scale the gradient by the ratio of the recent steps' size to the recent gradients'."""

    type = "adadelta"
    _group_settings = "epsilon rho"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        require(epsilon=epsilon, rho=rho)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self._rho = epsilon, rho

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        return [Slot("_avg_squared_grad"), Slot("_avg_squared_update")]

    def _has_rate(self) -> bool:
        return dialect.current.adadelta_has_rate

    def _update(self, batch: Batch) -> None:
        settings, rate = self._settings(batch.options, "epsilon", "rho"), batch.rate if self._has_rate() else None
        adaptive.adadelta_(batch.params, batch.grads, rate, *batch.state, **settings)


class RMSProp(Optimizer):
    """Divide each step by the root of a moving average of squared gradients or, if `centered`, of their variance."""

    type = "rmsprop"
    _group_settings = "rho epsilon momentum centered"

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        require(rho=rho, epsilon=epsilon, momentum=momentum)
        if min(rho, epsilon, momentum) < 0:
            raise InvalidArgument(f"`rho`, `epsilon` and `momentum` cannot be negative: {rho}, {epsilon}, {momentum}.")
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._rho, self._epsilon, self._momentum, self._centered = rho, epsilon, momentum, centered

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        return [Slot("momentum"), Slot("mean_square"), Slot("mean_grad")]

    def _update(self, batch: Batch) -> None:
        settings = self._settings(batch.options, "epsilon", "momentum", "centered")
        decay = self._option(batch.options, "rho")
        adaptive.rmsprop_(batch.params, batch.grads, batch.rate, *batch.state, decay=decay, **settings)
