"""Layers that turn waveforms [batch, time] into features [batch, bins, frames]."""

from __future__ import annotations

from typing import Any

from paddle import signal
from paddle.audio.functional import compute_fbank_matrix, create_dct, get_window, power_to_db
from paddle.nn import Layer
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor

__all__ = ["MFCC", "LogMelSpectrogram", "MelSpectrogram", "Spectrogram"]


class Spectrogram(Layer):
    """The magnitude of the short-time Fourier transform, to a `power`."""

    def __init__(
        self,
        n_fft: int = 512,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: Any = "hann",
        power: float = 1.0,
        center: bool = True,
        pad_mode: str = "reflect",
        dtype: Any = "float32",
    ) -> None:
        super().__init__()
        if power <= 0:
            raise InvalidArgument(f"`power` must be positive, but it is {power}.")
        self.power, self._frames, self._edges = power, (n_fft, hop_length, win_length or n_fft), (center, pad_mode)
        self.register_buffer("fft_window", get_window(window, win_length or n_fft, dtype=dtype))

    def forward(self, x: Tensor) -> Tensor:
        return signal.stft(x, *self._frames, self.fft_window, *self._edges).abs() ** self.power


class MelSpectrogram(Layer):
    """A spectrogram, summed by mel filters."""

    def __init__(
        self,
        sr: int = 22050,
        n_fft: int = 2048,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: Any = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float = "slaney",
        dtype: Any = "float32",
    ) -> None:
        super().__init__()
        self._spectrogram = Spectrogram(n_fft, hop_length, win_length, window, power, center, pad_mode, dtype)
        self.n_mels, self.f_min, self.f_max, self.htk, self.norm = n_mels, f_min, f_max, htk, norm
        filters = compute_fbank_matrix(sr, n_fft, n_mels, f_min, sr // 2 if f_max is None else f_max, htk, norm, dtype)
        self.register_buffer("fbank_matrix", filters)

    def forward(self, x: Tensor) -> Tensor:
        return self.fbank_matrix @ self._spectrogram(x)


class LogMelSpectrogram(Layer):
    """A mel spectrogram in decibels."""

    def __init__(
        self,
        sr: int = 22050,
        n_fft: int = 512,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: Any = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float = "slaney",
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = None,
        dtype: Any = "float32",
    ) -> None:
        super().__init__()
        frames = n_fft, hop_length, win_length, window, power, center, pad_mode
        self._melspectrogram = MelSpectrogram(sr, *frames, n_mels, f_min, f_max, htk, norm, dtype)
        self.ref_value, self.amin, self.top_db = ref_value, amin, top_db

    def forward(self, x: Tensor) -> Tensor:
        return power_to_db(self._melspectrogram(x), self.ref_value, self.amin, self.top_db)


class MFCC(Layer):
    """The first `n_mfcc` cosine coefficients of a log-mel spectrogram."""

    def __init__(
        self,
        sr: int = 22050,
        n_mfcc: int = 40,
        n_fft: int = 512,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: Any = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float = "slaney",
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = None,
        dtype: Any = "float32",
    ) -> None:
        super().__init__()
        if n_mfcc > n_mels:
            raise InvalidArgument(f"`n_mfcc` cannot exceed `n_mels`, but they are {n_mfcc} and {n_mels}.")
        frames = (n_fft, hop_length, win_length, window, power, center, pad_mode)
        mels = (n_mels, f_min, f_max, htk, norm)
        self._log_melspectrogram = LogMelSpectrogram(sr, *frames, *mels, ref_value, amin, top_db, dtype)
        self.register_buffer("dct_matrix", create_dct(n_mfcc, n_mels, dtype=dtype))

    def forward(self, x: Tensor) -> Tensor:
        return self.dct_matrix.matmul(self._log_melspectrogram(x), transpose_x=True)
