"""Random tensors. A `seed` other than 0 gives the same numbers on every run."""

from __future__ import annotations

import weakref
from collections.abc import Sequence

import paddle
from paddle._core import dialect
from paddle._core.checks import FLOAT_TYPE, FLOATS, INDEX_TYPE, INT, INTS, TENSOR, list_of, one_of
from paddle._core.fluid_calls import layer
from paddle.fluid.layers.tensor import ARRAY, Shape, settled
from paddle.nn.layer.last_mode import last_mode
from paddle.tensor import random as modern
from paddlewheel.core import randomness
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.op_types import call
from paddlewheel.ir import Program
from paddlewheel.ops.creation import random
from paddlewheel.ops.nn import dropout as dropping
from paddlewheel.schema import registry
from paddlewheel.values.tensor import Tensor

__all__ = [
    "dropout", "gaussian_random", "gaussian_random_batch_size_like", "randint", "randn", "random_crop", "randperm",
    "sampling_id", "uniform_random", "uniform_random_batch_size_like",
]  # fmt: skip

_seeded: weakref.WeakSet[Program] = weakref.WeakSet()


def dropped(
    x: Tensor, p: float | Tensor, is_test: bool, seed: int | None, kind: str, name: str | None = None
) -> Tensor:
    one_of(kind, ("downgrade_in_infer", "upscale_in_train"), "dropout_implementation")
    attrs = {"is_test": is_test, "mode": kind, "seed": seed or 0, "fix_seed": seed is not None}
    return dropping.dropout(x, None, p=p, name=name, **attrs)[0]


@layer(x=FLOATS)
@dialect.default("is_test", lambda: None if dialect.current.is_test_decides else False)
def dropout(
    x: Tensor,
    dropout_prob: float | Tensor,
    is_test: bool | None = False,
    seed: int | None = None,
    name: str | None = None,
    dropout_implementation: str = "downgrade_in_infer",
) -> Tensor:
    """Zero elements at random. By default tests scale down; "upscale_in_train" scales up in training instead.

    In eager mode it follows the last `train()` or `eval()` of any layer, and the default program's `random_seed`.
    As 1.8, it there ignores `is_test` and tests under `no_grad`. As 2.x, an `is_test` that is given decides.
    """
    if not mode.is_static() and (program := mode.main_program()).random_seed and program not in _seeded:
        _seeded.add(program)
        randomness.seed(program.random_seed)
    if mode.is_static() and not mode.is_capturing():
        is_test = bool(is_test)
    elif dialect.current.no_grad_tests:
        is_test = not (last_mode.training and paddle.is_grad_enabled())
    elif is_test is None or not dialect.current.is_test_decides:
        is_test = bool(is_test) or not last_mode.training
    return dropped(x, dropout_prob, is_test, seed, dropout_implementation, name)


@layer(shape=INTS | ARRAY, dtype=FLOAT_TYPE)
def uniform_random(
    shape: Shape,
    dtype: DTypeLike = "float32",
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    name: str | None = None,
) -> Tensor:
    """Draw uniformly from `min` up to `max`."""
    return random.uniform(shape=shape, dtype=dtype, min=min, max=max, seed=seed, name=name)


@layer(shape=INTS | ARRAY, dtype=FLOAT_TYPE)
def gaussian_random(
    shape: Shape,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> Tensor:
    """Draw from a normal distribution."""
    return random.gaussian(shape=shape, dtype=dtype, mean=mean, std=std, seed=seed, name=name)


_like_a_batch = layer(input=TENSOR, shape=list_of(INT), dtype=FLOAT_TYPE)
uniform_random_batch_size_like = _like_a_batch(modern.uniform_random_batch_size_like)


@_like_a_batch
def gaussian_random_batch_size_like(
    input: Tensor,
    shape: Sequence[int],
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """As `gaussian_random`, with one size taken from `input`."""
    sizes = {"shape": shape, "input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx}
    return random.gaussian_batch_size_like(input, dtype=dtype, mean=mean, std=std, seed=seed, **sizes)


@layer(x=FLOATS)
def sampling_id(x: Tensor, min: float = 0.0, max: float = 1.0, seed: int = 0, dtype: DTypeLike = "float32") -> Tensor:
    """Draw one column of each row of probabilities. As in Paddle the result is int64, whatever `dtype` says."""
    return random.sampling_id(x, min=min, max=max, seed=seed)


@layer(x=TENSOR, shape=list_of(INT), seed=INT)
def random_crop(x: Tensor, shape: Sequence[int], seed: int | None = None) -> Tensor:
    """Cut the last axes down to `shape`, at another place for each sample."""
    return random.random_crop(x, shape=shape, seed=seed or 0)


@layer(shape=INTS, dtype=INDEX_TYPE)
def randint(
    low: int,
    high: int | None = None,
    shape: Shape | None = None,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    stop_gradient: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> Tensor:
    """Draw integers from `low` up to `high`, or from 0 up to `low`."""
    low, high = (0, low) if high is None else (low, high)
    attrs = {"low": low, "high": high, "dtype": dtype or "int64", "seed": seed}
    with mode.named("randint", name):
        drawn = registry.lookup("randint")[0](shape=[1] if shape is None else shape, **attrs)  # type: ignore[operator]
    return settled(drawn, out, device, stop_gradient)


@layer(shape=INTS, dtype=FLOAT_TYPE)
def randn(
    shape: Shape,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Tensor:
    """Draw from the standard normal distribution."""
    return settled(random.gaussian(shape=shape, dtype=dtype or "float32", name=name), out, device, stop_gradient)


@layer(dtype=INDEX_TYPE)
def randperm(
    n: int,
    out: Tensor | None = None,
    dtype: DTypeLike = "int64",
    device: str | None = None,
    stop_gradient: bool = True,
    seed: int = 0,
) -> Tensor:
    """The numbers below `n` in random order."""
    return settled(call("randperm", {}, {"n": n, "dtype": dtype, "seed": seed})["Out"], out, device, stop_gradient)
