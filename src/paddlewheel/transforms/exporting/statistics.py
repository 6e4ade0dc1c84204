"""Medians, quantiles and histograms."""

from __future__ import annotations

import functools
import math
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.ir import Variable
from paddlewheel.transforms.exporting.rules import (
    Ints,
    add,
    cast,
    counting,
    div,
    eq,
    flat,
    floor_div,
    le,
    least,
    most,
    mul,
    number,
    ops,
    part,
    product,
    reshaped,
    rule,
    size,
    sizes,
    sub,
    to_end,
    unsqueezed,
    where,
    widest,
)  # fmt: skip
from paddlewheel.transforms.exporting.targets import MODERN, PIR


def _as_rows(x: Variable, axis: Ints, keepdim: bool) -> tuple[Any, list[Any]]:
    """A row for each result, and the shape of the results."""
    axes = sorted({each % x.ndim for each in axis or range(x.ndim)}) if x.ndim else []
    shape = [1 if each in axes else size(x, each) for each in range(x.ndim) if keepdim or each not in axes]
    return reshaped(to_end(x, axes), [-1, product(sizes(x, axes))]), shape


def _ranked(rows: Variable) -> tuple[Any, Any, Any]:
    """The order of each row, with NaN as large as infinity; where NaN is; and how many other elements there are."""
    is_nan = ops.logical_not(le(rows, rows))
    order = ops.argsort(where(is_nan, math.inf, rows) if rows.dtype.is_inexact else rows)[1]
    return order, is_nan, ops.sum(cast(ops.logical_not(is_nan), dtypes.int64), axis=[1], keepdim=True)


def _middles(skip_nan: bool, x: Variable, *, axis: Ints, keepdim: bool, mode: str) -> Any:
    rows, shape = _as_rows(x, axis, keepdim)
    order, is_nan, count = _ranked(rows)
    places = [ops.index_sample(order, floor_div(rank, 2)) for rank in (most(sub(count, 1), 0), count)]
    if not skip_nan:
        first_nan = unsqueezed(ops.argmax(cast(is_nan, dtypes.int32), axis=1), 1)
        places = [where(ops.any(is_nan, axis=[1], keepdim=True), first_nan, each) for each in places]
    values = where(is_nan, math.inf, rows) if skip_nan and rows.dtype.is_inexact else rows
    lower, upper = (ops.index_sample(values, each) for each in places)
    middle = lower if mode == "min" else add(mul(widest(lower), 0.5), mul(widest(upper), 0.5))
    if skip_nan and rows.dtype.is_inexact:
        middle, places = where(eq(count, 0), math.nan, middle), [where(eq(count, 0), -1, each) for each in places]
    return reshaped(middle, shape), reshaped(ops.concat(places, axis=1), [*shape, 2])


rule(ops.median, always=PIR)(functools.partial(_middles, False))  # Paddle 3.0 has no such operator.
rule(ops.nanmedian, always=MODERN)(functools.partial(_middles, True))


@rule(ops.quantile)
def _(x: Variable, q: Variable, *, axis: Ints, keepdim: bool, interpolation: str, skip_nan: bool) -> Any:
    rows, shape = _as_rows(cast(x, dtypes.promote(x.dtype, dtypes.float32)), axis, keepdim)
    order, is_nan, count = _ranked(rows)
    ordered = ops.index_sample(where(is_nan, math.inf, rows), order)
    rank = mul(cast(most(sub(count, 1), 0), rows.dtype), reshaped(cast(q, rows.dtype), [1, -1]))
    rounding = {"lower": ops.floor, "higher": ops.ceil, "nearest": ops.round_to_even}.get(interpolation)
    found = ops.index_sample(ordered, cast((rounding or ops.floor)(rank), dtypes.int64))
    if rounding is None:
        gap = sub(ops.index_sample(ordered, cast(ops.ceil(rank), dtypes.int64)), found)
        found = add(found, mul(gap, sub(rank, ops.floor(rank)) if interpolation == "linear" else 0.5))
    is_void = eq(count, 0) if skip_nan else ops.any(is_nan, axis=[1], keepdim=True)
    found = add(found, where(is_void, math.nan, ops.full_like(count, value=0, dtype=rows.dtype)))
    return reshaped(to_end(found, [1, 0]), [*sizes(q), *shape])


def _extent(x: Variable) -> tuple[Any, Any]:
    return ops.min(flat(x), axis=[0], keepdim=True), ops.max(flat(x), axis=[0], keepdim=True)


def _edges(low: Variable, high: Variable, bins: int, margin: float) -> Any:
    """An empty range is widened by `margin` on each side."""
    spare = mul(cast(le(high, low), low.dtype), margin)
    shares = div(cast(counting(bins + 1), low.dtype), bins)
    return add(mul(sub(low, spare), sub(1, shares)), mul(add(high, spare), shares))


@rule(ops.histogram_bin_edges)
def _(x: Variable, *, bins: int, min: float, max: float) -> Any:
    found = _extent(widest(x))
    if min == max == 0:
        return _edges(*found, bins, 0.5)
    given = number(min, dtypes.float64), number(max, dtypes.float64)
    if min < max:
        return _edges(*given, bins, 0)
    is_level = cast(ops.logical_and(le(given[0], found[0]), le(found[1], given[1])), dtypes.float64)
    margin = sub(1, mul(is_level, 0.5))
    return _edges(sub(given[0], margin), add(given[1], margin), bins, 0)


@rule(ops.histogramdd)
def _(
    x: Variable,
    weights: Variable | None,
    edges: list[Variable] | None,
    *,
    bins: Ints,
    ranges: tuple[float, ...],
    density: bool,
) -> Any:
    count = len(edges or bins)
    columns = [flat(part(x, -1, axis, axis + 1)) for axis in range(count)]
    if not edges:
        bounds = [[number(each, x.dtype) for each in ranges[2 * axis : 2 * axis + 2]] for axis in range(count)]
        bounds = bounds if ranges else [list(_extent(each)) for each in columns]
        edges = [_edges(low, high, each, 0.5) for (low, high), each in zip(bounds, bins, strict=True)]
    edges = [cast(each, x.dtype) for each in edges]
    shares = ops.full_like(columns[0], value=1) if weights is None else flat(cast(weights, x.dtype))
    cells, volumes = [], number(1, x.dtype)
    for axis, (column, marks) in enumerate(zip(columns, edges, strict=True)):
        low, high = _extent(marks)
        shares = where(ops.logical_and(le(low, column), le(column, high)), shares, 0)
        cells.append(ops.searchsorted(part(marks, 0, 1, -1), column, right=True))
        widths = sub(part(marks, 0, 1, size(marks, 0)), part(marks, 0, 0, -1))
        volumes = mul(unsqueezed(widths, *(each for each in range(count) if each != axis)), volumes)
    counts = ops.scatter_nd_add(ops.full_like(volumes, value=0), ops.stack(cells, axis=1), shares)
    return div(counts, mul(volumes, ops.sum(shares, axis=[0], keepdim=True))) if density else counts, edges


@rule(ops.histogram, only=MODERN, always=MODERN)
def _(x: Variable, weight: Variable | None, *, bins: int, min: float, max: float, density: bool) -> Any:
    """2.6 knows neither weights nor a density."""
    if weight is None and not density:
        return None
    values = reshaped(widest(x), [-1, 1])
    bounds = [ops.full(shape=[1], value=each, dtype=values.dtype) for each in (min, max)]
    low, high = bounds if min or max else (each(values, axis=[0]) for each in (ops.min, ops.max))
    spare = cast(le(high, low), values.dtype)
    low, high = sub(low, spare), add(high, spare)
    places = least(most(cast(div(mul(sub(values, low), bins), sub(high, low)), dtypes.int64), 0), bins - 1)
    shares = reshaped(cast(ops.logical_and(le(low, values), le(values, high)), values.dtype), [-1])
    shares = shares if weight is None else mul(shares, reshaped(widest(weight), [-1]))
    counts = ops.scatter_nd_add(ops.full(shape=[bins], dtype=values.dtype), places, shares)
    return div(counts, mul(ops.sum(counts, axis=[0], keepdim=True), div(sub(high, low), bins))) if density else counts
