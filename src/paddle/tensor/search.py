"""Finding, ordering and picking elements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from paddle._core import dialect
from paddle._core.checks import one_of
from paddle._core.dialect import scalar
from paddle._core.public import into, public
from paddle._core.signatures import formerly, named
from paddle.tensor._operands import Operand, cast, constant, pair, tensor_argument, type_with_number
from paddle.tensor.inplace import update
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, DTypeLike
from paddlewheel.core.errors import InvalidArgument, Unimplemented, WrongType
from paddlewheel.dispatch import CallableOp
from paddlewheel.ops.indexing import search
from paddlewheel.values.tensor import Tensor

__all__ = [
    "argmax", "argmin", "argsort", "argwhere", "bucketize", "index_sample", "index_select", "isin", "kthvalue",
    "masked_select", "mode", "msort", "multiplex", "nonzero", "searchsorted", "sort", "take", "top_p_sampling",
    "topk", "where", "where_",
]  # fmt: skip


class _Found(NamedTuple):
    values: Tensor
    indices: Tensor


def _index_type(dtype: DTypeLike | None) -> DType:
    if dtype is None:
        raise InvalidArgument("`dtype` must be int32 or int64, but it is None.")
    if not (chosen := dtypes.as_dtype(dtype)).is_integer:
        raise WrongType(f"`dtype` must be int32 or int64, but it is {chosen.label}.")
    return chosen


def _position(op: CallableOp, which: str) -> Callable[..., Tensor]:
    def function(
        x: Tensor,
        axis: int | Tensor | None = None,
        keepdim: bool = False,
        dtype: DTypeLike = "int64",
        name: str | None = None,
    ) -> Tensor:
        flatten = axis is None
        return scalar(
            op(x, axis=0 if flatten else axis, keepdims=keepdim, flatten=flatten, dtype=_index_type(dtype), name=name)
        )

    doc = f"The first position of the {which} element along `axis`, or in the flattened tensor."
    return named(function, op.name, doc)


argmax, argmin = _position(search.argmax, "largest"), _position(search.argmin, "smallest")


@formerly("x axis descending name")
def argsort(
    x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False, name: str | None = None
) -> Tensor:
    """The positions that would sort `x` along `axis`. Equal elements keep their order, whatever `stable` says."""
    return search.argsort(x, axis=axis, descending=descending, name=name)[1]


@formerly("x axis descending name")
def sort(x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False, name: str | None = None) -> Tensor:
    """`x` sorted along `axis`, with NaN as the largest. Equal elements keep their order, whatever `stable` says."""
    return search.argsort(x, axis=axis, descending=descending, name=name)[0]


def msort(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Sort along the first axis."""
    return into(sort(input, 0), out)


def topk(
    x: Tensor,
    k: int | Tensor,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
    *,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest elements along `axis`, by default the last, and their positions."""
    axis = -1 if axis is None else axis
    return _Found(*search.topk(x, k=k, axis=axis, largest=largest, sorted=sorted, name=name, out=out))


def kthvalue(
    x: Tensor, k: int, axis: int | None = None, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The `k`th smallest element along `axis`, counting from 1, and its position."""
    return _Found(*map(scalar, search.kthvalue(x, k=k, axis=-1 if axis is None else axis, keepdim=keepdim, name=name)))


def mode(x: Tensor, axis: int = -1, keepdim: bool = False, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The smallest of the most frequent elements along `axis`, and its last position."""
    return _Found(*map(scalar, search.mode(x, axis=axis, keepdim=keepdim, name=name)))


def nonzero(x: Tensor, as_tuple: bool = False, *, out: Tensor | None = None) -> Any:
    """The position of each element that is not zero, as one row, or with `as_tuple` as one tensor for each axis.

    Up to release 2.6 those tensors are columns.
    """
    rows = search.nonzero(x, out=out)
    if not as_tuple:
        return rows
    columns = dialect.current.nonzero_columns
    return tuple(rows[:, axis : axis + 1] if columns else rows[:, axis] for axis in range(x.ndim))


def argwhere(input: Tensor) -> Tensor:
    """The position of each element that is not zero, as one row."""
    return search.nonzero(input)


@public(aliases={"input": "x", "other": "y"})
def where(
    condition: Tensor,
    x: Operand | None = None,
    y: Operand | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Any:
    """`x` where `condition` holds and `y` elsewhere; all three broadcast. Alone, it is `nonzero` as a tuple."""
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise InvalidArgument("`x` and `y` must be given together, or both left out.")
    condition = cast(tensor_argument(condition, "condition"), dtypes.bool_)
    if isinstance(x, int | float) and isinstance(y, int | float):
        floats = isinstance(x, float) or isinstance(y, float)
        inexact_type = dtypes.float64 if dialect.current.float64_where else dtypes.default()
        x = constant(condition, x, inexact_type if floats else type_with_number(dtypes.bool_, x))
    return search.broadcast_where(condition, *pair(x, y), name=name, out=out)


@public(aliases={"input": "x", "other": "y"})
def where_(condition: Tensor, x: Tensor | None = None, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """`where`, with the result written into `x`, which is returned."""
    if not isinstance(x, Tensor) or not isinstance(y, Tensor):
        raise InvalidArgument("`x` and `y` must both be tensors for the result to be written in place.")
    return update(x, lambda x: where(condition, x, y, name), "where_")


def masked_select(x: Tensor, mask: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """A vector of the elements at which `mask`, which broadcasts with `x`, is true."""
    return search.masked_select(x, mask, name=name, out=out)


def index_select(
    x: Tensor, index: Tensor, axis: int = 0, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The slices of `x` along `axis` at the positions in the vector `index`."""
    if isinstance(axis, Tensor) and isinstance(index, int):  # PyTorch's order, which 3.x accepts too.
        index, axis = axis, index
    if isinstance(index, Tensor) and not index.ndim:
        index = index.reshape([1])
    return search.index_select(x, index, axis=axis, name=name, out=out)


def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """From each row of the matrix `x`, the elements that the same row of `index` names."""
    return search.index_sample(x, index)


def take(x: Tensor, index: Tensor, mode: str = "raise", name: str | None = None) -> Tensor:
    """Elements of the flattened `x`. An index out of range is an error, or with `mode` is wrapped or clipped."""
    one_of(mode, ("raise", "wrap", "clip"), "mode")
    if not isinstance(index, Tensor) or not index.dtype.is_integer:
        raise WrongType(f"`index` must be a tensor of integers, but got {getattr(index, 'dtype', type(index))}.")
    return search.take(x, index, mode=mode, name=name)


def multiplex(inputs: list[Tensor], index: Tensor, name: str | None = None) -> Tensor:
    """Row `i` of the result is row `i` of `inputs[index[i]]`."""
    if isinstance(inputs, list | tuple) and len(inputs) < 2:
        raise InvalidArgument(f"`inputs` must hold at least 2 tensors, but holds {len(inputs)}.")
    index = cast(index, dtypes.int32) if tensor_argument(index, "index").dtype is dtypes.int64 else index  # For files.
    return search.multiplex(inputs, index, name=name)


@public(method=False, aliases={"input": "values"})
def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
    *,
    side: str | None = None,
    out: Tensor | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each of `values` would go in the last axis of `sorted_sequence`: before its equals, or to their right."""
    one_of(side, (None, "left", "right"), "side")
    if sorter is not None:
        sorted_sequence = sorted_sequence.take_along_axis(sorter, -1)
    right = right or side == "right"
    return search.searchsorted(sorted_sequence, values, out_int32=out_int32, right=right, name=name, out=out)


@public(aliases={"boundaries": "sorted_sequence"})
def bucketize(
    x: Tensor,
    sorted_sequence: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The bucket of each element, given the boundaries between buckets."""
    if tensor_argument(sorted_sequence, "sorted_sequence").ndim != 1:
        raise InvalidArgument(f"`sorted_sequence` must be a vector, but its shape is {list(sorted_sequence.shape)}.")
    return searchsorted(sorted_sequence, x, out_int32, right, name, out=out)


@public(aliases={"elements": "x", "test_elements": "test_x"})
def isin(
    x: Tensor, test_x: Tensor, assume_unique: bool = False, invert: bool = False, name: str | None = None
) -> Tensor:
    """Whether each element of `x` occurs in `test_x`. `assume_unique` is a hint, and is not needed."""
    return search.isin(x, test_x, invert=invert, name=name)


@formerly("x ps threshold seed name", defaults={"seed": None})
def top_p_sampling(
    x: Tensor,
    ps: Tensor,
    threshold: Tensor | None = None,
    topp_seed: Tensor | None = None,
    seed: int | None = -1,
    k: int = 0,
    mode: str = "truncated",
    return_top: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Draw from each row of probabilities among its likeliest items, as many as add up to `ps`.

    Returns the probabilities and positions drawn, and with `return_top` those of the `k` likeliest as well.
    """
    if topp_seed is not None or mode != "truncated":
        raise Unimplemented("top_p_sampling supports neither `topp_seed` nor any `mode` but 'truncated'.")
    drawn = search.top_p_sampling(x, ps, threshold, seed=0 if seed is None or seed < 0 else seed + 1, name=name)
    return (*drawn, *topk(x, k)) if return_top else drawn
