"""Resizing images. `V1` and `V2` hold the op of each method, as 1.x and as later releases spell it."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.dispatch import CallableOp, op
from paddlewheel.ir import Edge, Graph
from paddlewheel.ops.nn import native_interpolate, windows
from paddlewheel.schema import ALWAYS_FLOAT32, UNKNOWN, Dynamic, Exact, Legacy, Pir, Spec
from paddlewheel.schema.spelling import Attrs

RANKS = {"nearest": (3, 4, 5), "linear": (3,), "bilinear": (4,), "trilinear": (5,), "bicubic": (4,)}
_OUT = ("out_d", "out_h", "out_w")


def _factors(scale: Sequence[float], dims: int) -> tuple[float, ...]:
    if not scale or not all(each > 0 or each is UNKNOWN for each in scale):
        return ()
    return tuple(scale[-dims:]) if len(scale) >= dims else (scale[0],) * dims


def _sizes(sizes: Sequence[int], size: Sequence[int], factors: Sequence[float], fixed: Sequence[int]) -> list[int]:
    """A size from tensors comes first, then a scale, then the size in attributes."""
    if size:
        return list(size)
    if not factors:
        return list(fixed[-len(sizes) :])
    return [
        UNKNOWN if each is UNKNOWN or factor is UNKNOWN else int(np.float32(each) * np.float32(factor))
        for each, factor in zip(sizes, factors, strict=True)
    ]


def _along(x: torch.Tensor, axis: int, out: int, ratio: float, nearest: bool, corners: bool, centres: bool) -> Any:
    """Resize one axis, for the ways of aligning that PyTorch lacks."""
    last, steps = x.shape[axis] - 1, torch.arange(out, device=x.device, dtype=torch.float32)
    if nearest:
        return x.index_select(axis, (steps * ratio + 0.5 * corners).long().clamp_(max=last))
    steps = steps.to(torch.promote_types(x.dtype, torch.float32))
    source = ((steps + 0.5) * ratio - 0.5).clamp_(min=0) if centres else steps * ratio
    low = source.long().clamp_(max=last)
    share = (source - low).view(-1, *[1] * (x.ndim - axis - 1)).to(x.dtype)
    return torch.lerp(x.index_select(axis, low), x.index_select(axis, (low + 1).clamp_(max=last)), share)


def _resize(
    x: torch.Tensor, out: list[int], factors: Sequence[float], method: str, corners: bool, mode: int, antialias: bool
) -> torch.Tensor:
    sizes = list(x.shape[2:])
    if not (x.is_floating_point() or method == "nearest"):
        return _resize(x.double(), out, factors, method, corners, mode, antialias).to(x.dtype)
    if sizes == out:
        return x.clone()
    if (
        method == "bicubic"
        and not (corners or antialias)
        and any(n == 1 < size for size, n in zip(sizes, out, strict=True))
    ):
        for axis in (axis for axis, n in enumerate(out, 2) if n == 1 < x.shape[axis]):
            # Paddle takes a single sample half a pixel before the first, where the second weighs -3/32.
            x = torch.lerp(x.narrow(axis, 0, 1), x.narrow(axis, 1, 1), -3 / 32)
        factors = [1.0 if n == 1 else factor for n, factor in zip(out, factors, strict=False)]
        return _resize(x, out, factors, method, corners, mode, antialias)
    # Where a scale does not give a whole size, it and not the ratio of the sizes places the samples.
    exact = not factors or all(size * factor == n for size, factor, n in zip(sizes, factors, out, strict=True))
    target: Attrs = {"size": out}
    if not (exact or corners) and [int(size * factor) for size, factor in zip(sizes, factors, strict=True)] == out:
        target, exact = {"scale_factor": factors}, all(size != n for size, n in zip(sizes, out, strict=True))
    if method == "bicubic" or antialias:
        return functional.interpolate(x, **target, mode=method, align_corners=corners, antialias=antialias)
    # PyTorch repeats each pixel twice whenever the size doubles, whatever the scale.
    doubles = "scale_factor" in target and any(n == 2 * size for size, n in zip(sizes, out, strict=True))
    if method == "nearest" and exact and not (corners or doubles) and (x.is_floating_point() or x.dtype is torch.uint8):
        return functional.interpolate(x, **target)
    if method != "nearest" and (corners or (exact and mode == 0 and 1 not in out)):
        if "size" in target and native_interpolate.suits(x, out):
            return native_interpolate.bilinear(x, out, corners)
        return functional.interpolate(x, **target, mode=method, align_corners=corners)
    for axis, (size, n) in enumerate(zip(sizes, out, strict=True)):
        ratio = 0.0 if n == 1 else (size - 1) / (n - 1) if corners else 1 / factors[axis] if factors else size / n
        x = _along(x, axis + 2, n, ratio, method == "nearest", corners, mode == 0)
    return x


def _onnx(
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
    antialias: bool,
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
        return _onnx_nearest(g, x, sizes, scale, factors, align_corners)
    centred = mode == "cubic" or (mode == "linear" and align_mode == 0)
    placing = "align_corners" if align_corners else "pytorch_half_pixel" if centred else "asymmetric"
    settings: Attrs = {"mode": mode, "coordinate_transformation_mode": placing, "nearest_mode": "floor"}
    if antialias:
        if align_corners:
            raise Unimplemented("`antialias` converts only without `align_corners`.")
        settings.update(antialias=1, coordinate_transformation_mode="half_pixel", cubic_coeff_a=-0.5, exclude_outside=1)
    if factors is not None:
        return g.Resize(x, None, g.Concat(g.vector([1, 1], dtypes.float32), factors, axis=0), **settings)
    return g.Resize(x, None, None, g.Concat(g.Shape(x, end=2), sizes, axis=0), **settings)


def _declared_sizes(operation: Any) -> list[int]:
    shape = operation.block.var_recursive(operation.output("Out")[0]).spec.shape
    return list(shape[1:-1] if operation.attributes.get("data_layout") == "NHWC" else shape[2:])


def _is_doubled(size: int, out: Any) -> bool:
    return not isinstance(out, Edge) and 0 < size <= out and math.log2(out / size).is_integer()


def _onnx_nearest(g: Graph, x: Edge, sizes: Any, scale: Any, factors: Any, align_corners: bool) -> Any:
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
        steps = g.Div(one, factors) if isinstance(scale, Edge) else g.vector([1 / each for each in scale], one.dtype)
        ratios = g.Where(g.cast(unchanged, dtypes.bool_), one, steps)
    for axis in range(x.ndim - 2):
        count, ratio, bound = (g.Gather(each, g.scalar(axis)) for each in (wanted, ratios, last))
        places = g.Mul(g.Range(g.scalar(0, dtypes.float32), count, one), ratio)
        if align_corners:
            places = g.Add(places, g.scalar(0.5, dtypes.float32))
        out = g.Gather(out, g.cast(g.Min(places, bound), dtypes.int64), axis=axis + 2)
    return out


def _resizing(method: str, old: bool) -> CallableOp:
    def check(shape: Sequence[int], size: Sequence[int]) -> None:
        if len(shape) not in RANKS[method] or len(size) not in (0, len(shape) - 2):
            ranks = " or ".join(map(str, RANKS[method]))
            raise InvalidArgument(
                f"Expected {ranks} axes and a size for each after the second, but got {list(shape)} and {list(size)}."
            )

    def resize(
        x: torch.Tensor,
        *,
        size: tuple[int, ...] = (),
        scale: tuple[float, ...] = (),
        out_d: int = -1,
        out_h: int = -1,
        out_w: int = -1,
        align_corners: bool = True,
        align_mode: int = 1,
        data_layout: str = "NCHW",
        antialias: bool = False,
    ) -> torch.Tensor:
        """Without `align_corners`, `align_mode` 0 aligns the centres of pixels and 1 their first corners."""
        check(x.shape, size)
        x = windows.channels_first(x, data_layout)
        factors = _factors(scale, x.ndim - 2)
        out = _sizes(x.shape[2:], size, factors, (out_d, out_h, out_w))
        if min(out) < 1:
            raise InvalidArgument(f"The output's sizes must be positive, but they would be {out}.")
        resized = _resize(x, out, () if old or size else factors, method, align_corners, align_mode, antialias)
        return windows.restored(resized, data_layout)

    def rule(x: Spec, *, size: tuple[int, ...], scale: tuple[float, ...], data_layout: str, **attrs: Any) -> Spec:
        check(x.shape, size)
        batch, channels, sizes = windows.split_shape(x.shape, data_layout)
        out = _sizes(sizes, size, _factors(scale, len(sizes)), [attrs[key] or UNKNOWN for key in _OUT])
        return x.shaped(windows.joined_shape(batch, channels, out, data_layout))

    def write(attrs: Attrs) -> None:
        attrs.update(zip(_OUT[::-1], attrs.pop("size", ())[::-1], strict=False))
        if old:
            attrs["scale"] = float(attrs["scale"][0]) if attrs.get("scale") else 0.0

    spelling = Legacy(
        f"{method}_interp{'' if old else '_v2'}",
        size=Dynamic("size", tensor="OutSize", items="SizeTensor"),
        scale=Dynamic("scale", tensor="Scale"),
        extra={"interp_method": method},
        write=write,
        later="antialias",
        omits="antialias",
    )
    form = functools.partial(Pir, operands="x OutSize SizeTensor* Scale", wide="scale", data_layout="data_format")
    pir = [
        form("interp_antialias", lacks="size", implies={"antialias": True}, fixed={"interp_method": method}),
        form(lacks="size antialias", extra={"interp_method": method}),
    ]
    settings = {} if old else {"pir": pir, "precision": ALWAYS_FLOAT32}
    made = op(name=f"{method}_interp{'_v1' * old}", legacy=spelling, infer=rule, **settings)(resize)
    onnx = functools.partial(_onnx, method.removeprefix("bi").removeprefix("tri"), old)
    exact = not old and method in ("nearest", "bilinear") and Exact(unless="out_d data_layout antialias")
    made.onnx(onnx, layout="data_layout", dynamic="size scale", exact=exact)
    return made


V1 = {method: _resizing(method, True) for method in RANKS}
V2 = {method: _resizing(method, False) for method in RANKS}
