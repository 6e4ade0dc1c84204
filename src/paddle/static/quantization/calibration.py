"""Choosing the magnitude at which an activation is clipped, from the values that it took."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from paddle.quantization.calibration import Histogram
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.convert import Array

ALGORITHMS = ("KL", "abs_max", "avg", "emd", "hist", "mse")


def thresholds(batches: Iterable[Mapping[str, Array]], algo: str, bits: int, hist_percent: float) -> dict[str, float]:
    """One for each name in the batches."""
    peaks: dict[str, list[float]] = {}
    histograms: dict[str, Histogram] = {}
    for batch in batches:
        for name, value in batch.items():
            if not np.isfinite(value).all():
                raise InvalidArgument(f"{name!r} is infinite or not a number on the calibration data.")
            if value.size:
                samples = np.abs(value).reshape(len(np.atleast_1d(value)), -1).max(1)
                peaks.setdefault(name, []).append(float(samples.mean() if algo == "avg" else samples.max()))
            if value.size and algo not in ("abs_max", "avg"):
                histograms.setdefault(name, Histogram(2048)).add(value)
    found = {name: float(np.mean(each)) if algo == "avg" else max(each) for name, each in peaks.items()}
    for name, each in histograms.items():
        if algo == "hist":
            found[name] = each.percentile(hist_percent)
        else:
            found[name] = each.least_divergent(bits) if algo == "KL" else _closest(each, algo, bits)
    return {name: max(threshold, 1e-8) for name, threshold in found.items()}


def _closest(histogram: Histogram, algo: str, bits: int) -> float:
    """The bound with the least squared error ("mse"), or that changes mean and spread the least ("emd")."""
    shares, levels = histogram.counts / histogram.counts.sum(), 2 ** (bits - 1) - 1
    bounds, centres = np.linspace(0.3, 1, 36)[:, None], (np.arange(len(shares)) + 0.5) / len(shares)
    rounded = np.round(np.minimum(centres, bounds) / bounds * levels) * bounds / levels

    def moments(values: Array) -> Array:
        mean = values @ shares
        return np.stack([mean, np.sqrt(np.maximum(values**2 @ shares - mean**2, 0))], -1)

    errors = (rounded - centres) ** 2 @ shares if algo == "mse" else abs(moments(rounded) - moments(centres)).sum(1)
    return float(bounds[errors.argmin(), 0]) * histogram.peak
