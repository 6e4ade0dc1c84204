"""The optimizers of 1.x. Their learning rate may also be a variable, or a decay object of `fluid.dygraph`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from paddle import optimizer as modern
from paddle._core import dialect
from paddle._core.parameters import noted_parameters
from paddle._core.signatures import formerly
from paddle._core.unsupported import refused
from paddle.nn.clip import ClipGradBase as Clip
from paddle.optimizer import averaging
from paddle.optimizer.averaging import ExponentialMovingAverage
from paddle.optimizer.decays import LearningRateDecay
from paddle.optimizer.optimizer import Batch, Decay, Options, Pairs, Parameters, Slot, as_regularizer
from paddle.optimizer.sgd import LarsMomentum as _LarsMomentum
from paddle.optimizer.wrappers import GradientMergeOptimizer, LookaheadOptimizer, RecomputeOptimizer
from paddlewheel.core import interrupts
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.dispatch import mode, replay
from paddlewheel.ir import Operation, Program, Variable
from paddlewheel.ops.optimizers import adaptive, sgd
from paddlewheel.values.tensor import Tensor

__all__ = [
    "SGD", "Adadelta", "AdadeltaOptimizer", "Adagrad", "AdagradOptimizer", "Adam", "AdamOptimizer", "Adamax",
    "AdamaxOptimizer", "DecayedAdagrad", "DecayedAdagradOptimizer", "Dpsgd", "DpsgdOptimizer",
    "ExponentialMovingAverage", "Ftrl", "FtrlOptimizer", "GradientMergeOptimizer", "LambOptimizer", "LarsMomentum",
    "LarsMomentumOptimizer", "LookaheadOptimizer", "ModelAverage", "Momentum", "MomentumOptimizer",
    "RMSPropOptimizer", "RecomputeOptimizer", "SGDOptimizer",
]  # fmt: skip

Rate = Any


class Optimizer(modern.Optimizer):
    """The base of 1.x optimizers. A decay object moves on with each update."""

    _rate_types = (*modern.Optimizer._rate_types, Tensor, LearningRateDecay)
    _step_rate: Tensor | None = None

    def _advance(self) -> None:
        if isinstance(self._learning_rate, LearningRateDecay):
            self._step_rate = self._learning_rate()

    def step(self) -> None:
        with interrupts.Held():
            self._advance()
            super().step()

    def apply_gradients(self, params_grads: Iterable[tuple[Any, Any]]) -> list[Operation]:
        pairs = list(params_grads)
        if isinstance(self._learning_rate, LearningRateDecay) and pairs and isinstance(pairs[0][0], Variable):
            raise WrongType(
                "An eager decay cannot drive a program.",
                hint="Call one of fluid.layers after the first `data`, or run a 1.x script with `--as 1.8`.",
            )
        with interrupts.Held():
            self._advance()
            return super().apply_gradients(pairs)

    def _global_learning_rate(self, program: Program | None = None) -> Tensor:
        if isinstance(self._learning_rate, LearningRateDecay):
            return Tensor([self._learning_rate._peek()]) if self._step_rate is None else self._step_rate
        return super()._global_learning_rate(program)

    def get_lr(self) -> float:
        if isinstance(self._learning_rate, LearningRateDecay):
            return float(self._global_learning_rate())
        return super().get_lr()

    def current_step_lr(self) -> float:
        """The rate of the latest update, or of the first if there has been none."""
        if isinstance(self._learning_rate, LearningRateDecay):
            return self._global_learning_rate().numpy()[0]
        return self.get_lr()

    def set_lr(self, value: float | Tensor) -> None:
        super().set_lr(float(value) if isinstance(value, Tensor) else value)

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if "step_num" in state.get("LR_Scheduler", ()):
            state["global_step"] = Tensor(np.array([self._learning_rate.step_num], "int32"))
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().set_state_dict(state_dict)
        if "global_step" in state_dict and isinstance(self._learning_rate, LearningRateDecay):
            self._learning_rate.step_num = int(np.asarray(state_dict["global_step"]).item())

    def _name_in_files(self) -> str:
        return self._name or type(self).__name__

    def load(self, stat_dict: Mapping[str, Any]) -> None:
        """Continue the decay from the second result of `dygraph.load_persistables`, as in 1.5."""
        if isinstance(self._learning_rate, LearningRateDecay):
            if (name := self._name_in_files()) not in stat_dict:
                raise InvalidArgument(f"There is no saved decay for {name!r}, only for {list(stat_dict)}.")
            self._learning_rate.set_state_dict(stat_dict[name])

    def backward(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameter_list: Iterable[Any] | None = None,
        no_grad_set: Iterable[Any] | None = None,
        callbacks: Sequence[Any] | None = None,
    ) -> Pairs:
        if self._param_groups is None and parameter_list is None and not isinstance(loss, Variable):
            if mode.in_dygraph_guard():
                parameter_list = noted_parameters()  # Up to 1.6 an optimizer took no list, and updated all of them.
            else:
                replay.enter_graph()  # Only a program can supply the parameters.
        return super().backward(loss, startup_program, parameter_list, no_grad_set, callbacks)

    def apply_optimize(self, loss: Tensor, startup_program: Program | None, params_grads: Pairs) -> list[Operation]:
        """The second half of `minimize`."""
        return self._apply_optimize(loss, startup_program, params_grads)

    def minimize(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameter_list: Iterable[Any] | None = None,
        no_grad_set: Iterable[Any] | None = None,
        grad_clip: Clip | None = None,
    ) -> tuple[list[Operation], Pairs]:
        """`grad_clip`, which 1.8 moved to the constructor, replaces that one for this eager step."""
        if grad_clip is None:
            return super().minimize(loss, startup_program, parameter_list, no_grad_set)
        if mode.is_static():
            raise InvalidArgument("`grad_clip` of minimize is for eager mode.", "Give it to the optimizer instead.")
        own, self._grad_clip = self._grad_clip, grad_clip
        try:
            return super().minimize(loss, startup_program, parameter_list, no_grad_set)
        finally:
            self._grad_clip = own


class SGDOptimizer(Optimizer, modern.SGD):
    """`paddle.optimizer.SGD`."""

    def __init__(
        self,
        learning_rate: Rate,
        parameter_list: Parameters = None,
        regularization: Decay = None,
        grad_clip: Clip | None = None,
        name: str | None = None,
        *,
        multi_precision: bool = False,
    ) -> None:
        modern.SGD.__init__(self, learning_rate, parameter_list, regularization, grad_clip, multi_precision, name)


def _has_flag_third(self: Any, learning_rate: Rate, momentum: float, third: Any, *others: Any) -> bool:
    return isinstance(third, bool)  # 1.7 put `parameter_list` in the place of `use_nesterov`.


class MomentumOptimizer(Optimizer, modern.Momentum):
    """`paddle.optimizer.Momentum`."""

    @formerly("self learning_rate momentum use_nesterov regularization name", _has_flag_third, where=None)
    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        parameter_list: Parameters = None,
        use_nesterov: bool = False,
        regularization: Decay = None,
        grad_clip: Clip | None = None,
        name: str | None = None,
    ) -> None:
        modern.Momentum.__init__(
            self, learning_rate, momentum, parameter_list, use_nesterov, regularization, grad_clip, name=name
        )


class LarsMomentumOptimizer(Optimizer, _LarsMomentum):
    """Momentum whose rate for each parameter follows the ratio of its norm to that of its gradient."""


class AdagradOptimizer(Optimizer, modern.Adagrad):
    """`paddle.optimizer.Adagrad`."""

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameter_list: Parameters = None,
        regularization: Decay = None,
        grad_clip: Clip | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        modern.Adagrad.__init__(
            self, learning_rate, epsilon, parameter_list, regularization, grad_clip, name, initial_accumulator_value
        )


class AdamOptimizer(Optimizer, modern.Adam):
    """Adam as in 1.x, which adds `epsilon` before it corrects the second moment's bias."""

    @property
    def _raw_epsilon(self) -> bool:  # type: ignore[override]
        return not dialect.current.fluid_formulas_of_2

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float = 1e-8,
        parameter_list: Parameters = None,
        regularization: Decay = None,
        grad_clip: Clip | None = None,
        name: str | None = None,
        lazy_mode: bool = False,
        use_global_beta_pow: bool = False,
        flatten_param_grads: bool = False,
        align_size: int = -1,
    ) -> None:
        """The last three arguments choose how state is laid out, so they are hints."""
        modern.Adam.__init__(
            self, learning_rate, beta1, beta2, epsilon, parameter_list, regularization, grad_clip, lazy_mode, name=name
        )


class AdamaxOptimizer(Optimizer, modern.Adamax):
    """`paddle.optimizer.Adamax`."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameter_list: Parameters = None,
        regularization: Decay = None,
        grad_clip: Clip | None = None,
        name: str | None = None,
    ) -> None:
        modern.Adamax.__init__(
            self, learning_rate, beta1, beta2, epsilon, parameter_list, regularization, grad_clip, name
        )


class AdadeltaOptimizer(Optimizer, modern.Adadelta):
    """Adadelta as up to 2.4: the learning rate plays no part."""

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameter_list: Parameters = None,
        regularization: Decay = None,
        grad_clip: Clip | None = None,
        name: str | None = None,
    ) -> None:
        modern.Adadelta.__init__(self, learning_rate, epsilon, rho, parameter_list, regularization, grad_clip, name)

    def _has_rate(self) -> bool:
        return False


class RMSPropOptimizer(Optimizer, modern.RMSProp):
    """`paddle.optimizer.RMSProp`."""

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameter_list: Parameters = None,
        regularization: Decay = None,
        grad_clip: Clip | None = None,
        name: str | None = None,
    ) -> None:
        modern.RMSProp.__init__(
            self, learning_rate, rho, epsilon, momentum, centered, parameter_list, regularization, grad_clip, name
        )


class LambOptimizer(Optimizer, modern.Lamb):
    """Lamb as in 1.x, which does not correct the moments' bias and always scales the step."""

    @property
    def _corrected(self) -> bool:  # type: ignore[override]
        return dialect.current.fluid_formulas_of_2

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        parameter_list: Parameters = None,
        regularization: Decay = None,
        grad_clip: Clip | None = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        name: str | None = None,
    ) -> None:
        shared = learning_rate, lamb_weight_decay, beta1, beta2, epsilon, parameter_list, grad_clip
        modern.Lamb.__init__(self, *shared, exclude_from_weight_decay_fn, always_adapt=True, name=name)
        self.regularization = as_regularizer(regularization)


class DecayedAdagradOptimizer(Optimizer):
    """Adagrad over a moving average of squared gradients."""

    type = "decayed_adagrad"
    _group_settings = "decay epsilon"

    def __init__(
        self,
        learning_rate: Rate,
        decay: float = 0.95,
        epsilon: float = 1e-6,
        parameter_list: Parameters = None,
        regularization: Decay = None,
        grad_clip: Clip | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._decay, self._epsilon = decay, epsilon

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        return [Slot("moment")]

    def _update(self, batch: Batch) -> None:
        settings = self._settings(batch.options, "decay", "epsilon")
        adaptive.decayed_adagrad_(batch.params, batch.grads, batch.rate, *batch.state, **settings)


class FtrlOptimizer(Optimizer):
    """Follow the regularized leader, whose `l1` penalty sets weights to exactly zero."""

    type = "ftrl"
    _group_settings = "l1 l2 lr_power"

    def __init__(
        self,
        learning_rate: Rate,
        l1: float = 0.0,
        l2: float = 0.0,
        lr_power: float = -0.5,
        parameter_list: Parameters = None,
        regularization: Decay = None,
        grad_clip: Clip | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        if l1 != l2 and dialect.current.lacks_fluid:
            raise InvalidArgument(
                f"Paddle 1.8 takes Ftrl's `l1` ({l1}) for `l2` as well, and 2.4 takes `l2` ({l2}).",
                hint="Say which is meant: paddlewheel run --as 1.8, or --as 2.4.",
            )
        self._l1, self._l2, self._lr_power = l1, l2 if dialect.current.fluid_formulas_of_2 else l1, lr_power

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        return [Slot("squared"), Slot("linear")]

    def _update(self, batch: Batch) -> None:
        settings = self._settings(batch.options, "l1", "l2", "lr_power")
        adaptive.ftrl_(batch.params, batch.grads, batch.rate, *batch.state, **settings)


class DpsgdOptimizer(Optimizer):
    """SGD on gradients limited to the norm `clip`, with Gaussian noise of deviation `sigma / batch_size`."""

    type = "dpsgd"
    _group_settings = "clip batch_size sigma"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        clip: float = 0.9,
        batch_size: float = 0.999,
        sigma: float = 1e-8,
        parameter_list: Parameters = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list)
        self._clip, self._batch_size, self._sigma = clip, batch_size, sigma
        self._seed: int | None = None

    def _update(self, batch: Batch) -> None:
        settings = self._settings(batch.options, "clip", "batch_size", "sigma")
        sgd.dpsgd_(batch.params, batch.grads, batch.rate, seed=self._seed or 0, **settings)


class ModelAverage(averaging.ModelAverage):
    """The mean of the current program's weights over a window of recent steps. `regularization` plays no part."""

    def __init__(
        self,
        average_window_rate: float,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        regularization: Decay = None,
        name: str | None = None,
    ) -> None:
        mode.enter_legacy_graph()
        super().__init__(average_window_rate, None, min_average_window, max_average_window, name)


DGCMomentumOptimizer = refused("DGCMomentumOptimizer", "Gradients are exchanged whole. Use Momentum instead.")
PipelineOptimizer = refused("PipelineOptimizer", "Pipelines are not supported. Use data or tensor parallelism.")

SGD, Momentum, LarsMomentum, Adagrad = SGDOptimizer, MomentumOptimizer, LarsMomentumOptimizer, AdagradOptimizer
Adam, Adamax, Adadelta, RMSProp = AdamOptimizer, AdamaxOptimizer, AdadeltaOptimizer, RMSPropOptimizer
Lamb, DecayedAdagrad, Ftrl, Dpsgd = LambOptimizer, DecayedAdagradOptimizer, FtrlOptimizer, DpsgdOptimizer
