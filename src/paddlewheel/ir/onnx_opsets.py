"""Rules write nodes as opset 17 spells them. This spells those for each opset from 11 up, and each element type."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir.onnx_values import Edge, Wire

if TYPE_CHECKING:
    from paddlewheel.ir.onnx_graph import Graph

OLDEST, USUAL = 11, 17
_SINCE = {"Einsum": 12, **dict.fromkeys(["BitwiseAnd", "BitwiseOr", "BitwiseXor"], 18)}
_OF_FLOATS = {
    "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Erf", "Exp", "IsInf", "IsNaN", "Log",
    "Reciprocal", "Sin", "Sinh", "Sqrt", "Tan",
}  # fmt: skip
# Some opsets and runtimes lack these for truth values and narrow integers.
_OF_WIDE_TYPES = {
    "Abs", "Add", "ArgMax", "ArgMin", "Clip", "CumSum", "Div", "Einsum", "Greater", "GreaterOrEqual", "Less",
    "LessOrEqual", "MatMul", "Max", "Min", "Mod", "Mul", "Neg", "Pow", "Range", "ReduceMax", "ReduceMean", "ReduceMin",
    "ReduceProd", "ReduceSum", "Sign", "Sub", "TopK", "Trilu", "Where",
}  # fmt: skip
_NARROW = (dtypes.bool_, dtypes.int8, dtypes.uint8, dtypes.int16)
_SPELLINGS: dict[str, list[tuple[range, Callable[..., Any]]]] = {}


class NeedsOpset(Unimplemented):
    """The model converts only to a later opset than was asked for."""

    opset = OLDEST


def require(g: Graph, opset: int, what: str) -> None:
    if g.opset < opset:
        error = NeedsOpset(f"{what} needs opset {opset} or later, but opset {g.opset} was asked for.")
        error.opset = opset
        raise error


def spell(g: Graph, op_type: str, inputs: list[Any], attrs: dict[str, Any]) -> Any:
    """Add the node as the graph's opset has it, or other nodes that give its results."""
    require(g, _SINCE.get(op_type, OLDEST), op_type)
    if attrs.get("antialias"):
        require(g, 18, "`antialias`")
    if op_type in _OF_FLOATS and not inputs[0].dtype.is_inexact:
        return g.node(op_type, inputs[0].to(dtypes.float32), **attrs)
    if op_type in _OF_WIDE_TYPES and inputs[op_type == "Where"].dtype in _NARROW:
        return _widened(g, op_type, inputs, attrs)
    as_it_is = functools.partial(g.emit, op_type)
    for opsets, spelling in _SPELLINGS.get(op_type, ()):
        if g.opset in opsets and (found := spelling(g, as_it_is, *inputs, **attrs)) is not None:
            return found
    return as_it_is(*inputs, **attrs)


def _widened(g: Graph, op_type: str, inputs: list[Any], attrs: dict[str, Any]) -> Any:
    first = int(op_type == "Where")
    narrow = inputs[first].dtype

    def cast(value: Any, source: DType, target: DType) -> Any:
        return value.to(target) if value and value.dtype is source else value

    found = g.node(op_type, *inputs[:first], *(cast(each, narrow, dtypes.int32) for each in inputs[first:]), **attrs)
    return [cast(found[0], dtypes.int32, narrow), found[1]] if op_type == "TopK" else cast(found, dtypes.int32, narrow)


def _spelling(op_types: str, start: int = OLDEST, before: int = 1000) -> Callable[..., Any]:
    """The function gets the graph, what emits a node of that type, and the node. None leaves the node as it is."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        for op_type in op_types.split():
            _SPELLINGS.setdefault(op_type, []).append((range(start, before), function))
        return function

    return register


_spelling("Floor Ceil")(lambda g, emit, x: None if x.dtype.is_inexact else x)
_spelling("Relu")(lambda g, emit, x: None if x.dtype.is_inexact else x.at_least(0))
_spelling("GreaterOrEqual", before=12)(lambda g, emit, x, y: (x > y) | x.equals(y))
_spelling("LessOrEqual", before=12)(lambda g, emit, x, y: (x < y) | x.equals(y))
_spelling("Max", before=12)(lambda g, emit, x, y: g.Where(x < y, y, x) if x.dtype.is_integer else None)
_spelling("Min", before=12)(lambda g, emit, x, y: g.Where(x > y, y, x) if x.dtype.is_integer else None)


@_spelling("Clip", before=12)
def _(g: Graph, emit: Any, x: Wire, low: Wire | None = None, high: Wire | None = None) -> Any:
    if x.dtype is dtypes.float32:
        return None
    x = x.at_least(low) if low else x
    return x.at_most(high) if high else x


@_spelling("Pow", before=12)
def _(g: Graph, emit: Any, x: Wire, y: Wire) -> Any:
    return emit(x.to(dtypes.float64), y.to(dtypes.float64)).to(x.dtype) if x.dtype.is_integer else None


@_spelling("Squeeze Unsqueeze ReduceSum", before=13)
def _(g: Graph, emit: Any, x: Wire, axes: Wire | None = None, **attrs: Any) -> Any:
    if axes and axes.content is None:
        require(g, 13, "An axis that is computed at run time")
    return emit(x, axes=axes and axes.content.tolist(), **attrs)


@_spelling("ReduceMax ReduceMin ReduceMean ReduceProd ReduceL1 ReduceL2 ReduceLogSumExp", start=18)
def _(g: Graph, emit: Any, x: Wire, axes: Any = None, **attrs: Any) -> Any:
    return emit(x, g.vector(axes) if axes else None, **attrs)


@_spelling("Split", before=13)
def _(g: Graph, emit: Any, x: Wire, sizes: Wire | None = None, *, axis: int, outputs: int) -> Any:
    if sizes is None or sizes.content is not None:
        return emit(x, split=sizes and sizes.content.tolist(), axis=axis, outputs=outputs)
    ends = g.CumSum(sizes, 0)
    return [g.Slice(x, (ends - sizes)[at : at + 1], ends[at : at + 1], [axis]) for at in range(outputs)]


@_spelling("Split", start=18)
def _(g: Graph, emit: Any, x: Wire, sizes: Wire | None = None, **attrs: Any) -> Any:
    return None if sizes else emit(x, num_outputs=attrs["outputs"], **attrs)


@_spelling("Softmax LogSoftmax", before=13)
def _(g: Graph, emit: Any, x: Edge, *, axis: int) -> Any:
    """They work on all the axes from `axis` on."""
    return None if axis == -1 else emit(x.moved(axis, -1, x.ndim), axis=-1).moved(-1, axis, x.ndim)


@_spelling("Resize", before=13)
def _(g: Graph, emit: Any, x: Wire, roi: None, scales: Wire | None, sizes: Wire | None = None, **attrs: Any) -> Any:
    nothing = g.constant([], dtypes.float32)
    return emit(x, nothing, scales or nothing, sizes, **attrs)


@_spelling("QuantizeLinear DequantizeLinear", before=13)
def _(g: Graph, emit: Any, *inputs: Wire, axis: int | None = None) -> None:
    if axis is not None:
        require(g, 13, "A scale for each channel")


@_spelling("Reshape", before=14)
def _(g: Graph, emit: Any, x: Wire, shape: Wire, allowzero: int = 0) -> Any:
    """The size that is left for an axis of an empty tensor is 0."""
    return emit(x, g.Where(shape.equals(0), -1, shape) if allowzero else shape)


@_spelling("Trilu", before=14)
def _(g: Graph, emit: Any, x: Wire, diagonal: Wire, *, upper: int) -> Any:
    offsets = g.arange(x.size(-1)) - g.arange(x.size(-2))[:, None]
    return g.Where(offsets >= diagonal if upper else offsets <= diagonal, x, 0)


@_spelling("Shape", before=15)
def _(g: Graph, emit: Any, x: Wire, start: int | None = None, end: int | None = None) -> Any:
    return emit(x)[start:end]


@_spelling("RoiAlign", before=16)
def _(g: Graph, emit: Any, *inputs: Wire, coordinate_transformation_mode: str, **attrs: Any) -> Any:
    if coordinate_transformation_mode == "half_pixel":
        require(g, 16, "`aligned`")
    return emit(*inputs, **attrs)


def _sampled(g: Graph, x: Wire, grid: Wire, dims: int, mode: str, padding_mode: str, align_corners: int) -> Wire:
    """`GridSample` as a weighted sum of gathers."""
    points, taps = grid.reshape(0, 1, -1, dims), []
    for axis in range(dims):
        size = x.size(2 + axis)
        last = (size - 1).to(grid.dtype)
        start, span = (0, last) if align_corners else (-0.5, last + 1)
        at = (points[..., dims - 1 - axis] + 1) / 2 * span
        if padding_mode == "reflection":
            at = span - abs(g.Mod(abs(at), (span * 2).at_least(1), fmod=1) - span)
        at = at + start if padding_mode == "zeros" else (at + start).at_least(0).at_most(last)
        own = []
        for cell in [g.Round(at)] if mode == "nearest" else [low := g.Floor(at), low + 1]:
            weight = g.Where((cell >= 0) & (cell <= last), 1 if mode == "nearest" else 1 - abs(at - cell), last * 0)
            own.append((cell.at_least(0).at_most(last).to(dtypes.int64), weight, size))
        taps.append(own)
    planes, terms = x.reshape(0, 0, -1), []
    for (index, weight, _), *others in itertools.product(*taps):
        for cell, share, size in others:
            index, weight = index * size + cell, weight * share
        terms.append(g.GatherElements(planes, g.Expand(index, [1, x.size(1), 1]), axis=2) * weight)
    return functools.reduce(g.Add, terms).reshape(0, 0, g.Shape(grid, start=1, end=-1))


@_spelling("GridSample")
def _(g: Graph, emit: Any, x: Wire, grid: Wire, *, mode: str, **attrs: Any) -> Any:
    dims = x.ndim - 2 if isinstance(x, Edge) else 2
    if g.opset >= 20:
        return emit(x, grid, mode=mode.removeprefix("bi"), **attrs)
    if mode == "bicubic":
        require(g, 16, "Bicubic sampling")
    return _sampled(g, x, grid, dims, mode, **attrs) if g.opset < 16 or dims != 2 else None


@_spelling("LayerNormalization", before=17)
def _(g: Graph, emit: Any, x: Edge, scale: Wire, bias: Wire | None = None, *, axis: int, epsilon: float) -> Any:
    axes = range(axis % x.ndim - x.ndim, 0)
    centred = x - x.mean(axes, True)
    out = centred / g.Sqrt((centred**2).mean(axes, True) + epsilon) * scale
    return out + bias if bias else out
