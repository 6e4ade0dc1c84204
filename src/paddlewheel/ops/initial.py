"""Random ops that only initializers use."""

from __future__ import annotations

import math

import torch

from paddlewheel.core import dtypes, places, randomness
from paddlewheel.core.dtypes import DType
from paddlewheel.dispatch import op
from paddlewheel.ops.random import declared
from paddlewheel.schema import RANDOM


@op(legacy="truncated_gaussian_random", infer=declared, effects=RANDOM, differentiable=False)
def truncated_gaussian_random(
    *,
    shape: tuple[int, ...],
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    a: float | None = None,
    b: float | None = None,
    dtype: DType = dtypes.float32,
) -> torch.Tensor:
    """`a` and `b` are the bounds. Without them those are two standard deviations from the mean."""
    a, b = mean - 2 * std if a is None else a, mean + 2 * std if b is None else b
    # At exactly 1 the inverse is infinite, which would put a rare value on a far bound.
    low, high = (min(max(math.erf((bound - mean) / (std * 2**0.5 or 1)), -1 + 2**-23), 1 - 2**-23) for bound in (a, b))
    out = torch.empty(shape, dtype=torch.promote_types(dtype.torch, torch.float32), device=places.device())
    out.uniform_(low, high, generator=randomness.generator(out.device, seed))
    return out.erfinv_().mul_(std * 2**0.5).add_(mean).clamp_(a, b).to(dtype.torch)


@op(infer=declared, effects=RANDOM, differentiable=False)
def orthogonal(*, shape: tuple[int, ...], gain: float, seed: int, dtype: DType) -> torch.Tensor:
    rows, columns = shape[0], math.prod(shape[1:])
    tall = torch.empty(max(rows, columns), min(rows, columns), dtype=torch.float64, device=places.device())
    q, r = torch.linalg.qr(tall.normal_(generator=randomness.generator(tall.device, seed)))
    q *= r.diagonal().sign() * gain
    return (q.T if rows < columns else q).to(dtype.torch).contiguous().view(shape)
