"""The records of slot files. A line holds, for each slot, a count and that many values."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.data.words import Array, Words
from paddlewheel.values.convert import from_numpy
from paddlewheel.values.handles import LoDTensor

_NEARLY_ZERO = 1e-6


@dataclass(frozen=True)
class Slot:
    """What a variable takes from a line: whole rows of the shape `row`, as a sequence if it has a LoD."""

    name: str
    holds_ids: bool
    has_lod: bool
    row: tuple[int, ...]

    @property
    def width(self) -> int:
        return math.prod(size for size in self.row if size > 0)


def _offsets(counts: Array) -> Array:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def _runs(starts: Array, counts: Array) -> tuple[Array, Array]:
    """`count` numbers from each start, end to end, and the offsets of those runs."""
    offsets = _offsets(counts)
    if offsets[-1] == len(starts):  # No count is 0, so all are 1.
        return starts, offsets
    numbers = np.repeat(starts - offsets[:-1], counts)
    numbers += np.arange(len(numbers))
    return numbers, offsets


class Column(NamedTuple):
    """One slot of many records. Record `i` has the values from `offsets[i]` to `offsets[i + 1]`."""

    values: Array
    offsets: Array

    def take(self, rows: Array) -> Column:
        starts = self.offsets[rows]
        positions, offsets = _runs(starts, self.offsets[rows + 1] - starts)
        return Column(self.values[positions], offsets)

    def without_zeros(self) -> Column:
        """A record that has only zeros keeps one."""
        kept = (self.values != 0) if self.values.dtype.kind == "i" else ~(np.abs(self.values) < _NEARLY_ZERO)
        if kept.all():
            return self
        values = np.where(kept, self.values, self.values.dtype.type(0))
        kept[self.offsets[:-1][np.diff(_offsets(kept)[self.offsets]) == 0]] = True
        return Column(values[kept], _offsets(kept)[self.offsets])


Records = list[Column]


def count(records: Records) -> int:
    return len(records[0].offsets) - 1 if records else 0


def take(records: Records, rows: Array) -> Records:
    return [column.take(rows) for column in records]


def join(parts: Iterable[Records]) -> Records:
    return [
        Column(
            np.concatenate([each.values for each in columns]),
            _offsets(np.concatenate([np.diff(each.offsets) for each in columns])),
        )
        for columns in zip(*filter(None, parts), strict=True)
    ]


class _Lines:
    """A cursor in each line that is not blank. All of them move on together, slot by slot."""

    def __init__(self, text: bytes, where: Callable[[int], str]) -> None:
        self.words, self._where = Words(text), where
        starts = np.append(0, self.words.line_ends[:-1])
        self._numbers = np.flatnonzero(starts < self.words.line_ends)
        self.at, self._ends = starts[self._numbers], self.words.line_ends[self._numbers]

    def require(self, holds: Array, problem: Callable[[int], str]) -> None:
        if not holds.all():
            line = int(holds.argmin())
            raise InvalidArgument(
                f"{self._where(int(self._numbers[line]))}: {problem(line)}.",
                hint="A line holds, for each variable, a count of at least 1 and that many values, between spaces.",
            )

    def step(self, label: str) -> tuple[Array, Array]:
        """Pass a slot, and return where its values start and how many there are."""
        at, words = self.at, self.words
        left = self._ends - at - 1
        self.require(left >= 0, lambda _: f"the line ends before {label}")
        counts = words.naturals[at].view(np.int64)
        self.require(
            words.is_natural[at] & (counts > 0),
            lambda i: f"expected the count of {label}, but got {words[at[i]][:40]!r}",
        )
        self.require(counts <= left, lambda i: f"{label} has the count {counts[i]}, but only {left[i]} words follow")
        self.at = at + 1 + counts
        return at + 1, counts

    def column(self, slot: Slot) -> Column:
        starts, counts = self.step(repr(slot.name))
        if (width := slot.width) > 1:
            self.require(counts % width == 0, lambda i: f"{slot.name!r} takes {width} values, but has {counts[i]}")
        numbers, offsets = _runs(starts, counts)
        values, valid = self.words.ids(numbers) if slot.holds_ids else self.words.floats(numbers)
        if not valid.all():
            kind, word = (
                "whole numbers of 64 bits" if slot.holds_ids else "numbers",
                self.words[numbers[valid.argmin()]],
            )
            self.require(
                np.logical_and.reduceat(valid, offsets[:-1]),
                lambda _: f"{slot.name!r} takes {kind}, but got {word[:40]!r}",
            )
        return Column(values, offsets)

    def finish(self) -> None:
        """A line may go on with slots that no variable takes, but with nothing else."""
        while (more := self.at < self._ends).any():
            self.at, self._ends, self._numbers = self.at[more], self._ends[more], self._numbers[more]
            self.step("a slot after the last variable's")


def parse(text: bytes, slots: Sequence[Slot], skipped: Sequence[str], where: Callable[[int], str]) -> Records:
    """The records of whole lines, which start with the `skipped` fields. `where` names a line by its index."""
    lines = _Lines(text, where)
    for label in skipped:
        lines.step(label)
    records = [lines.column(slot) for slot in slots]
    lines.finish()
    return records


class Batch(NamedTuple):
    """For each slot, its rows and, if it has a LoD, the offsets of its sequences."""

    size: int
    fields: list[tuple[Array, tuple[int, ...]]]

    def feed(self, slots: Sequence[Slot]) -> dict[str, LoDTensor]:
        feed = {}
        for slot, (rows, offsets) in zip(slots, self.fields, strict=True):
            handle = feed[slot.name] = LoDTensor()
            handle.data, handle.offsets = from_numpy(rows), (offsets,) if offsets else ()
        return feed


def _fields(column: Column, slot: Slot, edges: Sequence[int]) -> Iterator[tuple[Array, tuple[int, ...]]]:
    if -1 in slot.row:  # The open size is that of a whole line.
        for start, stop in itertools.pairwise(edges):
            offsets = column.offsets[start : stop + 1]
            if len(counts := np.unique(np.diff(offsets))) > 1:
                raise InvalidArgument(
                    f"{slot.name!r} has no LoD, so it needs one count in a batch, but has {counts.tolist()}."
                )
            yield column.values[offsets[0] : offsets[-1]].reshape(stop - start, *slot.row), ()
        return
    rows = column.values.reshape(-1, *slot.row)
    offsets = column.offsets // slot.width if slot.width > 1 else column.offsets
    bounds = offsets[edges].tolist()
    for (start, stop), (first, last) in zip(itertools.pairwise(edges), itertools.pairwise(bounds), strict=True):
        yield rows[first:last], tuple((offsets[start : stop + 1] - first).tolist()) if slot.has_lod else ()


def batches(parts: Iterable[Records], slots: Sequence[Slot], size: int) -> Iterator[list[Batch]]:
    """The batches that each part completes. They run across parts, so only the very last one may be short."""

    def cut(records: Records, edges: list[int]) -> list[Batch]:
        columns = (_fields(column, slot, edges) for column, slot in zip(records, slots, strict=True))
        return [Batch(edges[1] - edges[0], list(fields)) for fields in zip(*columns, strict=True)]

    rest: Records = []
    for part in parts:
        records = join([rest, part]) if count(rest) else part
        edges = list(range(0, count(records) + 1, size))
        if len(edges) > 1:
            yield cut(records, edges)
        rest = take(records, np.arange(edges[-1], count(records))) if edges[-1] < count(records) else []
    if count(rest):
        yield cut(rest, [0, count(rest)])
