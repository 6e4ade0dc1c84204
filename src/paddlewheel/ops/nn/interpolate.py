"""Resizing images. `V1` and `V2` hold the op of each method, as 1.x and as later releases spell it."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from paddlewheel.backend import kernels
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.dispatch import CallableOp, op
from paddlewheel.ir import Edge, Graph
from paddlewheel.ops.math import summation
from paddlewheel.ops.nn import native_interpolate, windows
from paddlewheel.ops.rules import with_size
from paddlewheel.schema import ALWAYS_FLOAT32, UNKNOWN, Dynamic, Exact, Legacy, Pir, Spec
from paddlewheel.schema.spelling import Attrs

RANKS = {"nearest": (3, 4, 5), "linear": (3,), "bilinear": (4,), "trilinear": (5,), "bicubic": (4,)}
_OUT = ("out_d", "out_h", "out_w")
_SECOND_PIXEL = -3 / 32  # Its weight in a bicubic sample half a pixel before the first.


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


class _Resizing(NamedTuple):
    """From `sizes` to `out`. With `mode` 0, the centres of pixels are aligned."""

    sizes: list[int]
    out: list[int]
    factors: Sequence[float]
    method: str
    corners: bool
    mode: int
    antialias: bool

    def collapsing(self) -> list[int]:
        """The axes with a single bicubic sample. Paddle takes it half a pixel before the first."""
        if self.method != "bicubic" or self.corners or self.antialias:
            return []
        return [axis for axis, (size, n) in enumerate(zip(self.sizes, self.out, strict=True), 2) if n == 1 < size]

    def collapsed(self) -> _Resizing:
        sizes = [1 if n == 1 else size for size, n in zip(self.sizes, self.out, strict=True)]
        factors = [1.0 if n == 1 else factor for n, factor in zip(self.out, self.factors, strict=False)]
        return self._replace(sizes=sizes, factors=factors)

    def for_pytorch(self) -> Attrs | None:
        """The keywords with which `interpolate` does it, if there are any."""
        sizes, out, factors, method, corners, mode, antialias = self
        # Where a scale does not give a whole size, it and not the ratio of the sizes places the samples.
        exact = not factors or all(size * factor == n for size, factor, n in zip(sizes, factors, out, strict=True))
        target: Attrs = {"size": out}
        if not (exact or corners) and [int(size * factor) for size, factor in zip(sizes, factors, strict=True)] == out:
            target, exact = {"scale_factor": factors}, all(size != n for size, n in zip(sizes, out, strict=True))
        if method == "nearest" and not antialias:
            # PyTorch repeats each pixel twice whenever the size doubles, whatever the scale.
            doubles = "scale_factor" in target and any(n == 2 * size for size, n in zip(sizes, out, strict=True))
            return target if exact and not (corners or doubles) else None
        if method == "bicubic" or antialias or corners or (exact and mode == 0 and 1 not in out):
            return {**target, "mode": method, "align_corners": corners, "antialias": antialias}
        return None

    def samples(self, axis: int, x: torch.Tensor) -> tuple[torch.Tensor, Any, Any]:
        """For the ways of aligning that PyTorch lacks: each sample's pixel, the next one, and the share of that."""
        size, n, factors = self.sizes[axis - 2], self.out[axis - 2], self.factors
        ratio = (
            0.0 if n == 1 else (size - 1) / (n - 1) if self.corners else 1 / factors[axis - 2] if factors else size / n
        )
        steps = torch.arange(n, device=x.device, dtype=torch.float32)
        if self.method == "nearest":
            return (steps * ratio + 0.5 * self.corners).long().clamp_(max=size - 1), None, None
        steps = steps.to(torch.promote_types(x.dtype, torch.float32))
        source = ((steps + 0.5) * ratio - 0.5).clamp_(min=0) if self.mode == 0 else steps * ratio
        low = source.long().clamp_(max=size - 1)
        return low, (low + 1).clamp_(max=size - 1), (source - low).view(-1, *[1] * (x.ndim - axis - 1)).to(x.dtype)


def _resize(x: torch.Tensor, how: _Resizing) -> torch.Tensor:
    if not (x.is_floating_point() or how.method == "nearest"):
        return _resize(x.double(), how).to(x.dtype)
    if how.sizes == how.out:
        return x.clone()
    if axes := how.collapsing():
        for axis in axes:
            x = torch.lerp(x.narrow(axis, 0, 1), x.narrow(axis, 1, 1), _SECOND_PIXEL)
        return _resize(x, how.collapsed())
    if (settings := how.for_pytorch()) and (x.is_floating_point() or x.dtype is torch.uint8 or how.antialias):
        if _is_plain_bilinear(settings) and native_interpolate.suits(x, how.out):
            return native_interpolate.bilinear(x, how.out, how.corners)
        return functional.interpolate(x, **settings)
    for axis in range(2, x.ndim):
        low, high, share = how.samples(axis, x)
        near = x.index_select(axis, low)
        x = near if high is None else torch.lerp(near, x.index_select(axis, high), share)
    return x


def _is_plain_bilinear(settings: Attrs) -> bool:
    return settings.get("mode") == "bilinear" and "size" in settings and not settings["antialias"]


def _resize_back(grad: torch.Tensor, how: _Resizing) -> torch.Tensor:
    if not grad.is_floating_point():
        return _resize_back(grad.double(), how).round().to(grad.dtype)
    if how.sizes == how.out:
        return grad
    if axes := how.collapsing():
        grad = _resize_back(grad, how.collapsed())
        for axis in axes:
            rest = grad.new_zeros(with_size(grad.shape, axis, how.sizes[axis - 2] - 2))
            grad = torch.cat([grad * (1 - _SECOND_PIXEL), grad * _SECOND_PIXEL, rest], axis)
        return grad
    if settings := how.for_pytorch():
        shape = (*grad.shape[:2], *how.sizes)
        found = native_interpolate.gradient(grad, shape, how.corners) if _is_plain_bilinear(settings) else None
        return kernels.interpolate_backward(grad, shape, **settings) if found is None else found
    for axis in reversed(range(2, grad.ndim)):
        low, high, share = how.samples(axis, grad)
        total = grad.new_zeros(with_size(grad.shape, axis, how.sizes[axis - 2]))
        if high is not None:
            summation.add_at_(total, axis, high, grad * share)
        grad = summation.add_at_(total, axis, low, grad if high is None else grad * (1 - share))
    return grad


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
    if antialias and (mode == "nearest" or dims != 2):
        raise InvalidArgument("`antialias` is only for bilinear and bicubic resizing.")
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
        factors = () if old or size else factors
        how = _Resizing(list(x.shape[2:]), out, factors, method, align_corners, align_mode, antialias)
        return windows.restored(_resize(x, how), data_layout)

    def gradient(
        x_shape: torch.Size,
        out_grad: torch.Tensor,
        *,
        size: tuple[int, ...],
        scale: tuple[float, ...],
        align_corners: bool,
        align_mode: int,
        data_layout: str,
        antialias: bool,
    ) -> torch.Tensor:
        grad, sizes = windows.channels_first(out_grad, data_layout), windows.split_shape(x_shape, data_layout)[2]
        factors = () if old or size else _factors(scale, len(sizes))
        how = _Resizing(list(sizes), list(grad.shape[2:]), factors, method, align_corners, align_mode, antialias)
        return windows.restored(_resize_back(grad, how), data_layout)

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
    made.gradient(gradient)
    onnx = functools.partial(_onnx, method.removeprefix("bi").removeprefix("tri"), old)
    exact = not old and method in ("nearest", "bilinear") and Exact(unless="out_d data_layout antialias")
    made.onnx(onnx, layout="data_layout", dynamic="size scale", exact=exact)
    return made


V1 = {method: _resizing(method, True) for method in RANKS}
V2 = {method: _resizing(method, False) for method in RANKS}
