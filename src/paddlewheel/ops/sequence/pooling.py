"""Ops that compute along each sequence: pooling, softmax and convolutions."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from paddlewheel.backend import blas
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.math import summation
from paddlewheel.ops.rules import Ints, agreed, same
from paddlewheel.ops.sequence import lod
from paddlewheel.ops.sequence.lod import Spans, on, per_row, spans_of
from paddlewheel.schema import UNKNOWN, Legacy, Spec
from paddlewheel.values.convert import Array
from paddlewheel.values.nested import Ragged, offsets_of

_POWERS = {"SUM": 0.0, "SQRT": 0.5, "AVERAGE": 1.0}  # A sum is divided by this power of the sequence's length.
POOL_TYPES = (*_POWERS, "MAX", "FIRST", "LAST")
_BAG_MAX = 2


def _sums(rows: torch.Tensor, spans: Spans) -> torch.Tensor:
    def sums(rows: torch.Tensor) -> torch.Tensor:
        return rows.new_zeros(spans.count, *rows.shape[1:]).index_add_(0, on(rows, spans.owners), rows)

    return summation.in_float64(sums, rows, spans.lengths.max(initial=0))


def _scaled(pooled: torch.Tensor, spans: Spans, power: float) -> torch.Tensor:
    if not power:
        return pooled
    return pooled / per_row(on(pooled, np.maximum(spans.lengths, 1) ** power).to(pooled.dtype), pooled)


def _chosen_rows(data: torch.Tensor, spans: Spans, pooltype: str) -> torch.Tensor:
    """For each element of the result, the row that it comes from. An empty sequence gets any row."""
    if pooltype == "MAX":
        everything = torch.arange(len(data), device=data.device)
        flat = data.detach().reshape(len(data), -1)
        if flat.is_cpu and flat.sum().isnan():  # The kernel passes over a NaN, which must win instead.
            flat = flat.nan_to_num(torch.inf)
        rows = torch.embedding_bag(flat, everything, on(data, spans.starts), False, _BAG_MAX)[3]
    else:
        rows = on(data, spans.starts if pooltype == "FIRST" else spans.ends - 1)[:, None]
    rows = rows.clamp(0, len(data) - 1).expand(spans.count, data.shape[1:].numel())
    return rows.reshape(spans.count, *data.shape[1:])


def _blanked(pooled: torch.Tensor, spans: Spans, value: float) -> torch.Tensor:
    return pooled if spans.lengths.all() else pooled.masked_fill(per_row(on(pooled, spans.lengths == 0), pooled), value)


def _pool(x: Ragged, *, pooltype: str, is_test: bool, pad_value: float) -> tuple[Ragged, Any]:
    if pooltype not in POOL_TYPES:
        raise InvalidArgument(f"The pooling type must be one of {POOL_TYPES}, but it is {pooltype!r}.")
    spans, rows = spans_of(x, "input"), None
    if pooltype in _POWERS or not len(x.data):
        pooled = _scaled(_sums(x.data, spans), spans, _POWERS.get(pooltype, 0))
    else:
        pooled = x.data.gather(0, rows := _chosen_rows(x.data, spans, pooltype))
    return Ragged(_blanked(pooled, spans, pad_value), x.lod[:-1]), (spans, rows)


@op(
    legacy=Legacy("sequence_pool", unused=["MaxIndex"]),
    infer=lambda x: Spec((UNKNOWN, *x.shape[1:]), x.dtype, max((x.lod_level or 0) - 1, 0)),
)
def sequence_pool(x: Ragged, *, pooltype: str = "AVERAGE", is_test: bool = False, pad_value: float = 0.0) -> Ragged:
    """One row for each innermost sequence. That of an empty one is `pad_value`."""
    return _pool(x, pooltype=pooltype, is_test=is_test, pad_value=pad_value)[0]


sequence_pool.saving(_pool)


@sequence_pool.gradient
def _(x_shape: torch.Size, saved: Any, out_grad: torch.Tensor, *, pooltype: str) -> torch.Tensor:
    spans, rows = saved
    if rows is None:
        return _scaled(out_grad, spans, _POWERS.get(pooltype, 0)).index_select(0, on(out_grad, spans.owners))
    return out_grad.new_zeros(x_shape).scatter_add_(0, rows, _blanked(out_grad, spans, 0))


@op(legacy=Legacy("sequence_softmax", hints="data_format"), infer=same)
def sequence_softmax(x: Ragged) -> Ragged:
    spans, scores = spans_of(x, "input"), x.data.reshape(-1)
    if len(scores) != len(x.data):
        raise InvalidArgument(f"`input` must have one number in each row, but its shape is {list(x.data.shape)}.")
    owners = on(scores, spans.owners)
    peaks = scores.new_zeros(spans.count).scatter_reduce_(0, owners, scores.detach(), "amax", include_self=False)

    def shares(scores: torch.Tensor) -> torch.Tensor:
        weights = (scores - peaks[owners]).exp()
        return weights / _sums(weights, spans)[owners]

    return Ragged(summation.in_float64(shares, scores, spans.lengths.max(initial=0)).reshape(x.data.shape), x.lod)


def _windows(
    data: torch.Tensor, spans: Spans, start: int, size: int, padding: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """For each row, the `size` rows from `start` after it. Outside its sequence they are zeros or rows of `padding`.

    Also gives the number of each, among the rows of `data` and then those.
    """
    places = spans.positions[:, None] + np.arange(start, start + size)
    overshoot = places - spans.lengths[spans.owners, None]
    outside: Array | int = len(data)
    if padding is not None:  # It has the rows that come before a sequence, and then those that come after.
        outside = len(data) + max(-start, 0) + np.where(places < 0, places, overshoot)
    rows = np.where((places >= 0) & (overshoot < 0), spans.starts[spans.owners, None] + places, outside)
    table = torch.cat([data, data.new_zeros(1, data.shape[1]) if padding is None else padding])
    index = on(data, rows.reshape(-1))
    return table.index_select(0, index).reshape(len(data), size, data.shape[1]), index


def _convolve(
    x: Ragged,
    filter: torch.Tensor,
    padding_data: torch.Tensor | None,
    *,
    size: int,
    start: int,
    stride: int,
    trainable_padding: bool,
) -> tuple[Ragged, Any]:
    if stride != 1:
        raise InvalidArgument(f"The stride must be 1, but it is {stride}.")
    windows, index = _windows(x.data, spans_of(x, "input"), start, size, padding_data if trainable_padding else None)
    return Ragged(blas.product(windows.flatten(1), filter), x.lod), (windows, index)


@op(
    legacy=Legacy(
        "sequence_conv",
        size="contextLength",
        start="contextStart",
        stride="contextStride",
        trainable_padding="paddingTrainable",
    )
)
def sequence_conv(
    x: Ragged,
    filter: torch.Tensor,
    padding_data: torch.Tensor | None,
    *,
    size: int,
    start: int = 0,
    stride: int = 1,
    trainable_padding: bool = False,
) -> Ragged:
    return _convolve(
        x, filter, padding_data, size=size, start=start, stride=stride, trainable_padding=trainable_padding
    )[0]


sequence_conv.saving(_convolve)


@sequence_conv.gradient
def _(
    filter: torch.Tensor,
    padding_data_shape: torch.Size | None,
    saved: Any,
    out_grad: torch.Tensor,
    *,
    trainable_padding: bool,
    wanted: tuple[bool, ...],
) -> tuple[torch.Tensor, torch.Tensor | None, torch.Tensor | None]:
    (windows, index), (rows, _, width) = saved, saved[0].shape
    beyond = padding_data_shape[0] if padding_data_shape and trainable_padding else 1
    shares = blas.product(out_grad, filter.T).reshape(len(index), width)
    table = summation.add_at_(out_grad.new_zeros(rows + beyond, width), 0, index, shares)
    filter_grad = blas.product(windows.flatten(1).T, out_grad) if wanted[1] else None
    padding_grad = table[rows:] if trainable_padding else padding_data_shape and out_grad.new_zeros(padding_data_shape)
    return table[:rows], filter_grad, padding_grad


@sequence_conv.infer
def _(x: Spec, filter: Spec, padding_data: Spec | None, *, size: int, stride: int) -> Spec:
    if stride != 1 or x.ndim != 2:
        raise InvalidArgument(f"The stride must be 1 and the input a matrix, but got {stride} and rank {x.ndim}.")
    agreed(x.shape[1] * size, filter.shape[0], "The size of a window and the filter's rows")
    return x.shaped((x.shape[0], filter.shape[1]))


@op(legacy="row_conv", pir=True, infer=same)
def row_conv(x: Ragged, filter: torch.Tensor) -> Ragged:
    """Each channel's weighted sum over the coming rows. Without a LoD, `x` is [batch, time, channels]."""
    if x.data.ndim == 3:
        ahead = F.pad(x.data, (0, 0, 0, len(filter) - 1)).unfold(1, len(filter), 1)
        return Ragged((ahead * filter.T).sum(-1), x.lod)
    return Ragged((_windows(x.data, spans_of(x, "input"), 0, len(filter), None)[0] * filter).sum(1), x.lod)


def _patches(
    x: torch.Tensor, y: torch.Tensor | None, *, kernels: Ints, strides: Ints, paddings: Ints, out_stride: Ints
) -> tuple[Ragged, Any]:
    top, left, bottom, right = paddings
    y = None if len(x) == 1 else y
    sizes = np.tile(x.shape[2:], (len(x), 1)) if y is None else -(-lod.numbers(y).reshape(-1, 2) // out_stride)
    if len(sizes) != len(x):
        raise InvalidArgument(f"There are {len(x)} images, but {len(sizes)} sizes for them.")
    counts = np.maximum((sizes + np.array([top + bottom, left + right]) - kernels) // strides + 1, 0)
    taller, wider = (sizes - x.shape[2:]).max(0, initial=0).tolist()
    grid = F.pad(x, (left, right + wider, top, bottom + taller)).unfold(2, kernels[0], strides[0])
    grid = grid.unfold(3, kernels[1], strides[1]).permute(0, 2, 3, 1, 4, 5)
    down, across = (np.arange(size) < count[:, None] for size, count in zip(grid.shape[1:3], counts.T, strict=True))
    kept, padded = on(x, down[:, :, None] & across[:, None]), (top + bottom + taller, left + right + wider)
    return Ragged(grid[kept].flatten(1), (offsets_of(counts.prod(1)),)), (kept, padded)


@op(
    legacy="im2sequence",
    pir=True,
    infer=lambda x, y, *, kernels: Spec((UNKNOWN, x.shape[1] * kernels[0] * kernels[1]), x.dtype, 1),
)
def im2sequence(
    x: torch.Tensor,
    y: torch.Tensor | None,
    *,
    kernels: tuple[int, ...],
    strides: tuple[int, ...] = (1, 1),
    paddings: tuple[int, ...] = (0, 0, 0, 0),
    out_stride: tuple[int, ...] = (1, 1),
) -> Ragged:
    """Each image becomes the sequence of its patches. `y`, divided by `out_stride`, has the size of its real part.

    As in Paddle, an image that is alone in its batch is taken whole.
    """
    return _patches(x, y, kernels=kernels, strides=strides, paddings=paddings, out_stride=out_stride)[0]


im2sequence.saving(_patches)


@im2sequence.gradient
def _(
    x_shape: torch.Size, saved: Any, out_grad: torch.Tensor, *, kernels: Ints, strides: Ints, paddings: Ints
) -> torch.Tensor:
    (kept, (taller, wider)), (height, width), (top, left) = saved, x_shape[2:], paddings[:2]
    grid = out_grad.new_zeros(*kept.shape, out_grad.shape[1]).index_put_((kept,), out_grad)
    padded = F.fold(grid.flatten(1, 2).mT, (height + taller, width + wider), kernels, stride=strides)
    return padded[:, :, top : top + height, left : left + width]
