"""Ways around the kernels of 1.8 that give other numbers than later ones, or take less."""

from __future__ import annotations

import math
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.ir import Variable
from paddlewheel.ops.nn.pool import counts_overhang
from paddlewheel.transforms.exporting import rules
from paddlewheel.transforms.exporting.fluid import amendment
from paddlewheel.transforms.exporting.rules import (
    Ints,
    add,
    cast,
    counting,
    div,
    le,
    least,
    lt,
    most,
    mul,
    number,
    ops,
    part,
    reshaped,
    size,
    sizes,
    sub,
    unsqueezed,
    where,
    widest,
)  # fmt: skip

_END = 2**31 - 1


@amendment(ops.strided_slice, computed=True)
def _(x: Variable, *, axes: Ints, strides: Any, decrease_axis: Ints, **bounds: Any) -> Any:
    """1.8 counts backward steps from the end of the span. So the span is reversed first, and thinned out after."""
    if not isinstance(strides, Variable) and not any(isinstance(each, Variable) or each < -1 for each in strides):
        return None
    if (steps := rules.items(strides)) is None:
        return None
    dropped, later = {axis % x.ndim for axis in decrease_axis}, {}
    for at, (axis, step) in enumerate(zip(axes, steps, strict=True)):
        if isinstance(step, Variable) or step < -1:
            length = ops.abs(step) if isinstance(step, Variable) else -step
            steps[at] = div(step, length) if isinstance(step, Variable) else -1
            if axis % x.ndim not in dropped:
                later[axis % x.ndim - sum(each < axis % x.ndim for each in dropped)] = length
    found = ops.strided_slice(x, axes=axes, strides=steps, decrease_axis=decrease_axis, **bounds)
    whole = {"starts": [0] * len(later), "ends": [_END] * len(later)}
    return ops.strided_slice(found, axes=list(later), strides=list(later.values()), **whole) if later else found


@amendment(ops.deformable_conv)
def _(*inputs: Any, im2col_step: int, **attrs: Any) -> Any:
    """1.8 leaves the result unwritten for the images that do not fill a step."""
    return None if im2col_step == 1 else ops.deformable_conv(*inputs, im2col_step=1, **attrs)


def _share_inside(length: Any, count: Any, window: int, stride: int, before: int | None) -> Any:
    """For each window on an axis, the part of what it counts that is not padding. `before` is None for "SAME"."""
    length, starts = number(length, dtypes.float64), mul(widest(counting(count)), stride)
    padding: Any = before
    if before is None:
        padding = ops.floor(div(most(sub(add(ops.max(starts, axis=[0], keepdim=True), window), length), 0), 2))
    starts = sub(starts, padding)
    ends = add(starts, window)
    inside = most(sub(least(ends, length), most(starts, 0)), 0)
    return div(inside, most(sub(least(ends, add(length, padding)), starts), 1))


@amendment(ops.pool2d, ops.pool3d)
def _(x: Variable, **attrs: Any) -> Any:
    """Where padding counts in an average, 1.8 also counts what lies beyond it. All agree on one without padding."""
    if attrs["whole_windows"] or not counts_overhang(x.declared_shape or (), attrs, least_size=1):
        return None
    dims, algorithm = x.ndim - 2, attrs["padding_algorithm"]
    axes = range(1, x.ndim - 1) if attrs["data_format"][-1] == "C" else range(2, x.ndim)
    paddings = (0,) * dims if algorithm == "VALID" else attrs["paddings"]
    before = paddings if len(paddings) == dims else paddings[::2]
    found = (ops.pool2d if dims == 2 else ops.pool3d)(x, **{**attrs, "exclusive": True})
    share = ops.full_like(found, value=1)
    for at, axis in enumerate(axes):
        padding = None if algorithm == "SAME" else before[at]
        along = _share_inside(size(x, axis), size(found, axis), attrs["ksize"][at], attrs["strides"][at], padding)
        share = mul(share, reshaped(cast(along, x.dtype), [-1 if each == axis else 1 for each in range(x.ndim)]))
    return where(lt(0, share), mul(found, share), 0)


@amendment(ops.mean)
def _(x: Variable, *, axis: Ints, keepdim: bool) -> Any:
    """As integers, a mean of booleans would be cut to 0."""
    return ops.mean(widest(x), axis=axis, keepdim=keepdim) if x.dtype is dtypes.bool_ else None


@amendment(ops.full, computed=True)
def _(*inputs: Any, dtype: DType, **attrs: Any) -> Any:
    return ops.full(*inputs, dtype=dtypes.int32, **attrs) if dtype is dtypes.uint8 else None


@amendment(ops.full_like, computed=True)
def _(x: Variable, *, value: Any, dtype: DType | None) -> Any:
    return ops.full_like(x, value=value, dtype=dtypes.int32) if (dtype or x.dtype) is dtypes.uint8 else None


@amendment(ops.scatter_nd_add)
def _(x: Variable, index: Variable, updates: Variable) -> Any:
    """The kernel for integers reads only the first column of the index."""
    depth = index.spec.shape[-1]
    if x.dtype.is_inexact or depth < 2:
        return None
    columns, rows = reshaped(cast(index, dtypes.int64), [-1, depth]), None
    for axis in range(depth):
        length, column = number(size(x, axis), dtypes.int64), part(columns, 1, axis, axis + 1)
        column = where(lt(column, 0), add(column, length), column)
        rows = column if rows is None else add(mul(rows, length), column)
    shape = [-1, rules.product(sizes(x, range(depth, x.ndim)))]
    return reshaped(ops.scatter_nd_add(reshaped(x, shape), rows, reshaped(updates, shape)), sizes(x))


@amendment(ops.grid_sample)
def _(x: Variable, grid: Variable, *, mode: str, padding_mode: str, align_corners: bool) -> Any:
    """1.8 takes only a grid as large as the image. Another is cut into such pieces, each with a copy of the image."""
    area, wanted = x.spec.shape[2:], grid.spec.shape[1:-1]
    is_usual = (x.ndim, mode, padding_mode, align_corners) == (4, "bilinear", "zeros", True)
    if not is_usual or area == wanted or not all(each > 0 for each in (*area, *wanted)):
        return None
    cells, points, channels = math.prod(area), math.prod(wanted), size(x, 1)
    pieces = -(-points // cells)
    grid = ops.pad(reshaped(grid, [0, points, 2]), paddings=[0, 0, 0, pieces * cells - points, 0, 0])
    copies = reshaped(ops.tile(unsqueezed(x, 1), repeat_times=[1, pieces, 1, 1, 1]), [-1, channels, *area])
    found = reshaped(ops.grid_sample(copies, reshaped(grid, [-1, *area, 2])), [-1, pieces, channels, cells])
    found = reshaped(ops.transpose(found, perm=[0, 2, 1, 3]), [0, 0, pieces * cells])
    return reshaped(part(found, 2, 0, points), [0, 0, *wanted])


@amendment(ops.isclose, computed=True)
def _close(x: Variable, y: Variable, *, rtol: Any, atol: Any, equal_nan: bool) -> Any:
    if x.dtype.is_complex:
        return None
    x, y = rules.together(*(each if each.dtype.is_inexact else widest(each) for each in (x, y)))
    rtol, atol = (reshaped(number(each, y.dtype), [1] * y.ndim) for each in (rtol, atol))
    gap, bound = ops.abs(sub(x, y)), add(mul(ops.abs(y), rtol), atol)
    near = ops.logical_and(le(gap, bound), lt(gap, math.inf))
    found = ops.logical_or(near, ops.logical_and(le(x, y), le(y, x)))
    return ops.logical_or(found, ops.logical_and(ops.isnan(x), ops.isnan(y))) if equal_nan else found


@amendment(ops.allclose, computed=True)
def _(x: Variable, y: Variable, **attrs: Any) -> Any:
    """The tolerances are floats in 1.8 and strings since, and neither reads the other."""
    return None if (close := _close(x, y, **attrs)) is None else ops.all(close)


@amendment(ops.dropout, computed=True)
def _(x: Variable, seed_tensor: Any, *, p: Any, is_test: bool, mode: str, seed: int, fix_seed: bool) -> Any:
    """1.8 cannot read a file in which the probability is a variable."""
    if not isinstance(p, Variable) or (seed_tensor is not None and not is_test):
        return None
    p, upscales = reshaped(cast(p, x.dtype), [1] * x.ndim), mode == "upscale_in_train"
    if is_test:
        return x if upscales else mul(x, sub(1, p)), ops.full_like(x, value=1, dtype=dtypes.int32)
    drawn = ops.uniform(shape=sizes(x), min=0, max=1, seed=(seed or 1) if fix_seed else 0, dtype=x.dtype)
    kept = le(0, sub(drawn, p))
    return where(kept, div(x, sub(1, p)) if upscales else x, 0), kept


@amendment(ops.sample_logits)
def _(logits: Variable, labels: Variable, samples: Any, chances: Any, **attrs: Any) -> Any:
    """1.8 takes only int64, and wants given samples to be its own results."""
    if not attrs["use_customized_samples"] or samples is None or chances is None:
        return None if labels.dtype is dtypes.int64 else ops.sample_logits(logits, cast(labels, dtypes.int64), **attrs)
    given = ops.assign(cast(samples, dtypes.int64)), ops.assign(chances)
    found = ops.sample_logits(logits, cast(labels, dtypes.int64), *given, **attrs)
    for result, each in zip(found, given, strict=False):
        found[2].op._rename_output(result.name, each.name)
    return (*given, *found[2:])
