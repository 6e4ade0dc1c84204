"""Index arithmetic on sequence offsets, with which kernels treat a whole batch of sequences at once."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.schema import UNKNOWN, Spec
from paddlewheel.values.convert import Array
from paddlewheel.values.nested import LoD, Ragged, lengths_of, offsets_of


def on(like: torch.Tensor, array: Array) -> torch.Tensor:
    """An array of indices or flags as a tensor on the device of `like`."""
    return torch.from_numpy(array).to(like.device)


def numbers(x: torch.Tensor) -> Array:
    """The elements of an integer tensor, in a row."""
    return x.reshape(-1).numpy(force=True).astype("int64", copy=False)


def per_row(values: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """One value for each row, shaped to broadcast against `like`."""
    return values.reshape(len(values), *[1] * (like.ndim - 1))


def ranges(starts: Array, lengths: Array) -> Array:
    """`range(start, start + length)` for each pair, end to end."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


class Spans:
    """One level of a LoD. `owners` and `positions` give each row's sequence and its place in that."""

    def __init__(self, offsets: Sequence[int]) -> None:
        self.offsets = tuple(offsets)
        bounds = np.array(offsets, "int64")
        self.starts, self.ends, self.lengths = bounds[:-1], bounds[1:], np.diff(bounds)
        self.count, self.longest = len(self.lengths), int(self.lengths.max(initial=0))
        self.owners = np.repeat(np.arange(self.count), self.lengths)
        self.positions = np.arange(bounds[-1]) - self.starts[self.owners]

    def padded(self, rows: torch.Tensor, steps: int, fill: Any = 0) -> torch.Tensor:
        """The sequences side by side, as [count, steps, ...]."""
        blank = torch.as_tensor(fill, dtype=rows.dtype, device=rows.device).expand(self.count, steps, *rows.shape[1:])
        return blank.index_put((on(rows, self.owners), on(rows, self.positions)), rows)

    def unpadded(self, batch: torch.Tensor) -> torch.Tensor:
        if batch.ndim < 2 or len(batch) != self.count or batch.shape[1] < self.longest:
            raise InvalidArgument(f"The shape {list(batch.shape)} cannot hold the lengths {self.lengths.tolist()}.")
        return batch[on(batch, self.owners), on(batch, self.positions)]


spans_at = functools.lru_cache(16)(Spans)


def levels(x: Ragged, argument: str) -> LoD:
    if not x.lod:
        raise InvalidArgument(
            f"`{argument}` must hold sequences, but it has no LoD that covers its shape {list(x.data.shape)}.",
            hint="Feed it with fluid.create_lod_tensor or a DataFeeder, and declare it with a lod_level.",
        )
    return x.lod


def spans_of(x: Ragged, argument: str) -> Spans:
    """The innermost sequences."""
    return spans_at(levels(x, argument)[-1])


def spans_for(lengths: torch.Tensor) -> Spans:
    sizes = numbers(lengths)
    if (sizes < 0).any():
        raise InvalidArgument(f"Lengths cannot be negative, but they are {sizes.tolist()}.")
    return spans_at(offsets_of(sizes))


def rows_and_spans(x: Ragged, lengths: torch.Tensor | None, argument: str) -> tuple[torch.Tensor, Spans]:
    """The rows of sequences that come either with a LoD, or padded and with their lengths."""
    if lengths is None:
        return x.data, spans_of(x, argument)
    spans = spans_for(lengths)
    return spans.unpadded(x.data), spans


def in_rows(lod: LoD, level: int) -> tuple[int, ...]:
    """The offsets of one level, counted in rows and not in sequences of the next level."""
    offsets = lod[level]
    for inner in lod[level + 1 :]:
        offsets = tuple(inner[offset] for offset in offsets)
    return offsets


def count_of(x: Ragged) -> int:
    """The number of outermost sequences, or of rows where there is no LoD."""
    return len(x.lod[0]) - 1 if x.lod else len(x.data)


def take(x: Ragged, items: Array) -> Ragged:
    """The outermost sequences, or the rows where there is no LoD, that have these numbers."""
    lod = []
    for level in map(spans_at, x.lod):
        lod.append(offsets_of(level.lengths[items]))
        items = ranges(level.starts[items], level.lengths[items])
    return Ragged(x.data.index_select(0, on(x.data, items)), tuple(lod))


def joined(parts: Sequence[Ragged]) -> Ragged:
    """One batch after the other. Levels that not all of them have are dropped."""
    depth = min(len(part.lod) for part in parts)
    columns = zip(*(part.lod[len(part.lod) - depth :] for part in parts), strict=True)
    lod = tuple(offsets_of(itertools.chain(*map(lengths_of, column))) for column in columns)
    return Ragged(torch.cat([part.data for part in parts]), lod)


class Steps:
    """Sequences ordered by time: first every first row, from the longest sequence down, then every second row.

    The sequences that are still running at a step are then always the first `sizes[step]` of `order`.
    """

    def __init__(self, offsets: tuple[int, ...], reverse: bool = False) -> None:
        spans = spans_at(offsets)
        self.order = np.argsort(-spans.lengths, kind="stable")
        times = spans.lengths[spans.owners] - 1 - spans.positions if reverse else spans.positions
        sizes = np.bincount(times)
        self.sizes: list[int] = sizes.tolist()
        self.places = (np.cumsum(sizes) - sizes)[times] + np.argsort(self.order)[spans.owners]
        self.rows = np.empty_like(self.places)
        self.rows[self.places] = np.arange(len(self.rows))

    @functools.cached_property
    def previous(self) -> Array:
        """For each row, where the state before it is, among the initial states followed by all rows."""
        return ranges(np.cumsum([0, *self.sizes[:1], *self.sizes])[: len(self.sizes)], np.array(self.sizes, int))

    def by_time(self, rows: torch.Tensor) -> torch.Tensor:
        return rows.index_select(0, on(rows, self.rows))

    def by_sequence(self, rows: torch.Tensor) -> torch.Tensor:
        return rows.index_select(0, on(rows, self.places))


steps_at = functools.lru_cache(16)(Steps)


def some_rows(x: Spec, *others: Any) -> Spec:
    """A shape rule: rows like those of the first input, in a number that is not known."""
    return x.shaped((UNKNOWN, *x.shape[1:]))
