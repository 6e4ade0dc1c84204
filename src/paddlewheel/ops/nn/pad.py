"""Padding: of every axis with a constant, or of an image's axes in any mode."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from paddlewheel.core.errors import InvalidArgument, one_of
from paddlewheel.dispatch import op
from paddlewheel.ir import Edge, Graph
from paddlewheel.ops.nn import windows
from paddlewheel.ops.rules import check_rank
from paddlewheel.schema import UNKNOWN, Dynamic, Legacy, Pir, Spec

_PADDINGS = Dynamic("paddings", tensor="Paddings")
_MODES = ("reflect", "replicate", "circular")


def _pairs(paddings: Sequence[int], axes: int) -> windows.Pairs:
    if len(paddings) != 2 * axes:
        raise InvalidArgument(f"The padding must have two numbers for each of {axes} axes, but it is {list(paddings)}.")
    return list(zip(paddings[::2], paddings[1::2], strict=True))


def _grown(sizes: Sequence[int], pairs: windows.Pairs) -> list[int]:
    return [
        UNKNOWN if before is UNKNOWN or after is UNKNOWN else size + before + after
        for size, (before, after) in zip(sizes, pairs, strict=True)
    ]


@op(
    legacy=Legacy("pad", pad_value=Dynamic("pad_value")),
    pir=Pir(operands="x pad_value"),
    infer=lambda x, *, paddings: x.shaped(_grown(x.shape, _pairs(paddings, x.ndim))),
)
def pad(x: torch.Tensor, *, paddings: tuple[int, ...], pad_value: float = 0.0) -> torch.Tensor:
    """`paddings` has a number before and one after each axis, from the first."""
    return windows.padded(x, _pairs(paddings, x.ndim), pad_value)


_ONNX_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "edge": "edge"}


def _onnx_pad(g: Graph, x: Edge, paddings: Any, order: Sequence[int], mode: str, value: float) -> Any:
    """`order` has the place in `paddings` of each of the last axes."""
    if mode == "circular":
        out: Any = x
        for axis, at in enumerate(order, x.ndim - len(order)):
            before, after = (g.vector(paddings)[2 * at + side] for side in (0, 1))
            out = out.take(g.Range(-before, x.size(axis) + after, 1) % x.size(axis), axis)
        return out
    widths = g.Concat(g.vector(paddings), g.vector([0]), axis=0)
    places = [each for side in (0, 1) for each in (*[-1] * (x.ndim - len(order)), *(2 * at + side for at in order))]
    return g.Pad(x, g.Gather(widths, g.vector(places)), g.scalar(value, x.dtype), mode=_ONNX_MODES[mode])


pad.onnx(
    lambda g, x, *, paddings, pad_value: _onnx_pad(g, x, paddings, range(x.ndim), "constant", pad_value),
    dynamic="pad_value",
)


def _pad_image(x: torch.Tensor, pairs: windows.Pairs, mode: str, value: float, data_format: str) -> torch.Tensor:
    if x.ndim != len(pairs) + 2 or (mode != "constant" and mode not in _MODES):
        raise InvalidArgument(f"Expected {len(pairs) + 2} axes and 'constant' or one of {list(_MODES)}, not {mode!r}.")
    x = windows.channels_first(x, data_format)
    if mode == "constant":
        x = windows.padded(x, pairs, value)
    elif mode == "circular":  # PyTorch's wraps around only once.
        for axis, (before, after) in enumerate(pairs, 2):
            x = x.index_select(axis, torch.arange(-before, x.shape[axis] + after, device=x.device) % x.shape[axis])
    else:
        x = functional.pad(x, [each for pair in reversed(pairs) for each in pair], mode)
    return windows.restored(x, data_format)


def _image_spec(x: Spec, pairs: windows.Pairs, data_format: str) -> Spec:
    check_rank(x.shape, len(pairs) + 2)
    batch, channels, sizes = windows.split_shape(x.shape, data_format)
    return x.shaped(windows.joined_shape(batch, channels, _grown(sizes, pairs), data_format))


@op(
    legacy=Legacy("pad3d", paddings=_PADDINGS),
    pir=Pir(operands="x paddings", wide="value", value="pad_value"),
    infer=lambda x, *, paddings, data_format: _image_spec(x, _pairs(paddings or [UNKNOWN] * 6, 3)[::-1], data_format),
)
def pad3d(
    x: torch.Tensor,
    *,
    paddings: tuple[int, ...],
    mode: str = "constant",
    value: float = 0.0,
    data_format: str = "NCDHW",
) -> torch.Tensor:
    """`paddings` is left, right, top, bottom, front, back."""
    return _pad_image(x, _pairs(paddings, 3)[::-1], mode, value, data_format)


pad3d.onnx(
    lambda g, x, *, paddings, mode, value: _onnx_pad(g, x, paddings, (2, 1, 0), mode, value),
    layout="data_format",
    dynamic="paddings",
)


@op(legacy="pad_constant_like", infer=lambda x, y: y.shaped(x.shape))
def pad_constant_like(x: torch.Tensor, y: torch.Tensor, *, pad_value: float = 0.0) -> torch.Tensor:
    """Pad `y` at the end of each axis to the shape of `x`."""
    if x.ndim != y.ndim or any(part > whole for part, whole in zip(y.shape, x.shape, strict=True)):
        raise InvalidArgument(f"The shape {list(y.shape)} cannot be padded to {list(x.shape)}.")
    return windows.padded(y, [(0, whole - part) for part, whole in zip(y.shape, x.shape, strict=True)], pad_value)


PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate"}


@op(legacy=Legacy("pad2d", paddings=Dynamic("paddings", "Paddings")))
def pad2d(
    x: torch.Tensor,
    *,
    paddings: tuple[int, ...] = (),
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
) -> torch.Tensor:
    """`paddings` is top, bottom, left, right."""
    return _pad_image(x, _pairs(paddings, 2), PAD_MODES[mode], pad_value, data_format)


@pad2d.infer
def _(x: Spec, *, paddings: tuple[int, ...], mode: str, data_format: str) -> Spec:
    one_of(mode, PAD_MODES, "mode")
    return _image_spec(x, _pairs(paddings if len(paddings) == 4 else [UNKNOWN] * 4, 2), data_format)


pad2d.onnx(
    lambda g, x, *, paddings, mode, pad_value: _onnx_pad(g, x, paddings, (0, 1), mode, pad_value),
    layout="data_format",
    dynamic="paddings",
)
