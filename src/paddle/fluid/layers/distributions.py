"""The four probability distributions of 1.x. Their parameters are numbers, lists, arrays or tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import paddle
from paddle._core.checks import INT, TENSOR, instance, list_of, require
from paddle.fluid.layers.algebra import reduce_sum
from paddle.fluid.layers.tensor import ARRAY, assign
from paddlewheel.dispatch.replay import choose_mode
from paddlewheel.ops.creation import constants, copies, random
from paddlewheel.ops.math import unary
from paddlewheel.ops.nn import activation
from paddlewheel.values.tensor import Tensor

__all__ = ["Categorical", "MultivariateNormalDiag", "Normal", "Uniform"]

_LISTED = TENSOR | ARRAY | instance("a list", list)
_ANY = _LISTED | instance("a float", float)
_LOG_TWO_PI = math.log(2 * math.pi)


class Distribution:
    def _parameters(self, rule: Any, **given: Any) -> list[Tensor]:
        """The parameters as tensors. Those that are not tensors yet are broadcast to one shape."""
        for name, value in given.items():
            require(rule, value, name, type(self).__name__)
        values = list(given.values())
        choose_mode(*values)
        self._of_numbers = all(isinstance(value, float) for value in values)
        plain = iter(np.broadcast_arrays(*(value for value in values if not isinstance(value, Tensor))))
        return [value if isinstance(value, Tensor) else assign(next(plain).astype("float32")) for value in values]

    def _noise(self, op: Any, shape: Sequence[int], like: Tensor, seed: int, **attrs: Any) -> Tensor:
        require(list_of(INT), shape, "shape", "sample")
        require(INT, seed, "seed", "sample")
        sizes = [copies.shape(like)[axis] if size < 0 else size for axis, size in enumerate(like.shape)]
        return op(shape=[*shape, *([] if self._of_numbers else sizes)], dtype=like.dtype, seed=seed, **attrs)

    def _require_alike(self, other: Any) -> None:
        require(instance(f"a {type(self).__name__}", type(self)), other, "other", "kl_divergence")


class Uniform(Distribution):
    """Equally likely between `low` and `high`."""

    def __init__(self, low: Any, high: Any) -> None:
        self.low, self.high = self._parameters(_ANY, low=low, high=high)

    def sample(self, shape: Sequence[int], seed: int = 0) -> Tensor:
        """Draws whose shape is `shape` followed by that of the parameters."""
        width = self.high - self.low
        return self._noise(random.uniform, shape, width, seed, min=0.0, max=1.0) * width + self.low

    def log_prob(self, value: Tensor) -> Tensor:
        require(TENSOR, value, "value", "log_prob")
        inside = paddle.logical_and(self.low < value, self.high > value)
        return unary.log(inside.astype(value.dtype)) - self.entropy()

    def entropy(self) -> Tensor:
        return unary.log(self.high - self.low)


class Normal(Distribution):
    """The normal distribution with mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: Any, scale: Any) -> None:
        self.loc, self.scale = self._parameters(_ANY, loc=loc, scale=scale)

    def sample(self, shape: Sequence[int], seed: int = 0) -> Tensor:
        """Draws whose shape is `shape` followed by that of the parameters."""
        return self._noise(random.gaussian, shape, self.loc + self.scale, seed) * self.scale + self.loc

    def entropy(self) -> Tensor:
        return unary.log(self.scale + constants.full_like(self.loc)) + (1 + _LOG_TWO_PI) / 2

    def log_prob(self, value: Tensor) -> Tensor:
        require(TENSOR, value, "value", "log_prob")
        return -(unary.square((self.loc - value) / self.scale) + _LOG_TWO_PI) / 2 - unary.log(self.scale)

    def kl_divergence(self, other: Normal) -> Tensor:
        self._require_alike(other)
        ratio = unary.square(self.scale / other.scale)
        return (ratio + unary.square((self.loc - other.loc) / other.scale) - 1 - unary.log(ratio)) / 2


class Categorical(Distribution):
    """Classes along the last axis, with the softmax of `logits` as their probabilities."""

    def __init__(self, logits: Any) -> None:
        (self.logits,) = self._parameters(_LISTED, logits=logits)

    def _expected(self, values: Tensor) -> Tensor:
        return reduce_sum(activation.softmax(self.logits) * values, -1, keep_dim=True)

    def entropy(self) -> Tensor:
        return -self._expected(activation.log_softmax(self.logits))

    def kl_divergence(self, other: Categorical) -> Tensor:
        self._require_alike(other)
        return self._expected(activation.log_softmax(self.logits) - activation.log_softmax(other.logits))


class MultivariateNormalDiag(Distribution):
    """A normal distribution of vectors, whose covariance is the diagonal matrix `scale`."""

    def __init__(self, loc: Any, scale: Any) -> None:
        (self.loc,), (self.scale,) = self._parameters(_LISTED, loc=loc), self._parameters(_LISTED, scale=scale)

    def entropy(self) -> Tensor:
        return reduce_sum(unary.log(paddle.diagonal(self.scale)) + 1 + _LOG_TWO_PI) / 2

    def kl_divergence(self, other: MultivariateNormalDiag) -> Tensor:
        self._require_alike(other)
        own, others = paddle.diagonal(self.scale), paddle.diagonal(other.scale)
        apart = other.loc - self.loc  # As in Paddle, square matrices of means give a matrix.
        return (reduce_sum(own / others - 1 - unary.log(own / others)) + paddle.matmul(apart / others, apart)) / 2
