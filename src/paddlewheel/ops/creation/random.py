"""Ops that draw random numbers. A `seed` other than 0 gives the same numbers on every call."""

from __future__ import annotations

import math
from typing import Any

import torch

from paddlewheel.core import dtypes, places, randomness
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import CallableOp, op, sampling_op
from paddlewheel.ops.creation.constants import SHAPE, batch_shape, declared, like_batch
from paddlewheel.ops.rules import broadcast_shapes, same
from paddlewheel.schema import RANDOM, Draft, Legacy, Pir, Spec
from paddlewheel.schema.spelling import as_longs


@sampling_op(
    legacy=Legacy("uniform_random", shape=SHAPE),
    pir=Pir(operands="shape min max", placed=True, lacks="diag_num diag_step diag_val"),
    infer=declared,
)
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


@sampling_op(legacy=Legacy("gaussian_random", shape=SHAPE), pir=Pir(operands="shape", placed=True), infer=declared)
def gaussian(
    *, shape: tuple[int, ...], mean: float = 0.0, std: float = 1.0, seed: int = 0, dtype: DType = dtypes.float32
) -> torch.Tensor:
    out = torch.empty(shape, dtype=dtype.torch, device=places.device())
    return out.normal_(mean, std, generator=randomness.generator(out.device, seed)).data


@sampling_op(
    legacy=Legacy("randint", shape=SHAPE, write=as_longs("shape")),
    pir=Pir(operands="shape", placed=True, lacks="seed"),
    infer=declared,
)
def randint(
    *, low: int, high: int, shape: tuple[int, ...] = (), dtype: DType = dtypes.int64, seed: int = 0
) -> torch.Tensor:
    device = places.device()
    generator = randomness.generator(device, seed)
    return torch.randint(low, high, shape, generator=generator, dtype=dtype.torch, device=device)


@sampling_op(legacy="randperm", pir=Pir(placed=True, lacks="seed"), infer=lambda *, n, dtype: Spec((n,), dtype))
def randperm(*, n: int, dtype: DType = dtypes.int64, seed: int = 0) -> torch.Tensor:
    device = places.device()
    return torch.randperm(n, generator=randomness.generator(device, seed), device=device).to(dtype.torch)


@sampling_op(legacy="bernoulli", pir=True, infer=same)
def bernoulli(x: torch.Tensor) -> torch.Tensor:
    return torch.bernoulli(x, generator=randomness.generator(x.device))


@op(legacy="poisson", pir=True, infer=same, effects=RANDOM)
def poisson(x: torch.Tensor) -> torch.Tensor:
    return torch.poisson(x, randomness.generator(x.device))


@sampling_op(legacy=Legacy("exponential", lam="lambda"), pir=Pir("exponential_"), infer=same)
def exponential(x: torch.Tensor, *, lam: float = 1.0) -> torch.Tensor:
    return torch.empty_like(x).exponential_(lam, generator=randomness.generator(x.device))


@sampling_op(
    legacy=Legacy("uniform_random_inplace", idle={"diag_num": 0}),
    pir=Pir("uniform_inplace", fixed={"diag_num": 0}, extra={"diag_step": 0, "diag_val": 1.0}),
    infer=same,
)
def uniform_like(x: torch.Tensor, *, min: float = -1.0, max: float = 1.0, seed: int = 0) -> torch.Tensor:
    return x.new_empty(x.shape).uniform_(min, max, generator=randomness.generator(x.device, seed))


@sampling_op(legacy=Legacy("gaussian_inplace", verbatim=True, out="out"), pir=Pir("gaussian_inplace"), infer=same)
def gaussian_like(x: torch.Tensor, *, mean: float = 0.0, std: float = 1.0, seed: int = 0) -> torch.Tensor:
    return x.new_empty(x.shape).normal_(mean, std, generator=randomness.generator(x.device, seed))


@sampling_op(pir=True, infer=lambda count, prob: Spec(broadcast_shapes(count.shape, prob.shape), dtypes.int64))
def binomial(count: torch.Tensor, prob: torch.Tensor) -> torch.Tensor:
    pair = torch.broadcast_tensors(count.double(), prob.double())
    return torch.binomial(*pair, generator=randomness.generator(count.device)).long()


@op(pir=True, infer=same, effects=RANDOM)
def standard_gamma(x: torch.Tensor) -> torch.Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    with randomness.as_default(x.device):
        return torch.distributions.Gamma(wide, 1.0, validate_args=False).rsample().to(x.dtype)


@sampling_op(legacy=Legacy("dirichlet", x="Alpha"), pir=True, infer=same)
def dirichlet(x: torch.Tensor) -> torch.Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    with randomness.as_default(x.device):
        return torch.distributions.Dirichlet(wide, validate_args=False).sample().to(x.dtype)


@sampling_op(legacy="multinomial", pir=Pir(operands="x num_samples"))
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


def _state_bounds(draft: Draft) -> None:
    for name, spreads in (("a", -2), ("b", 2)):
        draft.attrs.setdefault(name, draft.attrs["mean"] + spreads * draft.attrs["std"])


@sampling_op(
    legacy=Legacy("truncated_gaussian_random", later="a b"), pir=Pir(placed=True, write=_state_bounds), infer=declared
)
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


@sampling_op(infer=declared)
def orthogonal(*, shape: tuple[int, ...], gain: float, seed: int, dtype: DType) -> torch.Tensor:
    rows, columns = shape[0], math.prod(shape[1:])
    tall = torch.empty(max(rows, columns), min(rows, columns), dtype=torch.float64, device=places.device())
    q, r = torch.linalg.qr(tall.normal_(generator=randomness.generator(tall.device, seed)))
    q *= r.diagonal().sign() * gain
    return (q.T if rows < columns else q).to(dtype.torch).contiguous().view(shape)


def _like_batch(base: CallableOp) -> CallableOp:
    def kernel(input: torch.Tensor, *, input_dim_idx: int = 0, output_dim_idx: int = 0, **attrs: Any) -> torch.Tensor:
        return base.kernel(**attrs | {"shape": batch_shape(input.shape, attrs["shape"], input_dim_idx, output_dim_idx)})

    names = {"name": f"{base.name}_batch_size_like", "legacy": f"{base.types[0]}_batch_size_like"}
    form = Pir(names["legacy"]) if base is uniform else ()
    return sampling_op(extends=base, pir=form, infer=like_batch, lod=False, **names)(kernel)


uniform_batch_size_like, gaussian_batch_size_like = _like_batch(uniform), _like_batch(gaussian)


@sampling_op(
    legacy=Legacy("random_crop", unused=["SeedOut"], ignored=["Seed"], seed="startup_seed"),
    infer=lambda x, *, shape: x.shaped((*x.shape[: x.ndim - len(shape)], *shape)),
)
def random_crop(x: torch.Tensor, *, shape: tuple[int, ...], seed: int = 0) -> torch.Tensor:
    """Cut the last axes down to `shape`, at another place for each sample."""
    leading = x.shape[: x.ndim - len(shape)]
    parts, generator = x.reshape(-1, *x.shape[len(leading) :]), randomness.generator(x.device, seed)
    for axis, size in enumerate(shape, 1):
        windows = parts.unfold(axis, size, 1).movedim(axis, 1)
        starts = torch.randint(windows.shape[1], (len(parts),), generator=generator, device=x.device)
        parts = windows[torch.arange(len(parts), device=x.device), starts].movedim(-1, axis)
    return parts.reshape(*leading, *shape)


@sampling_op(legacy="sampling_id", infer=lambda x: x.shaped(x.shape[:1]).typed(dtypes.int64))
def sampling_id(x: torch.Tensor, *, min: float = 0.0, max: float = 1.0, seed: int = 0) -> torch.Tensor:
    """Draw a column of each row of probabilities."""
    drawn = x.new_empty(len(x), 1).uniform_(min, max, generator=randomness.generator(x.device, seed))
    return (x.cumsum(1)[:, :-1] <= drawn).sum(1)


@op(
    legacy=Legacy("shuffle_batch", unused=["ShuffleIdx", "SeedOut"], ignored=["Seed"], seed="startup_seed"),
    infer=same,
    effects=RANDOM,
)
def shuffle_batch(x: torch.Tensor, *, seed: int = 0) -> torch.Tensor:
    rows = x.reshape(-1, x.shape[-1])
    order = torch.randperm(len(rows), generator=randomness.generator(x.device, seed), device=x.device)
    return rows[order].reshape(x.shape)
