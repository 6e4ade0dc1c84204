"""Optimizers that step along the gradient itself, or along an average of it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from paddle.nn.clip import ClipGradBase
from paddle.optimizer.optimizer import Batch, Decay, Optimizer, Options, Parameters, Rate, Slot
from paddle.regularizer import L2Decay, WeightDecayRegularizer
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.ops.optimizers import adaptive, sgd
from paddlewheel.values.tensor import Tensor

__all__ = ["ASGD", "SGD", "Momentum", "Rprop"]


def require(**settings: object) -> None:
    for name, value in settings.items():
        if value is None:
            raise InvalidArgument(f"`{name}` must be a number, but it is None.")


class SGD(Optimizer):
    """Subtract the gradient times the learning rate."""

    type = "sgd"
    _takes_rows = True

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._multi_precision = multi_precision

    def _update(self, batch: Batch) -> None:
        sgd.sgd_(batch.params, batch.grads, batch.rate)


class Momentum(Optimizer):
    """Step along `velocity = momentum · velocity + gradient`. `use_multi_tensor` is a hint: lists are always used."""

    type = "momentum"
    _group_settings = "momentum use_nesterov rescale_grad use_multi_tensor"
    _velocity_acc_str = "velocity"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        require(momentum=momentum)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._momentum, self._use_nesterov, self._rescale_grad = momentum, use_nesterov, rescale_grad
        self._multi_precision = multi_precision

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        return [Slot("velocity")]

    def _penalized(self, batch: Batch, regularizer: WeightDecayRegularizer) -> Batch:
        """The op adds an L2 penalty itself, after `rescale_grad`."""
        if isinstance(regularizer, L2Decay) and regularizer.__class__.__call__ is L2Decay.__call__:
            return batch._replace(variant=regularizer._coeff)
        return super()._penalized(batch, regularizer)

    def _update(self, batch: Batch) -> None:
        sgd.momentum_(
            batch.params,
            batch.grads,
            *batch.state,
            batch.rate,
            mu=self._option(batch.options, "momentum"),
            regularization_method="" if batch.variant is None else "l2_decay",
            regularization_coeff=batch.variant or 0.0,
            **self._settings(batch.options, "use_nesterov", "rescale_grad"),
        )


class LarsMomentum(Optimizer):
    """Momentum whose rate for each parameter follows the ratio of its norm to that of its gradient.

    A parameter is not decayed if its name holds one of the strings in `exclude_from_weight_decay`.
    """

    type = "lars_momentum"
    _group_settings = "momentum lars_coeff epsilon rescale_grad"

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        lars_coeff: float = 0.001,
        lars_weight_decay: float = 0.0005,
        parameter_list: Parameters = None,
        regularization: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
        exclude_from_weight_decay: Sequence[str] | None = None,
        epsilon: float = 0,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._momentum, self._lars_coeff, self._lars_weight_decay = momentum, lars_coeff, lars_weight_decay
        self._exclude_from_weight_decay, self._epsilon = exclude_from_weight_decay or (), epsilon
        self._multi_precision, self._rescale_grad = multi_precision, rescale_grad

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        return [Slot("velocity")]

    def _variant(self, param: Tensor, options: Options) -> Hashable:
        return 0.0 if any(part in param.name for part in self._exclude_from_weight_decay) else self._lars_weight_decay

    def _update(self, batch: Batch) -> None:
        settings = self._settings(batch.options, "lars_coeff", "epsilon", "rescale_grad")
        settings.update(mu=self._option(batch.options, "momentum"), lars_weight_decay=batch.variant)
        sgd.lars_momentum_(batch.params, batch.grads, batch.rate, *batch.state, **settings)


class ASGD(Optimizer):
    """Step along the mean of the last `batch_num` gradients."""

    type = "asgd"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        batch_num: int = 1,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        if batch_num is None or batch_num < 1:
            raise InvalidArgument(f"`batch_num` must be at least 1, but it is {batch_num}.")
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._n = self._batch_num = batch_num
        self._multi_precision = multi_precision

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        return [Slot("d"), Slot("y", shape=[self._n, *param.shape]), Slot("m", 0, [1], dtypes.int64)]

    def _update(self, batch: Batch) -> None:
        sgd.asgd_(batch.params, batch.grads, batch.rate, *batch.state)


class Rprop(Optimizer):
    """Give each element a step size that grows while its gradient keeps its sign, and shrinks when it turns."""

    type = "rprop"

    def __init__(
        self,
        learning_rate: float = 0.001,
        learning_rate_range: tuple[float, float] = (1e-5, 50),
        parameters: Parameters = None,
        etas: tuple[float, float] = (0.5, 1.2),
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        if not 0 < learning_rate_range[0] <= self.get_lr() <= learning_rate_range[1]:
            raise InvalidArgument(f"The rate {learning_rate} must lie in the positive range {learning_rate_range}.")
        if not 0 < etas[0] < 1 < etas[1]:
            raise InvalidArgument(f"`etas` must be a factor between 0 and 1 and one above 1, but it is {etas}.")
        self._learning_rate_range, self._etas, self._multi_precision = learning_rate_range, etas, multi_precision

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        if options.get("learning_rate", 1) != 1:
            raise Unimplemented("Rprop keeps a step size for each element, so a group cannot scale the learning rate.")
        return [Slot("prevs"), Slot("learning_rates", self.get_lr())]

    def _update(self, batch: Batch) -> None:
        adaptive.rprop_(batch.params, batch.grads, *batch.state, limits=self._learning_rate_range, etas=self._etas)
