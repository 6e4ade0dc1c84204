"""Reading and writing the elements that index tensors name. A negative index counts from the end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import BadShape, InvalidArgument, OutOfRange, WrongType
from paddlewheel.dispatch import op
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.indexing import search
from paddlewheel.ops.indexing.slicing import fitted
from paddlewheel.ops.math import elementwise, scan, summation
from paddlewheel.ops.rules import agreed, as_axis, checked_index, same
from paddlewheel.ops.shape import joining, layout
from paddlewheel.schema import ALWAYS_FLOAT32, MIXED, UNKNOWN, Dynamic, Legacy, Pir, Spec
from paddlewheel.schema.spelling import as_longs


def _indexing(index: Spec) -> Spec:
    if not index.dtype.is_integer:
        raise WrongType(f"An index must hold integers, but its type is {index.dtype.label}.")
    return index


def _as_vector(index: torch.Tensor) -> torch.Tensor:
    if index.ndim > 1 and index.shape[1:] != (1,) and index.numel():
        raise InvalidArgument(f"The index must be a vector or one column, but its shape is {list(index.shape)}.")
    return index if index.ndim == 1 else index.reshape(-1)


@op(
    legacy=Legacy("gather", axis=Dynamic("axis", tensor="Axis"), hints="overwrite"),
    pir=Pir(operands="x index axis"),
    lod=False,
)
def gather(x: torch.Tensor, index: torch.Tensor, *, axis: int = 0) -> torch.Tensor:
    if summation.is_picked_often(x, index):
        return gather.kernel(x.double(), index, axis=axis).float()
    if x.is_cpu and index.ndim == 1:
        try:
            return x.index_select(axis, index)
        except (IndexError, RuntimeError):  # An index is negative, or wrong in a way that is explained below.
            pass
    picked = x.index_select(axis, checked_index(_as_vector(index), x.shape[axis], axis))
    return picked if index.ndim else picked.squeeze(axis)


@gather.infer
def _(x: Spec, index: Spec, *, axis: int) -> Spec:
    axis = as_axis(axis, x.ndim)
    return x.shaped((*x.shape[:axis], *_indexing(index).shape[:1], *x.shape[axis + 1 :]))


@gather.gradient
def _(x_shape: torch.Size, index: torch.Tensor, out_grad: torch.Tensor, *, axis: int) -> torch.Tensor:
    rows = out_grad if index.ndim else out_grad.unsqueeze(axis)
    return summation.add_at_(out_grad.new_zeros(x_shape), axis, index.reshape(-1).long() % x_shape[axis], rows)


gather.onnx(lambda g, x, index, *, axis: g.Gather(x, g.reshaped(index, [-1]) if index.ndim else index, axis=axis))


def _columns(index: torch.Tensor, shape: Sequence[int]) -> tuple[torch.Tensor, ...]:
    if not index.ndim or index.shape[-1] > len(shape):
        raise InvalidArgument(f"The last axis of an index of shape {list(index.shape)} can name {len(shape)} axes.")
    return tuple(checked_index(column, shape[axis], axis) for axis, column in enumerate(index.unbind(-1)))


def _gathered_shape(x: Spec, index: Spec) -> tuple[int, ...]:
    if not _indexing(index).ndim or index.shape[-1] > x.ndim:
        raise InvalidArgument(f"The last axis of an index of shape {list(index.shape)} can name {x.ndim} axes.")
    return index.shape[:-1] + x.shape[index.shape[-1] :] if index.shape[-1] is not UNKNOWN else index.shape[:-1]


@op(legacy="gather_nd", pir=True, infer=lambda x, index: x.shaped(_gathered_shape(x, index)), lod=False)
def gather_nd(x: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    if index.shape[-1:] == (0,):
        return x.expand(*index.shape[:-1], *x.shape).clone()
    # With a leading axis the columns are never 0-d, for which PyTorch would return a view.
    columns = _columns(index.unsqueeze(0) if index.ndim else index, x.shape)
    return (x.double()[columns].float() if summation.is_picked_often(x, *columns) else x[columns]).squeeze(0)


gather_nd.onnx(lambda g, x, index: g.GatherND(x, g.cast(index, dtypes.int64)))


def _last_of_each(index: torch.Tensor, size: int) -> torch.Tensor:
    """For each position that the index names, the last row that names it."""
    rows = torch.arange(len(index), device=index.device)
    return rows.new_zeros(size).scatter_reduce_(0, index, rows, "amax")[index]


@op(legacy=Legacy("scatter", index="Ids"), pir=True, infer=same, lod="x", precision=ALWAYS_FLOAT32)
def scatter(x: torch.Tensor, index: torch.Tensor, updates: torch.Tensor, *, overwrite: bool = True) -> torch.Tensor:
    """Rows that are named twice get the last update or, without `overwrite`, the sum of them."""
    rows = checked_index(_as_vector(index), len(x), 0)
    updates = (updates if index.ndim else updates.unsqueeze(0))[: len(rows)].to(x.dtype)
    if updates.shape != (len(rows), *x.shape[1:]):
        expected = [len(rows), *x.shape[1:]]
        raise InvalidArgument(f"The updates must have the shape {expected}, but it is {list(updates.shape)}.")
    if overwrite:
        last = _last_of_each(rows, len(x))
        stays = (last == torch.arange(len(rows), device=x.device)).view(-1, *[1] * (x.ndim - 1))
        return x.index_copy(0, rows, torch.where(stays, updates, updates.detach()[last]))
    return summation.add_at_(x.index_fill(0, rows, 0), 0, rows, updates)


@op(legacy="scatter_nd_add", pir=True, lod="x")
def scatter_nd_add(x: torch.Tensor, index: torch.Tensor, updates: torch.Tensor) -> torch.Tensor:
    columns = _columns(index, x.shape)
    expected = index.shape[:-1] + x.shape[len(columns) :]
    if updates.shape != expected and not updates.numel() == expected.numel() == 1:
        raise InvalidArgument(f"The updates must have the shape {list(expected)}, but it is {list(updates.shape)}.")
    if not columns:
        return x + updates.reshape(-1, *x.shape).sum(0, dtype=x.dtype)
    if x.dtype is torch.float32 and all(map(summation.has_many_repeats, columns)):
        return x.double().index_put(columns, updates.reshape(expected).double(), accumulate=True).float()
    return x.index_put(columns, updates.reshape(expected), accumulate=True)


@scatter_nd_add.infer
def _(x: Spec, index: Spec, updates: Spec) -> Spec:
    expected = _gathered_shape(x, index)
    if x.dtype is not updates.dtype:
        raise InvalidArgument(f"The updates must have the type {x.dtype.label}, but it is {updates.dtype.label}.")
    if len(expected) != updates.ndim and expected and index.shape[-1] is not UNKNOWN:
        raise InvalidArgument(f"The updates must have the shape {list(expected)}, but it is {list(updates.shape)}.")
    for sizes in zip(expected, updates.shape, strict=False):
        agreed(*sizes, "The sizes of the updates and of what the index names")
    return same(x)


@op(legacy=Legacy("index_add", value="AddValue"), pir=True, infer=same, lod="x")
def index_add(x: torch.Tensor, index: torch.Tensor, value: torch.Tensor, *, axis: int = 0) -> torch.Tensor:
    return summation.add_at_(x.clone(), axis, checked_index(index, x.shape[axis], axis), value)


def as_positions(indices: Sequence[torch.Tensor], shape: Sequence[int]) -> tuple[torch.Tensor, ...]:
    """Integer indices for the leading axes, each within its bounds. A mask stands for as many axes as it has."""
    positions: list[torch.Tensor] = []
    for index in indices:
        axis = len(positions)
        if axis + (index.ndim if index.dtype is torch.bool else 1) > len(shape):
            raise OutOfRange(f"There are too many indices for a tensor of shape {list(shape)}.")
        if index.dtype is not torch.bool:
            positions.append(checked_index(index, shape[axis], axis))
        elif index.shape == tuple(shape[axis : axis + index.ndim]):
            positions.extend(index.nonzero(as_tuple=True))
        else:
            raise OutOfRange(f"A mask of shape {list(index.shape)} does not fit {list(shape)} from axis {axis}.")
    return tuple(positions)


@op(
    legacy=Legacy("index_put", verbatim=True, out="out"),
    pir=True,
    infer=same,
    lod="x",
    precision=MIXED,
)
def index_put(
    x: torch.Tensor, indices: list[torch.Tensor], value: torch.Tensor, *, accumulate: bool = False
) -> torch.Tensor:
    positions = as_positions(indices, x.shape)
    shape = torch.broadcast_tensors(*positions)[0].shape + x.shape[len(positions) :]
    return x.index_put(positions, fitted(value.to(x.dtype), shape), accumulate)


@op(
    legacy=Legacy("take_along_axis", x="Input", axis="Axis", out="Result"),
    pir=True,
    onnx=lambda g, x, index, *, axis: g.GatherElements(x, index, axis=axis),
    infer=lambda x, index: x.shaped(_indexing(index).shape),
    lod=False,
)
def take_along_axis(x: torch.Tensor, index: torch.Tensor, *, axis: int) -> torch.Tensor:
    index = checked_index(index, x.shape[axis] if x.ndim else 1, axis)
    if index.ndim and index.shape[axis] > summation.RUN and summation.is_picked_often(x, index):
        return x.double().gather(axis, index).float()
    return x.gather(axis, index)


_REDUCTIONS = {"add": "sum", "sum": "sum", "mul": "prod", "multiply": "prod", "prod": "prod", "mean": "mean"}
_REDUCTIONS |= {"amax": "amax", "amin": "amin"}


@op(
    legacy=Legacy("put_along_axis", x="Input", axis="Axis", reduce="Reduce", include_self="Include_self", out="Result"),
    pir=True,
    infer=same,
    lod="x",
)
def put_along_axis(
    x: torch.Tensor,
    index: torch.Tensor,
    value: torch.Tensor,
    *,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
) -> torch.Tensor:
    index = checked_index(index, x.shape[axis] if x.ndim else 1, axis)
    if value.ndim == index.ndim:
        value = value[tuple(slice(size) for size in index.shape)]
    if reduce in _REDUCTIONS:

        def reduced(x: torch.Tensor) -> torch.Tensor:
            return x.scatter_reduce(axis, index, value.to(x.dtype), _REDUCTIONS[reduce], include_self=include_self)

        return summation.in_float64(reduced, x, index.shape[axis] if summation.has_many_repeats(index) else 1)
    if reduce != "assign":
        raise InvalidArgument(f"`reduce` must be 'assign' or one of {list(_REDUCTIONS)}, but it is {reduce!r}.")
    if value.requires_grad:  # Where an index repeats, only the value that stays has a gradient.
        order = torch.arange(index.numel(), device=x.device).view(index.shape)
        stays = order.new_zeros(x.shape).scatter_reduce_(axis, index, order, "amax").gather(axis, index) == order
        value = torch.where(stays, value, value.detach())
    return x.scatter(axis, index, value)


@op(legacy="shard_index", pir=True, infer=same, differentiable=False)
def shard_index(
    x: torch.Tensor, *, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> torch.Tensor:
    if x.numel() and int(x.min()) < 0:
        raise OutOfRange(f"An index must not be negative, but one is {int(x.min())}.")
    checked_index(x, index_num, 0)
    size = -(-index_num // nshards)
    return torch.where(x // size == shard_id, x % size, ignore_value)


@op(legacy="fill_diagonal", pir=True, infer=same)
def fill_diagonal(x: torch.Tensor, *, value: float = 0.0, offset: int = 0, wrap: bool = False) -> torch.Tensor:
    """With `wrap`, the diagonal of a tall matrix starts again after a gap of one row."""
    if x.ndim < 2 or (x.ndim > 2 and len(set(x.shape)) > 1):
        raise InvalidArgument(f"Expected a matrix, or equal sizes on all axes, but the shape is {list(x.shape)}.")
    width = x.shape[-1]
    rows = torch.arange(len(x) if wrap else min(len(x), width), device=x.device)
    columns = rows % (width + 1)
    inside = (columns < width) & (columns + offset >= 0) & (columns + offset < width)
    positions = (*[rows[inside]] * (x.ndim - 1), columns[inside] + offset)
    return x.index_put(positions, torch.tensor(value, dtype=torch.float64).to(x))


@op(legacy=Legacy("fill_diagonal_tensor", write=as_longs("offset")), pir=Pir(wide="offset"), infer=same)
def fill_diagonal_tensor(
    x: torch.Tensor, y: torch.Tensor, *, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> torch.Tensor:
    if as_axis(dim1, x.ndim) == as_axis(dim2, x.ndim):
        raise BadShape(f"A diagonal needs two different axes, but {dim1} and {dim2} are the same.")
    shape = x.diagonal(offset, dim1, dim2).shape
    if y.shape != shape and y.shape != (1, *shape):
        raise BadShape(f"The diagonal has the shape {list(shape)}, but the values have {list(y.shape)}.")
    return x.diagonal_scatter(y.reshape(shape), offset, dim1, dim2)


@op(infer=same, lod="x")
def masked_scatter(x: torch.Tensor, mask: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    needed = int(mask.expand(x.shape).sum())
    if needed > value.numel():
        raise InvalidArgument(f"The mask selects {needed} elements, but there are only {value.numel()} values.")
    return x.masked_scatter(mask, value)


@masked_scatter.decompose
def _(x: Any, mask: Any, value: Any, out: Any = None) -> Any:
    """The running count of the mask says which value is next. A leading zero serves until the first is due."""
    chosen = elementwise.logical_or(constants.full_like(x, dtype=dtypes.bool_), mask)
    counts = scan.cumsum(copies.cast(chosen, dtype=dtypes.int64, source=dtypes.bool_), flatten=True)
    padded = joining.concat([constants.full(shape=[1], dtype=value.dtype), layout.reshape(value, shape=[-1])])
    values = layout.reshape(gather(padded, counts), shape=copies.shape(x))
    values.set_shape(x.shape)
    return search.where(chosen, values, x, out=out)
