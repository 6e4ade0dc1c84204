"""Group, instance, root-mean-square and spectral normalization."""

from __future__ import annotations

import math

import torch
from torch.nn import functional

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops import standardization, summation, windows
from paddlewheel.ops.rules import same
from paddlewheel.schema import IO, Legacy, Spec


def _grouped(
    x: torch.Tensor, scale: torch.Tensor | None, bias: torch.Tensor | None, groups: int, epsilon: float
) -> tuple[torch.Tensor, ...]:
    if x.ndim < 2 or groups < 1 or x.shape[1] % groups:
        raise InvalidArgument(f"The input must have channels that divide into {groups} groups.")
    if scale is None and bias is not None:  # PyTorch's gradient fails for a bias alone.
        scale = torch.ones_like(bias)
    batch, channels, *sizes = x.shape
    pixels = math.prod(sizes)
    # The kernel's statistics are exact at any size, but its gradient sums over pixels and samples in float32.
    is_long = pixels > summation.CANCELLING_RUN or batch > summation.RUN
    if is_long and x.numel() and summation.is_recorded(x, scale, bias) and summation.can_drift(x):
        grouped = x.contiguous().view(batch, groups, -1, pixels)
        scale, bias = (None if each is None else each.reshape(1, *grouped.shape[1:3], 1) for each in (scale, bias))
        out, *statistics = standardization.standardize(grouped, scale, bias, (2, 3), epsilon)
        return out.view(x.shape), *(each.view(batch, groups).to(x.dtype) for each in statistics)
    return torch.native_group_norm(x.contiguous(), scale, bias, batch, channels, pixels, groups, epsilon)


@op(legacy=Legacy("group_norm", out=("Y", "Mean", "Variance")))
def group_norm(
    x: torch.Tensor,
    scale: torch.Tensor | None,
    bias: torch.Tensor | None,
    *,
    groups: int,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    out, mean, inverse_std = _grouped(windows.channels_first(x, data_layout), scale, bias, groups, epsilon)
    return windows.restored(out, data_layout), mean.detach(), inverse_std.detach().pow(-2).sub_(epsilon)


@group_norm.infer
def _(x: Spec, scale: Spec | None, bias: Spec | None, *, groups: int, data_layout: str) -> tuple[Spec, Spec, Spec]:
    batch, channels, _ = windows.split_shape(x.shape, data_layout)
    if groups < 1 or (channels > 0 and channels % groups):
        raise InvalidArgument(f"`groups` must divide the {channels} channels, but it is {groups}.")
    return same(x), x.shaped((batch, groups)), x.shaped((batch, groups))


@op(legacy=Legacy("instance_norm", out="Y", unused=["SavedMean", "SavedVariance", ...]), infer=same)
def instance_norm(
    x: torch.Tensor, scale: torch.Tensor | None, bias: torch.Tensor | None, *, epsilon: float = 1e-5
) -> torch.Tensor:
    return _grouped(x, scale, bias, x.shape[1], epsilon)[0]


@op(infer=same)
def rms_norm(x: torch.Tensor, scale: torch.Tensor | None, *, epsilon: float, begin_norm_axis: int) -> torch.Tensor:
    shape = x.shape[begin_norm_axis:]
    return functional.rms_norm(x, shape, None if scale is None else scale.reshape(shape).to(x.dtype), epsilon)


@op(legacy="spectral_norm", infer=same)
def spectral_norm(
    weight: torch.Tensor, u: torch.Tensor, v: torch.Tensor, *, dim: int = 0, power_iters: int = 1, eps: float = 1e-12
) -> torch.Tensor:
    """Divide by the largest singular value, as power iteration from `u` and `v` estimates it. They stay as they are."""
    matrix = weight.movedim(dim, 0).flatten(1)
    with torch.no_grad():
        u, v = u.detach().flatten(), v.detach().flatten()
        for _ in range(power_iters):
            v = matrix.T @ u
            v = v / (summation.norm(v) + eps)
            u = matrix @ v
            u = u / (summation.norm(u) + eps)
    return weight / (u @ matrix @ v)


def rank_count() -> int:
    """How many processes train together."""
    distributed = torch.distributed
    return int(distributed.get_world_size()) if distributed.is_available() and distributed.is_initialized() else 1


class _SumOverRanks(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: object, x: torch.Tensor) -> torch.Tensor:
        total = x.clone(memory_format=torch.contiguous_format)
        torch.distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: object, grad: torch.Tensor) -> torch.Tensor:
        return _SumOverRanks.apply(grad)


@op(
    infer=same,
    writes={"mean": "MeanOut", "variance": "VarianceOut"},
    writing=lambda attrs: not attrs["is_test"],
    effects=IO,
)
def batch_norm_over_ranks(
    x: torch.Tensor,
    scale: torch.Tensor | None,
    bias: torch.Tensor | None,
    mean: torch.Tensor,
    variance: torch.Tensor,
    *,
    momentum: float,
    epsilon: float,
    data_layout: str,
    is_test: bool = False,
) -> torch.Tensor:
    """Batch norm whose statistics are those of all ranks' batches together."""
    axis = -1 if windows.is_channels_last(data_layout) else 1
    rows, centre, spread = x.movedim(axis, -1).to(mean.dtype), mean, variance
    if not is_test:
        flat = rows.flatten(0, -2)
        total, count = _SumOverRanks.apply(torch.stack([flat.sum(0), torch.full_like(mean, len(flat))]))
        centre = total / count
        spread = _SumOverRanks.apply((flat - centre).square().sum(0)) / count
        mean.lerp_(centre.detach(), 1 - momentum)
        variance.lerp_(spread.detach(), 1 - momentum)
    out = (rows - centre) * (spread + epsilon).rsqrt()
    out = out if scale is None else out * scale
    return (out if bias is None else out + bias).movedim(-1, axis).to(x.dtype)
