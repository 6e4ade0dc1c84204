"""16-bit PCM WAV files, through Python's `wave`. That is the only backend."""

from __future__ import annotations

import contextlib
import io
import os
import wave
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import paddle
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.formats import atomic
from paddlewheel.values.tensor import Tensor

_BACKEND = "wave_backend"


class AudioInfo(NamedTuple):
    sample_rate: int
    num_samples: int
    num_channels: int
    bits_per_sample: int
    encoding: str


def list_available_backends() -> list[str]:
    """The names that `set_backend` takes."""
    return [_BACKEND]


def get_current_backend() -> str:
    """The name of the backend in use."""
    return _BACKEND


def set_backend(backend_name: str) -> None:
    """Check that the backend is the one that there is."""
    if backend_name != _BACKEND:
        raise Unimplemented(f"The only audio backend is {_BACKEND!r}, not {backend_name!r}.")


@contextlib.contextmanager
def _opened(source: Any) -> Iterator[wave.Wave_read]:
    try:
        with wave.open(source if hasattr(source, "read") else os.fspath(source), "rb") as file:
            yield file
    except (wave.Error, EOFError) as error:
        raise Unimplemented(f"{source} is not a PCM WAV file: {error}.", hint="Read it with soundfile.") from None


def info(filepath: Any) -> AudioInfo:
    """The rate, length, channels and sample size of a WAV file."""
    with _opened(filepath) as file:
        return AudioInfo(file.getframerate(), file.getnframes(), file.getnchannels(), 8 * file.getsampwidth(), "PCM_S")


def load(
    filepath: Any, frame_offset: int = 0, num_frames: int = -1, normalize: bool = True, channels_first: bool = True
) -> tuple[Tensor, int]:
    """The samples in float32, scaled to [-1, 1) if `normalize`, and their rate."""
    with _opened(filepath) as file:
        channels, width, rate, total = file.getparams()[:4]
        if width != 2:
            raise Unimplemented(f"{filepath} has {8 * width}-bit samples, and only 16 bits can be read.")
        file.setpos(min(frame_offset, total))
        count = total - file.tell() if num_frames < 0 else min(num_frames, total - file.tell())
        data = file.readframes(count)
    if len(data) != count * channels * width:
        raise InvalidArgument(f"{filepath} is cut short: its header promises {total} frames.")
    samples = np.frombuffer(data, np.int16).reshape(-1, channels).astype("float32") / (2**15 if normalize else 1)
    return paddle.to_tensor(samples.T if channels_first else samples), rate


def save(
    filepath: Any,
    src: Tensor,
    sample_rate: int,
    channels_first: bool = True,
    encoding: str | None = None,
    bits_per_sample: int | None = 16,
) -> None:
    """Write [channels, time] as a 16-bit WAV file. Floating samples are clipped to [-1, 1)."""
    if src.ndim != 2 or bits_per_sample not in (None, 16) or encoding not in (None, "PCM_16", "PCM_S"):
        raise InvalidArgument(f"Expected 2 axes and 16-bit PCM, but got {src.shape}, {bits_per_sample} and {encoding}.")
    samples = np.asarray(src).T if channels_first else np.asarray(src)
    if samples.dtype.kind == "f":
        samples = samples.astype("float64") * 2**15
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((samples.shape[1], 2, sample_rate, 0, "NONE", ""))
        file.writeframes(samples.clip(-(2**15), 2**15 - 1).astype(np.int16).tobytes())
    with atomic.writing(filepath) as target:
        target.write(buffer.getvalue())
