"""ONNX rules for ops that make, move and pick elements."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.formats.onnx_export.arithmetic import as_declared
from paddlewheel.formats.onnx_export.graph import Edge, Graph, rule
from paddlewheel.ir import Operation

_PRINTING = """first_n message summarize print_tensor_name print_tensor_type print_tensor_shape print_tensor_layout
    print_tensor_lod print_phase is_forward tensor_name"""

rule("assign print", ignores=_PRINTING)(lambda g, x: x)
rule("assert", ignores="summarize")(lambda g, cond, data: ())
rule("cast", ignores="source")(lambda g, x, *, dtype: g.cast(x, dtype))
rule("assign_value")(lambda g, *, values, shape, dtype: g.constant(np.reshape(values, shape), dtype))
rule("shape")(lambda g, x: g.cast(g.Shape(x), dtypes.int32))
rule("numel")(lambda g, x, *, operation: as_declared(g, g.Size(x), operation))
rule("reshape", "shape")(lambda g, x, *, shape: g.Reshape(x, g.vector(shape)))
rule("flatten_to_matrix")(lambda g, x, *, axis: g.Flatten(x, axis=axis))
rule("transpose")(lambda g, x, *, perm: g.Transpose(x, perm=[axis % x.ndim for axis in perm]))
rule("index_select")(lambda g, x, index, *, axis: g.Gather(x, index, axis=axis))
rule("gather")(lambda g, x, index, *, axis: g.Gather(x, g.reshaped(index, [-1]) if index.ndim else index, axis=axis))
rule("gather_nd")(lambda g, x, index: g.GatherND(x, g.cast(index, dtypes.int64)))
rule("take_along_axis")(lambda g, x, index, *, axis: g.GatherElements(x, index, axis=axis))
rule("nonzero")(lambda g, x: g.Transpose(g.NonZero(x)))
rule("masked_select")(lambda g, x, mask: g.Compress(x, g.reshaped(g.Expand(mask, g.Shape(x)), [-1])))
rule("tril_triu")(lambda g, x, *, diagonal, lower: g.Trilu(x, g.scalar(diagonal), upper=int(not lower)))
rule("range_")(lambda g, start, end, step: g.Range(*(g.scalar(each, start.dtype) for each in (start, end, step))))
rule("full_like", "value")(lambda g, x, *, value, dtype: g.Expand(g.scalar(value, dtype or x.dtype), g.Shape(x)))
rule("expand_as")(lambda g, x, y, *, target_shape: g.Expand(x, g.Shape(y) if y else g.vector(target_shape)))
rule("expand", "shape")(lambda g, x, *, shape: g.Expand(x, g.Abs(g.vector(shape))))  # -1 keeps a size, as 1 does.


@rule("full", "shape value")
def _(g: Graph, *, shape: Any, value: Any, dtype: DType) -> Any:
    if isinstance(shape, tuple) and all(size == 1 for size in shape) and not isinstance(value, Edge):
        return g.constant(np.full(shape, value), dtype)
    return g.Expand(g.scalar(value, dtype), g.vector(shape))


@rule("full_batch_size_like")
def _(g: Graph, x: Edge, *, shape: Any, value: Any, dtype: DType, input_dim_idx: int, output_dim_idx: int) -> Any:
    sizes = list(shape)
    sizes[output_dim_idx] = _size(g, x, input_dim_idx)
    return g.Expand(g.scalar(value, dtype), g.vector(sizes))


def _size(g: Graph, x: Edge, axis: int) -> Edge:
    return Edge(g.Gather(g.Shape(x), g.vector([axis])), x.spec.shaped([1]).typed(dtypes.int64))


@rule("flatten")
def _(g: Graph, x: Edge, *, start_axis: int, stop_axis: int) -> Any:
    start, stop = start_axis % max(x.ndim, 1), stop_axis % max(x.ndim, 1)
    return g.Reshape(x, g.Concat(g.vector([0] * start + [-1]), g.Shape(x, start=stop + 1), axis=0))


def _in_one_type(g: Graph, x: list[Edge]) -> list[Any]:
    dtype = functools.reduce(dtypes.promote, (each.dtype for each in x))
    return [g.cast(each, dtype) for each in x]


rule("concat")(lambda g, x, *, axis: g.Concat(*_in_one_type(g, x), axis=axis))
rule("stack")(
    lambda g, x, *, axis: g.Concat(*(g.Unsqueeze(each, g.vector([axis])) for each in _in_one_type(g, x)), axis=axis)
)


@rule("squeeze")
def _(g: Graph, x: Edge, *, operation: Operation, axes: Any) -> Any:
    named = {axis % x.ndim for axis in axes or range(x.ndim)} if x.ndim else set()
    if all(x.shape[axis] >= 0 for axis in named):
        chosen = sorted(axis for axis in named if x.shape[axis] == 1)
        return as_declared(g, g.Squeeze(x, g.vector(chosen)) if chosen else x, operation)
    shape, is_named = g.Shape(x), g.vector([axis in named for axis in range(x.ndim)], dtypes.bool_)
    kept = g.Compress(shape, g.Not(g.And(g.Equal(shape, g.scalar(1)), is_named)), axis=0)  # The run decides the rank.
    return as_declared(g, g.Reshape(x, kept, allowzero=1), operation)


@rule("unsqueeze")
def _(g: Graph, x: Any, *, axes: Any) -> Any:
    for axis in axes:
        x = g.Unsqueeze(x, g.vector([axis]))
    return x


@rule("split", "sections", ignores="num")  # The results are counted, here and below.
def _(g: Graph, x: Edge, *, operation: Operation, sections: Any, axis: int) -> Any:
    sizes = None
    if sections:
        given = g.vector(sections)
        rest = g.Add(g.Sub(_size(g, x, axis), g.ReduceSum(given)), given)
        sizes = g.Where(g.Less(given, g.scalar(0)), rest, given) if -1 in sections else given
    return g.Split(x, sizes, axis=axis, outputs=len(operation.output("Out")))


@rule("unstack unbind", ignores="num")
def _(g: Graph, x: Edge, *, operation: Operation, axis: int) -> Any:
    return [g.Gather(x, g.scalar(index), axis=axis) for index, _ in enumerate(operation.writes())]


def _sliced(g: Graph, x: Any, axes: Any, starts: Any, ends: Any, steps: Any, drop: Any) -> Any:
    first, last = g.vector(starts), g.vector(ends)
    if steps:  # Going backwards, an end of -1 means past the first item.
        is_open = g.And(g.Less(g.vector(steps), g.scalar(0)), g.Equal(last, g.scalar(-1)))
        last = g.Where(is_open, g.scalar(-(2**62)), last)
    if drop:  # An axis that is indexed has one item, even where the index is -1 and so the end is 0.
        after = g.Add(first, g.scalar(1))
        after = g.Where(g.Equal(after, g.scalar(0)), g.scalar(2**62), after)
        last = g.Where(g.vector([axis in drop for axis in axes], dtypes.bool_), after, last)
    out = g.Slice(x, first, last, g.vector(axes), g.vector(steps) if steps else None)
    return g.Squeeze(out, g.vector(drop)) if drop else out


@rule("slice", "starts ends", ignores="infer_flags")
def _(g: Graph, x: Edge, *, operation: Operation, axes: Any, starts: Any, ends: Any, decrease_axis: Any) -> Any:
    return as_declared(g, _sliced(g, x, axes, starts, ends, (), decrease_axis), operation)


@rule("strided_slice", "starts ends strides", ignores="infer_flags")
def _(
    g: Graph, x: Edge, *, operation: Operation, axes: Any, starts: Any, ends: Any, strides: Any, decrease_axis: Any
) -> Any:
    return as_declared(g, _sliced(g, x, axes, starts, ends, strides, decrease_axis), operation)


@rule("set_value", "starts ends steps", ignores="dtype")
def _(
    g: Graph,
    x: Edge,
    value: Any,
    *,
    axes: Any,
    starts: Any,
    ends: Any,
    steps: Any,
    decrease_axes: Any,
    values: Any,
    shape: Any,
) -> Any:
    places = g.Reshape(g.Range(g.scalar(0), g.Size(x), g.scalar(1)), g.Shape(x))
    places = _sliced(g, places, axes, starts, ends, steps, decrease_axes) if axes else places
    value = g.cast(value, x.dtype) if value else g.constant(np.reshape(values, shape or -1), x.dtype)
    flat = (g.reshaped(each, [-1]) for each in (x, places, g.Expand(value, g.Shape(places))))
    return g.Reshape(g.ScatterElements(*flat), g.Shape(x))


@rule("flip")
def _(g: Graph, x: Edge, *, axis: Any) -> Any:
    back = g.vector([-1] * len(axis))
    return g.Slice(x, back, g.vector([-(2**62)] * len(axis)), g.vector(axis), back)


@rule("roll")
def _(g: Graph, x: Edge, *, shifts: Any, axis: Any) -> Any:
    out = x if axis else g.reshaped(x, [-1])
    for shift, each in zip(shifts, axis or [0], strict=True):
        axes = g.vector([each])
        cut = g.Mod(g.vector([-shift]), g.Gather(g.Shape(out), axes))
        out = g.Concat(g.Slice(out, cut, g.vector([2**62]), axes), g.Slice(out, g.vector([0]), cut, axes), axis=each)
    return out if axis else g.Reshape(out, g.Shape(x))


@rule("tile", "repeat_times")
def _(g: Graph, x: Edge, *, repeat_times: Any) -> Any:
    count = repeat_times.spec.numel if isinstance(repeat_times, Edge) else len(repeat_times)
    source = g.Unsqueeze(x, g.vector(range(count - x.ndim))) if count > x.ndim else x
    return g.Tile(source, g.Concat(g.vector([1] * (x.ndim - count)), g.vector(repeat_times), axis=0))


@rule("meshgrid")
def _(g: Graph, x: list[Edge]) -> Any:
    shape, axes = g.Concat(*map(g.Shape, x), axis=0), range(len(x))
    return [g.Expand(g.reshaped(x[own], [-1 if axis == own else 1 for axis in axes]), shape) for own in axes]


@rule("one_hot", "depth", ignores="allow_out_of_range")
def _(g: Graph, x: Edge, *, depth: Any, dtype: DType) -> Any:
    """An id that is out of range gives zeros. ONNX's `OneHot` would count a negative one from the end."""
    ids = g.cast(x, dtypes.int64)
    count = g.Add(g.ReduceMax(ids, keepdims=0), g.scalar(1)) if depth == -1 else g.scalar(depth)
    return g.cast(g.Equal(g.Unsqueeze(ids, g.vector([-1])), g.Range(g.scalar(0), count, g.scalar(1))), dtype)
