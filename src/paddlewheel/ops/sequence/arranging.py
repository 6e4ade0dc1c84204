"""Ops that rearrange sequences, or change which rows count as one."""

from __future__ import annotations

import itertools

import numpy as np
import torch

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import InvalidArgument, OutOfRange
from paddlewheel.dispatch import detached_op, op
from paddlewheel.ops.rules import same
from paddlewheel.ops.sequence import lod
from paddlewheel.ops.sequence.lod import numbers, on, some_rows, spans_at, spans_of
from paddlewheel.schema import MAY_ALIAS, UNKNOWN, Dynamic, Legacy, Pir, Spec
from paddlewheel.values.nested import Ragged, offsets_of


def _require_count(found: int, count: int, what: str) -> None:
    if found != count:
        raise InvalidArgument(f"There are {count} sequences, but {found} {what}.")


@op(legacy="sequence_concat", infer=lambda x: some_rows(x[0]))
def sequence_concat(x: list[Ragged]) -> Ragged:
    """Join the first sequences of all inputs, then their second ones, and so on."""
    parts = [spans_of(each, "input") for each in x]
    for part in parts:
        _require_count(part.count, parts[0].count, "in another input")
    rows = np.argsort(np.concatenate([part.owners for part in parts]), kind="stable")
    data = torch.cat([each.data for each in x])
    return Ragged(data[on(data, rows)], (offsets_of(np.sum([part.lengths for part in parts], 0)),))


@op(legacy="sequence_slice", infer=some_rows)
def sequence_slice(x: Ragged, offset: torch.Tensor, length: torch.Tensor) -> Ragged:
    spans, first, sizes = spans_of(x, "input"), numbers(offset), numbers(length)
    _require_count(len(first), spans.count, "offsets")
    _require_count(len(sizes), spans.count, "lengths")
    if ((first < 0) | (sizes < 0) | (first + sizes > spans.lengths)).any():
        raise OutOfRange(
            f"The offsets {first.tolist()} and lengths {sizes.tolist()} reach outside sequences of the lengths "
            f"{spans.lengths.tolist()}."
        )
    return Ragged(x.data[on(x.data, lod.ranges(spans.starts + first, sizes))], (offsets_of(sizes),))


@op(legacy="sequence_expand", infer=some_rows, lod="x")
def sequence_expand(x: Ragged, y: Ragged, *, ref_level: int = -1) -> Ragged:
    """Repeat each sequence of `x`, or each row if it has none, as often as a level of `y` says."""
    if not -1 <= ref_level < len(lod.levels(y, "y")):
        raise InvalidArgument(f"`ref_level` must be one of the {len(y.lod)} LoD levels of `y`, but it is {ref_level}.")
    if len(x.lod) > 1:  # A decoder's state has a row for each beam, and picks up the beams' LoD from their words.
        x = Ragged(x.data, ())
    repeats = spans_at(y.lod[ref_level])
    _require_count(lod.count_of(x), repeats.count, "items in `x` to repeat for them")
    return lod.take(x, repeats.owners)


@op(legacy="sequence_expand_as", infer=some_rows, lod="y")
def sequence_expand_as(x: torch.Tensor, y: Ragged) -> Ragged:
    spans = spans_of(y, "y")
    _require_count(len(x), spans.count, "rows in `x`")
    return Ragged(x.index_select(0, on(x, spans.owners)), y.lod)


@op(legacy=Legacy("sequence_pad", out=["Out", "Length"]), lod=False)
def sequence_pad(x: Ragged, pad_value: torch.Tensor, *, padded_length: int = -1) -> tuple[torch.Tensor, torch.Tensor]:
    spans = spans_at(lod.in_rows(lod.levels(x, "x"), 0))
    if 0 <= padded_length < spans.longest:
        raise InvalidArgument(f"`maxlen` is {padded_length}, but the longest sequence has {spans.longest} rows.")
    fill = pad_value.detach().reshape(() if pad_value.numel() == 1 else x.data.shape[1:])
    steps = spans.longest if padded_length < 0 else padded_length
    return spans.padded(x.data, steps, fill), on(x.data, spans.lengths.copy())


@sequence_pad.infer
def _(x: Spec, pad_value: Spec, *, padded_length: int) -> tuple[Spec, Spec]:
    return x.shaped((UNKNOWN, padded_length, *x.shape[1:])), Spec((UNKNOWN,), dtypes.int64)


@op(legacy="sequence_unpad", infer=lambda x, length: Spec((UNKNOWN, *(x.shape[2:] or [1])), x.dtype, 1))
def sequence_unpad(x: torch.Tensor, length: torch.Tensor) -> Ragged:
    spans = lod.spans_for(length)
    return Ragged(spans.unpadded(x[..., None] if x.ndim == 2 else x), (spans.offsets,))


@sequence_unpad.gradient
def _(x_shape: torch.Size, length: torch.Tensor, out_grad: torch.Tensor) -> torch.Tensor:
    return lod.spans_for(length).padded(out_grad, x_shape[1]).reshape(x_shape)


@op(legacy="sequence_reshape", infer=lambda x, *, new_dim: x.shaped((UNKNOWN, new_dim)), aliasing=MAY_ALIAS)
def sequence_reshape(x: Ragged, *, new_dim: int) -> Ragged:
    elements = spans_of(x, "input").lengths * x.data.shape[1:].numel()
    if new_dim <= 0 or (elements % new_dim).any():
        raise InvalidArgument(f"Sequences of {elements.tolist()} elements cannot be cut into rows of {new_dim}.")
    return Ragged(x.data.reshape(-1, new_dim), (*x.lod[:-1], offsets_of(elements // new_dim)))


@op(legacy="sequence_scatter", infer=same, lod="x")
def sequence_scatter(x: torch.Tensor, ids: Ragged, updates: torch.Tensor) -> torch.Tensor:
    """Each sequence of `ids` names the places of one row of `x` that its updates are added to."""
    spans = spans_of(ids, "index")
    _require_count(len(x), spans.count, "rows in `input`")
    places = on(x, spans.owners), ids.data.reshape(-1)
    return x.flatten(1).index_put(places, updates.reshape(-1), accumulate=True).reshape(x.shape)


@op(legacy="sequence_enumerate", infer=lambda x, *, win_size: x.shaped((x.shape[0], win_size)), differentiable=False)
def sequence_enumerate(x: Ragged, *, win_size: int, pad_value: int = 0) -> Ragged:
    spans, total = spans_of(x, "input"), len(x.data)
    if x.data.numel() != total:
        raise InvalidArgument(f"`input` must have one id in each row, but its shape is {list(x.data.shape)}.")
    rows = np.arange(total)[:, None] + np.arange(win_size)
    rows[rows >= spans.ends[spans.owners, None]] = total
    return Ragged(torch.cat([x.data.reshape(-1), x.data.new_full([1], pad_value)])[on(x.data, rows)], x.lod)


@op(legacy="sequence_erase", infer=some_rows, differentiable=False)
def sequence_erase(x: Ragged, *, tokens: tuple[int, ...] = ()) -> Ragged:
    spans, kept = spans_of(x, "input"), ~np.isin(numbers(x.data), tokens)
    lengths = np.bincount(spans.owners[kept], minlength=spans.count)
    return Ragged(x.data[on(x.data, kept)], (*x.lod[:-1], offsets_of(lengths)))


@op(legacy=Legacy("sequence_reverse", out="Y"), infer=same)
def sequence_reverse(x: Ragged) -> Ragged:
    spans = spans_of(x, "x")
    return Ragged(x.data.index_select(0, on(x.data, spans.ends[spans.owners] - 1 - spans.positions)), x.lod)


@detached_op(
    legacy=Legacy("sequence_mask", out="Y", maxlen=Dynamic("maxlen", tensor="MaxLenTensor"), dtype="out_dtype"),
    pir=Pir(operands="x maxlen", dtype="out_dtype"),
    infer=lambda x, *, maxlen, dtype: Spec((*x.shape, maxlen), dtype),
)
def sequence_mask(x: torch.Tensor, *, maxlen: int = -1, dtype: DType = dtypes.int64) -> torch.Tensor:
    """A negative `maxlen` means the greatest length in `x`."""
    steps = maxlen if maxlen >= 0 else max(int(x.max()), 0) if x.numel() else 0
    return (torch.arange(steps, device=x.device) < x[..., None]).to(dtype.torch)


@op(legacy="lod_reset", aliasing=MAY_ALIAS)
def lod_reset(x: Ragged, y: Ragged | None, *, target_lod: tuple[int, ...] = (), append: bool = False) -> Ragged:
    """The new levels are those of `y`, or else the one that its values or `target_lod` give as offsets or lengths."""
    rows, given = len(x.data), target_lod if y is None or y.lod else tuple(numbers(y.data).tolist())
    if y is not None and y.lod:
        levels = y.lod
    else:
        levels = (given if given[:1] == (0,) and given[-1] == rows else offsets_of(given),)
    if levels[-1][-1] != rows or any(start > end for start, end in itertools.pairwise(levels[-1])):
        raise InvalidArgument(f"The new offsets must rise from 0 to {rows}, but they are {list(given or levels[-1])}.")
    return Ragged(x.data, x.lod + levels if append else levels)


lod_reset.gradient(lambda out_grad: out_grad)


@lod_reset.infer
def _(x: Spec, y: Spec | None, *, append: bool) -> Spec:
    return Spec(x.shape, x.dtype, ((y and y.lod_level) or 1) + append * (x.lod_level or 0))
