"""ONNX rules of the ops that move an image's pixels, and of pooling with positions."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Edge, Graph, Wire
from paddlewheel.ops.indexing.onnx_updates import added_at
from paddlewheel.ops.nn import indexed_pool, onnx_spans, pad, pixels, pool, windows
from paddlewheel.ops.rules import Ints


@pixels.pixel_unshuffle.onnx(layout="data_format")
def _(g: Graph, x: Edge, *, downscale_factor: int) -> Any:
    height, width = x.size(2) / downscale_factor, x.size(3) / downscale_factor
    blocks = x.reshape(0, 0, height, downscale_factor, width, downscale_factor)
    return blocks.permute(0, 1, 3, 5, 2, 4).reshape(0, -1, height, width)


def _shuffled(g: Graph, x: Edge, *, groups: int) -> Any:
    return x.reshape(0, groups, -1, g.Shape(x, start=2)).moved(1, 2, x.ndim + 1).shaped(g.Shape(x))


pixels.channel_shuffle.onnx(_shuffled, layout="data_format")
pixels.shuffle_channel.onnx(lambda g, x, *, group: _shuffled(g, x, groups=group))


@pixels.space_to_depth.onnx
def _(g: Graph, x: Edge, *, blocksize: int) -> Any:
    moved = x.reshape(0, blocksize, blocksize, -1, g.Shape(x, start=2)).permute(0, 3, 4, 1, 5, 2)
    return moved.reshape(0, -1, g.Shape(x, start=2) / blocksize)


@pixels.temporal_shift.onnx(layout="data_format")
def _(g: Graph, x: Edge, *, seg_num: int, shift_ratio: float) -> Any:
    clips = g.Pad(x.reshape(-1, seg_num, x.size(1), x.size(2) * x.size(3)), [0, 1, 0, 0, 0, 1, 0, 0])
    first, second = ((x.size(1).to(dtypes.float64) * share * shift_ratio).to(dtypes.int64) for share in (1, 2))
    parts = clips[:, :-2, :first], clips[:, 2:, first:second], clips[:, 1:-1, second:]
    return g.Concat(*parts, axis=2).shaped(g.Shape(x))


def _patches(g: Graph, sizes: Any, kernel: Ints, strides: Ints, dilations: Ints) -> Wire:
    """The position in the flattened image of each tap of each window."""
    rows, columns = (
        g.constant(np.arange(taps)[:, None] * gap) + g.Range(0, size - (taps - 1) * gap, step)
        for size, taps, step, gap in zip(sizes, kernel, strides, dilations, strict=True)
    )
    return (rows[:, None, :, None] * sizes[1] + columns[:, None]).reshape(math.prod(kernel), -1)


@pixels.unfold.onnx
def _(g: Graph, x: Edge, *, kernel_sizes: Ints, strides: Ints, paddings: Ints, dilations: Ints) -> Any:
    whole = g.Pad(x, [0, 0, *paddings[:2], 0, 0, *paddings[2:]])
    places = _patches(g, [whole.size(2), whole.size(3)], kernel_sizes, strides, dilations)
    return whole.reshape(0, 0, -1).take(places, 2).reshape(0, -1, places.size(1))


@pixels.fold.onnx
def _(
    g: Graph, x: Edge, *, output_sizes: Ints, kernel_sizes: Ints, strides: Ints, paddings: Ints, dilations: Ints
) -> Any:
    whole = [size + paddings[axis] + paddings[axis + 2] for axis, size in enumerate(output_sizes)]
    places = _patches(g, whole, kernel_sizes, strides, dilations).reshape(-1)
    rows = x.reshape(0, -1, places.size(0))
    summed = added_at(g, g.full([g.Shape(rows, end=2), math.prod(whole)], 0, x.dtype), places, rows, 2, 3)
    return summed.reshape(0, 0, *whole)[..., paddings[0] : whole[0] - paddings[2], paddings[1] : whole[1] - paddings[3]]


@pixels.affine_grid.onnx(dynamic="output_shape")
def _(g: Graph, theta: Edge, *, output_shape: Any, align_corners: bool) -> Any:
    dims = (output_shape.spec.numel if isinstance(output_shape, Edge) else len(output_shape)) - 2
    dims = dims if dims > 0 else max(theta.shape[1], 2)
    sizes, out = g.vector(output_shape), theta[(slice(None), *[None] * dims, slice(None), dims)]
    for axis in range(dims):
        size = sizes[2 + axis].to(theta.dtype)
        line = g.arange(size, theta.dtype) * 2
        line = line / (size - 1).at_least(1) - 1 if align_corners else (line + 1) / size - 1
        out = out + line[(..., *[None] * (dims - axis))] * theta[(slice(None), *[None] * dims, ..., dims - 1 - axis)]
    return out


@pad.pad_constant_like.onnx
def _(g: Graph, x: Edge, y: Edge, *, pad_value: float) -> Any:
    return g.Pad(y, [*[0] * y.ndim, g.Shape(x) - g.Shape(y)], g.number(pad_value, y))


def _clipped(starts: Wire, window: Any, size: Wire) -> tuple[Wire, Wire]:
    return starts.at_least(0).at_most(size), (starts + window).at_least(0).at_most(size)


def _at(g: Graph, x: Edge, positions: Wire) -> Wire:
    return g.GatherElements(x.reshape(0, 0, -1), positions.reshape(0, 0, -1), axis=2).shaped(g.Shape(positions))


def _with_positions(
    plain: Any, g: Graph, x: Edge, *, ksize: Ints, strides: Ints, paddings: Ints, global_pooling: bool, adaptive: bool,
    ceil_mode: bool,
) -> Any:  # fmt: skip
    """The nodes for the positions are dropped if nothing reads those."""
    sizes = [x.size(axis) for axis in range(2, x.ndim)]
    if global_pooling or adaptive:
        spans = onnx_spans.adaptive(g, x, (sizes if adaptive else [1] * len(sizes)) if global_pooling else ksize)
    else:
        spans, pairs = [], windows.padding_pairs(paddings, "EXPLICIT", x.shape[2:], ksize, strides)
        for size, window, step, (before, after) in zip(sizes, ksize, strides, pairs, strict=True):
            count = (size + (before + after - window + (step - 1) * ceil_mode)) / step + 1
            spans.append(_clipped(g.arange(count) * step - before, window, size))
    positions = onnx_spans.positions_of_maxima(g, x, spans)
    if global_pooling or ceil_mode or (not adaptive and max(paddings) >= min(ksize)):
        return _at(g, x, positions), positions
    settings = {"ksize": ksize, "strides": strides, "paddings": paddings, "adaptive": adaptive}
    return g.call(plain, x, pooling_type="max", **settings), positions


def _unpooled(g: Graph, x: Edge, indices: Edge, *, ksize: Ints, strides: Ints, paddings: Ints, output_size: Any) -> Any:
    if isinstance(output_size, Edge) or any(output_size):
        sizes = g.vector(output_size)[-len(ksize) :]
    else:
        sizes = (g.Shape(x, start=2) - 1) * strides + [
            window - 2 * each for window, each in zip(ksize, paddings, strict=True)
        ]
    zeros = g.full([g.Shape(x, end=2), g.ReduceProd(sizes)], 0, x.dtype)
    return g.ScatterElements(zeros, indices.reshape(0, 0, -1), x.reshape(0, 0, -1), axis=2).reshape(0, 0, sizes)


for dims, plain in ((2, pool.pool2d), (3, pool.pool3d)):
    indexed_pool.MAX_POOL[dims].onnx(functools.partial(_with_positions, plain))
    indexed_pool.UNPOOL[dims].onnx(_unpooled, dynamic="output_size")


@indexed_pool.fractional_max_pool.onnx
def _(g: Graph, x: Edge, *, output_size: Ints, kernel_size: Ints, random_u: float) -> Any:
    if not random_u or min(x.shape[2:]) < 0:
        raise Unimplemented("Its windows convert only for fixed sizes and a fixed `random_u`.")
    axes = zip(x.shape[2:], output_size, kernel_size, strict=True)
    tables = [g.constant(np.clip(indexed_pool.fractional_spans(*axis, random_u), 0, axis[0])) for axis in axes]
    positions = onnx_spans.positions_of_maxima(g, x, [(each[:, 0], each[:, 1]) for each in tables])
    return _at(g, x, positions), positions


@pool.pyramid_pool.onnx
def _(g: Graph, x: Edge, *, pyramid_height: int, pooling_type: str) -> Any:
    def span(size: Wire, bins: int) -> tuple[Wire, Wire]:
        window = (size + (bins - 1)) / bins
        return _clipped(g.arange(bins) * window - (window * bins - size + 1) / 2, window, size)

    levels = []
    for bins in (2**level for level in range(pyramid_height)):
        (top, bottom), (left, right) = spans = [span(x.size(axis), bins) for axis in (2, 3)]
        out = onnx_spans.pooled(g, x, spans, pooling_type)
        if pooling_type == "max":  # A bin may lie wholly in the margin.
            out = g.Where((top < bottom)[:, None] & (left < right), out, -math.inf)
        levels.append(g.Flatten(out))
    return g.Concat(*levels, axis=1)
