"""Spread, quantiles and histograms."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.dispatch import detached_op, op
from paddlewheel.ir import Builder, Variable
from paddlewheel.ops.creation import constants
from paddlewheel.ops.math import arithmetic, reduction, summation, unary
from paddlewheel.ops.math.reduction import Axes, all_axes, reduced_shape
from paddlewheel.ops.rules import as_axis
from paddlewheel.schema import UNKNOWN, Draft, Legacy, Pir, Spec
from paddlewheel.schema.pir import INT_ARRAY, composite
from paddlewheel.schema.spelling import Attrs


@op(infer=lambda x, *, axis, keepdim: Spec(reduced_shape(x.shape, axis, keepdim), unary.real_type(x.dtype)))
def var(x: torch.Tensor, *, axis: Axes = (), keepdim: bool = False, correction: float = 1.0) -> torch.Tensor:
    """A 0-d tensor has the variance 0."""
    variance = functools.partial(torch.var, dim=axis or None, keepdim=keepdim, correction=correction if x.ndim else 0)
    # The kernel works in float64, but its gradient takes the mean as `torch.mean` does.
    return summation.in_float64(variance, x, summation.serial_terms(x, axis) if x.requires_grad else 1)


@var.decompose
def _(x: Any, *, axis: Any, keepdim: bool, correction: float, out: Any = None) -> Any:
    centred = arithmetic.subtract(x, reduction.mean(x, axis=axis, keepdim=True))
    squares = unary.square(unary.abs(centred) if x.dtype.is_complex else centred)
    total = reduction.sum(squares, axis=axis, keepdim=keepdim)
    count = reduction.sum(constants.full_like(squares, value=1), axis=axis, keepdim=keepdim)
    return arithmetic.divide(
        total, unary.clip(arithmetic.scale(count, bias=-correction if x.ndim else 0), min=0), out=out
    )


def _as_rows(x: torch.Tensor, axis: Axes) -> torch.Tensor:
    """Merge the reduced axes into one at the end."""
    axes = sorted({as_axis(each, x.ndim) for each in all_axes(x, axis)}) if x.ndim else []
    kept = [each for each in range(x.ndim) if each not in axes]
    length = math.prod(x.shape[each] for each in axes)
    if not length:
        raise InvalidArgument(f"There are no elements to choose from in a tensor of shape {list(x.shape)}.")
    return x.permute([*kept, *axes]).reshape([*(x.shape[each] for each in kept), length])


def _middles(x: torch.Tensor, axis: Axes, keepdim: bool, skip_nan: bool, mode: str) -> tuple[torch.Tensor, ...]:
    """The median, and the positions of the lower and the upper middle element."""
    rows = _as_rows(x, axis)
    order = torch.argsort(rows, dim=-1, stable=True)  # NaN comes last.
    count = (~rows.isnan()).sum(-1, keepdim=True)
    ranks = torch.cat([(count - 1).clamp(min=0) // 2, count // 2], -1)
    if not skip_nan:
        ranks = torch.where(count < rows.shape[-1], count, ranks)
    positions = order.gather(-1, ranks)
    lower, upper = rows.gather(-1, positions).unbind(-1)
    middle = lower if mode == "min" else lower * 0.5 + upper * 0.5
    shape = reduced_shape(x.shape, axis, keepdim)
    if skip_nan:
        positions = positions.masked_fill(count == 0, -1)
        middle = torch.where(count[..., 0] == 0, middle.detach(), middle)
    return middle.to(x.dtype).reshape(shape), positions.reshape((*shape, 2))


def _median_specs(x: Spec, *, axis: Axes, keepdim: bool) -> tuple[Spec, Spec]:
    shape = reduced_shape(x.shape, axis, keepdim)
    return x.shaped(shape), Spec((*shape, 2), dtypes.int64)


def _refuse_lower(draft: Draft) -> None:
    if draft.attrs["mode"] == "min":
        raise Unimplemented("PIR's lower median has one position, and this one has two")


def _first_position(b: Builder, results: list[Variable], attrs: Attrs) -> None:
    if attrs["mode"] == "min":
        last = [results[1].ndim - 1]
        results[1] = b.call("slice", results[1], axes=last, starts=[0], ends=[1], decrease_axis=last)


_MEDIAN = Pir(types={"axis": INT_ARRAY}, write=_refuse_lower, finish=_first_position)


@op(pir=_MEDIAN, infer=_median_specs)
def median(
    x: torch.Tensor, *, axis: Axes = (), keepdim: bool = False, mode: str = "avg"
) -> tuple[torch.Tensor, torch.Tensor]:
    return _middles(x, axis, keepdim, False, mode)


@op(legacy=Legacy("nanmedian", out=("Out", "MedianIndex"), later="mode"), pir=_MEDIAN, infer=_median_specs)
def nanmedian(
    x: torch.Tensor, *, axis: Axes = (), keepdim: bool = True, mode: str = "avg"
) -> tuple[torch.Tensor, torch.Tensor]:
    return _middles(x, axis, keepdim, True, mode)


@op(infer=lambda x, q, *, axis, keepdim: x.shaped((*q.shape, *reduced_shape(x.shape, axis, keepdim))))
def quantile(
    x: torch.Tensor,
    q: torch.Tensor,
    *,
    axis: Axes = (),
    keepdim: bool = False,
    interpolation: str = "linear",
    skip_nan: bool = False,
) -> torch.Tensor:
    rows = _as_rows(x, axis).to(torch.promote_types(x.dtype, torch.float32))
    found = (torch.nanquantile if skip_nan else torch.quantile)(rows, q.to(rows.dtype), -1, interpolation=interpolation)
    return found.to(x.dtype).reshape((*q.shape, *reduced_shape(x.shape, axis, keepdim)))


def _range(x: torch.Tensor, low: float, high: float) -> tuple[float, float]:
    if low == high and x.numel() and not low:
        low, high = map(float, torch.aminmax(x.detach()))
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise InvalidArgument(f"The range must be finite and ascending, but it is [{low}, {high}].")
    return (low, high) if low < high else (low - 1, high + 1)


def _write_whole_bounds(attrs: dict[str, Any]) -> None:
    attrs.update({key: int(attrs[key]) for key in ("min", "max") if attrs[key].is_integer()})


@detached_op(
    legacy=Legacy("histogram", write=_write_whole_bounds, later="density"),
    pir=Pir(wide="bins"),
    infer=lambda x, weight, *, bins, density: Spec((bins,), dtypes.float32 if weight or density else dtypes.int64),
)
def histogram(
    x: torch.Tensor,
    weight: torch.Tensor | None,
    *,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    density: bool = False,
) -> torch.Tensor:
    """PyTorch's own compares with rounded edges, and so can put a number that lies on one into the bin below."""
    (low, high), values = _range(x, min, max), x.double()
    inside = (values >= low) & (values <= high)
    places = ((values[inside] - low) * bins / (high - low)).long().clamp_(max=bins - 1)
    counts = torch.bincount(places, None if weight is None else weight.double()[inside], bins)
    if density:
        counts = counts / (counts.sum() * (high - low) / bins)
    return counts.float() if density or weight is not None else counts


@detached_op(infer=lambda x, *, bins: Spec((bins + 1,), dtypes.float32))
def histogram_bin_edges(x: torch.Tensor, *, bins: int, min: float, max: float) -> torch.Tensor:
    low, high = _range(x, min, max)
    if min == max and x.numel() and (high - low == 2 and bool((x == low + 1).all())):  # Here Paddle widens by a half.
        low, high = low + 0.5, high - 0.5
    return torch.linspace(low, high, bins + 1, dtype=torch.float32, device=x.device)


@detached_op()
def histogramdd(
    x: torch.Tensor,
    weights: torch.Tensor | None,
    edges: list[torch.Tensor] | None,
    *,
    bins: tuple[int, ...] = (),
    ranges: tuple[float, ...] = (),
    density: bool = False,
) -> tuple[torch.Tensor, list[torch.Tensor]]:
    settings = {"weight": None if weights is None else weights.to("cpu", x.dtype), "density": density}
    if edges:
        counts, found = torch.histogramdd(x.cpu(), [each.to("cpu", x.dtype) for each in edges], **settings)
    else:
        counts, found = torch.histogramdd(x.cpu(), list(bins), range=ranges or None, **settings)
    return counts.to(x.device), [each.to(x.device, copy=True) for each in found]


@histogramdd.infer
def _(x: Spec, weights: Spec | None, edges: list[Spec] | None, *, bins: tuple[int, ...]) -> tuple[Spec, list[Spec]]:
    sizes = [each.numel - 1 for each in edges] if edges else bins
    return x.shaped(sizes), [x.shaped((size + 1,)) for size in sizes]


@detached_op(legacy="bincount", pir=Pir(operands="x weights minlength"))
def bincount(x: torch.Tensor, weights: torch.Tensor | None, *, minlength: int = 0) -> torch.Tensor:
    if weights is None:
        return torch.bincount(x, None, minlength)
    counts = torch.bincount(x, weights.double(), minlength)
    return counts.to(torch.float32 if weights.dtype is torch.float32 else torch.float64)


@bincount.infer
def _(x: Spec, weights: Spec | None) -> Spec:
    weighted = weights and (dtypes.float32 if weights.dtype is dtypes.float32 else dtypes.float64)
    return Spec((UNKNOWN,), weighted or dtypes.int64)


@composite("var")
def _var(
    b: Builder, x: Variable, *, axis: list[int], keepdim: bool, unbiased: bool = True, correction: float = 1
) -> Variable:
    squares = b.call("square", b.call("elementwise_sub", x, b.call("reduce_mean", x, dim=axis, keep_dim=True)))
    biased = b.call("reduce_mean", squares, dim=axis, keep_dim=keepdim)
    count = b.call("elementwise_div", *(b.cast(b.call("size", each), dtypes.float64) for each in (x, biased)))
    freedom = b.call("relu", b.call("scale", count, bias=-(float(unbiased) if correction == 1 else correction)))
    return b.call("elementwise_mul", biased, b.cast(b.call("elementwise_div", count, freedom), x.dtype))


composite("std")(lambda b, x, **attrs: b.call("sqrt", _var(b, x, **attrs)))
