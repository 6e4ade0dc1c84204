"""Choosing the largest magnitude to represent, from how often each magnitude occurs."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddlewheel.values.convert import Array


class Histogram:
    """Counts of magnitudes in equal bins from 0 to `peak`, the largest so far."""

    def __init__(self, bins: int = 1024) -> None:
        self.counts: Array = np.zeros(bins)
        self.peak = 0.0

    def _edges(self, peak: float) -> Array:
        return np.linspace(0, peak, len(self.counts) + 1)

    def add(self, values: Any) -> None:
        """Count these values. Where the bins must widen, what each held is taken to be spread evenly in it."""
        magnitudes = np.abs(np.asarray(values, "float64"))
        peak = float(magnitudes.max(initial=self.peak))
        if peak > self.peak > 0:
            self.counts = np.diff(np.interp(self._edges(peak), self._edges(self.peak), [0, *self.counts.cumsum()]))
        self.peak = peak
        self.counts += np.histogram(magnitudes, len(self.counts), (0, peak or 1))[0]

    def percentile(self, share: float) -> float:
        """The middle of the bin in which this share of the values is reached."""
        index = min(np.searchsorted(self.counts.cumsum(), share * self.counts.sum()), len(self.counts) - 1)
        return float((index + 0.5) * self.peak / len(self.counts))

    def least_divergent(self, bits: int = 8) -> float:
        """The bound, of at least half the peak, at which rounding to `bits` changes the distribution least.

        The measure is the Kullback-Leibler divergence, with everything beyond the bound counted in its last bin.
        """
        bins, levels = len(self.counts), 2 ** (bits - 1) - 1

        def divergence(kept: int) -> float:
            inside = self.counts[:kept]
            clipped = np.append(inside[:-1], self.counts[kept - 1 :].sum())
            used = np.flatnonzero(clipped)
            level = used * levels // kept
            rounded = np.bincount(level, inside[used])[level] / np.bincount(level)[level]
            if not rounded.all():
                return np.inf
            exact = clipped[used] / clipped.sum()
            return float(exact @ np.log(exact * rounded.sum() / rounded))

        return self.peak and min(range(bins, bins // 2 - 1, -1), key=divergence) * self.peak / bins
