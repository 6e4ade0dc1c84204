"""Statistics over axes, and histograms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle._core import dialect
from paddle._core.checks import one_of
from paddle._core.dialect import scalar
from paddle._core.public import into, public
from paddle._core.signatures import formerly
from paddle.tensor import creation
from paddle.tensor._operands import Axis, cast, ends_with_name, from_array, inexact, tensor_argument
from paddle.tensor.reduction import mean as mean
from paddlewheel.core import dtypes
from paddlewheel.core.errors import BadChoice, InvalidArgument, WrongType
from paddlewheel.dispatch import CallableOp
from paddlewheel.ops import rules
from paddlewheel.ops.creation import copies
from paddlewheel.ops.math import statistics, unary
from paddlewheel.values.tensor import Tensor

__all__ = [
    "bincount", "histogram", "histogram_bin_edges", "histogramdd", "median", "nanmedian", "nanquantile", "quantile",
    "std", "var",
]  # fmt: skip


def _variance_of_integers(x: Tensor, axis: Axis, keepdim: bool, correction: float, name: str | None) -> Tensor:
    wide = cast(x, dtypes.float64)
    squares = (wide - wide.mean(axis, True).trunc()).square()
    count = creation.ones_like(squares).sum(axis, keepdim=keepdim)
    variance = squares.sum(axis, keepdim=keepdim) / (count - correction).clip(min=1e-30)
    return copies.cast(variance, dtype=x.dtype, source=variance.dtype, name=name)


@formerly("x axis unbiased keepdim name", defaults={"unbiased": True})
def var(
    x: Tensor,
    axis: Axis = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    correction: float = 1,
    out: Tensor | None = None,
) -> Tensor:
    """The variance: the sum of squared deviations over their count less `correction`, which
    `unbiased` sets to 1 or 0. In 3.x, the mean and the variance of int32 and int64 are cut to integers.
    """
    if unbiased is not None:
        if correction != 1:
            raise InvalidArgument("Give either `unbiased` or `correction`, not both.")
        correction = int(unbiased)
    axis = () if axis is None else axis
    if dialect.current.integer_variance and tensor_argument(x).dtype in (dtypes.int32, dtypes.int64):
        return scalar(into(_variance_of_integers(x, axis, keepdim, correction, name), out))
    return scalar(statistics.var(inexact(x), axis=axis, keepdim=keepdim, correction=correction, name=name, out=out))


def std(x: Tensor, axis: Axis = None, unbiased: bool = True, keepdim: bool = False, name: str | None = None) -> Tensor:
    """The standard deviation, which is the root of `var`."""
    return unary.sqrt(inexact(var(x, axis, unbiased, keepdim)), name=name)


def _distinct_axes(x: Tensor, axis: Any) -> tuple[int, ...]:
    axis = axis.tolist() if isinstance(axis, Tensor | np.ndarray | np.integer) else axis
    axes = () if axis is None else tuple(axis) if isinstance(axis, list | tuple) else (axis,)
    if not all(isinstance(each, int) for each in axes) or len({rules.as_axis(k, x.ndim) for k in axes}) < len(axes):
        raise InvalidArgument(f"`axis` must be None, an integer or a list of different integers, but it is {axis!r}.")
    return axes


def _median(op: CallableOp, x: Tensor, axis: Axis, keepdim: bool, mode: str, name: str | None) -> Any:
    one_of(mode, ("avg", "min"), "mode")
    axes = _distinct_axes(x, axis)
    middle, positions = op(x, axis=axes, keepdim=keepdim, mode=mode, name=name)
    return (scalar(middle), scalar(positions[..., 0])) if mode == "min" and len(axes) == 1 else scalar(middle)


def median_by_dim(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """PyTorch's `median`: the lower middle element, with its position along `dim`."""
    return median(input, dim, keepdim, mode="avg" if dim is None else "min")


@public(by_dim=median_by_dim)
@formerly("x axis keepdim name")
def median(
    x: Tensor,
    axis: Axis = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Any:
    """The middle element. Of two, "avg" takes their mean; "min" takes the lower, with its position along `axis`."""
    x = inexact(x) if mode == "avg" else tensor_argument(x)
    return into(_median(statistics.median, x, axis, keepdim, mode, name), out)


@formerly("x axis keepdim name")
def nanmedian(x: Tensor, axis: Axis = None, keepdim: bool = False, mode: str = "avg", name: str | None = None) -> Any:
    """`median` of the elements that are not NaN."""
    return _median(statistics.nanmedian, tensor_argument(x), axis, keepdim, mode, name)


def _quantile(x: Tensor, q: Any, axis: Axis, keepdim: bool, interpolation: str, **settings: Any) -> Tensor:
    one_of(interpolation, ("linear", "lower", "higher", "nearest", "midpoint"), "interpolation")
    x = cast(tensor_argument(x), dtypes.float64) if dialect.current.float64_quantile else inexact(x)
    if not isinstance(q, Tensor):
        if not isinstance(q, int | float | list | tuple):
            raise WrongType(f"`q` must be a number, a list of them or a tensor, but got {type(q).__name__}.")
        fractions = list(q) if isinstance(q, list | tuple) else [q]
        if not fractions or not all(0 <= each <= 1 for each in fractions):
            raise InvalidArgument(f"`q` must hold numbers from 0 to 1, but it is {q}.")
        q = from_array(x, fractions, dtypes.float64)
    q = q.reshape([]) if list(q.shape) == [1] else q
    axes = _distinct_axes(x, axis)
    return scalar(statistics.quantile(x, q, axis=axes, keepdim=keepdim, interpolation=interpolation, **settings))


def quantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: Axis = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The value below which the fraction `q` of the elements lies. Several fractions add an axis in front."""
    return _quantile(x, q, axis, keepdim, interpolation, name=name, out=out)


def nanquantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: Axis = None,
    keepdim: bool = False,
    interpolation: str = "linear",
) -> Tensor:
    """`quantile` of the elements that are not NaN."""
    return _quantile(x, q, axis, keepdim, interpolation, skip_nan=True)


@formerly("input bins min max name", ends_with_name)
def histogram(
    input: Tensor,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    weight: Tensor | None = None,
    density: bool = False,
    name: str | None = None,
) -> Tensor:
    """Count elements in bins of equal width from `min` to `max`, or over their own range if both are 0."""
    if isinstance(bins, int) and bins < 1:
        raise InvalidArgument(f"`bins` must be at least 1, but it is {bins}.")
    if isinstance(min, int | float) and isinstance(max, int | float) and not -math.inf < min <= max < math.inf:
        raise BadChoice(f"The range must be finite and ascending, but it is [{min}, {max}].")
    return statistics.histogram(input, weight, bins=bins, min=min, max=max, density=density, name=name)


def histogram_bin_edges(
    input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0, name: str | None = None
) -> Tensor:
    """The edges of the bins of `histogram`."""
    return statistics.histogram_bin_edges(input, bins=bins, min=min, max=max, name=name)


def histogramdd(
    x: Tensor,
    bins: int | Sequence[int] | Sequence[Tensor] = 10,
    ranges: Sequence[float] | None = None,
    density: bool = False,
    weights: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """Count the points along the last axis of `x` in a grid, given by counts or edges. Returns counts and edges."""
    given: list[Any] = [bins] * x.shape[-1] if isinstance(bins, int) else list(bins)
    if isinstance(given[0], Tensor):
        return statistics.histogramdd(x, weights, given, density=density, name=name)
    return statistics.histogramdd(x, weights, bins=given, ranges=ranges or (), density=density, name=name)


def bincount(x: Tensor, weights: Tensor | None = None, minlength: int = 0, name: str | None = None) -> Tensor:
    """How often each whole number from 0 occurs in the vector `x`, or the sum of its `weights`."""
    if not tensor_argument(x).dtype.is_integer:
        raise WrongType(f"`x` must hold integers, but its type is {x.dtype.label}.")
    return statistics.bincount(x, weights, minlength=minlength, name=name)
