"""The updates of the less common optimizers, and running averages of weights. Lists have one item per parameter."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.core import randomness
from paddlewheel.dispatch import op
from paddlewheel.dispatch.calling import CallableOp
from paddlewheel.ops import summation
from paddlewheel.ops.row_updates import takes_rows
from paddlewheel.schema import RANDOM, Legacy
from paddlewheel.schema.spelling import Attrs

Tensors = list[torch.Tensor]


def _update(legacy: Legacy | str | None, *state: str, **slots: str) -> Callable[[Callable[..., Any]], CallableOp]:
    """An op that writes `param` and `state`, each to the slot with its name and `Out`, and what `slots` adds."""
    writes = {name: name.title().replace("_", "") + "Out" for name in ("param", *state)}
    return op(legacy=legacy, writes={**writes, **slots}, batched=True, differentiable=False)


def _blend(average: torch.Tensor, value: torch.Tensor, keep: float) -> torch.Tensor:
    return average.mul_(keep).add_(value, alpha=1 - keep)


def _blend_square(average: torch.Tensor, value: torch.Tensor, keep: float) -> torch.Tensor:
    return average.mul_(keep).addcmul_(value, value, value=1 - keep)


@_update("adagrad", "moment")
@takes_rows()
def adagrad_(
    param: Tensors, grad: Tensors, learning_rate: torch.Tensor, moment: Tensors, *, epsilon: float = 1e-6
) -> None:
    rate = learning_rate.item()
    for p, g, total in zip(param, grad, moment, strict=True):
        p.addcdiv_(g, total.addcmul_(g, g).sqrt().add_(epsilon), value=-rate)


@_update("decayed_adagrad", "moment")
def decayed_adagrad_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    moment: Tensors,
    *,
    decay: float = 0.95,
    epsilon: float = 1e-6,
) -> None:
    rate = learning_rate.item()
    for p, g, mean in zip(param, grad, moment, strict=True):
        p.addcdiv_(g, _blend_square(mean, g, decay).sqrt().add_(epsilon), value=-rate)


@_update("adadelta", "avg_squared_grad", "avg_squared_update")
def adadelta_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor | None,
    avg_squared_grad: Tensors,
    avg_squared_update: Tensors,
    *,
    rho: float = 0.95,
    epsilon: float = 1e-6,
) -> None:
    """Up to 2.4 there is no learning rate, and the step is scaled by an average that already includes it."""
    for p, g, grads, steps in zip(param, grad, avg_squared_grad, avg_squared_update, strict=True):
        step = ((steps + epsilon) / (_blend_square(grads, g, rho) + epsilon)).sqrt_().mul_(g)
        _blend_square(steps, step, rho)
        if learning_rate is None:
            p.addcmul_(((steps + epsilon) / (grads + epsilon)).sqrt_(), g, value=-1)
        else:
            p.sub_(step, alpha=learning_rate.item())


@_update("adamax", "moment", "inf_norm")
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
        p.sub_(_blend(mean, g, beta1) / peak * (rate / (1 - power.reshape(()))))


@_update("rmsprop", "moment", "mean_square", "mean_grad")
def rmsprop_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    moment: Tensors,
    mean_square: Tensors,
    mean_grad: Tensors | None,
    *,
    epsilon: float = 1e-10,
    decay: float = 0.9,
    momentum: float = 0.0,
    centered: bool = False,
) -> None:
    rate = learning_rate.item()
    for index, (p, g, speed, squares) in enumerate(zip(param, grad, moment, mean_square, strict=True)):
        spread = _blend_square(squares, g, decay) + epsilon
        if centered and mean_grad:
            spread -= _blend(mean_grad[index], g, decay).square()
        p.sub_(speed.mul_(momentum).addcdiv_(g, spread.sqrt_(), value=rate))


@_update(
    Legacy("ftrl", squared="SquaredAccumulator", linear="LinearAccumulator"),
    squared="SquaredAccumOut",
    linear="LinearAccumOut",
)
def ftrl_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    squared: Tensors,
    linear: Tensors,
    *,
    l1: float = 0.0,
    l2: float = 0.0,
    lr_power: float = -0.5,
) -> None:
    rate = learning_rate.item()
    for p, g, squares, pull in zip(param, grad, squared, linear, strict=True):
        before = squares.pow(-lr_power) / rate
        after = squares.addcmul_(g, g).pow(-lr_power) / rate
        pull.add_(g - (after - before) * p)
        p.copy_(torch.where(pull.abs() > l1, (l1 * pull.sign() - pull) / (after + 2 * l2), 0))


def _read_lamb(attrs: Attrs) -> None:
    """The 1.x op has neither bias correction nor `always_adapt`."""
    attrs.setdefault("corrected", "always_adapt" in attrs)


@_update(Legacy("lamb", read=_read_lamb), "moment1", "moment2", "beta1_pow", "beta2_pow")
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
        mean, square = _blend(m, g, beta1), _blend_square(v, g, beta2)
        if corrected:
            mean, square = mean / (1 - first.item()), square / (1 - second.item())
            first.mul_(beta1)
            second.mul_(beta2)
        step = (mean / square.sqrt().add_(epsilon)).add_(p, alpha=weight_decay)
        if weight_decay > 0 or always_adapt or not corrected:
            size, length = summation.norm(p), summation.norm(step)
            step *= torch.where((size > 0) & (length > 0), size / length, 1)
        p.sub_(step, alpha=rate)


def _read_lars(attrs: Attrs) -> None:
    if isinstance(attrs.get("lars_weight_decay"), list):
        (attrs["lars_weight_decay"],) = set(attrs["lars_weight_decay"])


@_update(Legacy("lars_momentum", read=_read_lars), "velocity")
def lars_momentum_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    velocity: Tensors,
    *,
    mu: float,
    lars_coeff: float = 0.001,
    lars_weight_decay: float = 0.0005,
    epsilon: float = 0.0,
    rescale_grad: float = 1.0,
) -> None:
    rate = learning_rate.item()
    for p, g, speed in zip(param, grad, velocity, strict=True):
        g = g * rescale_grad
        size, length = summation.norm(p), summation.norm(g)
        trust = lars_coeff * size / (length + lars_weight_decay * size + epsilon)
        step = g.add_(p, alpha=lars_weight_decay).mul_(torch.where((size > 0) & (length > 0), trust, 1))
        p.sub_(speed.mul_(mu).add_(step, alpha=rate))


@op(legacy="dpsgd", writes={"param": "ParamOut"}, batched=True, differentiable=False, effects=RANDOM)
def dpsgd_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    *,
    clip: float = 10.0,
    batch_size: float = 16.0,
    sigma: float = 1.0,
    seed: int = 0,
) -> None:
    for p, g in zip(param, grad, strict=True):
        noise = torch.empty_like(g).normal_(0, sigma / batch_size, generator=randomness.generator(g.device, seed))
        p.sub_(noise.add_(g / (summation.norm(g) / clip).clamp(min=1)), alpha=learning_rate.item())


@_update(None, "total", "recent", "count")
def asgd_(
    param: Tensors, grad: Tensors, learning_rate: torch.Tensor, total: Tensors, recent: Tensors, count: Tensors
) -> None:
    """Step along the mean of the last gradients, which `recent` holds in a ring and `total` sums."""
    for p, g, summed, ring, seen in zip(param, grad, total, recent, count, strict=True):
        oldest = ring[seen.item() % len(ring)]
        summed.sub_(oldest).add_(g)
        oldest.copy_(g)
        p.sub_(summed, alpha=learning_rate.item() / min(seen.add_(1).item(), len(ring)))


@_update(None, "previous", "rates")
def rprop_(
    param: Tensors,
    grad: Tensors,
    previous: Tensors,
    rates: Tensors,
    *,
    limits: tuple[float, ...],
    etas: tuple[float, ...],
) -> None:
    for p, g, before, rate in zip(param, grad, previous, rates, strict=True):
        agreement = g * before
        rate.copy_(torch.where(agreement > 0, rate * etas[1], torch.where(agreement < 0, rate * etas[0], rate)))
        before.copy_(torch.where(agreement < 0, 0, g))
        p.sub_(before.sign() * rate.clamp_(*limits))


def _first(x: torch.Tensor) -> float:
    """The value of state that Paddle repeats for each element of a parameter."""
    return float(x.reshape(-1)[0].item())


@_update(None, "decay_pow", "beta2_pow", "mu_product", "moment1", "moment2")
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
        mean = (_blend(m, g, beta1) * (mu_next / (1 - so_far * mu_next))).add_(g, alpha=(1 - mu) / (1 - so_far))
        spread = (_blend_square(v, g, beta2) / (1 - _first(second.mul_(beta2)))).sqrt_().add_(epsilon)
        p.addcdiv_(mean, spread, value=-learning_rate.item())


@_update(None, "beta1_pow", "beta2_pow", "rho", "moment1", "moment2")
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
        _blend(m, g, beta1)
        _blend_square(v, g, beta2)
        if (length := limit - 2 * shortfall) > 5:
            rectifier = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
            p.addcdiv_(m, v.sqrt().add_(epsilon), value=-rate * math.sqrt(rectifier * (1 - power)))
        else:
            p.sub_(m, alpha=rate)


_AVERAGE_STATE = ("sum_1", "sum_2", "sum_3", "num_accumulates", "old_num_accumulates", "num_updates")
_AVERAGE_SLOTS: dict[str, Any] = {"param": "param", **{name: f"in_{name}" for name in _AVERAGE_STATE}}
_SPILL_EVERY = 16384  # Sums are kept in stages so that they stay precise.


@op(
    legacy=Legacy("average_accumulates", **_AVERAGE_SLOTS),
    writes={name: f"out_{name}" for name in _AVERAGE_STATE},
    batched=True,
    differentiable=False,
)
def average_accumulates_(
    param: Tensors,
    sum_1: Tensors,
    sum_2: Tensors,
    sum_3: Tensors,
    num_accumulates: Tensors,
    old_num_accumulates: Tensors,
    num_updates: Tensors,
    *,
    average_window: float = 0.0,
    max_average_window: int,
    min_average_window: int = 10000,
) -> None:
    rows = zip(param, sum_1, sum_2, sum_3, num_accumulates, old_num_accumulates, num_updates, strict=True)
    for p, recent, spilled, closed, count, old_count, updates in rows:
        steps, held = updates.add_(1).item(), count.add_(1).item()
        recent.add_(p.detach())
        if steps % _SPILL_EVERY == 0:
            spilled.add_(recent)
            recent.zero_()
        if held >= max(min_average_window, min(max_average_window, int(steps * average_window))):
            torch.add(recent, spilled, out=closed)
            old_count.copy_(count)
            for each in (recent, spilled, count):
                each.zero_()


@op(writes={"average": "AverageOut"}, batched=True, differentiable=False)
def moving_average_(average: Tensors, param: Tensors, decay: torch.Tensor) -> None:
    keep = decay.item()
    for mean, p in zip(average, param, strict=True):
        _blend(mean, p.detach(), keep)


@_update(None, "slow")
def lookahead_(param: Tensors, slow: Tensors, step: torch.Tensor, *, alpha: float, k: int, start: int = 0) -> None:
    """Every `k` steps, move the slow weights towards the fast ones and go on from there. At `start` they are set."""
    count = step.item()
    for fast, kept in zip(param, slow, strict=True):
        if count == start:
            kept.copy_(fast)
        if count % k == 0:
            fast.copy_(_blend(kept, fast, 1 - alpha))


def _shrink(param: torch.Tensor, rate: float, l1: float, l2: float) -> None:
    """The proximal step of the penalty `l1 * |p| + l2 * p² / 2`."""
    param.copy_(param.sign() * (param.abs() - rate * l1).relu_() / (1 + rate * l2))


@_update("proximal_gd")
def proximal_gd_(
    param: Tensors, grad: Tensors, learning_rate: torch.Tensor, *, l1: float = 0.0, l2: float = 0.0
) -> None:
    rate = learning_rate.item()
    for p, g in zip(param, grad, strict=True):
        _shrink(p.add_(g, alpha=-rate), rate, l1, l2)


@_update("proximal_adagrad", "moment")
def proximal_adagrad_(
    param: Tensors, grad: Tensors, learning_rate: torch.Tensor, moment: Tensors, *, l1: float = 0.0, l2: float = 0.0
) -> None:
    rate = learning_rate.item()
    for p, g, total in zip(param, grad, moment, strict=True):
        _shrink(p.addcdiv_(g, total.addcmul_(g, g).sqrt(), value=-rate), rate, l1, l2)
