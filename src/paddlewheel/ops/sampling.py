"""Drawing from the distributions other than the uniform and the normal one."""

from __future__ import annotations

import torch

from paddlewheel.core import dtypes, places, randomness
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.basic import SHAPE
from paddlewheel.ops.creation import as_longs
from paddlewheel.ops.random import declared
from paddlewheel.ops.rules import broadcast_shapes, same
from paddlewheel.schema import RANDOM, Legacy, Spec


@op(
    legacy=Legacy("randint", shape=SHAPE, write=as_longs("shape")),
    infer=declared,
    effects=RANDOM,
    differentiable=False,
)
def randint(
    *, low: int, high: int, shape: tuple[int, ...] = (), dtype: DType = dtypes.int64, seed: int = 0
) -> torch.Tensor:
    device = places.device()
    generator = randomness.generator(device, seed)
    return torch.randint(low, high, shape, generator=generator, dtype=dtype.torch, device=device)


@op(legacy="randperm", infer=lambda *, n, dtype: Spec((n,), dtype), effects=RANDOM, differentiable=False)
def randperm(*, n: int, dtype: DType = dtypes.int64, seed: int = 0) -> torch.Tensor:
    device = places.device()
    return torch.randperm(n, generator=randomness.generator(device, seed), device=device).to(dtype.torch)


@op(legacy="bernoulli", infer=same, effects=RANDOM, differentiable=False)
def bernoulli(x: torch.Tensor) -> torch.Tensor:
    return torch.bernoulli(x, generator=randomness.generator(x.device))


@op(legacy="poisson", infer=same, effects=RANDOM)
def poisson(x: torch.Tensor) -> torch.Tensor:
    return torch.poisson(x, randomness.generator(x.device))


@op(legacy=Legacy("exponential", lam="lambda"), infer=same, effects=RANDOM, differentiable=False)
def exponential(x: torch.Tensor, *, lam: float = 1.0) -> torch.Tensor:
    return torch.empty_like(x).exponential_(lam, generator=randomness.generator(x.device))


@op(legacy="uniform_random_inplace", infer=same, effects=RANDOM, differentiable=False)
def uniform_like(x: torch.Tensor, *, min: float = -1.0, max: float = 1.0, seed: int = 0) -> torch.Tensor:
    return x.new_empty(x.shape).uniform_(min, max, generator=randomness.generator(x.device, seed))


@op(legacy=Legacy("gaussian_inplace", x="x", out="out"), infer=same, effects=RANDOM, differentiable=False)
def gaussian_like(x: torch.Tensor, *, mean: float = 0.0, std: float = 1.0, seed: int = 0) -> torch.Tensor:
    return x.new_empty(x.shape).normal_(mean, std, generator=randomness.generator(x.device, seed))


@op(
    infer=lambda count, prob: Spec(broadcast_shapes(count.shape, prob.shape), dtypes.int64),
    effects=RANDOM,
    differentiable=False,
)
def binomial(count: torch.Tensor, prob: torch.Tensor) -> torch.Tensor:
    pair = torch.broadcast_tensors(count.double(), prob.double())
    return torch.binomial(*pair, generator=randomness.generator(count.device)).long()


@op(infer=same, effects=RANDOM)
def standard_gamma(x: torch.Tensor) -> torch.Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    with randomness.as_default(x.device):
        return torch.distributions.Gamma(wide, 1.0, validate_args=False).rsample().to(x.dtype)


@op(legacy=Legacy("dirichlet", x="Alpha"), infer=same, effects=RANDOM, differentiable=False)
def dirichlet(x: torch.Tensor) -> torch.Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    with randomness.as_default(x.device):
        return torch.distributions.Dirichlet(wide, validate_args=False).sample().to(x.dtype)


@op(legacy="multinomial", effects=RANDOM, differentiable=False)
def multinomial(x: torch.Tensor, *, num_samples: int = 1, replacement: bool = False) -> torch.Tensor:
    if not replacement and x.numel() and (fewest := int(x.count_nonzero(-1).min())) < num_samples:
        raise InvalidArgument(f"{num_samples} different samples cannot be drawn from {fewest} possible outcomes.")
    generator = randomness.generator(x.device)
    if num_samples == 1 and x.is_cpu and x.ndim in (1, 2) and x.numel() and x.is_floating_point():
        # PyTorch draws a number for each outcome, which for a vocabulary takes ten times as long as one for each row.
        totals = x.cumsum(-1, dtype=torch.float64)
        whole = totals[..., -1:]
        if x.min() >= 0 and whole.isfinite().all() and whole.all():
            return torch.searchsorted(
                totals, (1 - torch.rand(whole.shape, dtype=whole.dtype, generator=generator)) * whole
            )
    return torch.multinomial(x, num_samples, replacement, generator=generator)


@multinomial.infer
def _(x: Spec, *, num_samples: int) -> Spec:
    if x.ndim not in (1, 2) or num_samples == 0:
        raise InvalidArgument(f"Expected a vector or matrix and some samples, but got rank {x.ndim} and {num_samples}.")
    return Spec((*x.shape[:-1], num_samples), dtypes.int64)
