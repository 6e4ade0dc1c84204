"""Dropout."""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.core import dtypes, places, randomness
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.dispatch import op, sampling_op
from paddlewheel.ir import Edge, Graph
from paddlewheel.ops.rules import same
from paddlewheel.schema import MAY_ALIAS, RANDOM, Dynamic, Legacy, Pir, Spec


def _ones_and_zeros(x: torch.Tensor, p: float, generator: torch.Generator) -> torch.Tensor:
    """As float32, with zeros at a rate of `p`. On a CPU, cutting up 64-bit draws is far faster than `bernoulli_`."""
    if not x.is_cpu or p == 1:
        return x.new_empty(x.shape, dtype=torch.float32).bernoulli_(1 - p, generator=generator)
    piece = torch.int16 if 0.01 <= p <= 0.99 else torch.int32
    words = x.new_empty((x.numel() * piece.itemsize + 7) // 8, dtype=torch.int64)
    draws = words.random_(-(2**63), None, generator=generator).view(piece)[: x.numel()].view(x.shape)
    return draws.float().ge_(round((p - 0.5) * 256**piece.itemsize))


def factors(shape: tuple[int, ...], p: float, mode: str) -> torch.Tensor:
    """What a float32 tensor on the CPU is multiplied by, from the draws that `dropout` would make for it."""
    like = torch.empty((), device="cpu").expand(shape)
    kept = _ones_and_zeros(like, p, randomness.generator(like.device, 0))
    return kept.div_(1 - p) if mode == "upscale_in_train" else kept


def _dropped(
    x: torch.Tensor, seed_tensor: Any, *, p: float, is_test: bool, mode: str, seed: int, fix_seed: bool
) -> tuple[torch.Tensor, torch.Tensor, Any]:
    """The result, the mask, and the factor that takes `x` to the result, which is None where that is 1."""
    if not 0 <= p <= 1:
        raise InvalidArgument(f"The probability of dropping must be from 0 to 1, but it is {p}.")
    upscale = mode == "upscale_in_train"
    if is_test:
        mask = torch.ones((), dtype=torch.uint8, device=x.device).expand(x.shape)
        return (x, mask, None) if upscale else (x * (1 - p), mask, 1 - p)
    if not p:
        return x, torch.ones((), dtype=torch.uint8, device=x.device).expand(x.shape), None
    # A seed of 0 would mean the shared generator.
    own_seed = int(seed_tensor) + 1 if seed_tensor is not None else seed + 1 if fix_seed else 0
    kept = _ones_and_zeros(x, p, randomness.generator(x.device, own_seed))
    mask, factor = kept.to(torch.int8).view(torch.uint8), kept.to(x.dtype)
    if upscale and p < 1:
        factor.div_(1 - p)
    return x * factor, mask, factor


@op(
    legacy=Legacy(
        "dropout", out=("Out", "Mask"), seed_tensor="Seed", p=Dynamic("dropout_prob"), mode="dropout_implementation"
    ),
    pir=Pir(operands="x seed_tensor p", types={"Mask": dtypes.uint8}),
    infer=lambda x, seed_tensor: (same(x), same(x).typed(dtypes.uint8)),
    effects=RANDOM,
    aliasing=MAY_ALIAS,
)
def dropout(
    x: torch.Tensor,
    seed_tensor: torch.Tensor | None,
    *,
    p: float = 0.5,
    is_test: bool = False,
    mode: str = "downgrade_in_infer",
    seed: int = 0,
    fix_seed: bool = False,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The result and the mask of what is kept. Unless `mode` is "upscale_in_train", it scales down in tests."""
    return _dropped(x, seed_tensor, p=p, is_test=is_test, mode=mode, seed=seed, fix_seed=fix_seed)[:2]


dropout.saving(_dropped)


@dropout.gradient
def _(saved: Any, out_grad: torch.Tensor) -> torch.Tensor:
    return out_grad if saved is None else out_grad * saved


@dropout.onnx(ignores="seed fix_seed", exact=True)
def _(g: Graph, x: Edge, seed: Any, *, p: float, mode: str, is_test: bool) -> Any:
    if p and not is_test:
        raise Unimplemented("It drops at random, also in evaluation.")
    return x if mode == "upscale_in_train" else g.Mul(x, g.scalar(1 - p, x.dtype))


@sampling_op(
    legacy=Legacy("seed", hints="deterministic rng_name"),
    pir=Pir("seed", fixed={"deterministic": False}, extra={"rng_name": "", "force_cpu": False}),
    infer=lambda: Spec((1,), dtypes.int32),
)
def dropout_seed(*, seed: int = 0) -> torch.Tensor:
    """What makes a recomputed dropout draw its first mask again. A `seed` of 0 is drawn anew on each run."""
    out = torch.full([1], seed, dtype=torch.int32, device=places.device())
    return out if seed else out.random_(1, 2**31 - 1, generator=randomness.generator(out.device, 0))
