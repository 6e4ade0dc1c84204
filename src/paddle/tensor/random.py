"""Random tensors. `paddle.seed` makes them repeat."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from paddle._core import dialect
from paddle._core.dialect import scalar
from paddle._core.public import into, public
from paddle._core.signatures import formerly
from paddle.tensor._operands import cast, ends_with_name, pair, tensor_argument
from paddle.tensor.creation import Scalar, Shape, as_new_shape, full_like
from paddle.tensor.inplace import update
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, DTypeLike
from paddlewheel.core.errors import InvalidArgument, Unimplemented, WrongType
from paddlewheel.dispatch.in_place import keeping_writes
from paddlewheel.ir import Variable as Variable  # Scripts import it from here.
from paddlewheel.ops.creation import constants, copies, random
from paddlewheel.values.tensor import Tensor

__all__ = [
    "bernoulli", "bernoulli_", "binomial", "cauchy_", "exponential_", "gaussian", "geometric_", "log_normal",
    "log_normal_", "multinomial", "normal", "normal_", "poisson", "rand", "rand_like", "randint", "randint_like",
    "randn", "randn_like", "random_", "randperm", "standard_gamma", "standard_normal", "uniform", "uniform_",
]  # fmt: skip

_lowest = dialect.default("min", lambda: 0 if dialect.current.uniform_from_zero else -1.0)


def _inexact(dtype: DTypeLike | None) -> DType:
    chosen = dtypes.or_default(dtype)
    if not chosen.is_inexact:
        raise WrongType(f"Expected a floating type, but got {chosen.label}.", hint="For integers use paddle.randint.")
    return chosen


def _shape_of(x: Tensor) -> Any:
    return copies.shape(x) if -1 in tensor_argument(x).shape else x.shape


@public(method=False, aliases={"from": "min", "to": "max"}, creates=True)
@_lowest
def uniform(
    shape: Shape,
    dtype: DTypeLike | None = None,
    min: Scalar = 0,
    max: Scalar = 1.0,
    seed: int = 0,
    name: str | None = None,
) -> Tensor:
    """Draw evenly from `min` up to `max`. A `seed` other than 0 gives the same numbers on every call.

    `min` is 0 by default, and -1 when answering as 2.x.
    """
    shape = as_new_shape(shape, "uniform")
    return scalar(random.uniform(shape=shape, min=min, max=max, seed=seed, dtype=_inexact(dtype), name=name))


def uniform_random_batch_size_like(
    input: Tensor,
    shape: Sequence[int],
    dtype: DTypeLike = "float32",
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
) -> Tensor:
    """`uniform`, where size number `output_dim_idx` is that of axis `input_dim_idx` of `input`."""
    if not isinstance(shape, list | tuple):
        raise WrongType(f"`shape` must be a list of integers, but got {shape!r}.")
    sizes = {"shape": shape, "input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx}
    return random.uniform_batch_size_like(input, dtype=_inexact(dtype), min=min, max=max, seed=seed, **sizes)


@public(method=False, spread=0, creates=True)
def rand(shape: Shape, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Draw evenly from 0 up to 1."""
    return uniform(shape, dtype, 0.0, 1.0, name=name)


@public(creates=True)
def rand_like(input: Tensor, name: str | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    return rand(_shape_of(input), dtype or input.dtype, name)


@public(method=False, creates=True)
def gaussian(
    shape: Shape,
    mean: complex = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw from a normal distribution. A `seed` other than 0 gives the same numbers on every call."""
    shape = as_new_shape(shape, "gaussian")
    if isinstance(mean, complex):
        return gaussian(shape, 0.0, std, seed, dtype or dtypes.promote(dtypes.default(), dtypes.complex64), name) + mean
    return scalar(random.gaussian(shape=shape, mean=mean, std=std, seed=seed, dtype=_inexact(dtype), name=name))


@public(method=False, spread=0, creates=True)
def randn(shape: Shape, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Draw from the normal distribution with mean 0 and deviation 1."""
    return gaussian(shape, dtype=dtype, name=name)


standard_normal = randn


@public(creates=True)
def randn_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    return randn(_shape_of(x), dtype or x.dtype, name)


@public(method=False)
def normal(
    mean: Any = 0.0, std: Any = 1.0, shape: Shape | None = None, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Draw from normal distributions. If `mean` or `std` is a tensor, it gives the shape, and gradients reach it."""
    like = mean if isinstance(mean, Tensor) else std
    if not isinstance(like, Tensor):
        return into(gaussian(shape, mean, std, name=name), out)  # type: ignore[arg-type]
    if isinstance(std, Tensor) and like is not std:
        std = cast(std, dtypes.FROM_TORCH[like.dtype.torch.to_real()])
        if std.shape != like.shape and math.prod(std.shape) == math.prod(like.shape):
            std = std.reshape(_shape_of(like))
        like = like if like.shape == std.shape else like + std
    return into(randn_like(like, name=name) * std + mean, out)


@public(method=False)
def log_normal(mean: Any = 1.0, std: Any = 2.0, shape: Shape | None = None, name: str | None = None) -> Tensor:
    """Draw numbers whose logarithms are normal with this mean and deviation."""
    return normal(mean, std, shape, name).exp()


def _limits(low: int, high: int | None) -> dict[str, int]:
    low, high = (0, low) if high is None else (low, high)
    if low >= high:
        raise InvalidArgument(f"`low` must be less than `high`, but they are {low} and {high}.")
    return {"low": low, "high": high}


@public(method=False, creates=True)
def randint(
    low: int = 0, high: Any = None, shape: Shape = [1], dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Draw integers from `low` up to but not including `high`, or from 0 up to `low`."""
    if isinstance(high, list | tuple):
        high, shape = None, high
    shape = as_new_shape(shape, "randint")
    chosen = dtypes.int64 if dtype is None else dtypes.as_dtype(dtype)
    if not chosen.is_integer:
        raise WrongType(f"randint makes integers, but `dtype` is {chosen.label}.")
    return scalar(random.randint(**_limits(low, high), shape=shape, dtype=chosen, name=name))


def randint_like(
    x: Tensor, low: int = 0, high: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`randint` with the shape of `x` and by default its type, whatever that is."""
    return cast(randint(low, high, _shape_of(x), name=name), dtype or x.dtype)


@public(method=False, creates=True)
def randperm(n: int, dtype: DTypeLike = "int64", name: str | None = None) -> Tensor:
    """The numbers below `n` in a random order."""
    if not isinstance(n, Tensor) and n < 0:
        raise InvalidArgument(f"`n` must not be negative, but it is {n}.")
    return random.randperm(n=n, dtype=dtype, name=name)


@formerly("x name", ends_with_name)
def bernoulli(x: Tensor, p: float | None = None, name: str | None = None) -> Tensor:
    """1 with the probability in each element of `x`, or with `p` everywhere, and 0 otherwise."""
    return random.bernoulli(x if p is None else full_like(x, p), name=name)


@public(method=False)
def binomial(count: Tensor, prob: Tensor, name: str | None = None) -> Tensor:
    """How many of `count` trials succeed."""
    return random.binomial(*pair(count, prob), name=name)


def poisson(x: Tensor, name: str | None = None) -> Tensor:
    """Draw from the Poisson distribution with each element as the rate."""
    return random.poisson(x, name=name)


def standard_gamma(x: Tensor, name: str | None = None) -> Tensor:
    """Draw from the gamma distribution with each element as the shape, and scale 1."""
    return random.standard_gamma(x, name=name)


def multinomial(
    x: Tensor, num_samples: int = 1, replacement: bool = False, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Draw indices with chances in proportion to the weights in each row."""
    return into(random.multinomial(x, num_samples=num_samples, replacement=replacement, name=name), out)


def _refill(x: Tensor, name: str, draw: Callable[[Tensor], Tensor]) -> Tensor:
    """What was in `x` gets a gradient of zeros."""

    def compute(x: Tensor) -> Tensor:
        drawn = cast(draw(x), x.dtype)
        return drawn if x.stop_gradient else constants.fill(x) + drawn

    with keeping_writes():
        return update(x, compute, name)


@public(aliases={"from": "min", "to": "max"})
@_lowest
def uniform_(x: Tensor, min: float = 0, max: float = 1.0, seed: int = 0, name: str | None = None) -> Tensor:
    """Fill `x` with draws from `min` up to `max`."""
    return _refill(x, "uniform_", lambda x: random.uniform_like(x, min=min, max=max, seed=seed))


def normal_(x: Tensor, mean: complex = 0.0, std: float = 1.0, name: str | None = None) -> Tensor:
    """Fill `x` with draws from a normal distribution."""
    if isinstance(mean, complex):
        return _refill(x, "normal_", lambda x: random.gaussian_like(x, std=std) + mean)
    return _refill(x, "normal_", lambda x: random.gaussian_like(x, mean=mean, std=std))


gaussian_ = normal_


def log_normal_(x: Tensor, mean: float = 1.0, std: float = 2.0, name: str | None = None) -> Tensor:
    """Fill `x` with numbers whose logarithms are normal with this mean and deviation."""
    return _refill(x, "log_normal_", lambda x: random.gaussian_like(x, mean=mean, std=std).exp())


@public(aliases={"lambd": "lam"})
def exponential_(x: Tensor, lam: float = 1.0, name: str | None = None) -> Tensor:
    """Fill `x` with draws from the exponential distribution with the rate `lam`."""
    return _refill(x, "exponential_", lambda x: random.exponential(x, lam=lam))


def bernoulli_(x: Tensor, p: Scalar = 0.5, name: str | None = None) -> Tensor:
    """Fill `x` with 1 with the probability `p`, and with 0 otherwise."""
    return _refill(x, "bernoulli_", lambda x: rand_like(x, dtype=dtypes.float32) < p)


def cauchy_(x: Tensor, loc: Scalar = 0, scale: Scalar = 1, name: str | None = None) -> Tensor:
    """Fill `x` with draws from a Cauchy distribution."""
    return _refill(x, "cauchy_", lambda x: ((rand_like(x) - 0.5) * math.pi).tan() * scale + loc)


def geometric_(x: Tensor, probs: Scalar, name: str | None = None) -> Tensor:
    """Fill `x` with waiting times for a success of this probability. As in Paddle they are not rounded."""
    rate = -(-probs).log1p() if isinstance(probs, Tensor) else -math.log1p(-probs)
    return _refill(x, "geometric_", lambda x: random.exponential(x) / rate)


# Floats hold every integer up to 2 to the power of their digits.
_DIGITS = {"bool": 1, "uint8": 8, "bfloat16": 8, "float16": 11, "float32": 24, "float64": 53, "int64": 62}


def random_(x: Tensor, from_: int = 0, to: int | None = None, *, generator: None = None) -> Tensor:
    """Fill `x` with integers from `from_` up to `to`, or from 0 up to `from_`, or else as far as its type goes."""
    if generator is not None:
        raise Unimplemented("random_ takes no generator.", hint="Call paddle.seed instead.")
    if to is None and not from_:
        to = 2 ** _DIGITS.get(x.dtype.label, 8 * x.dtype.itemsize - 1)
    return _refill(x, "random_", lambda x: randint_like(x, from_, to))
