"""What happens to gradients between the backward pass and the update: clipping, weight decay and loss scaling."""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.dispatch import detached_op, op
from paddlewheel.native import updates
from paddlewheel.ops.creation import copies
from paddlewheel.ops.math import arithmetic, summation
from paddlewheel.ops.optimizers.common import Tensors
from paddlewheel.ops.rules import same
from paddlewheel.schema import MAY_ALIAS, VIEW, Legacy, Spec, registry


def _each_same(grad: list[Spec], *others: Any) -> list[Spec]:
    return grad


@op(legacy="squared_l2_norm", pir=True, infer=lambda x: Spec((1,), x.dtype), lod=False)
def squared_l2_norm(x: torch.Tensor) -> torch.Tensor:
    return summation.squares(x).to(x.dtype).reshape(1)


@op(legacy="clip_by_norm", pir=True, infer=same)
def clip_by_norm(x: torch.Tensor, *, max_norm: float) -> torch.Tensor:
    length = summation.norm(x.float() if x.element_size() < 4 else x)
    return x * (max_norm / length.clamp(min=max_norm)).to(x.dtype)


@detached_op(infer=lambda grad: Spec((), dtypes.promote(grad[0].dtype, dtypes.float32)))
def sum_of_squares(grad: Tensors) -> torch.Tensor:
    """The square of the norm of all the tensors together, in at least float32."""
    if not summation.is_recorded(*grad) and (found := updates.sum_of_squares(grad)) is not None:
        return found
    return torch.stack([summation.squares(each) for each in grad]).sum()


@detached_op(infer=_each_same, aliasing=VIEW)
def limit_joint_norm(grad: Tensors, squares: torch.Tensor, *, max_norm: float) -> Tensors:
    """Scale tensors whose joint norm is the root of `squares`, so that it is at most `max_norm`."""
    if squares.is_cpu and squares.item() <= max_norm * max_norm:
        return list(grad)
    factor = (max_norm / squares.sqrt().clamp(min=max_norm)).reshape(())
    return [(each * factor).to(each.dtype) for each in grad]


@detached_op(infer=_each_same)
def add_decay(grad: Tensors, param: Tensors, *, coeff: float, absolute: bool = False) -> Tensors:
    """Add the gradient of an L2 penalty or, with `absolute`, of an L1 penalty."""
    with torch.no_grad():
        return [torch.add(g, p.sign() if absolute else p, alpha=coeff) for g, p in zip(grad, param, strict=True)]


@add_decay.decompose
def _(grad: list[Any], param: list[Any], *, coeff: float, absolute: bool) -> list[Any]:
    sign: Any = registry.lookup("sign")[0] if absolute else lambda x: x
    return [arithmetic.add_n([g, arithmetic.scale(sign(p), scale=coeff)]) for g, p in zip(grad, param, strict=True)]


@detached_op(infer=_each_same, aliasing=MAY_ALIAS)
def cast_all(x: Tensors, *, dtype: dtypes.DType) -> Tensors:
    return [each.to(dtype.torch) for each in x]


@cast_all.decompose
def _(x: list[Any], *, dtype: dtypes.DType) -> list[Any]:
    return [copies.cast(each, dtype=dtype, source=each.dtype) for each in x]


@op(writes={"target": "TargetOut"}, batched=True, differentiable=False)
def copy_into_(target: Tensors, source: Tensors) -> None:
    """Overwrite each target, which keeps its type."""
    for kept, new in zip(target, source, strict=True):
        kept.copy_(new.detach())


@detached_op(
    legacy=Legacy("check_finite_and_unscale", out=["Out", "FoundInfinite"]),
    infer=lambda x, scale: (x, Spec((1,), dtypes.bool_)),
)
def check_finite_and_unscale(x: Tensors, scale: torch.Tensor) -> tuple[Tensors, torch.Tensor]:
    """Divide by `scale`, and tell whether any element is infinite or NaN."""
    inverse = scale.reshape(()).reciprocal()
    unscaled = [(each * inverse).to(each.dtype) for each in x]
    # Zero times anything finite is zero, so one sum per tensor finds the others and cannot itself overflow.
    return unscaled, torch.stack([(each * 0).sum().float() for each in unscaled]).sum().isnan().reshape(1)


@op(writes={"scale": "LossScaling", "good": "OutGoodSteps", "bad": "OutBadSteps"}, differentiable=False)
def adapt_loss_scale_(
    found_infinite: torch.Tensor,
    scale: torch.Tensor,
    good: torch.Tensor,
    bad: torch.Tensor,
    *,
    incr_every_n_steps: int,
    decr_every_n_nan_or_inf: int,
    incr_ratio: float,
    decr_ratio: float,
) -> None:
    """Lower the scale after a run of overflows, though not below 1, and raise it after a run of good steps."""
    if found_infinite.item():
        good.zero_()
        if bad.add_(1).item() >= decr_every_n_nan_or_inf:
            bad.zero_()
            scale.mul_(decr_ratio).clamp_(min=1)
    else:
        bad.zero_()
        if good.add_(1).item() >= incr_every_n_steps:
            good.zero_()
            if (scale * incr_ratio).isfinite().item():
                scale.mul_(incr_ratio)
