"""Ops that move an image's pixels: between channels and space, into columns, or along a grid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.nn import windows
from paddlewheel.ops.rules import check_rank, same
from paddlewheel.schema import MAY_ALIAS, UNKNOWN, Dynamic, Legacy, Pir, Spec
from paddlewheel.schema.spec import is_channels_last
from paddlewheel.schema.spelling import as_longs


def _image(shape: Any, data_format: str = "NCHW") -> tuple[int, int, tuple[int, ...]]:
    check_rank(shape, 4)
    return windows.split_shape(shape, data_format)


def _divided(size: int, by: int, what: str) -> int:
    if by < 1 or (size != UNKNOWN and size % by):
        raise InvalidArgument(f"The {what}, {size}, must be a multiple of {by}, and that positive.")
    return size // by


@op(legacy="pixel_shuffle", pir=True, aliasing=MAY_ALIAS)
def pixel_shuffle(x: torch.Tensor, *, upscale_factor: int = 1, data_format: str = "NCHW") -> torch.Tensor:
    _image(x.shape)
    return windows.restored(torch.pixel_shuffle(windows.channels_first(x, data_format), upscale_factor), data_format)


@pixel_shuffle.infer
def _(x: Spec, *, upscale_factor: int, data_format: str) -> Spec:
    batch, channels, sizes = _image(x.shape, data_format)
    channels = _divided(channels, upscale_factor * abs(upscale_factor), "number of channels")
    return x.shaped(windows.joined_shape(batch, channels, [size * upscale_factor for size in sizes], data_format))


pixel_shuffle.onnx(
    lambda g, x, *, upscale_factor: g.DepthToSpace(x, blocksize=upscale_factor, mode="CRD"), layout="data_format"
)


@op(legacy="pixel_unshuffle", pir=True, aliasing=MAY_ALIAS)
def pixel_unshuffle(x: torch.Tensor, *, downscale_factor: int = 1, data_format: str = "NCHW") -> torch.Tensor:
    _image(x.shape)
    x = windows.channels_first(x, data_format)
    return windows.restored(torch.pixel_unshuffle(x, downscale_factor), data_format)


@pixel_unshuffle.infer
def _(x: Spec, *, downscale_factor: int, data_format: str) -> Spec:
    batch, channels, sizes = _image(x.shape, data_format)
    out = [_divided(size, downscale_factor, "image's size") for size in sizes]
    return x.shaped(windows.joined_shape(batch, channels * downscale_factor**2, out, data_format))


@op(legacy="channel_shuffle", pir=True, infer=same, aliasing=MAY_ALIAS)
def channel_shuffle(x: torch.Tensor, *, groups: int = 1, data_format: str = "NCHW") -> torch.Tensor:
    _divided(_image(x.shape, data_format)[1], groups, "number of channels")
    axis = 3 if is_channels_last(data_format) else 1
    return x.unflatten(axis, (groups, -1)).transpose(axis, axis + 1).flatten(axis, axis + 1)


@op(legacy="temporal_shift", pir=True, infer=same)
def temporal_shift(
    x: torch.Tensor, *, seg_num: int, shift_ratio: float = 0.25, data_format: str = "NCHW"
) -> torch.Tensor:
    """In each clip of `seg_num` frames, one share of the channels is delayed by a frame and the next is advanced."""
    batch, channels, _ = _image(x.shape, data_format)
    clips = windows.channels_first(x, data_format).unflatten(0, (_divided(batch, seg_num, "batch size"), seg_num))
    first, second = int(channels * shift_ratio), int(channels * 2 * shift_ratio)
    out = torch.zeros_like(clips)
    out[:, 1:, :first] = clips[:, :-1, :first]
    out[:, :-1, first:second] = clips[:, 1:, first:second]
    out[:, :, second:] = clips[:, :, second:]
    return windows.restored(out.flatten(0, 1), data_format)


def _margins(paddings: tuple[int, ...]) -> windows.Pairs:
    """The order is top, left, bottom, right."""
    return [(paddings[0], paddings[2]), (paddings[1], paddings[3])]


@op(legacy=Legacy("unfold", out="Y"), pir=True)
def unfold(
    x: torch.Tensor,
    *,
    kernel_sizes: tuple[int, ...],
    strides: tuple[int, ...],
    paddings: tuple[int, ...],
    dilations: tuple[int, ...],
) -> torch.Tensor:
    _image(x.shape)
    return functional.unfold(
        windows.padded(x, _margins(paddings)) if any(paddings) else x, kernel_sizes, dilations, 0, strides
    )


@unfold.infer
def _(x: Spec, *, kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any) -> Spec:
    batch, channels, sizes = _image(x.shape)
    axes = zip(sizes, _margins(paddings), kernel_sizes, dilations, strides, strict=True)
    out = [
        (size + sum(pair) - dilation * (window - 1) - 1) // stride + 1 for size, pair, window, dilation, stride in axes
    ]
    if any(size is not UNKNOWN and size < 1 for size in out):
        raise InvalidArgument(f"The window {list(kernel_sizes)} does not fit the image {list(sizes)}.")
    return x.shaped((batch, channels * math.prod(kernel_sizes), out[0] * out[1]))


@op(
    legacy=Legacy("fold", out="Y"),
    pir=True,
    infer=lambda x, *, output_sizes, kernel_sizes: x.shaped(
        (x.shape[0], _divided(x.shape[1], math.prod(kernel_sizes), "length of a column"), *output_sizes)
    ),
)
def fold(
    x: torch.Tensor,
    *,
    output_sizes: tuple[int, ...],
    kernel_sizes: tuple[int, ...],
    strides: tuple[int, ...],
    paddings: tuple[int, ...],
    dilations: tuple[int, ...],
) -> torch.Tensor:
    margins = _margins(paddings)
    whole = [size + sum(pair) for size, pair in zip(output_sizes, margins, strict=True)]
    summed = functional.fold(x, whole, kernel_sizes, dilations, 0, strides)
    return windows.padded(summed, [(-before, -after) for before, after in margins])


@op(
    legacy=Legacy("grid_sampler", out="Output", named="grid_sample"),
    pir=True,
    onnx=lambda g, x, grid, *, mode, padding_mode, align_corners: g.GridSample(
        x, grid, mode=mode, padding_mode=padding_mode, align_corners=int(align_corners)
    ),
    infer=lambda x, grid: x.shaped((*x.shape[:2], *grid.shape[1:-1])),
)
def grid_sample(
    x: torch.Tensor,
    grid: torch.Tensor,
    *,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
) -> torch.Tensor:
    return functional.grid_sample(x, grid, mode, padding_mode, align_corners)


@op(
    legacy=Legacy(
        "affine_grid", out="Output", theta="Theta", output_shape=Dynamic("output_shape", tensor="OutputShape")
    ),
    pir=Pir(operands="theta output_shape"),
)
def affine_grid(theta: torch.Tensor, *, output_shape: tuple[int, ...] = (), align_corners: bool = True) -> torch.Tensor:
    """Only the spatial sizes of `output_shape` count."""
    sizes = output_shape[2:]
    if theta.shape[1:] != (len(sizes), len(sizes) + 1):
        raise InvalidArgument(f"`theta` must have the shape [N, 2, 3] or [N, 3, 4], to fit {list(output_shape)}.")
    like = {"dtype": theta.dtype, "device": theta.device}
    axes = [torch.linspace(-1, 1, size, **like) * (1 if align_corners else (size - 1) / size) for size in sizes]
    points = torch.stack([*torch.meshgrid(*axes, indexing="ij")[::-1], torch.ones(sizes, **like)], -1)
    return (points.flatten(0, -2) @ theta.mT).unflatten(1, sizes)


@affine_grid.infer
def _(theta: Spec, *, output_shape: tuple[int, ...]) -> Spec:
    dims = len(output_shape) - 2 if output_shape else max(theta.shape[1], 2)
    return theta.shaped((theta.shape[0], *(output_shape[2:] or [UNKNOWN] * dims), dims))


def _folded(shape: Sequence[int], blocksize: int) -> tuple[int, ...]:
    batch, channels, height, width = shape
    if max(channels % blocksize**2, height % blocksize, width % blocksize) > 0:
        raise InvalidArgument(f"Height and width must divide by {blocksize}, and channels by its square.")
    return batch, channels * blocksize**2, height // blocksize, width // blocksize


@op(
    legacy=Legacy("space_to_depth", write=as_longs("blocksize")),
    infer=lambda x, *, blocksize: x.shaped(_folded(x.shape, blocksize)),
    aliasing=MAY_ALIAS,
)
def space_to_depth(x: torch.Tensor, *, blocksize: int = 2) -> torch.Tensor:
    """Darknet's reorg layer, whose order is not that of `pixel_unshuffle`."""
    shape = _folded(x.shape, blocksize)
    return x.unflatten(1, (blocksize, blocksize, -1)).permute(0, 3, 4, 1, 5, 2).reshape(shape)


@op(legacy="shuffle_channel", pir=True, infer=same, aliasing=MAY_ALIAS)
def shuffle_channel(x: torch.Tensor, *, group: int = 1) -> torch.Tensor:
    return x.unflatten(1, (group, -1)).transpose(1, 2).flatten(1, 2)
