"""ONNX rules for resizing images."""

from __future__ import annotations

import functools
import math
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats.onnx_export.graph import Edge, Graph
from paddlewheel.formats.onnx_export.layers import channels_first


def _resize(
    mode: str,
    old: bool,
    g: Graph,
    x: Edge,
    *,
    operation: Any,
    size: Any,
    scale: Any,
    out_d: int,
    out_h: int,
    out_w: int,
    align_corners: bool,
    align_mode: int,
) -> Any:
    dims, factors = x.ndim - 2, None
    if mode != "nearest" and not x.dtype.is_inexact:
        raise Unimplemented(f"Interpolating {x.dtype.label} does not convert.")
    if mode == "cubic" and not align_corners and 1 in _declared_sizes(operation):
        raise Unimplemented("Bicubic resizing to a size of 1 does not convert.")
    if not size and (isinstance(scale, Edge) or (scale and min(scale) > 0)):
        if not isinstance(scale, Edge):
            scale = scale[-dims:] if len(scale) >= dims else scale[:1] * dims
        factors = g.Expand(g.vector(scale, dtypes.float32), g.vector([dims]))
        sizes = g.cast(g.Mul(g.cast(g.Shape(x, start=2), dtypes.float32), factors), dtypes.int64)
        doubles = not isinstance(scale, Edge) and all(each >= 1 and math.log2(each).is_integer() for each in scale)
    else:
        wanted = size or (out_d, out_h, out_w)[-dims:]
        sizes = g.vector(wanted)
        doubles = not isinstance(wanted, Edge) and all(map(_is_doubled, x.shape[2:], wanted))
    if (old and not doubles) or align_corners:
        factors = None
    if mode == "nearest" and (align_corners or not doubles):
        return _nearest(g, x, sizes, factors, align_corners)
    centred = mode == "cubic" or (mode == "linear" and align_mode == 0)
    placing = "align_corners" if align_corners else "pytorch_half_pixel" if centred else "asymmetric"
    settings = {"mode": mode, "coordinate_transformation_mode": placing, "nearest_mode": "floor"}
    if factors is not None:
        return g.Resize(x, None, g.Concat(g.vector([1, 1], dtypes.float32), factors, axis=0), **settings)
    return g.Resize(x, None, None, g.Concat(g.Shape(x, end=2), sizes, axis=0), **settings)


def _declared_sizes(operation: Any) -> list[int]:
    shape = operation.block.var_recursive(operation.output("Out")[0]).spec.shape
    return list(shape[1:-1] if operation.attributes.get("data_layout") == "NHWC" else shape[2:])


def _is_doubled(size: int, out: Any) -> bool:
    return not isinstance(out, Edge) and 0 < size <= out and math.log2(out / size).is_integer()


def _nearest(g: Graph, x: Edge, sizes: Any, factors: Any, align_corners: bool) -> Any:
    """`Resize` divides where Paddle multiplies, and that rounding can pick the next pixel. Powers of two are safe."""
    given, wanted = (g.cast(each, dtypes.float32) for each in (g.Shape(x, start=2), sizes))
    one, out = g.scalar(1, dtypes.float32), x
    last = g.Sub(given, one)
    if align_corners:
        ratios = g.Div(last, g.Max(g.Sub(wanted, one), one))
    elif factors is None:
        ratios = g.Div(given, wanted)
    else:
        unchanged = g.ReduceMin(g.cast(g.Equal(given, wanted), dtypes.int32))
        ratios = g.Where(g.cast(unchanged, dtypes.bool_), one, g.Div(one, factors))
    for axis in range(x.ndim - 2):
        count, ratio, bound = (g.Gather(each, g.scalar(axis)) for each in (wanted, ratios, last))
        places = g.Mul(g.Range(g.scalar(0, dtypes.float32), count, one), ratio)
        if align_corners:
            places = g.Add(places, g.scalar(0.5, dtypes.float32))
        out = g.Gather(out, g.cast(g.Min(places, bound), dtypes.int64), axis=axis + 2)
    return out


for _method in ("nearest", "linear", "bilinear", "trilinear", "bicubic"):
    for _suffix in ("", "_v1"):
        _convert = functools.partial(_resize, _method.removeprefix("bi").removeprefix("tri"), bool(_suffix))
        channels_first(f"{_method}_interp{_suffix}", "data_layout", "size scale")(_convert)
