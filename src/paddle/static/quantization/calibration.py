"""Choosing the magnitude at which an activation is clipped, from the values that it took."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.convert import Array

ALGORITHMS = ("KL", "abs_max", "avg", "emd", "hist", "mse")
_BINS = 2048


def thresholds(
    batches: Callable[[], Iterable[Mapping[str, Array]]], algo: str, bits: int, hist_percent: float
) -> dict[str, float]:
    """One for each name in the batches. The algorithms that need a histogram read the batches twice."""
    peaks: dict[str, list[float]] = {}
    for batch in batches():
        for name, value in batch.items():
            if not np.isfinite(value).all():
                raise InvalidArgument(f"{name!r} is infinite or not a number on the calibration data.")
            if value.size:
                samples = np.abs(value).reshape(len(np.atleast_1d(value)), -1).max(1)
                peaks.setdefault(name, []).append(float(samples.mean() if algo == "avg" else samples.max()))
    found = {name: max(float(np.mean(each)) if algo == "avg" else max(each), 1e-8) for name, each in peaks.items()}
    if algo in ("abs_max", "avg"):
        return found
    counts = {name: np.zeros(_BINS) for name in found}
    for batch in batches():
        for name, peak in found.items():
            counts[name] += np.histogram(np.abs(batch[name], dtype="float64").clip(max=peak), _BINS, (0, peak))[0]
    if found and not any(each.any() for each in counts.values()):
        raise InvalidArgument(f"{algo} reads the calibration data twice, but it was empty the second time.")
    return {name: peak * _kept(counts[name], algo, 2 ** (bits - 1) - 1, hist_percent) for name, peak in found.items()}


def _kept(counts: Array, algo: str, levels: int, hist_percent: float) -> float:
    """The share of a histogram's range that is not clipped."""
    shares = counts / max(counts.sum(), 1)
    if algo == "hist":
        return min(int(np.searchsorted(shares.cumsum(), hist_percent)) + 1, _BINS) / _BINS
    if algo == "KL":
        return min(range(_BINS, _BINS // 2 - 1, -4), key=lambda bins: _divergence(shares, bins, levels)) / _BINS
    limits, centres = np.linspace(0.3, 1, 36)[:, None], (np.arange(_BINS) + 0.5) / _BINS
    rounded = np.round(np.minimum(centres, limits) / limits * levels) * limits / levels
    if algo == "mse":
        return float(limits[((rounded - centres) ** 2 @ shares).argmin(), 0])
    (mean, spread), (means, spreads) = (
        (each @ shares, np.sqrt(np.maximum(each**2 @ shares - (each @ shares) ** 2, 0))) for each in (centres, rounded)
    )
    return float(limits[(abs(means - mean) + abs(spreads - spread)).argmin(), 0])


def _divergence(shares: Array, bins: int, levels: int) -> float:
    """The information lost if values are clipped to the first `bins` bins, and those are merged into `levels`."""
    kept, clipped = shares[:bins], shares[:bins].copy()
    clipped[-1] += shares[bins:].sum()
    used, level = clipped > 0, np.arange(bins) * levels // bins
    merged = (np.bincount(level, kept) / np.bincount(level, used).clip(min=1))[level][used]
    if not merged.all():
        return np.inf
    return float(clipped[used] @ np.log(clipped[used] * merged.sum() / merged))
