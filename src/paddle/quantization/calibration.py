"""Choosing the largest magnitude to represent, from how often each magnitude occurs."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddlewheel.transforms.quantization.calibration import least_divergent_bins
from paddlewheel.values.convert import Array


class Histogram:
    """Counts of magnitudes in equal bins from 0 to `peak`, which grows to hold them, by `steps`-ths of itself."""

    def __init__(self, bins: int = 1024, steps: int = 64) -> None:
        self.counts: Array = np.zeros(bins)
        self.peak, self._steps = 0.0, steps

    def _edges(self, peak: float) -> Array:
        return np.linspace(0, peak, len(self.counts) + 1)

    def add(self, values: Any) -> None:
        """Count these values. Where the bins must widen, what each held is taken to be spread evenly in it."""
        magnitudes = np.abs(np.asarray(values, "float64"))
        peak = float(magnitudes.max(initial=self.peak))
        if peak > self.peak > 0:
            peak = float(np.ceil(peak / self.peak * self._steps)) * self.peak / self._steps
            self.counts = np.diff(np.interp(self._edges(peak), self._edges(self.peak), [0, *self.counts.cumsum()]))
        self.peak = peak
        self.counts += np.histogram(magnitudes, len(self.counts), (0, peak or 1))[0]

    def percentile(self, share: float) -> float:
        """The middle of the bin before the one in which this share of the values is reached, as in Paddle."""
        index = min(np.searchsorted(self.counts.cumsum(), share * self.counts.sum()), len(self.counts) - 1)
        return float(abs(index - 0.5) * self.peak / len(self.counts))

    def least_divergent(self, bits: int = 8) -> float:
        """The bound at which rounding to `bits` gives the least Kullback-Leibler divergence."""
        return (least_divergent_bins(self.counts, 2 ** (bits - 1) - 1) + 0.5) * self.peak / len(self.counts)
