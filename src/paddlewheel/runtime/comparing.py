"""How far apart the outputs of two runs are. Detections are sets: rounding may change their order, and break ties."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from paddlewheel.ir import Program
from paddlewheel.values.convert import Array, to_numpy
from paddlewheel.values.nested import TensorArray, split_lod

TOLERANCE = 1e-3  # Of the largest value in an output.
_ROW_WIDTHS = (6, 10)  # A class, a score, and two or four corners.
_RANKING = ("nms", "top_k", "argsort", "detection_output")  # In the types of the operators that select boxes.


@dataclass(frozen=True)
class Difference:
    """`size` is relative to the largest value of the `output` at that position or to 1, and infinite if shapes differ.

    Where detections were compared as sets, `unpaired` of the `rows` on one side had no partner on the other.
    """

    size: float = 0.0
    output: int = 0
    rows: int = 0
    unpaired: int = 0


def _gap(one: Array, other: Array) -> float:
    if one.shape != other.shape:
        return float("inf")
    differs = ~((one == other) | (np.isnan(one) & np.isnan(other)))
    gap = np.nan_to_num(np.abs(one[differs] - other[differs]), nan=np.inf, posinf=np.inf).max(initial=0)
    return float(gap / np.abs(other[np.isfinite(other)]).max(initial=1))


def _items(outputs: Sequence[Any]) -> list[tuple[int, Any]]:
    lists = (each if isinstance(each, TensorArray) else [each] for each in outputs)
    return [(position, item) for position, each in enumerate(lists) for item in each]


def _arrays(outputs: Sequence[Any]) -> list[Array]:
    return [to_numpy(split_lod(item)[0].double()) for _, item in _items(outputs)]


def largest_difference(got: Sequence[Any], want: Sequence[Any]) -> float:
    """Element by element, relative to the largest value of each output or to 1. Infinite if shapes differ."""
    ours, theirs = _arrays(got), _arrays(want)
    return max(map(_gap, ours, theirs), default=0.0) if len(ours) == len(theirs) else float("inf")


def _is_table(item: Any) -> bool:
    data = split_lod(item)[0]
    return bool(data.is_floating_point() and data.ndim == 2 and data.shape[1] in _ROW_WIDTHS)


def _overlap(row: Array, rows: Array) -> Array:
    one, others = row[2:].reshape(-1, 2), rows[:, 2:].reshape(len(rows), rows.shape[1] // 2 - 1, 2)
    return np.asarray(((others.min(1) <= one.max(0)) & (one.min(0) <= others.max(1))).all(1))


def _are_ties(lone: Array, other_lone: Array, others: Array, tolerance: float) -> bool:
    """Whether each row tied with the other side's last, or with a box that was kept there in its place.

    A box that has merely moved looks like the latter, so that counts only where further rows have the same score.
    """

    def is_tie(row: Array) -> bool:
        rivals = other_lone[(other_lone[:, 0] == row[0]) & _overlap(row, other_lone), 1]
        last, rival, alike = (
            np.isclose(each, row[1], rtol=tolerance, atol=0).sum()
            for each in (np.sort(others[:, 1])[:1], rivals, others[:, 1])
        )
        return bool(last or (rival and alike > 1))

    return all(map(is_tie, lone))


def _paired(ours: Array, theirs: Array, tolerance: float) -> tuple[list[int], list[int], bool]:
    """The positions of the rows of one image that agree, and whether the others are mere ties."""
    finite = np.abs(np.where(np.isfinite(theirs), theirs, 0))
    scale = np.array(
        [tolerance / 2, finite[:, 1].max(initial=1), *[finite[:, 2:].max(initial=1)] * (ours.shape[1] - 2)]
    )
    free, pairs = np.ones(len(ours), bool), {}
    for position, row in enumerate(theirs if len(ours) else ()):
        gaps = np.where(free, np.nan_to_num(np.abs(ours - row) / scale, nan=np.inf).max(1), np.inf)
        if gaps[nearest := int(gaps.argmin())] <= min(tolerance, 1):
            free[nearest], pairs[position] = False, nearest
    lone, other_lone = ours[free], np.delete(theirs, list(pairs), 0)
    # Beyond float32's rounding, an overlap often crosses the threshold of suppression, which no score shows.
    are_few = tolerance > TOLERANCE and max(len(lone), len(other_lone)) * 10 <= len(theirs)
    are_ties = _are_ties(lone, other_lone, theirs, tolerance) and _are_ties(other_lone, lone, ours, tolerance)
    return list(pairs.values()), list(pairs), are_few or are_ties


class _Sets(NamedTuple):
    """Both runs' outputs with only the detections that agree, in one order."""

    ours: list[Array]
    theirs: list[Array]
    rows: int
    unpaired: int
    are_ties: bool


def _as_sets(got: Sequence[Any], want: Sequence[Any], tolerance: float) -> _Sets | None:
    sides, values = (_arrays(got), _arrays(want)), [split_lod(item) for _, item in _items(want)]
    floats = [data.is_floating_point() for data, _ in values]
    table = next((i for i, (data, _) in enumerate(values) if _is_table(data)), None)
    if table is None or sides[0][table].shape[1:] != sides[1][table].shape[1:]:
        return None
    totals = [len(side[table]) for side in sides]

    def on_both(test: Any) -> list[int]:
        return [i for i in range(len(floats)) if all(test(side[i], n) for side, n in zip(sides, totals, strict=True))]

    counts = [i for i in on_both(lambda x, total: x.ndim == 1 and x.sum() == total) if not floats[i]][:1]
    bounds = [[0, *np.cumsum(side[counts[0]], dtype=int)] if counts else [0, len(side[table])] for side in sides]
    lods = [split_lod(_items(each)[table][1])[1] for each in (got, want)]
    bounds = [list(lod[-1]) for lod in lods] if all(lods) and not counts else bounds
    if len(bounds[0]) != len(bounds[1]):
        return None
    kept: tuple[list[int], list[int]] = [], []
    are_ties = True
    for spans in zip(*map(itertools.pairwise, bounds), strict=True):
        ours, theirs = (side[table][start:end] for side, (start, end) in zip(sides, spans, strict=True))
        pairs = _paired(ours, theirs, tolerance)
        are_ties &= pairs[2]
        for positions, found, (start, _) in zip(kept, pairs[:2], spans, strict=True):
            positions += [start + each for each in found]
    for i in on_both(lambda x, total: x.shape[:1] == (total,)) + counts:  # Such as a mask for each row.
        for side, positions in zip(sides, kept, strict=True):
            side[i] = np.zeros(0) if i in counts else side[i][positions]
    return _Sets(*sides, max(totals), max(totals) - len(kept[0]), are_ties)


def difference(got: Sequence[Any], want: Sequence[Any], program: Program, tolerance: float = TOLERANCE) -> Difference:
    """For a mask or a map of labels, whose pixels flip at a tie, the size is the share of the pixels that differ."""
    items = _items(want)
    if len(_items(got)) != len(items):
        return Difference(float("inf"))

    selects = any(word in each.type for each in program.all_operations() for word in _RANKING)

    def measured(ours: list[Array], theirs: list[Array]) -> Difference:
        worst = Difference()
        for one, other, (position, item) in zip(ours, theirs, items, strict=True):
            is_map = not split_lod(item)[0].is_floating_point() and other.ndim > 2 and one.shape == other.shape
            size = float((one != other).sum() / max(other.size, 1)) if is_map else _gap(one, other)
            if selects and _is_table(item) and one.shape == other.shape:  # Pixels would dwarf classes and scores.
                size = max(map(_gap, np.split(one, [1, 2], 1), np.split(other, [1, 2], 1)))
            worst = Difference(size, position) if size > worst.size else worst
        return worst

    plain = measured(_arrays(got), _arrays(want))
    sets = _as_sets(got, want, tolerance) if selects and plain.size > min(tolerance, TOLERANCE) else None
    if sets is None:
        return plain
    found = measured(sets.ours, sets.theirs) if sets.are_ties else plain
    return replace(found, rows=sets.rows, unpaired=sets.unpaired)
