"""Running totals along an axis, and differences between neighbours. Without an axis, totals run over all elements."""

from __future__ import annotations

from collections.abc import Callable

from paddle._core import dialect
from paddle._core.dialect import scalar
from paddle._core.public import into
from paddle._core.signatures import named
from paddle.tensor._operands import cast, inexact, tensor_argument
from paddle.tensor.inplace import in_place
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import BadChoice, InvalidArgument, WrongType
from paddlewheel.dispatch import CallableOp
from paddlewheel.ops import rules
from paddlewheel.ops.math import reduction, scan
from paddlewheel.ops.shape import joining, layout
from paddlewheel.values.tensor import Tensor

__all__ = [
    "cummax", "cummin", "cumprod", "cumprod_", "cumsum", "cumsum_", "cumulative_trapezoid", "diff", "logcumsumexp",
    "trapezoid",
]  # fmt: skip


def cumsum(
    x: Tensor,
    axis: int | Tensor | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Running sums, in `dtype` if one is given. Since release 3, those of integers are int64."""
    given = tensor_argument(x).dtype
    if dtype is None and not given.is_inexact and (dialect.current.int64_cumsum or given is dtypes.bool_):
        dtype = dtypes.int64
    return scan.cumsum(cast(x, dtype), axis=-1 if axis is None else axis, flatten=axis is None, name=name, out=out)


def logcumsumexp(x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """`log(cumsum(exp(x)))`, without overflow."""
    return scan.logcumsumexp(
        inexact(cast(x, dtype)), axis=-1 if axis is None else axis, flatten=axis is None, name=name
    )


def cumprod(
    x: Tensor,
    dim: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Running products, in `dtype` if one is given."""
    x = layout.reshape(x, shape=[-1]) if dim is None else x
    return scan.cumprod(cast(x, dtype), dim=dim or 0, name=name, out=out)


def _running(op: CallableOp, which: str) -> Callable[..., tuple[Tensor, Tensor]]:
    def function(
        x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
    ) -> tuple[Tensor, Tensor]:
        if dtypes.as_dtype(dtype) not in (dtypes.int32, dtypes.int64):
            raise BadChoice(f"`dtype` must be int32 or int64, but it is {dtype}.")
        return op(layout.reshape(x, shape=[-1]) if axis is None else x, axis=axis or 0, dtype=dtype, name=name)

    return named(function, op.name, f"The {which} element so far, and its latest position.")


cummax, cummin = _running(scan.cummax, "largest"), _running(scan.cummin, "smallest")
cumsum_, cumprod_ = in_place(cumsum, reshapes=True), in_place(cumprod, reshapes=True)


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """All but the first slice along `axis`, and all but the last."""
    before = (slice(None),) * rules.as_axis(axis, x.ndim)
    return x[(*before, slice(1, None))], x[(*before, slice(-1))]


def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Each element less the one before it, taken `n` times, after `prepend` and `append` are joined on."""
    if n < 1:
        raise InvalidArgument(f"`n` must be at least 1, but it is {n}.")
    if prepend is not None or append is not None:
        x = joining.concat([each for each in (prepend, x, append) if each is not None], axis=axis)
    for _ in range(n):
        later, earlier = _neighbours(tensor_argument(x), axis)
        x = later ^ earlier if x.dtype is dtypes.bool_ else later - earlier
    return into(x, out)


def _trapezoids(y: Tensor, x: Tensor | None, dx: float | Tensor | None, axis: int) -> Tensor:
    if not tensor_argument(y, "y").dtype.is_inexact:
        raise WrongType(f"`y` must hold floating-point numbers, but its type is {y.dtype.label}.")
    if x is not None and dx is not None:
        raise InvalidArgument("Give either the points `x` or their spacing `dx`, not both.")
    if getattr(dx, "ndim", 0) > 1 or isinstance(dx, list | tuple):
        raise InvalidArgument("`dx` must be a single number.")
    if x is not None and x.ndim == 1:
        dx = layout.reshape(diff(x), shape=[-1] + [1] * (y.ndim - 1 - rules.as_axis(axis, y.ndim)))
    elif x is not None:
        dx = diff(x, axis=axis)
    later, earlier = _neighbours(y, axis)
    return (later + earlier) * (0.5 if dx is None else dx * 0.5)


def trapezoid(
    y: Tensor, x: Tensor | None = None, dx: float | None = None, axis: int = -1, name: str | None = None
) -> Tensor:
    """The integral of the samples `y`, taken at the points `x` or `dx` apart, by the trapezoid rule."""
    return scalar(reduction.sum(_trapezoids(y, x, dx, axis), axis=axis, name=name))


def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, dx: float | None = None, axis: int = -1, name: str | None = None
) -> Tensor:
    """`trapezoid` up to each sample but the first."""
    return scan.cumsum(_trapezoids(y, x, dx, axis), axis=axis, name=name)
