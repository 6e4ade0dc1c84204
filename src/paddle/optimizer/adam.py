"""Adam and its relatives."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from paddle._core import dialect
from paddle._core.signatures import formerly
from paddle.nn.clip import ClipGradBase
from paddle.optimizer.optimizer import HALVES, Batch, Decay, Optimizer, Options, Parameters, Rate, Slot
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, Unimplemented, WrongType
from paddlewheel.ir import Variable
from paddlewheel.ir.variable import GRAD
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.optimizers import adam, rows
from paddlewheel.values import gradients
from paddlewheel.values.tensor import Tensor

__all__ = ["Adam", "AdamW", "Adamax", "Lamb", "NAdam", "RAdam"]

_SHARED = "self learning_rate beta1 beta2 epsilon parameters weight_decay"


def _is_only_looked_up(table: Variable) -> bool:
    """Whether all of a table's gradient comes from sparse lookups. PIR has none but those of `fluid`."""
    program, sparse = table.block.program, False
    is_dense = program.dialect.dense_lookups and not getattr(table, "_keeps_rows", False)
    for each in () if is_dense else program.all_operations():
        if each.attributes.get("is_sparse"):
            sparse = sparse or table.name in each.input("W")
        elif "sub_block" not in each.attributes and each.type.endswith("_grad"):
            written = (name.partition(GRAD)[0] for name in each.writes())
            if table.name in written:
                return False
    return sparse


class _TwoMoments(Optimizer):
    _moment1_acc_str, _moment2_acc_str = "moment1", "moment2"
    _beta1_pow_acc_str, _beta2_pow_acc_str = "beta1_pow_acc", "beta2_pow_acc"
    _group_settings = "beta1 beta2 epsilon"

    def _set_decays(self, beta1: Any, beta2: Any, epsilon: Any) -> None:
        for name, value, limit in (("beta1", beta1, 1), ("beta2", beta2, 1), ("epsilon", epsilon, float("inf"))):
            if not isinstance(value, Tensor) and (value is None or not 0 <= value < limit):
                raise InvalidArgument(f"`{name}` must be at least 0 and below {limit}, but it is {value}.")
        self._beta1, self._beta2, self._epsilon = beta1, beta2, epsilon

    def _decays(self, batch: Batch) -> dict[str, Any]:
        return self._settings(batch.options, "beta1", "beta2", "epsilon")

    def _power(self, key: str, param: Tensor, options: Options) -> Slot:
        beta = self._option(options, key)
        # As in Paddle, the first power of a beta that is given as a tensor is the default's, whatever that holds.
        unread = isinstance(beta, Variable if self.type == "adamax" else Tensor)
        first = {"beta1": 0.9, "beta2": 0.999}[key] if unread else float(beta)
        return Slot(f"{key}_pow_acc", first, [1], dtypes.float32 if param.dtype in HALVES else None)

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        return [Slot("moment1"), Slot("moment2"), *(self._power(key, param, options) for key in ("beta1", "beta2"))]


class Adam(_TwoMoments):
    """Step along the gradient's moving average, divided by the root of that of its square.

    With `lazy_mode`, the rows of a sparse embedding that have no gradient are left alone. `use_multi_tensor` is a
    hint: lists are always used.
    """

    type = "adam"
    _group_settings = "beta1 beta2 epsilon lazy_mode use_multi_tensor"
    _takes_rows = True
    _raw_epsilon = False

    @formerly(
        f"{_SHARED} grad_clip lazy_mode multi_precision use_multi_tensor name",
        lambda *args: len(args) == 12 and isinstance(args[11], str),
    )
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        self._set_decays(beta1, beta2, epsilon)
        self._lazy_mode, self._multi_precision, self._amsgrad = lazy_mode, multi_precision, amsgrad
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        return [*super()._slots(param, options), *[Slot("moment2_max")] * bool(self._amsgrad)]

    def _variant(self, param: Tensor, options: Options) -> Hashable:
        """Whether the gradient would be rows in Paddle. That of a table which another layer uses too is dense."""
        is_table = getattr(param, "_is_sparse_table", False)
        if not isinstance(param, Variable):
            return is_table and gradients.rows_of(param) is not None
        return (is_table or self._option(options, "lazy_mode") or self._raw_epsilon) and _is_only_looked_up(param)

    def _call(self, op: Callable[..., None], batch: Batch, sparse: bool, **settings: Any) -> None:
        lazy = sparse and self._option(batch.options, "lazy_mode")
        op(
            batch.params,
            list(map(rows.as_looked_up, batch.grads, batch.params)) if lazy else batch.grads,
            batch.rate,
            *batch.state[:4],
            None,
            *batch.state[4:],
            sparse_rows=lazy,
            **self._decays(batch),
            **settings,
        )

    def _update(self, batch: Batch) -> None:
        self._call(adam.adam_, batch, batch.variant, raw_epsilon=self._raw_epsilon, step_ahead=batch.variant)


class AdamW(Adam):
    """Adam that shrinks the weights directly, by `learning_rate · weight_decay`, and not through the gradient.

    `apply_decay_param_fun` gets a parameter's name and says whether to shrink it. `lr_ratio` gets a parameter and
    gives a factor on its rate.
    """

    type = "adamw"

    @formerly(
        f"{_SHARED} lr_ratio apply_decay_param_fun grad_clip lazy_mode multi_precision name",
        lambda *args: not isinstance(args[7], bool),
    )
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: float | Tensor = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        if use_lowprecision_moment:
            raise Unimplemented("`use_lowprecision_moment` is not supported: moments have the master weights' type.")
        if not isinstance(weight_decay, int | float | Tensor):
            raise WrongType(f"AdamW's `weight_decay` must be a number or a tensor, but got {weight_decay!r}.")
        if not (lr_ratio is None or callable(lr_ratio)):
            raise WrongType(f"`lr_ratio` must be a function of a parameter, but got {lr_ratio!r}.")
        shared = learning_rate, beta1, beta2, epsilon, parameters, None, grad_clip, lazy_mode, multi_precision
        self._weight_decay, self._lr_ratio, self._apply_decay_param_fun = weight_decay, lr_ratio, apply_decay_param_fun
        super().__init__(*shared, amsgrad=amsgrad, name=name)

    def _add_param_group(self, param_group: dict[str, Any]) -> None:
        """As in Paddle, this optimizer's groups show all of their settings."""
        super()._add_param_group(param_group)
        param_group.update(self._settings(param_group, "beta1", "beta2", "epsilon", "lazy_mode"))

    def _default_regularizer(self, options: Options) -> Any:
        return None

    def _variant(self, param: Tensor, options: Options) -> Hashable:
        decays = self._apply_decay_param_fun is None or bool(self._apply_decay_param_fun(param.name))
        return super()._variant(param, options), decays, 1.0 if self._lr_ratio is None else self._lr_ratio(param)

    def _update(self, batch: Batch) -> None:
        sparse, decays, ratio = batch.variant
        coeff = self._option(batch.options, "weight_decay")
        self._call(adam.adamw_, batch, sparse, coeff=coeff, with_decay=decays, lr_ratio=ratio)


class Adamax(_TwoMoments):
    """Adam that divides by a decaying maximum of the gradient's size."""

    type = "adamax"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._set_decays(beta1, beta2, epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        return [Slot("moment"), Slot("inf_norm"), self._power("beta1", param, options)]

    def _update(self, batch: Batch) -> None:
        decays = self._decays(batch)
        adam.adamax_(batch.params, batch.grads, batch.rate, *batch.state, **decays)
        for power in batch.state[2]:
            arithmetic.scale(power, scale=decays["beta1"], out=power)


class Lamb(_TwoMoments):
    """AdamW that scales the step of each decayed parameter, or with `always_adapt` of all, to its norm."""

    type = "lamb"
    _group_settings = "beta1 beta2 epsilon lamb_weight_decay exclude_from_weight_decay_fn"
    _corrected = True

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        grad_clip: ClipGradBase | None = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        self._set_decays(beta1, beta2, epsilon)
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._lamb_weight_decay, self._exclude_from_weight_decay_fn = lamb_weight_decay, exclude_from_weight_decay_fn
        self._multi_precision = multi_precision
        self.always_adapt = always_adapt or dialect.current.lamb_always_adapts

    def _variant(self, param: Tensor, options: Options) -> Hashable:
        excludes = self._option(options, "exclude_from_weight_decay_fn")
        return excludes is not None and bool(excludes(param))

    def _update(self, batch: Batch) -> None:
        decay = 0.0 if batch.variant else self._option(batch.options, "lamb_weight_decay")
        settings = {"weight_decay": decay, "always_adapt": self.always_adapt, "corrected": self._corrected}
        adam.lamb_(batch.params, batch.grads, batch.rate, *batch.state, **self._decays(batch), **settings)


class NAdam(_TwoMoments):
    """Adam with Nesterov's momentum, which warms up at a pace set by `momentum_decay`."""

    type = "nadam"
    _group_settings = "beta1 beta2 epsilon momentum_decay"

    def __init__(
        self,
        learning_rate: Rate = 0.002,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        momentum_decay: float = 0.004,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        if momentum_decay < 0:
            raise InvalidArgument(f"`momentum_decay` cannot be negative, but it is {momentum_decay}.")
        self._set_decays(beta1, beta2, epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._momentum_decay = momentum_decay

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        powers = [Slot(name, 1.0) for name in ("momentum_decay_pow", "beta2_pow", "mu_product")]
        return [*powers, Slot("moment1"), Slot("moment2")]

    def _update(self, batch: Batch) -> None:
        settings = self._settings(batch.options, "beta1", "beta2", "epsilon", "momentum_decay")
        adam.nadam_(batch.params, batch.grads, batch.rate, *batch.state, **settings)


class RAdam(_TwoMoments):
    """Adam that takes plain momentum steps until the second moment has seen enough gradients to be trusted."""

    type = "radam"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._set_decays(beta1, beta2, epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        return [*(Slot(name, 1.0) for name in ("beta1_pow", "beta2_pow", "rho")), Slot("moment1"), Slot("moment2")]

    def _update(self, batch: Batch) -> None:
        adam.radam_(batch.params, batch.grads, batch.rate, *batch.state, **self._decays(batch))
