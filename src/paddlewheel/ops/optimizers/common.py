"""What the updates share: their spelling, master weights and running means.

`master` is a float32 copy of a half-precision parameter, which gets the update and is then rounded into it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.dispatch.calling import CallableOp
from paddlewheel.schema import Legacy

Tensors = list[torch.Tensor]


class Scaled(Tensors):
    """Dense gradients that SGD, momentum, Adam and AdamW multiply by `factor` as they read them."""

    def __init__(self, grad: Tensors, factor: float) -> None:
        super().__init__(grad)
        self.factor = factor


def factor_of(grad: Tensors) -> float:
    return grad.factor if isinstance(grad, Scaled) else 1.0


def settled(grad: Tensors) -> Tensors:
    return [each * grad.factor for each in grad] if isinstance(grad, Scaled) else grad


def updated_tensors(param: Tensors, grad: Tensors, master: Tensors | None) -> tuple[Tensors, Tensors]:
    """What to update, and gradients of that shape and type."""
    targets = master or param
    for target, each in zip(targets, grad, strict=True):
        if each.dtype is not target.dtype or each.shape != target.shape:
            return targets, [_like(target, each) for target, each in zip(targets, settled(grad), strict=True)]
    return targets, grad


def _like(target: torch.Tensor, grad: torch.Tensor) -> torch.Tensor:
    if grad.numel() != target.numel():
        raise InvalidArgument(f"A gradient of shape {list(grad.shape)} cannot update the shape {list(target.shape)}.")
    return grad.to(target.dtype).reshape(target.shape)


def round_into(param: Tensors, master: Tensors | None) -> None:
    for rounded, exact in zip(param, master or (), strict=False):
        rounded.copy_(exact)


def update_op(legacy: Legacy | str | None, *state: str, **settings: Any) -> Callable[[Callable[..., Any]], CallableOp]:
    """An op that writes `param` and `state`, each to the slot with its name and `Out` unless `writes` gives one."""
    slots = {name: name.title().replace("_", "") + "Out" for name in ("param", *state)} | settings.pop("writes", {})
    if "master" in slots:
        slots["master"] = "MasterParamOut"
    return op(legacy=legacy, writes=slots, differentiable=False, **{"batched": True, **settings})


def blend(average: torch.Tensor, value: torch.Tensor, keep: float) -> torch.Tensor:
    return average.mul_(keep).add_(value, alpha=1 - keep)


def blend_square(average: torch.Tensor, value: torch.Tensor, keep: float) -> torch.Tensor:
    return average.mul_(keep).addcmul_(value, value, value=1 - keep)


def shrink(param: torch.Tensor, rate: float, l1: float, l2: float) -> None:
    """The proximal step of the penalty `l1 * |p| + l2 * p² / 2`."""
    param.copy_(param.sign() * (param.abs() - rate * l1).relu_() / (1 + rate * l2))
