"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

import paddle
from paddle import fft
from paddle.nn import functional
from paddlewheel.core.errors import BadShape
from paddlewheel.ops.math import fft as ops
from paddlewheel.ops.math.unary import real_type
from paddlewheel.values.tensor import Tensor

__all__ = ["istft", "stft"]


def frame(x: Tensor, frame_length: int, hop_length: int, axis: int = -1, name: str | None = None) -> Tensor:
    """Cut the last axis into samples by frames, or the first into frames by samples."""
    return ops.frame(x, frame_length=frame_length, hop_length=hop_length, axis=axis, name=name)


def overlap_add(x: Tensor, hop_length: int, axis: int = -1, name: str | None = None) -> Tensor:
    """Add up frames, laid out as `frame` gives them, at their places in the signal."""
    return ops.overlap_add(x, hop_length=hop_length, axis=axis, name=name)


def _window(
    x: Tensor, n_fft: int, hop_length: int | None, length: int | None, window: Tensor | None
) -> tuple[Tensor, int]:
    """The window, centred in `n_fft` samples, and the step between frames."""
    length, hop_length = n_fft if length is None else length, n_fft // 4 if hop_length is None else hop_length
    if not 0 < length <= n_fft or hop_length < 1:
        raise BadShape(
            f"`win_length` must be from 1 to {n_fft} and `hop_length` positive, but they are {length} and {hop_length}."
        )
    window = paddle.ones([length], real_type(x.dtype)) if window is None else window
    if list(window.shape) != [length]:
        raise BadShape(f"`window` must have the shape [{length}], but it is {list(window.shape)}.")
    margin = n_fft - length
    return functional.pad(window, [margin // 2, margin - margin // 2]) if margin else window, hop_length


def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """The spectrum of each windowed frame of one signal or a batch, as frequencies by frames.

    `center` pads both ends by half a frame. Real signals give half the spectrum unless `onesided` is False.
    """
    if x.ndim not in (1, 2):
        raise BadShape(f"`x` must be a signal or a batch of them, but its shape is {list(x.shape)}.")
    window, hop_length = _window(x, n_fft, hop_length, win_length, window)
    is_complex = x.dtype.is_complex or window.dtype.is_complex
    if is_complex and onesided:
        raise BadShape("The spectrum of complex numbers is not symmetric, so `onesided` must be False.")
    signals = x if x.ndim == 2 else x.unsqueeze(0)
    if center:
        if pad_mode not in ("reflect", "constant", "replicate", "circular"):
            raise BadShape(f"`pad_mode` must be reflect, constant, replicate or circular, but it is {pad_mode!r}.")
        signals = functional.pad(signals.unsqueeze(1), [n_fft // 2] * 2, pad_mode, data_format="NCL").squeeze(1)
    onesided = not is_complex if onesided is None else onesided
    out = ops.stft(
        signals, window, n_fft=n_fft, hop_length=hop_length, normalized=normalized, onesided=onesided, name=name
    )
    return out if x.ndim == 2 else out.squeeze(0)


def istft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool = True,
    length: int | None = None,
    return_complex: bool = False,
    name: str | None = None,
) -> Tensor:
    """The signal whose `stft` is nearest to `x`, cut to `length`. A sample that no window covers is NaN."""
    bins = n_fft // 2 + 1 if onesided else n_fft
    if x.ndim not in (2, 3) or x.shape[-2] != bins or not x.dtype.is_complex:
        raise BadShape(f"Expected complex frames of {bins} frequencies, but got {x.dtype.label}{list(x.shape)}.")
    window, hop_length = _window(x, n_fft, hop_length, win_length, window)
    if (return_complex and onesided) or (window.dtype.is_complex and not return_complex):
        raise BadShape("A complex signal needs `onesided=False`, and a complex window needs `return_complex`.")
    frames = (fft.ifft if return_complex else fft.irfft)(x, n_fft, -2, "ortho" if normalized else "backward")
    window = window.unsqueeze(1)
    signal = overlap_add(frames * window, hop_length)
    cover = overlap_add(paddle.ones_like(frames) * window * window, hop_length)
    start = n_fft // 2 if center else 0
    kept = slice(start, (-start or None) if length is None else start + length)
    return paddle.divide(signal[..., kept], cover[..., kept], name)
