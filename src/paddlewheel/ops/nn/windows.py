"""What convolution and pooling share: padding, and the place of the channel axis."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.schema.spec import CHANNELS_LAST, is_channels_last

Pairs = list[tuple[int, int]]


def channels_first(x: torch.Tensor, data_format: str) -> torch.Tensor:
    return x.movedim(-1, 1) if data_format != "NCHW" and is_channels_last(data_format) else x


def restored(x: torch.Tensor, data_format: str) -> torch.Tensor:
    return x.movedim(1, -1) if data_format in CHANNELS_LAST else x


def split_shape(shape: Sequence[int], data_format: str) -> tuple[int, int, tuple[int, ...]]:
    """The batch size, the channels and the spatial sizes."""
    return (shape[0], shape[-1], (*shape[1:-1],)) if is_channels_last(data_format) else (*shape[:2], (*shape[2:],))  # type: ignore[return-value]


def joined_shape(batch: int, channels: int, sizes: Sequence[int], data_format: str) -> tuple[int, ...]:
    return (batch, *sizes, channels) if data_format in CHANNELS_LAST else (batch, channels, *sizes)


def per_axis(values: Sequence[int], dims: int, what: str, default: int = 1) -> tuple[int, ...]:
    if len(values) > 1 and len(values) != dims:
        raise InvalidArgument(f"`{what}` must have one value or {dims}, but it is {list(values)}.")
    return tuple(values) if len(values) == dims else (values[0] if values else default,) * dims


def padding_pairs(
    paddings: Sequence[int], algorithm: str, sizes: Sequence[int], window: Sequence[int], strides: Sequence[int]
) -> Pairs:
    """The padding before and after each axis. `paddings` has one number for each axis, or two."""
    if algorithm == "SAME":
        needed = [
            max(((size + stride - 1) // stride - 1) * stride + extent - size, 0)
            for size, extent, stride in zip(sizes, window, strides, strict=True)
        ]
        return [(total // 2, total - total // 2) for total in needed]
    if algorithm == "VALID":
        return [(0, 0)] * len(sizes)
    if algorithm != "EXPLICIT":
        raise InvalidArgument(f"The padding must be numbers, 'SAME' or 'VALID', but it is {algorithm!r}.")
    if len(paddings) == 2 * len(sizes):
        return list(zip(paddings[::2], paddings[1::2], strict=True))
    return [(each, each) for each in per_axis(paddings, len(sizes), "padding", 0)]


def padded(x: torch.Tensor, pairs: Pairs, value: float = 0.0) -> torch.Tensor:
    """Pad the last axes, or cut them where a number is negative."""
    return torch.nn.functional.pad(x, [each for pair in reversed(pairs) for each in pair], value=value)
