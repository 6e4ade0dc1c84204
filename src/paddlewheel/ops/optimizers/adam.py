"""Adam and its variants."""

from __future__ import annotations

import collections
import math
from typing import Any

import torch

from paddlewheel.backend import kernels
from paddlewheel.native import updates
from paddlewheel.ops.math import summation
from paddlewheel.ops.optimizers.common import (
    Tensors,
    blend,
    blend_square,
    factor_of,
    round_into,
    settled,
    update_op,
    updated_tensors,
)
from paddlewheel.ops.optimizers.rows import takes_rows
from paddlewheel.schema import Dynamic, Legacy
from paddlewheel.schema.spelling import Attrs

_ADAM_NAMES: dict[str, Any] = {
    "master": "MasterParam",
    "beta1": Dynamic("beta1", tensor="Beta1Tensor"),
    "beta2": Dynamic("beta2", tensor="Beta2Tensor"),
    "epsilon": Dynamic("epsilon", tensor="EpsilonTensor"),
}
_STATE = ("moment1", "moment2", "beta1_pow", "beta2_pow", "master")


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
    settings: Any = rate, decay, betas, epsilon, raw_epsilon, advance, ahead
    if advance and len(set(map(torch.Tensor.data_ptr, powers[0]))) < len(powers[0]):
        for index in range(len(powers[0])):  # A parameter that is listed twice takes two steps.
            own: Any = [each[index : index + 1] for each in (*powers, *state)]
            _adam(own[2:], own[:2], *settings)
        return
    if not state[4] and updates.adam_(state[:4], powers, factor_of(state[1]), *settings):
        return
    state = (state[0], settled(state[1]), *state[2:])
    steps: dict[tuple[Any, ...], list[int]] = collections.defaultdict(list)
    for index, (target, first, second) in enumerate(zip(state[0], *powers, strict=True)):
        steps[first.item(), second.item(), target.dtype].append(index)
    for (first_power, second_power, _), chosen in steps.items():
        correction = math.sqrt(1 - second_power * betas[1] ** ahead)
        step_size = rate * correction / (1 - first_power * betas[0] ** ahead)
        settings = {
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


@update_op(Legacy("adam", omits="multi_precision", **_ADAM_NAMES), *_STATE, "moment2_max", on_shards=True)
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
        state = (*updated_tensors(param, grad, master), moment1, moment2, moment2_max or [])
        settings = (beta1, beta2), epsilon, raw_epsilon, not use_global_beta_pow, step_ahead
        _adam(state, (beta1_pow, beta2_pow), learning_rate.item(), 0.0, *settings)
        round_into(param, master)


@update_op(
    Legacy("adamw", omits="multi_precision", defaults={"with_decay": False}, **_ADAM_NAMES),
    *_STATE,
    "moment2_max",
    on_shards=True,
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
        state = (*updated_tensors(param, grad, master), moment1, moment2, moment2_max or [])
        settings = (beta1, beta2), epsilon, False, not use_global_beta_pow
        _adam(state, (beta1_pow, beta2_pow), learning_rate.item() * lr_ratio, coeff * with_decay, *settings)
        round_into(param, master)


@update_op(Legacy("merged_adam", **_ADAM_NAMES), *_STATE, batched=False)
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
    targets, grad = updated_tensors(param, grad, master)
    settings = (beta1, beta2), epsilon, False, not use_global_beta_pow
    for n, rate in zip(range(len(param)), learning_rate, strict=True):
        state: tuple[Tensors, ...] = [targets[n]], [grad[n]], [moment1[n]], [moment2[n]], []
        _adam(state, ([beta1_pow[n]], [beta2_pow[n]]), rate.item(), 0.0, *settings)
    round_into(param, master)


@update_op("adamax", "moment", "inf_norm")
def adamax_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    moment: Tensors,
    inf_norm: Tensors,
    beta1_pow: Tensors,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
) -> None:
    """The caller advances `beta1_pow`."""
    rate = learning_rate.item()
    for p, g, mean, peak, power in zip(param, grad, moment, inf_norm, beta1_pow, strict=True):
        torch.maximum(peak.mul_(beta2).add_(epsilon), g.abs(), out=peak)
        p.sub_(blend(mean, g, beta1) / peak * (rate / (1 - power.reshape(()))))


def _read_lamb(attrs: Attrs) -> None:
    """The 1.x op has neither bias correction nor `always_adapt`."""
    attrs.setdefault("corrected", "always_adapt" in attrs)


@update_op(Legacy("lamb", read=_read_lamb), "moment1", "moment2", "beta1_pow", "beta2_pow")
def lamb_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    moment1: Tensors,
    moment2: Tensors,
    beta1_pow: Tensors,
    beta2_pow: Tensors,
    *,
    weight_decay: float = 0.0,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    always_adapt: bool = False,
    corrected: bool = True,
) -> None:
    rate = learning_rate.item()
    for p, g, m, v, first, second in zip(param, grad, moment1, moment2, beta1_pow, beta2_pow, strict=True):
        mean, square = blend(m, g, beta1), blend_square(v, g, beta2)
        if corrected:
            mean, square = mean / (1 - first.item()), square / (1 - second.item())
            first.mul_(beta1)
            second.mul_(beta2)
        step = (mean / square.sqrt().add_(epsilon)).add_(p, alpha=weight_decay)
        if weight_decay > 0 or always_adapt or not corrected:
            size, length = summation.norm(p), summation.norm(step)
            step *= torch.where((size > 0) & (length > 0), size / length, 1)
        p.sub_(step, alpha=rate)


def _first(x: torch.Tensor) -> float:
    """The value of state that Paddle repeats for each element of a parameter."""
    return float(x.reshape(-1)[0].item())


@update_op(None, "decay_pow", "beta2_pow", "mu_product", "moment1", "moment2")
def nadam_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    decay_pow: Tensors,
    beta2_pow: Tensors,
    mu_product: Tensors,
    moment1: Tensors,
    moment2: Tensors,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
    momentum_decay: float,
) -> None:
    rows = zip(param, grad, decay_pow, beta2_pow, mu_product, moment1, moment2, strict=True)
    for p, g, decay, second, product, m, v in rows:
        power = _first(decay.mul_(0.96))
        mu, mu_next = (beta1 * (1 - 0.5 * each**momentum_decay) for each in (power, power * 0.96))
        so_far = _first(product.mul_(mu))
        mean = (blend(m, g, beta1) * (mu_next / (1 - so_far * mu_next))).add_(g, alpha=(1 - mu) / (1 - so_far))
        spread = (blend_square(v, g, beta2) / (1 - _first(second.mul_(beta2)))).sqrt_().add_(epsilon)
        p.addcdiv_(mean, spread, value=-learning_rate.item())


@update_op(None, "beta1_pow", "beta2_pow", "rho", "moment1", "moment2")
def radam_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    beta1_pow: Tensors,
    beta2_pow: Tensors,
    rho: Tensors,
    moment1: Tensors,
    moment2: Tensors,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> None:
    """`rho` holds `t · beta2^t / (1 - beta2^t)`, which is computed afresh in float64 since it is ill-conditioned."""
    limit = 2 / (1 - beta2) - 1
    for p, g, first, second, held, m, v in zip(param, grad, beta1_pow, beta2_pow, rho, moment1, moment2, strict=True):
        rate, power = learning_rate.item() / (1 - _first(first.mul_(beta1))), _first(second.mul_(beta2))
        steps = round(math.log(power, beta2)) if power > 0 else 0
        shortfall = steps / (beta2**-steps - 1) if steps else 0.0
        held.fill_(shortfall)
        blend(m, g, beta1)
        blend_square(v, g, beta2)
        if (length := limit - 2 * shortfall) > 5:
            rectifier = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
            p.addcdiv_(m, v.sqrt().add_(epsilon), value=-rate * math.sqrt(rectifier * (1 - power)))
        else:
            p.sub_(m, alpha=rate)
