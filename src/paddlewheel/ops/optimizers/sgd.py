"""Gradient descent, with and without momentum."""

from __future__ import annotations

import torch

from paddlewheel.core import randomness
from paddlewheel.native import updates
from paddlewheel.ops.math import summation
from paddlewheel.ops.optimizers.common import (
    Tensors,
    factor_of,
    round_into,
    settled,
    shrink,
    update_op,
    updated_tensors,
)
from paddlewheel.ops.optimizers.rows import takes_rows
from paddlewheel.schema import RANDOM, Legacy
from paddlewheel.schema.spelling import Attrs


@update_op(Legacy("sgd", master="MasterParam", omits="multi_precision"), "master", on_shards=True)
@takes_rows()
def sgd_(
    param: Tensors, grad: Tensors, learning_rate: torch.Tensor, master: Tensors | None, *, multi_precision: bool = False
) -> None:
    rate, (targets, grad) = learning_rate.item(), updated_tensors(param, grad, master)
    if not updates.sgd_((targets, grad), factor_of(grad), rate):
        for target, each in zip(targets, settled(grad), strict=True):
            target.sub_(each, alpha=rate)
    round_into(param, master)


@update_op(Legacy("momentum", master="MasterParam", omits="multi_precision"), "velocity", "master", on_shards=True)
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
    rate, (targets, grad) = learning_rate.item(), updated_tensors(param, grad, master)
    decay = regularization_coeff if regularization_method == "l2_decay" else 0.0
    if updates.momentum_((targets, grad, velocity), factor_of(grad) * rescale_grad, rate, mu, decay, use_nesterov):
        return round_into(param, master)
    for target, step, speed in zip(targets, settled(grad), velocity, strict=True):
        if rescale_grad != 1:
            step = step * rescale_grad
        if regularization_method == "l2_decay":
            step = torch.add(step, target, alpha=regularization_coeff)
        torch.add(step, speed, alpha=mu, out=speed)
        target.sub_(torch.add(step, speed, alpha=mu) if use_nesterov else speed, alpha=rate)
    round_into(param, master)


@update_op(Legacy("merged_momentum", master="MasterParam"), "velocity", "master", batched=False)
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


def _read_lars(attrs: Attrs) -> None:
    if isinstance(attrs.get("lars_weight_decay"), list):
        (attrs["lars_weight_decay"],) = set(attrs["lars_weight_decay"])


@update_op(Legacy("lars_momentum", read=_read_lars), "velocity")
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


@update_op("dpsgd", effects=RANDOM)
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


@update_op(None, "total", "recent", "count")
def asgd_(
    param: Tensors, grad: Tensors, learning_rate: torch.Tensor, total: Tensors, recent: Tensors, count: Tensors
) -> None:
    """Step along the mean of the last gradients, which `recent` holds in a ring and `total` sums."""
    for p, g, summed, ring, seen in zip(param, grad, total, recent, count, strict=True):
        oldest = ring[seen.item() % len(ring)]
        summed.sub_(oldest).add_(g)
        oldest.copy_(g)
        p.sub_(summed, alpha=learning_rate.item() / min(seen.add_(1).item(), len(ring)))


@update_op("proximal_gd")
def proximal_gd_(
    param: Tensors, grad: Tensors, learning_rate: torch.Tensor, *, l1: float = 0.0, l2: float = 0.0
) -> None:
    rate = learning_rate.item()
    for p, g in zip(param, grad, strict=True):
        shrink(p.add_(g, alpha=-rate), rate, l1, l2)
