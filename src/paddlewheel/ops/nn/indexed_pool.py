"""Max pooling that also gives each maximum's position in its flattened image, and the way back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from paddlewheel.core import dtypes, randomness
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import CallableOp, op
from paddlewheel.ops.nn import pool
from paddlewheel.ops.rules import check_rank
from paddlewheel.schema import RANDOM, Dynamic, Legacy, Pir, Spec

Spans = list[tuple[int, int]]
_ADAPTIVE = {2: functional.adaptive_max_pool2d_with_indices, 3: functional.adaptive_max_pool3d_with_indices}
_NATIVE = {2: functional.max_pool2d_with_indices, 3: functional.max_pool3d_with_indices}


def _over_spans(x: torch.Tensor, spans: Sequence[Spans]) -> tuple[torch.Tensor, torch.Tensor]:
    """Pool over any windows, given by where each starts and ends on each axis."""
    sizes = x.shape[2:]
    positions = torch.arange(math.prod(sizes), device=x.device, dtype=torch.int32).view(sizes).expand(x.shape)
    for axis in reversed(range(2, x.ndim)):
        starts, ends = torch.tensor(spans[axis - 2], device=x.device).clamp_(0, x.shape[axis]).T
        width = torch.arange(int((ends - starts).max()), device=x.device)
        taken = torch.minimum(starts[:, None] + width, ends[:, None] - 1).clamp_(min=0)
        x, best = x.index_select(axis, taken.flatten()).unflatten(axis, taken.shape).max(axis + 1, keepdim=True)
        positions = positions.index_select(axis, taken.flatten()).unflatten(axis, taken.shape).gather(axis + 1, best)
        x, positions = x.squeeze(axis + 1), positions.squeeze(axis + 1)
    return x, positions


def _with_positions(x: Spec, sizes: Sequence[int]) -> tuple[Spec, Spec]:
    check_rank(x.shape, len(sizes) + 2)
    out = x.shaped((*x.shape[:2], *sizes))
    return out, out.typed(dtypes.int32)


def _pooling(dims: int) -> CallableOp:
    def kernel(
        x: torch.Tensor,
        *,
        ksize: tuple[int, ...],
        strides: tuple[int, ...] = (1,) * dims,
        paddings: tuple[int, ...] = (0,) * dims,
        global_pooling: bool = False,
        adaptive: bool = False,
        ceil_mode: bool = False,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        sizes = x.shape[2:]
        if global_pooling or adaptive:
            pooled, positions = _ADAPTIVE[dims](x, (sizes if adaptive else (1,) * dims) if global_pooling else ksize)
            return pooled, positions.int()
        out, pairs, native = pool.geometry(sizes, ksize, strides, paddings, "EXPLICIT", ceil_mode)
        if native is not None:
            pooled, positions = _NATIVE[dims](x, ksize, strides, native, 1, ceil_mode)
            return pooled, positions.int()
        starts = [
            range(-pair[0], n * stride - pair[0], stride) for n, stride, pair in zip(out, strides, pairs, strict=True)
        ]
        return _over_spans(x, [[(i, i + size) for i in each] for each, size in zip(starts, ksize, strict=True)])

    def rule(x: Spec, *, ksize: Any, strides: Any, paddings: Any, ceil_mode: bool, **attrs: Any) -> tuple[Spec, Spec]:
        if attrs["global_pooling"] or attrs["adaptive"]:
            whole = x.shape[2:] if attrs["adaptive"] else (1,) * dims
            return _with_positions(x, whole if attrs["global_pooling"] else ksize)
        return _with_positions(x, pool.measure(x.shape[2:], ksize, strides, paddings, "EXPLICIT", ceil_mode)[0])

    name = f"max_pool{dims}d_with_index"
    spelling = Legacy(name, out=("Out", "Mask"), later="ceil_mode")
    return op(name=name, legacy=spelling, pir=Pir(ksize="kernel_size"), infer=rule)(kernel)


def _unpooling(name: str, pir: Pir) -> CallableOp:
    def sizes(shape: Any, ksize: Any, strides: Any, paddings: Any, output_size: Any, **_: Any) -> Sequence[int]:
        if any(output_size):
            return output_size[-len(ksize) :]
        axes = zip(shape[2:], ksize, strides, paddings, strict=True)
        return [(size - 1) * stride - 2 * padding + window for size, window, stride, padding in axes]

    def kernel(
        x: torch.Tensor,
        indices: torch.Tensor,
        *,
        ksize: tuple[int, ...],
        strides: tuple[int, ...],
        paddings: tuple[int, ...],
        output_size: tuple[int, ...] = (),
    ) -> torch.Tensor:
        out = sizes(x.shape, ksize, strides, paddings, output_size)
        flat = x.new_zeros(*x.shape[:2], math.prod(out)).scatter(2, indices.flatten(2).long(), x.flatten(2))
        return flat.unflatten(2, out)

    return op(
        name=name,
        legacy=Legacy(name, output_size=Dynamic("output_size"), extra={"unpooling_type": "max"}, idle=pir.extra),
        pir=pir,
        infer=lambda x, indices, **attrs: x.shaped((*x.shape[:2], *sizes(x.shape, **attrs))),
    )(kernel)


MAX_POOL = {2: _pooling(2), 3: _pooling(3)}
UNPOOL = {
    2: _unpooling("unpool", Pir(operands="x indices output_size", extra={"data_format": "NCHW"}, paddings="padding")),
    3: _unpooling("unpool3d", Pir(extra={"data_format": "NCDHW"})),
}


def fractional_spans(size: int, count: int, window: int, u: float) -> Spans:
    if count + max(window, 1) - 1 > size:
        raise InvalidArgument(f"An axis of size {size} cannot give {count} windows.")
    step = np.float32(size - window) / max(count - bool(window), 1)
    if not window:  # The offset is limited so that the windows cover the axis exactly.
        least = size // count
        u *= float(min((least + 2) / step - 1, (size + 1 - least) / step - (count - 1)))
    edges = [int((index + np.float32(u)) * step) - int(np.float32(u) * step) for index in range(count + 1)]
    return [(edges[index], edges[index] + window if window else edges[index + 1]) for index in range(count)]


def _fractional_form(axes: int) -> Pir:
    name, extra = f"fractional_max_pool{axes}d", {"return_mask": True}
    return Pir(name, extra=extra, when=lambda draft: len(draft.attrs["output_size"]) == axes)


@op(
    pir=[_fractional_form(2), _fractional_form(3)],
    infer=lambda x, *, output_size: _with_positions(x, output_size),
    effects=RANDOM,
)
def fractional_max_pool(
    x: torch.Tensor, *, output_size: tuple[int, ...], kernel_size: tuple[int, ...], random_u: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """A `kernel_size` of 0 makes the windows meet, and a `random_u` of 0 is drawn anew."""
    u = random_u or torch.rand((), generator=randomness.generator(torch.device("cpu"))).item()
    return _over_spans(
        x, [fractional_spans(*axis, u) for axis in zip(x.shape[2:], output_size, kernel_size, strict=True)]
    )
