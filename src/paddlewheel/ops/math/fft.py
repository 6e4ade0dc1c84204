"""Discrete Fourier transforms, and cutting a signal into frames. `forward` is the sign of the exponent."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.creation import copies
from paddlewheel.ops.indexing import slicing
from paddlewheel.ops.math.unary import real_type
from paddlewheel.ops.nn import pad
from paddlewheel.ops.rules import as_axis, same, with_size
from paddlewheel.ops.shape import repeating
from paddlewheel.schema import MAY_ALIAS, UNKNOWN, Pir, Spec

Axes = tuple[int, ...]


def _transformed(function: Any, x: torch.Tensor, sizes: Any, axes: Axes, normalization: str) -> torch.Tensor:
    """MKL refuses an empty batch, so that one is padded with zeros and cut again."""
    if x.numel():
        return function(x, sizes, axes, normalization)
    empty = [axis for axis, size in enumerate(x.shape) if not size and not {axis, axis - x.ndim} & set(axes)]
    out = function(x.sum(empty, True) if empty else x, sizes, axes, normalization)
    return out[tuple(slice(0 if axis in empty else None) for axis in range(x.ndim))]


@op(legacy="fft_c2c", pir=Pir(wide="axes"), infer=same)
def fft_c2c(x: torch.Tensor, *, axes: Axes, normalization: str, forward: bool) -> torch.Tensor:
    return _transformed(torch.fft.fftn if forward else torch.fft.ifftn, x, None, axes, normalization)


@op(legacy="fft_r2c", pir=Pir(wide="axes"))
def fft_r2c(x: torch.Tensor, *, axes: Axes, normalization: str, forward: bool, onesided: bool) -> torch.Tensor:
    halved, whole = (torch.fft.rfftn, torch.fft.fftn) if forward else (torch.fft.ihfftn, torch.fft.ifftn)
    return _transformed(halved if onesided else whole, x, None, axes, normalization).resolve_conj()


@fft_r2c.infer
def _(x: Spec, *, axes: Axes, onesided: bool) -> Spec:
    shape = with_size(x.shape, axes[-1], x.shape[axes[-1]] // 2 + 1) if onesided else x.shape
    return Spec(shape, dtypes.promote(x.dtype, dtypes.complex64))


@op(legacy="fft_c2r", pir=Pir(wide="axes last_dim_size"))
def fft_c2r(x: torch.Tensor, *, axes: Axes, normalization: str, forward: bool, last_dim_size: int = 0) -> torch.Tensor:
    sizes = [*(x.shape[axis] for axis in axes[:-1]), last_dim_size or 2 * (x.shape[axes[-1]] - 1)]
    return _transformed(torch.fft.hfftn if forward else torch.fft.irfftn, x, sizes, axes, normalization)


@fft_c2r.infer
def _(x: Spec, *, axes: Axes, last_dim_size: int) -> Spec:
    return Spec(with_size(x.shape, axes[-1], last_dim_size or 2 * (x.shape[axes[-1]] - 1)), real_type(x.dtype))


@op(infer=lambda x, *, axis, length: x.shaped(with_size(x.shape, axis, length)))
def fit_length(x: torch.Tensor, *, axis: int, length: int) -> torch.Tensor:
    """Cut an axis at its end, or fill it up with zeros."""
    return F.pad(x, (0, 0) * (x.ndim - 1 - as_axis(axis, x.ndim)) + (0, length - x.shape[axis])).clone()


@fit_length.decompose
def _(x: Any, *, axis: int, length: int, out: Any = None) -> Any:
    axis, shape = as_axis(axis, x.ndim), with_size(x.shape, axis, length)
    if (missing := length - max(x.shape[axis], 0)) > 0:
        x = pad.pad(x, paddings=with_size([0] * 2 * x.ndim, 2 * axis + 1, missing))
    fitted = slicing.slice(x, axes=[axis], starts=[0], ends=[length], out=out)
    fitted.set_shape(shape)
    return fitted


@op(infer=same)
def fft_shift(x: torch.Tensor, *, axes: Axes, inverse: bool) -> torch.Tensor:
    return (torch.fft.ifftshift if inverse else torch.fft.fftshift)(x, axes) if axes else x.clone()


@fft_shift.decompose
def _(x: Any, *, axes: Axes, inverse: bool, out: Any = None) -> Any:
    for axis in (as_axis(each, x.ndim) for each in axes):
        half = (x.shape[axis] if x.shape[axis] >= 0 else copies.shape(x)[axis : axis + 1]) // 2
        x = repeating.roll(x, shifts=-half if inverse else half, axis=[axis])
    return copies.assign(x, out=out)


def _check_frames(axis: int, hop_length: int) -> None:
    if axis not in (0, -1) or hop_length < 1:
        raise InvalidArgument(
            f"`axis` must be 0 or -1 and `hop_length` positive, but they are {axis} and {hop_length}."
        )


@op(legacy="frame", pir=True, aliasing=MAY_ALIAS)
def frame(x: torch.Tensor, *, frame_length: int, hop_length: int, axis: int = -1) -> torch.Tensor:
    _framed(Spec(x.shape, dtypes.float32), frame_length=frame_length, hop_length=hop_length, axis=axis)
    frames = x.unfold(axis, frame_length, hop_length)
    return frames.mT if axis == -1 else frames.movedim(-1, 1)


@frame.infer
def _framed(x: Spec, *, frame_length: int, hop_length: int, axis: int) -> Spec:
    _check_frames(axis, hop_length)
    if frame_length < 1 or UNKNOWN != x.shape[axis] < frame_length:
        raise InvalidArgument(f"`frame_length` must be from 1 to {x.shape[axis]}, but it is {frame_length}.")
    count = (x.shape[axis] - frame_length) // hop_length + 1
    return x.shaped((*x.shape[:-1], frame_length, count) if axis == -1 else (count, frame_length, *x.shape[1:]))


@op(legacy="overlap_add", pir=True)
def overlap_add(x: torch.Tensor, *, hop_length: int, axis: int = -1) -> torch.Tensor:
    shape = _overlapped(Spec(x.shape, dtypes.float32), hop_length=hop_length, axis=axis).shape
    within, starts = (torch.arange(x.shape[each], device=x.device) for each in ((-2, -1) if axis else (1, 0)))
    places = within[:, None] + starts * hop_length
    samples = x.flatten(-2) if axis else x.flatten(0, 1)
    return x.new_zeros(shape).index_add(axis, (places if axis else places.T).flatten(), samples)


@overlap_add.infer
def _overlapped(x: Spec, *, hop_length: int, axis: int) -> Spec:
    _check_frames(axis, hop_length)
    if x.ndim < 2:
        raise InvalidArgument(f"Frames need at least 2 axes, but the shape is {list(x.shape)}.")
    sizes = x.shape[-1:-3:-1] if axis else x.shape[:2]
    length = UNKNOWN if UNKNOWN in sizes else (sizes[0] - 1) * hop_length + sizes[1]
    return x.shaped((*x.shape[:-2], length) if axis else (length, *x.shape[2:]))


@op(legacy="stft", pir=True)
def stft(
    x: torch.Tensor, window: torch.Tensor, *, n_fft: int, hop_length: int, normalized: bool, onesided: bool
) -> torch.Tensor:
    frames = x.unfold(-1, n_fft, hop_length) * window
    return (torch.fft.rfft if onesided else torch.fft.fft)(frames, norm="ortho" if normalized else "backward").mT


@stft.infer
def _(x: Spec, window: Spec, *, n_fft: int, hop_length: int, onesided: bool) -> Spec:
    shape = _framed(x, frame_length=n_fft, hop_length=hop_length, axis=-1).shape
    return Spec(with_size(shape, -2, n_fft // 2 + 1 if onesided else n_fft), dtypes.promote(x.dtype, dtypes.complex64))
