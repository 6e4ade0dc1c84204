"""The updates of the common optimizers. Each takes lists, with one item for each parameter.

`master` is a float32 copy of a half-precision parameter, which gets the update and is then rounded into it.
"""

from __future__ import annotations

import collections
import math
from typing import Any

import torch

from paddlewheel.backend import kernels
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.row_updates import takes_rows
from paddlewheel.schema import Dynamic, Legacy
from paddlewheel.schema.spelling import Attrs

Tensors = list[torch.Tensor]


def _write_precision(attrs: Attrs) -> None:
    if not attrs["multi_precision"]:  # 1.x does not know the attribute.
        del attrs["multi_precision"]


def _targets(param: Tensors, grad: Tensors, master: Tensors | None) -> tuple[Tensors, Tensors]:
    """What to update, and gradients of that shape and type."""
    targets = master or param
    for target, each in zip(targets, grad, strict=True):
        if each.dtype is not target.dtype or each.shape != target.shape:
            return targets, [_like(target, each) for target, each in zip(targets, grad, strict=True)]
    return targets, grad


def _like(target: torch.Tensor, grad: torch.Tensor) -> torch.Tensor:
    if grad.numel() != target.numel():
        raise InvalidArgument(f"A gradient of shape {list(grad.shape)} cannot update the shape {list(target.shape)}.")
    return grad.to(target.dtype).reshape(target.shape)


def _round_into(param: Tensors, master: Tensors | None) -> None:
    for rounded, exact in zip(param, master or (), strict=False):
        rounded.copy_(exact)


@op(
    legacy=Legacy("sgd", master="MasterParam", write=_write_precision),
    writes={"param": "ParamOut", "master": "MasterParamOut"},
    batched=True,
    differentiable=False,
)
@takes_rows()
def sgd_(
    param: Tensors, grad: Tensors, learning_rate: torch.Tensor, master: Tensors | None, *, multi_precision: bool = False
) -> None:
    rate = learning_rate.item()
    for target, each in zip(*_targets(param, grad, master), strict=True):
        target.sub_(each, alpha=rate)
    _round_into(param, master)


@op(
    legacy=Legacy("momentum", master="MasterParam", write=_write_precision),
    writes={"param": "ParamOut", "velocity": "VelocityOut", "master": "MasterParamOut"},
    batched=True,
    differentiable=False,
)
def momentum_(
    param: Tensors,
    grad: Tensors,
    velocity: Tensors,
    learning_rate: torch.Tensor,
    master: Tensors | None,
    *,
    mu: float,
    use_nesterov: bool = False,
    regularization_method: str = "",
    regularization_coeff: float = 0.0,
    rescale_grad: float = 1.0,
    multi_precision: bool = False,
) -> None:
    rate = learning_rate.item()
    for target, step, speed in zip(*_targets(param, grad, master), velocity, strict=True):
        if rescale_grad != 1:
            step = step * rescale_grad
        if regularization_method == "l2_decay":
            step = torch.add(step, target, alpha=regularization_coeff)
        torch.add(step, speed, alpha=mu, out=speed)
        target.sub_(torch.add(step, speed, alpha=mu) if use_nesterov else speed, alpha=rate)
    _round_into(param, master)


@op(
    legacy=Legacy("merged_momentum", master="MasterParam"),
    writes={"param": "ParamOut", "velocity": "VelocityOut", "master": "MasterParamOut"},
    differentiable=False,
)
def merged_momentum_(
    param: Tensors,
    grad: Tensors,
    velocity: Tensors,
    learning_rate: Tensors,
    master: Tensors | None,
    *,
    mu: float,
    use_nesterov: bool = False,
    regularization_method: tuple[str, ...] = (),
    regularization_coeff: tuple[float, ...] = (),
    rescale_grad: float = 1.0,
) -> None:
    """What Paddle writes for `use_multi_tensor`. There is one rate, or one for each parameter."""
    for n in range(len(param)):
        momentum_.kernel(
            *([each[n]] for each in (param, grad, velocity)),
            learning_rate[n % len(learning_rate)],
            master and [master[n]],
            mu=mu,
            use_nesterov=use_nesterov,
            regularization_method=regularization_method[n] if regularization_method else "",
            regularization_coeff=regularization_coeff[n] if regularization_coeff else 0.0,
            rescale_grad=rescale_grad,
        )


_ADAM_NAMES = {
    "master": "MasterParam",
    "beta1": Dynamic("beta1", tensor="Beta1Tensor"),
    "beta2": Dynamic("beta2", tensor="Beta2Tensor"),
    "epsilon": Dynamic("epsilon", tensor="EpsilonTensor"),
}
_ADAM_WRITES = {
    "param": "ParamOut",
    "moment1": "Moment1Out",
    "moment2": "Moment2Out",
    "beta1_pow": "Beta1PowOut",
    "beta2_pow": "Beta2PowOut",
    "master": "MasterParamOut",
    "moment2_max": "Moment2MaxOut",
}


def _adam(
    state: tuple[Tensors, ...],
    powers: tuple[Tensors, Tensors],
    rate: float,
    decay: float,
    betas: tuple[float, float],
    epsilon: float,
    raw_epsilon: bool,
    advance: bool,
    ahead: bool = False,
) -> None:
    """`state` is the parameters, gradients, two moments and maxima. Those at the same step share one kernel call."""
    steps: dict[tuple[Any, ...], list[int]] = collections.defaultdict(list)
    for index, (target, first, second) in enumerate(zip(state[0], *powers, strict=True)):
        steps[first.item(), second.item(), target.dtype].append(index)
    for (first_power, second_power, _), chosen in steps.items():
        correction = math.sqrt(1 - second_power * betas[1] ** ahead)
        step_size = rate * correction / (1 - first_power * betas[0] ** ahead)
        settings: dict[str, Any] = {
            "lr": step_size,
            "beta1": betas[0],
            "beta2": betas[1],
            "eps": epsilon if raw_epsilon else epsilon * correction,
            "weight_decay": rate * decay / step_size if step_size else 0.0,
        }
        columns = state if len(steps) == 1 else tuple(each and [each[index] for index in chosen] for each in state)
        kernels.adam_(*columns, **settings)
        if advance:
            for column, power in zip(powers, (first_power * betas[0], second_power * betas[1]), strict=True):
                for index in chosen:
                    column[index].fill_(power)


@op(
    legacy=Legacy("adam", write=_write_precision, **_ADAM_NAMES),  # type: ignore[arg-type]
    writes=_ADAM_WRITES,
    batched=True,
    differentiable=False,
)
@takes_rows(lambda attrs: attrs["sparse_rows"])
def adam_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    moment1: Tensors,
    moment2: Tensors,
    beta1_pow: Tensors,
    beta2_pow: Tensors,
    master: Tensors | None,
    moment2_max: Tensors | None,
    skip_update: torch.Tensor | None,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    raw_epsilon: bool = False,
    step_ahead: bool = False,
    sparse_rows: bool = False,
    use_global_beta_pow: bool = False,
    multi_precision: bool = False,
) -> None:
    """With `raw_epsilon`, epsilon is added before the second moment's bias is corrected, as in 1.x. With
    `step_ahead` the corrections are those of the next step, which is how Paddle updates a sparse table.

    `sparse_rows` is Paddle's `lazy_mode` for a parameter whose gradient would be sparse there. With `moment2_max`
    this is AMSGrad.
    """
    if skip_update is None or not skip_update.item():
        state = (*_targets(param, grad, master), moment1, moment2, moment2_max or [])
        settings = (beta1, beta2), epsilon, raw_epsilon, not use_global_beta_pow, step_ahead
        _adam(state, (beta1_pow, beta2_pow), learning_rate.item(), 0.0, *settings)
        _round_into(param, master)


@op(
    legacy=Legacy("adamw", write=_write_precision, defaults={"with_decay": False}, **_ADAM_NAMES),  # type: ignore[arg-type]
    writes=_ADAM_WRITES,
    batched=True,
    differentiable=False,
)
@takes_rows(lambda attrs: attrs["sparse_rows"])
def adamw_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    moment1: Tensors,
    moment2: Tensors,
    beta1_pow: Tensors,
    beta2_pow: Tensors,
    master: Tensors | None,
    moment2_max: Tensors | None,
    skip_update: torch.Tensor | None,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    coeff: float = 0.01,
    with_decay: bool = True,
    lr_ratio: float = 1.0,
    sparse_rows: bool = False,
    use_global_beta_pow: bool = False,
    multi_precision: bool = False,
) -> None:
    if skip_update is None or not skip_update.item():
        state = (*_targets(param, grad, master), moment1, moment2, moment2_max or [])
        settings = (beta1, beta2), epsilon, False, not use_global_beta_pow
        _adam(state, (beta1_pow, beta2_pow), learning_rate.item() * lr_ratio, coeff * with_decay, *settings)
        _round_into(param, master)


@op(
    legacy=Legacy("merged_adam", **_ADAM_NAMES),  # type: ignore[arg-type]
    writes={name: slot for name, slot in _ADAM_WRITES.items() if name != "moment2_max"},
    differentiable=False,
)
def merged_adam_(
    param: Tensors,
    grad: Tensors,
    learning_rate: Tensors,
    moment1: Tensors,
    moment2: Tensors,
    beta1_pow: Tensors,
    beta2_pow: Tensors,
    master: Tensors | None,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    use_global_beta_pow: bool = False,
) -> None:
    """What Paddle writes for `use_multi_tensor`. Each parameter has its own rate."""
    targets, grad = _targets(param, grad, master)
    settings = (beta1, beta2), epsilon, False, not use_global_beta_pow
    for n, rate in zip(range(len(param)), learning_rate, strict=True):
        state: tuple[Tensors, ...] = [targets[n]], [grad[n]], [moment1[n]], [moment2[n]], []
        _adam(state, ([beta1_pow[n]], [beta2_pow[n]]), rate.item(), 0.0, *settings)
    _round_into(param, master)
