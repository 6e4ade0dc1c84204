"""ONNX rules of the rarer ops that repeat, join and view tensors."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.ir import Edge, Graph, Wire
from paddlewheel.ops.rules import Ints
from paddlewheel.ops.shape import joining, layout, repeating
from paddlewheel.schema import without_onnx

repeating.tile_as.onnx(lambda g, x, y: g.Tile(x, g.Shape(y) / g.Shape(x)))
repeating.broadcast_tensors.onnx(
    lambda g, x: [functools.reduce(g.Expand, [g.Shape(other) for other in x if other is not each], each) for each in x]
)


@repeating.repeat_interleave.onnx
def _(g: Graph, x: Edge, counts: Edge | None, *, repeats: int, axis: int) -> Any:
    if counts is None:
        return x.take(g.arange(x.size(axis) * repeats) / max(repeats, 1), axis)
    # A mark goes where each element that is repeated at all begins.
    times = g.Expand(g.vector(counts), [x.size(axis)])
    present = g.NonZero(times)[0]
    starts = g.CumSum(times, 0, exclusive=1).take(present)
    marks = g.ScatterElements(g.full([times.sum()], 0, dtypes.int64), starts, starts * 0 + 1)
    return x.take(present.take(g.CumSum(marks, 0) - 1), axis)


def _columns(x: list[Edge], start: int, length: int) -> list[Wire]:
    return [each[:, start:][:, : None if length < 0 else length] for each in x]


joining.partial_concat.onnx(lambda g, x, *, start_index, length: g.Concat(*_columns(x, start_index, length), axis=1))
joining.partial_sum.onnx(lambda g, x, *, start_index, length: functools.reduce(g.Add, _columns(x, start_index, length)))


def unfolded(g: Graph, x: Edge, *, axis: int, size: int, step: int) -> Wire:
    axis %= x.ndim
    return x.take(g.Range(0, x.size(axis) - (size - 1), step)[:, None] + g.arange(size), axis).moved(
        axis + 1, -1, x.ndim + 1
    )


layout.tensor_unfold.onnx(unfolded)


@layout.as_strided.onnx
def _(g: Graph, x: Edge, *, shape: Ints, stride: Ints, offset: int) -> Any:
    steps = [g.constant(at * step) for at, step in zip(np.ix_(*map(range, shape)), stride, strict=True)]
    return x.reshape(-1).take(functools.reduce(g.Add, steps, g.scalar(offset // x.dtype.itemsize)))


without_onnx("it reads the bytes of one element type as another", layout.view_dtype)
