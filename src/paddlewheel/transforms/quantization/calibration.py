"""Choosing the magnitude at which an activation is clipped, from the values that it took. The choices are Paddle's."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.convert import Array

ALGORITHMS = ("KL", "abs_max", "avg", "emd", "hist", "mse")
_BINS = 2048
_SHARES = np.linspace(0.3, 0.98, 35).tolist()  # Of a batch's peak: the bounds that "mse" and "emd" try.

Batches = Callable[[], Iterable[Mapping[str, Array]]]


def thresholds(batches: Batches, algo: str, bits: int, hist_percent: float, signed: bool) -> dict[str, float]:
    """One for each name in the batches. Unless `signed`, "mse" and "emd" take negative values to be clipped to 0."""
    levels = 2 ** (bits - 1) - 1
    if algo in ("KL", "hist"):
        found = {}
        for name, (counts, width) in _histograms(batches).items():
            reached = np.searchsorted((counts / counts.sum()).cumsum(), hist_percent)
            index = least_divergent_bins(counts, levels) if algo == "KL" else min(int(reached), _BINS - 1)
            found[name] = (index + 0.5) * width
    elif algo in ("mse", "emd"):
        best: dict[str, tuple[float, float]] = {}
        for name, value in _values(batches):
            peak = max(float(np.abs(value).max()), 1e-8)
            for bound in (share * peak for share in _SHARES):
                error = _error(value.ravel(), bound, levels, algo, signed)
                if name not in best or error <= best[name][0]:
                    best[name] = error, bound
        found = {name: bound for name, (_, bound) in best.items()}
    else:
        summary, peaks = np.mean if algo == "avg" else np.max, collections.defaultdict(list)
        for name, value in _values(batches):
            peaks[name].append(summary(np.abs(value).reshape(len(np.atleast_1d(value)), -1).max(1)))
        found = {name: float(summary(each)) for name, each in peaks.items()}
    return {name: max(float(threshold), 1e-8) for name, threshold in found.items()}


def _values(batches: Batches) -> Iterator[tuple[str, Array]]:
    for batch in batches():
        for name, value in batch.items():
            if not np.isfinite(value).all():
                raise InvalidArgument(f"{name!r} is infinite or not a number on the calibration data.")
            if value.size:
                yield name, value


def _histograms(batches: Batches) -> dict[str, tuple[Array, float]]:
    """Counts of magnitudes, and the width of a bin. The bins start at the least magnitude, but are read as from 0."""
    spans: dict[str, tuple[float, float]] = {}
    for name, value in _values(batches):
        magnitudes, (least, most) = np.abs(value), spans.get(name, (np.inf, 0.0))
        spans[name] = min(least, float(magnitudes.min())), max(most, float(magnitudes.max()))
    edges = {name: np.histogram_bin_edges([], _BINS, span) for name, span in spans.items()}
    counts = {name: np.zeros(_BINS) for name in spans}
    for name, value in _values(batches):
        if name in counts:
            counts[name] += np.histogram(np.abs(value), edges[name])[0]
    if empty := [name for name, each in counts.items() if not each.any()]:
        raise InvalidArgument(f"Calibration reads its data twice, but the second time had no values for {empty}.")
    return {name: (counts[name], float(each[1] - each[0])) for name, each in edges.items()}


def _error(values: Array, bound: float, levels: int, algo: str, signed: bool) -> float:
    """The mean squared error ("mse"), or the change of mean and spread ("emd")."""
    steps = np.round(values / bound * levels).clip(-levels - 1 if signed else 0, levels)
    rounded = steps / levels * bound
    if algo == "mse":
        return float(np.mean((values - rounded) ** 2))
    return float(abs(values.mean() - rounded.mean()) + abs(values.std() - rounded.std()))


def least_divergent_bins(counts: Array, levels: int) -> int:
    """How many bins to keep, of at least half, so that merging them into `levels` changes the distribution least."""

    def divergence(kept: int) -> float:
        clipped = np.append(counts[: kept - 1], counts[kept - 1 :].sum())
        used = np.flatnonzero(clipped)
        level = np.minimum(used // max(kept // levels, 1), levels - 1)
        merged = np.bincount(level, counts[used])[level] / np.bincount(level)[level]
        exact = clipped[used] / clipped.sum()
        return float(exact @ np.log(exact * merged.sum() / merged))

    half = (len(counts) - 1) // 2
    ends = (np.flatnonzero(counts[:-1]) + 1).tolist()  # The last bin kept must hold something.
    if candidates := [end for end in ends if end >= half]:
        return int(min(candidates, key=divergence))
    return int(np.flatnonzero(counts[: half + 1]).max(initial=0))
