"""Diagonals, triangles and grids."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle._core.public import into, public
from paddle.tensor._operands import tensor_argument
from paddle.tensor.inplace import in_place
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.ops.creation import constants, copies, ranges
from paddlewheel.ops.indexing import gathering
from paddlewheel.ops.shape import joining, layout
from paddlewheel.values.tensor import Tensor

__all__ = [
    "block_diag", "diag", "diag_embed", "diagflat", "diagonal_scatter", "fill_diagonal_", "fill_diagonal_tensor",
    "fill_diagonal_tensor_", "meshgrid", "tril", "tril_", "tril_indices", "triu", "triu_", "triu_indices",
]  # fmt: skip


def _integer(name: str, value: Any) -> Any:
    if not isinstance(value, int | np.integer | Tensor):
        raise WrongType(f"`{name}` must be an integer, but got {value!r}.")
    return value


def tril(x: Tensor, diagonal: int = 0, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Zero what lies above the given diagonal of the last two axes."""
    return into(ranges.tril_triu(x, diagonal=_integer("diagonal", diagonal), lower=True, name=name), out)


def triu(x: Tensor, diagonal: int = 0, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Zero what lies below the given diagonal of the last two axes."""
    return into(ranges.tril_triu(x, diagonal=_integer("diagonal", diagonal), lower=False, name=name), out)


tril_, triu_ = in_place(tril), in_place(triu)


def _triangle(op: Any, row: int, col: int | None, offset: int, dtype: DTypeLike) -> Tensor:
    col = row if col is None else col
    if min(_integer("row", row), _integer("col", col)) < 0:
        raise WrongType(f"`row` and `col` must not be negative, but they are {row} and {col}.")
    return op(row=row, col=col, offset=_integer("offset", offset), dtype=dtype)


@public(method=False)
def tril_indices(row: int, col: int | None, offset: int = 0, dtype: DTypeLike = "int64") -> Tensor:
    """The rows and the columns of the elements that `tril` keeps."""
    return _triangle(ranges.tril_indices, row, col, offset, dtype)


@public(method=False)
def triu_indices(row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64") -> Tensor:
    """The rows and the columns of the elements that `triu` keeps."""
    return _triangle(ranges.triu_indices, row, col, offset, dtype)


def diag(x: Tensor, offset: int = 0, padding_value: float = 0, name: str | None = None) -> Tensor:
    """The matrix that has the vector `x` as a diagonal, or that diagonal of the matrix `x`."""
    return ranges.diag(x, offset=_integer("offset", offset), padding_value=padding_value, name=name)


def diagflat(x: Tensor, offset: int = 0, name: str | None = None) -> Tensor:
    """The matrix that has all elements of `x` on one diagonal."""
    return diag(layout.flatten(x, start_axis=0, stop_axis=-1), offset, name=name)


def diag_embed(input: Any, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Turn the last axis into the diagonal of a matrix, whose axes become `dim1` and `dim2`."""
    if isinstance(input, np.ndarray):
        input = constants.assign_value(values=input, shape=input.shape, dtype=input.dtype)
    return ranges.diag_embed(input, offset=offset, dim1=dim1, dim2=dim2)


def _fill_diagonal(x: Tensor, value: float, offset: int = 0, wrap: bool = False, name: str | None = None) -> Tensor:
    """Set one diagonal to `value`. With `wrap` it starts again further down a tall matrix."""
    return gathering.fill_diagonal(x, value=value, offset=offset, wrap=wrap, name=name)


_fill_diagonal.__name__ = "fill_diagonal"
fill_diagonal_ = in_place(_fill_diagonal)


def fill_diagonal_tensor(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Tensor:
    """`x` with the diagonal of two axes replaced by `y`, whose last axis runs along it."""
    return gathering.fill_diagonal_tensor(x, y, offset=offset, dim1=dim1, dim2=dim2, name=name)


fill_diagonal_tensor_ = in_place(fill_diagonal_tensor)


def diagonal_scatter(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """`fill_diagonal_tensor`, with the argument names of `diagonal`."""
    return fill_diagonal_tensor(x, y, offset, axis1, axis2, name)


def block_diag(inputs: Sequence[Tensor], name: str | None = None) -> Tensor:
    """The matrix with these blocks along its diagonal. A vector counts as one row."""
    if any(tensor_argument(each, "inputs").ndim > 2 for each in inputs):
        raise InvalidArgument(f"A block can have two axes at most, but the shapes are {[e.shape for e in inputs]}.")
    blocks = [each if each.ndim == 2 else each.reshape([1, -1]) for each in inputs]
    sizes = [[n if n >= 0 else copies.shape(each)[axis] for axis, n in enumerate(each.shape)] for each in blocks]
    widths = [width for _, width in sizes]
    rows = []
    for position, block in enumerate(blocks):
        gaps = (sum(widths[:position]), sum(widths[position + 1 :]))
        left, right = (constants.full(shape=[sizes[position][0], gap], dtype=block.dtype) for gap in gaps)
        rows.append(joining.concat([left, block, right], axis=1))
    return joining.concat(rows, name=name) if rows else constants.full(shape=[1, 0], dtype=dtypes.default())


@public(method=False)
def meshgrid(*args: Any, name: str | None = None, indexing: str | None = None, **kwargs: Any) -> list[Tensor]:
    """One grid for each vector. With `indexing="xy"` the first two axes are exchanged."""
    if kwargs or indexing not in (None, "ij", "xy"):
        raise InvalidArgument(f"meshgrid takes only `indexing`, as 'ij' or 'xy', but got {kwargs or indexing!r}.")
    vectors = list(args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args)
    if indexing != "xy":
        return ranges.meshgrid(vectors, name=name)
    grids = ranges.meshgrid([*reversed(vectors[:2]), *vectors[2:]], name=name)
    return [*reversed(grids[:2]), *grids[2:]]
