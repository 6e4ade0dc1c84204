"""Ops that draw random numbers. A `seed` other than 0 gives the same numbers on every call."""

from __future__ import annotations

import torch

from paddlewheel.core import dtypes, places, randomness
from paddlewheel.core.dtypes import DType
from paddlewheel.dispatch import op
from paddlewheel.ops.basic import SHAPE
from paddlewheel.schema import RANDOM, Legacy, Spec


def declared(*, shape: tuple[int, ...], dtype: DType) -> Spec:
    return Spec(shape, dtype)


@op(legacy=Legacy("uniform_random", shape=SHAPE), infer=declared, effects=RANDOM, differentiable=False)
def uniform(
    *,
    shape: tuple[int, ...],
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    dtype: DType = dtypes.float32,
    diag_num: int = 0,
    diag_step: int = 0,
    diag_val: float = 1.0,
) -> torch.Tensor:
    out = torch.empty(shape, dtype=dtype.torch, device=places.device())
    out.uniform_(min, max, generator=randomness.generator(out.device, seed))
    if diag_num:
        out.view(-1)[:: diag_step + 1][:diag_num] = diag_val
    return out.data  # Its count of changes in place starts at 0.


@op(legacy=Legacy("gaussian_random", shape=SHAPE), infer=declared, effects=RANDOM, differentiable=False)
def gaussian(
    *, shape: tuple[int, ...], mean: float = 0.0, std: float = 1.0, seed: int = 0, dtype: DType = dtypes.float32
) -> torch.Tensor:
    out = torch.empty(shape, dtype=dtype.torch, device=places.device())
    return out.normal_(mean, std, generator=randomness.generator(out.device, seed)).data
