"""Functions of one sparse tensor. Its layout is kept."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import paddle
from paddle._core.signatures import named
from paddle.sparse.creation import SparseTensor, unravel
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument, of_type
from paddlewheel.ops.rules import as_axis
from paddlewheel.values.tensor import Tensor

__all__ = [
    "abs", "asin", "asinh", "atan", "atanh", "cast", "coalesce", "deg2rad", "expm1",
    "isnan", "log1p", "neg", "pca_lowrank", "pow", "rad2deg", "reshape", "sin", "sinh", "slice", "sqrt",
    "square", "sum", "tan", "tanh", "transpose",
]  # fmt: skip


def checked(x: Any, name: str = "x") -> SparseTensor:
    """`x` with each place only once, as a function of its values needs."""
    return of_type(x, SparseTensor, "a sparse tensor", name).coalesce()


def by_elements(x: Any, name: str = "x") -> SparseTensor:
    """`x` with single numbers as its values, not dense blocks."""
    return checked(x.to_sparse_coo(x.ndim) if checked(x, name).dense_dim() else x)


def _on_values(dense: Callable[[Tensor], Tensor]) -> Callable[..., SparseTensor]:
    def function(x: SparseTensor, name: str | None = None) -> SparseTensor:
        x = checked(x)
        return x._with(dense(x.values()))

    return named(function, dense.__name__, f"`paddle.{dense.__name__}` of the elements that are kept.")


sin, tan, asin, atan = map(_on_values, (paddle.sin, paddle.tan, paddle.asin, paddle.atan))
sinh, tanh, asinh, atanh = map(_on_values, (paddle.sinh, paddle.tanh, paddle.asinh, paddle.atanh))
sqrt, square, log1p, expm1 = map(_on_values, (paddle.sqrt, paddle.square, paddle.log1p, paddle.expm1))
abs, neg, isnan = map(_on_values, (paddle.abs, paddle.neg, paddle.isnan))
deg2rad, rad2deg = map(_on_values, (paddle.deg2rad, paddle.rad2deg))


def pow(x: SparseTensor, factor: float, name: str | None = None) -> SparseTensor:
    """The elements that are kept, to the power `factor`."""
    x = checked(x)
    return x._with(x.values().pow(factor))


def coalesce(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """`x` with its places in order, and the values of a repeated place added up."""
    return checked(x)


def cast(
    x: SparseTensor, index_dtype: DTypeLike | None = None, value_dtype: DTypeLike | None = None, name: str | None = None
) -> SparseTensor:
    """`x` with other types for its indices, its values or both."""
    x = checked(x)
    indices = x._indices.astype(index_dtype or x._indices.dtype)
    return SparseTensor(indices, x.values().astype(value_dtype or x.dtype), x.shape, x._compressed)


def rebuilt(like: SparseTensor, indices: Tensor, values: Tensor, shape: Sequence[int]) -> SparseTensor:
    return SparseTensor(indices, values, shape, like._compressed and len(shape) in (2, 3)).coalesce()


def transpose(x: SparseTensor, perm: Sequence[int], name: str | None = None) -> SparseTensor:
    """Reorder the axes."""
    x = by_elements(x)
    axes = [as_axis(axis, x.ndim) for axis in perm]
    if sorted(axes) != list(range(x.ndim)):
        raise InvalidArgument(f"`perm` must name each of the {x.ndim} axes once, but it is {list(perm)}.")
    return rebuilt(x, x._indices[axes], x.values(), [x.shape[axis] for axis in axes])


def reshape(x: SparseTensor, shape: Sequence[int], name: str | None = None) -> SparseTensor:
    """The same elements in another shape. A size of 0 is copied, and one of -1 follows from the others."""
    x = by_elements(x)
    sizes = [size or x.shape[axis] for axis, size in enumerate(shape)]
    sizes = [size if size != -1 else math.prod(x.shape) // -math.prod(sizes) for size in sizes]
    if math.prod(sizes) != math.prod(x.shape) or min(sizes) < 0:
        raise InvalidArgument(f"The shape {x.shape} cannot become {list(shape)}.")
    return rebuilt(x, unravel(x._keys(), sizes), x.values(), sizes)


def slice(
    x: SparseTensor, axes: Sequence[int], starts: Sequence[int], ends: Sequence[int], name: str | None = None
) -> SparseTensor:
    """The part from `starts` up to `ends` along `axes`."""
    x = by_elements(x)
    spans = [range(size) for size in x.shape]
    for axis, start, end in zip(axes, starts, ends, strict=True):
        spans[int(axis)] = spans[int(axis)][int(start) : int(end)]
    moved = x._indices - paddle.to_tensor([[span.start] for span in spans], place=x.place)
    sizes = [len(span) for span in spans]
    kept = ((moved >= 0) & (moved < paddle.to_tensor(sizes, place=x.place).unsqueeze(1))).all(0)
    return rebuilt(x, moved[:, kept], x.values()[kept], sizes)


def sum(
    x: SparseTensor,
    axis: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """Add up elements over some axes, or all.

    As in Paddle, the result keeps at least one of the sparse axes, and compressed rows keep all.
    """
    sparse_axes, x = set(range(checked(x).sparse_dim())), by_elements(x)
    axes = {as_axis(each, x.ndim) for each in ([axis] if isinstance(axis, int) else axis or range(x.ndim))}
    dropped = set() if keepdim or x._compressed else axes - {0} if sparse_axes <= axes else axes
    kept = [each for each in range(x.ndim) if each not in dropped]
    indices = paddle.stack([x._indices[each] * int(each not in axes) for each in kept])
    values = x.values().unsqueeze(1).sum(1, dtype)
    return rebuilt(x, indices, values, [1 if each in axes else x.shape[each] for each in kept])


def pca_lowrank(
    x: SparseTensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`paddle.linalg.pca_lowrank` of the dense form of `x`."""
    return paddle.linalg.pca_lowrank(checked(x).coalesce().to_dense(), q, center, niter, name)
