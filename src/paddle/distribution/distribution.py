"""What all distributions share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import paddle
from paddle.tensor._operands import cast
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, Unimplemented, WrongType, of_type
from paddlewheel.values.tensor import Tensor

Shape = Sequence[int]
Divergence = Callable[[Any, Any], Tensor]

_DIVERGENCES: dict[tuple[type, type], Divergence] = {}


class NoDivergence(Unimplemented, WrongType):
    """Paddle's function raises the one kind of error for two unlike distributions, and its methods the other."""


def parameters(*values: Any) -> list[Tensor]:
    """Numbers, lists, arrays and tensors as tensors of one floating type and one shape."""
    for value in values:
        if not isinstance(value, Tensor | int | float | complex | list | tuple | np.ndarray | np.generic):
            raise WrongType(f"A parameter must be a number, a list, an array or a tensor, but got {value!r}.")
    given = [dtypes.as_dtype(each.dtype) for each in values if isinstance(each, Tensor | np.ndarray)]
    dtype = functools.reduce(dtypes.promote, [each for each in given if each.is_inexact] or [dtypes.default()])
    tensors = [cast(each if isinstance(each, Tensor) else paddle.to_tensor(np.asarray(each)), dtype) for each in values]
    return tensors if all(each.shape == tensors[0].shape for each in tensors) else paddle.broadcast_tensors(tensors)


def sample_shape(shape: Shape, like: Tensor) -> list[Any]:
    """`shape` and then that of `like`, whose sizes a program may know only when it runs."""
    shape = shape.tolist() if isinstance(shape, np.ndarray | Tensor) else shape
    of_type(shape, list | tuple, "a list of integers", "shape")
    return [*shape, *(size if size >= 0 else paddle.shape(like)[axis] for axis, size in enumerate(like.shape))]


def repeated(shape: Shape, x: Tensor) -> Tensor:
    return x.expand(sample_shape(shape, x)) if len(shape) else x


def open_uniform(shape: Shape, like: Tensor) -> Tensor:
    """Uniform numbers that are neither 0 nor 1, so that their logarithms are finite."""
    return paddle.rand(sample_shape(shape, like), like.dtype).clip(paddle.finfo(like.dtype).tiny)


def inside_unit(probs: Tensor) -> Tensor:
    margin = paddle.finfo(probs.dtype).eps
    return probs.clip(margin, 1 - margin)


def times_log(factor: Tensor, x: Tensor) -> Tensor:
    """`factor * log(x)`, which is 0 where the factor is."""
    return paddle.where(factor.astype("bool") | x.astype("bool"), x, 1.0).log().multiply(factor)


def summed(x: Tensor, axes: int) -> Tensor:
    """The sum over the last few axes."""
    return x.sum(list(range(-axes, 0))) if axes > 0 else x


class Distribution:
    """A batch of distributions. A sample has the shape asked for, then `batch_shape`, then `event_shape`."""

    def __init__(self, batch_shape: Shape = (), event_shape: Shape = ()) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)

    def _lacks(self, what: str) -> Exception:
        return Unimplemented(f"{type(self).__name__} has no `{what}`.")

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._batch_shape

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self._event_shape

    @property
    def mean(self) -> Tensor:
        raise self._lacks("mean")

    @property
    def variance(self) -> Tensor:
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def sample(self, shape: Shape = []) -> Tensor:
        """Draw values, through which no gradient flows."""
        return self.rsample(shape).detach()

    def rsample(self, shape: Shape = []) -> Tensor:
        """Draw values as a differentiable function of the parameters."""
        raise self._lacks("rsample")

    def entropy(self) -> Tensor:
        raise self._lacks("entropy")

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density or the probability of `value`."""
        raise self._lacks("log_prob")

    def prob(self, value: Tensor) -> Tensor:
        return self.log_prob(value).exp()

    def probs(self, value: Tensor) -> Tensor:
        """The older name of `prob`. Where the parameter is called `probs`, this is the parameter."""
        return self.prob(value)

    def kl_divergence(self, other: Distribution) -> Tensor:
        return kl_divergence(self, other)

    def _extend_shape(self, sample_shape: Shape) -> tuple[int, ...]:
        return (*sample_shape, *self._batch_shape, *self._event_shape)


class ExponentialFamily(Distribution):
    """A subclass that gives its natural parameters and log-normalizer gets its entropy and divergence from them."""

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        raise self._lacks("_natural_parameters")

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        raise self._lacks("_log_normalizer")

    @property
    def _mean_carrier_measure(self) -> Any:
        raise self._lacks("_mean_carrier_measure")

    def _tangent(self, at: Sequence[Tensor | float]) -> Tensor:
        """The log-normalizer's tangent plane at this distribution, evaluated at other natural parameters."""
        natural = [each.clone() for each in self._natural_parameters]
        for each in natural:
            each.stop_gradient = False
        value = self._log_normalizer(*natural)
        if paddle.in_dynamic_mode():
            slopes = paddle.grad(value, natural, create_graph=True)
        else:
            slopes = paddle.static.gradients(value, natural)
        rises = (slope * (there - here) for slope, there, here in zip(slopes, at, natural, strict=True))
        return sum((summed(rise, len(self.event_shape)) for rise in rises), value)

    def entropy(self) -> Tensor:
        return self._tangent([0.0] * len(self._natural_parameters)) - self._mean_carrier_measure


def register_kl(cls_p: type, cls_q: type) -> Callable[[Divergence], Divergence]:
    """A decorator that makes a function the `kl_divergence` of these two classes and their subclasses."""
    if not issubclass(cls_p, Distribution) or not issubclass(cls_q, Distribution):
        raise WrongType(f"Expected two subclasses of Distribution, but got {cls_p} and {cls_q}.")

    def register(function: Divergence) -> Divergence:
        _DIVERGENCES[cls_p, cls_q] = function
        return function

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The Kullback-Leibler divergence of `p` from `q`, by the function registered for their nearest classes."""
    known = (_DIVERGENCES.get((first, second)) for first in type(p).__mro__ for second in type(q).__mro__)
    function = next(filter(None, known), None)
    if function is None:
        raise NoDivergence(
            f"There is no divergence of {type(p).__name__} from {type(q).__name__}.", hint="Add one with register_kl."
        )
    return function(p, q)


def require(condition: Tensor, what: str) -> None:
    """Check parameters that have values. A program's variables have none yet."""
    if paddle.in_dynamic_mode() and not condition.all():
        raise InvalidArgument(what)
