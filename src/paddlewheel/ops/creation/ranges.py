"""Ranges, grids, and diagonal or triangular matrices."""

from __future__ import annotations

import math
from typing import Any

import torch

from paddlewheel.core import dtypes, places
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import detached_op, op
from paddlewheel.ir import Builder, Edge, Graph, Variable
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.rules import as_axis, same
from paddlewheel.schema import MAY_ALIAS, UNKNOWN, Draft, Legacy, Number, Pir, Spec
from paddlewheel.schema.pir import DTYPE, FLOAT, composite
from paddlewheel.schema.spelling import as_longs


def _range_length(start: Any, end: Any, step: Any) -> int:
    if step == 0 or not all(map(math.isfinite, (start, end, step))):
        raise InvalidArgument(f"A range needs finite bounds and a step other than 0, but got {start}, {end}, {step}.")
    return max(0, -((start - end) // step) if type(end - start + step) is int else math.ceil((end - start) / step))


@op(differentiable=False)
def arange(*, start: Number, end: Number, step: Number, dtype: DType) -> torch.Tensor:
    length = _range_length(start, end, step)
    if type(start) is type(step) is int:
        return torch.arange(start, start + length * step, step, device=places.device()).to(dtype.torch)
    return (torch.arange(length, dtype=torch.float64, device=places.device()) * step + start).to(dtype.torch)


def _state_type(draft: Draft) -> None:
    draft.attrs["dtype"] = draft.result.dtype


@detached_op(
    legacy="range",
    pir=Pir("arange", casts=True, placed=True, extra={"dtype": -1}, types={"dtype": DTYPE}, write=_state_type),
    onnx=lambda g, start, end, step: g.Range(*(g.scalar(each, start.dtype) for each in (start, end, step))),
    infer=lambda start, end, step: Spec((UNKNOWN,), start.dtype),
)
def range_(start: torch.Tensor, end: torch.Tensor, step: torch.Tensor) -> torch.Tensor:
    return arange.kernel(start=start.item(), end=end.item(), step=step.item(), dtype=dtypes.FROM_TORCH[start.dtype])


def as_operand(value: Any, dtype: DType) -> Any:
    """A number, or a tensor that holds one, as a tensor of this type."""
    if hasattr(value, "stop_gradient"):
        return value if value.dtype is dtype else copies.cast(value, dtype=dtype, source=value.dtype)
    return constants.full(shape=[1], value=value, dtype=dtype)


@arange.decompose
def _(*, start: Any, end: Any, step: Any, dtype: DType) -> Any:
    # Paddle takes the bounds in the result's type, where a fraction could add or lose an element.
    bounds = start, end, step
    exact = dtype in (dtypes.int32, dtypes.int64) and not any(isinstance(each, float) for each in bounds)
    counted = range_(*(as_operand(each, dtype if exact else dtypes.float64) for each in bounds))
    if not any(isinstance(each, Variable) for each in bounds):
        counted.set_shape([_range_length(*bounds)])
    return as_operand(counted, dtype)


def _evenly(start: torch.Tensor, stop: torch.Tensor, num: torch.Tensor) -> torch.Tensor:
    if int(num) < 0:
        raise InvalidArgument(f"The number of points must not be negative, but it is {int(num)}.")
    return torch.linspace(start.item(), stop.item(), int(num), dtype=torch.float64, device=places.device())


def _points(start: Spec, *others: Spec, dtype: DType | None) -> Spec:
    return Spec((UNKNOWN,), dtype or start.dtype)


@detached_op(legacy="linspace", pir=Pir(placed=True), infer=_points)
def linspace(start: torch.Tensor, stop: torch.Tensor, num: torch.Tensor, *, dtype: DType | None = None) -> torch.Tensor:
    return _evenly(start, stop, num).to(dtype.torch if dtype else start.dtype)


@detached_op(legacy="logspace", pir=Pir(placed=True), infer=_points)
def logspace(
    start: torch.Tensor, stop: torch.Tensor, num: torch.Tensor, base: torch.Tensor, *, dtype: DType | None = None
) -> torch.Tensor:
    return torch.pow(base.item(), _evenly(start, stop, num)).to(dtype.torch if dtype else start.dtype)


def _eye_spec(*, num_rows: int, num_columns: int, dtype: DType) -> Spec:
    return Spec((num_rows, num_rows if num_columns == -1 and num_columns is not UNKNOWN else num_columns), dtype)


@op(
    legacy=Legacy("eye", write=as_longs("num_rows", "num_columns")),
    pir=Pir(operands="num_rows num_columns", placed=True, types={"num_rows": FLOAT, "num_columns": FLOAT}),
    infer=_eye_spec,
    differentiable=False,
)
def eye(*, num_rows: int, num_columns: int = -1, dtype: DType = dtypes.float32) -> torch.Tensor:
    columns = num_rows if num_columns == -1 else num_columns
    return torch.eye(num_rows, columns, dtype=dtype.torch, device=places.device())


@op(legacy=[Legacy("diag_v2"), Legacy("diag", x="Diagonal")], pir=True)
def diag(x: torch.Tensor, *, offset: int = 0, padding_value: float = 0.0) -> torch.Tensor:
    if x.ndim == 2:
        return x.diagonal(offset).clone()
    matrix = torch.diag(x.reshape(-1) if x.ndim == 0 else x, offset)
    if not padding_value:
        return matrix
    on_diagonal = torch.diag(torch.ones(x.numel(), dtype=torch.bool, device=x.device), offset)
    return matrix.masked_fill(~on_diagonal, padding_value)


@diag.infer
def _(x: Spec, *, offset: int) -> Spec:
    if x.ndim > 2:
        raise InvalidArgument(f"Expected a vector or a matrix, but the shape is {list(x.shape)}.")
    if x.ndim < 2:
        return x.shaped([x.numel + abs(offset)] * 2)
    rows, columns = x.shape
    return x.shaped([UNKNOWN if UNKNOWN in x.shape else max(0, min(rows + min(offset, 0), columns - max(offset, 0)))])


@op(legacy="diag_embed", pir=True)
def diag_embed(input: torch.Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> torch.Tensor:
    return torch.diag_embed(input, offset, dim1, dim2)


@diag_embed.infer
def _(input: Spec, *, offset: int, dim1: int, dim2: int) -> Spec:
    axes = sorted({as_axis(dim1, input.ndim + 1), as_axis(dim2, input.ndim + 1)})
    if len(axes) < 2:
        raise InvalidArgument(f"`dim1` and `dim2` must be different axes, but they are {dim1} and {dim2}.")
    shape = list(input.shape[:-1])
    for axis in axes:
        shape.insert(axis, input.shape[-1] + abs(offset))
    return input.shaped(shape)


@op(legacy="tril_triu", pir=[Pir("tril", implies={"lower": True}), Pir("triu", implies={"lower": False})])
def tril_triu(x: torch.Tensor, *, diagonal: int = 0, lower: bool = False) -> torch.Tensor:
    return x.tril(diagonal) if lower else x.triu(diagonal)


@tril_triu.infer
def _(x: Spec) -> Spec:
    if x.ndim < 2:
        raise InvalidArgument(f"Expected a matrix or a batch of them, but the shape is {list(x.shape)}.")
    return same(x)


tril_triu.onnx(lambda g, x, *, diagonal, lower: g.Trilu(x, g.scalar(diagonal), upper=int(not lower)))


def _lower_count(rows: int, columns: int, offset: int) -> int:
    return sum(min(max(row + offset + 1, 0), columns) for row in range(rows))


@op(
    legacy=Legacy("tril_indices", row="rows", col="cols", out="out"),
    pir=Pir(placed=True, row="rows", col="cols"),
    infer=lambda *, row, col, offset, dtype: Spec((2, _lower_count(row, col, offset)), dtype),
    differentiable=False,
)
def tril_indices(*, row: int, col: int, offset: int = 0, dtype: DType = dtypes.int64) -> torch.Tensor:
    return torch.tril_indices(row, col, offset, device=places.device()).to(dtype.torch)


@op(
    legacy=Legacy("triu_indices", out="out"),
    pir=Pir(placed=True),
    infer=lambda *, row, col, offset, dtype: Spec((2, row * col - _lower_count(row, col, offset - 1)), dtype),
    differentiable=False,
)
def triu_indices(*, row: int, col: int, offset: int = 0, dtype: DType = dtypes.int64) -> torch.Tensor:
    return torch.triu_indices(row, col, offset, device=places.device()).to(dtype.torch)


@op(
    legacy="meshgrid",
    pir=True,
    infer=lambda x: [each.shaped(e.numel for e in x) for each in x],
    aliasing=MAY_ALIAS,
    lod=False,
)
def meshgrid(x: list[torch.Tensor]) -> list[torch.Tensor]:
    if any(each.ndim > 1 for each in x):
        raise InvalidArgument("Each input must be a vector or a single number.")
    sizes = [each.numel() for each in x]
    return [each.reshape(-1, *[1] * (len(x) - 1 - axis)).expand(sizes).contiguous() for axis, each in enumerate(x)]


@meshgrid.onnx
def _(g: Graph, x: list[Edge]) -> Any:
    shape, axes = g.Concat(*map(g.Shape, x), axis=0), range(len(x))
    return [g.Expand(g.reshaped(x[own], [-1 if axis == own else 1 for axis in axes]), shape) for own in axes]


@composite("range_v2")
def _(b: Builder, start: Variable, end: Variable, step: Variable, *, dtype: Any) -> Variable:
    """With `end`, if a step lands on it."""
    start, end, step = (b.cast(each, dtypes.float64) for each in (start, end, step))
    steps = b.call("floor", b.call("elementwise_div", b.call("elementwise_sub", end, start), step))
    stop = b.call("elementwise_add", start, b.call("elementwise_mul", b.call("scale", steps, bias=0.5), step))
    return b.cast(b.call("range", start, stop, step), dtypes.as_dtype(dtype))
