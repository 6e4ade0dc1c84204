"""The mel scale, decibels, and the matrices that features multiply by."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import paddle
from paddle._core.checks import one_of
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor

__all__ = [
    "compute_fbank_matrix", "create_dct", "fft_frequencies", "hz_to_mel", "mel_frequencies", "mel_to_hz", "power_to_db",
]  # fmt: skip

# Slaney's scale is linear up to 1000 Hz, which is 15 mels, and then gains 27 mels for each factor of 6.4.
_KNEE_HZ, _KNEE_MEL, _MELS_PER_LOG = 1000.0, 15.0, 27 / math.log(6.4)


def hz_to_mel(freq: Any, htk: bool = False) -> Any:
    """Mels on Slaney's scale, or on HTK's."""
    if not isinstance(freq, Tensor):
        return hz_to_mel(paddle.to_tensor(freq, "float64"), htk).numpy().reshape(np.shape(freq)).tolist()
    if htk:
        return 2595 * (1 + freq / 700).log10()
    ratio = freq / _KNEE_HZ
    return _KNEE_MEL * ratio.clip(max=1.0) + _MELS_PER_LOG * ratio.clip(min=1.0).log()


def mel_to_hz(mel: Any, htk: bool = False) -> Any:
    """The inverse of `hz_to_mel`."""
    if not isinstance(mel, Tensor):
        return mel_to_hz(paddle.to_tensor(mel, "float64"), htk).numpy().reshape(np.shape(mel)).tolist()
    if htk:
        return 700 * (mel * (math.log(10) / 2595)).expm1()
    return _KNEE_HZ * paddle.where(mel > _KNEE_MEL, ((mel - _KNEE_MEL) / _MELS_PER_LOG).exp(), mel / _KNEE_MEL)


def mel_frequencies(
    n_mels: int = 64, f_min: float = 0.0, f_max: float = 11025.0, htk: bool = False, dtype: Any = "float32"
) -> Tensor:
    """Frequencies that are evenly spaced in mels."""
    return mel_to_hz(paddle.linspace(hz_to_mel(f_min, htk), hz_to_mel(f_max, htk), n_mels, "float64"), htk).astype(
        dtype
    )


def fft_frequencies(sr: int, n_fft: int, dtype: Any = "float32") -> Tensor:
    """The frequency of each bin of a real Fourier transform."""
    return paddle.linspace(0, sr / 2, 1 + n_fft // 2, dtype)


def compute_fbank_matrix(
    sr: int,
    n_fft: int,
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float | None = None,
    htk: bool = False,
    norm: str | float | None = "slaney",
    dtype: Any = "float32",
) -> Tensor:
    """Triangular mel filters, [n_mels, bins]. "slaney" gives each the same area, and a number that `p`-norm of 1."""
    edges = mel_frequencies(n_mels + 2, f_min, sr / 2 if f_max is None else f_max, htk, "float64").unsqueeze(1)
    bins, low, middle, high = fft_frequencies(sr, n_fft, "float64"), edges[:-2], edges[1:-1], edges[2:]
    filters = paddle.minimum((bins - low) / (middle - low), (high - bins) / (high - middle)).clip(min=0.0)
    if norm == "slaney":
        filters = filters * 2 / (high - low)
    elif isinstance(norm, str):
        raise InvalidArgument(f"`norm` must be 'slaney', a number or None, but it is {norm!r}.")
    elif norm is not None:
        filters = paddle.nn.functional.normalize(filters, norm, -1)
    return filters.astype(dtype)


def power_to_db(spect: Tensor, ref_value: float = 1.0, amin: float = 1e-10, top_db: float | None = 80.0) -> Tensor:
    """`10 · log10(spect / ref_value)`, with powers of at least `amin`, and at most `top_db` below the peak."""
    if amin <= 0 or ref_value <= 0 or (top_db or 0) < 0:
        raise InvalidArgument(
            f"`amin`, `ref_value` and `top_db` must be positive, not {amin}, {ref_value} and {top_db}."
        )
    decibels = 10 * (spect.clip(min=amin).log10() - math.log10(max(ref_value, amin)))
    return decibels if top_db is None else paddle.maximum(decibels, decibels.max() - top_db)


def create_dct(n_mfcc: int, n_mels: int, norm: str | None = "ortho", dtype: Any = "float32") -> Tensor:
    """The matrix [n_mels, n_mfcc] of the second discrete cosine transform."""
    one_of(norm, (None, "ortho"), "norm")
    orders = np.arange(n_mfcc)
    basis = np.cos(np.outer(np.arange(n_mels) + 0.5, orders) * math.pi / n_mels)
    return paddle.to_tensor(basis * (np.sqrt((1 + (orders > 0)) / n_mels) if norm else 2), dtype)
