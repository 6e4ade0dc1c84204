"""Sums, products and extremes over axes. `axis` is one axis or several; None or an empty list means all."""

from __future__ import annotations

from collections.abc import Callable

from paddle._core import dialect
from paddle._core.dialect import scalar
from paddle._core.signatures import formerly, named
from paddle.tensor._operands import Axis, cast, ends_with_name, inexact, tensor_argument
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.dispatch import CallableOp
from paddlewheel.ops.math import reduction, unary
from paddlewheel.values.tensor import Tensor

__all__ = [
    "all", "amax", "amin", "any", "count_nonzero", "logsumexp", "max", "mean", "min", "nanmean", "nansum", "prod",
    "reduce_as", "sum",
]  # fmt: skip

_SUM_TYPES = {dtypes.bool_: dtypes.int64, dtypes.int32: dtypes.int64}


def sum(
    x: Tensor,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Add up elements, in `dtype` if one is given. Bools and int32 give int64."""
    if dtype is None:
        dtype = _SUM_TYPES.get(getattr(x, "dtype", None))  # type: ignore[arg-type]
    elif type(dtype) is bool:  # PyTorch's order, which 3.x accepts too.
        return sum(x, axis, keepdim or None, dtype, name, out=out)
    elif tensor_argument(x).dtype.is_inexact and not dtypes.as_dtype(dtype).is_inexact:
        x = cast(x, dtype)
    return scalar(
        reduction.sum.entry(x, axis=() if axis is None else axis, keepdim=keepdim, dtype=dtype, name=name, out=out)
    )


def mean(
    x: Tensor,
    axis: Axis = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The average of elements, in `dtype` if one is given. That of integers is cut to an integer."""
    x = x if dtype is None else cast(x, dtype)
    return scalar(reduction.mean.entry(x, axis=() if axis is None else axis, keepdim=keepdim, name=name, out=out))


@formerly("x axis keepdim dtype name", ends_with_name)
def prod(
    x: Tensor,
    axis: Axis = None,
    keepdim: bool = False,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Multiply elements, in `dtype` if one is given."""
    return scalar(
        reduction.prod(cast(x, dtype), axis=() if axis is None else axis, keepdim=keepdim, name=name, out=out)
    )


def _over_axes(op: CallableOp, called: str, doc: str, unshared: CallableOp | None = None) -> Callable[..., Tensor]:
    def function(
        x: Tensor, axis: Axis = None, keepdim: bool = False, name: str | None = None, *, out: Tensor | None = None
    ) -> Tensor:
        chosen = op if unshared is None or dialect.current.ties_share_gradient else unshared
        return scalar(chosen(x, axis=() if axis is None else axis, keepdim=keepdim, name=name, out=out))

    return named(function, called, doc)


_TIES = "Equal ones share the gradient; up to release 2.6 each gets all of it."
max = _over_axes(reduction.amax, "max", f"The largest element. {_TIES}", reduction.max)
min = _over_axes(reduction.amin, "min", f"The smallest element. {_TIES}", reduction.min)
amax = _over_axes(reduction.amax, "amax", "The largest element. Equal ones share the gradient.")
amin = _over_axes(reduction.amin, "amin", "The smallest element. Equal ones share the gradient.")
all = _over_axes(reduction.all, "all", "Whether no element is zero.")
any = _over_axes(reduction.any, "any", "Whether some element is not zero.")
logsumexp = _over_axes(reduction.logsumexp, "logsumexp", "`log(sum(exp(x)))`, without overflow.")


def nansum(
    x: Tensor, axis: Axis = None, dtype: DTypeLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """`sum`, with NaN counted as zero."""
    return sum(unary.isnan(x).where(0, x), axis, dtype, keepdim, name)


def nanmean(x: Tensor, axis: Axis = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """The average of the elements that are not NaN."""
    x = inexact(x)
    return nansum(x, axis, None, keepdim, name) / cast(sum(~unary.isnan(x), axis, None, keepdim), x.dtype)


def count_nonzero(x: Tensor, axis: Axis = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """How many elements are not zero."""
    return sum(cast(tensor_argument(x), dtypes.bool_), axis, None, keepdim, name)


def reduce_as(x: Tensor, target: Tensor, name: str | None = None) -> Tensor:
    """Sum `x` to the shape of `target`, which undoes broadcasting."""
    return reduction.reduce_as(cast(x, _SUM_TYPES.get(tensor_argument(x).dtype)), target, name=name)
