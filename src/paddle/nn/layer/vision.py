"""Layers that move the pixels of images."""

from __future__ import annotations

from paddle.nn.functional import vision
from paddle.nn.layer.configured import Configured

__all__ = [
    "ChannelShuffle", "PixelShuffle", "PixelUnshuffle",
]  # fmt: skip


class _Shuffle(Configured):
    def extra_repr(self) -> str:
        return super().extra_repr().replace(", data_format=NCHW", "")


class PixelShuffle(_Shuffle, function=vision.pixel_shuffle):
    """`functional.pixel_shuffle` as a layer."""

    def __init__(self, upscale_factor: int, data_format: str = "NCHW", name: str | None = None) -> None:
        vision.checked(upscale_factor, "upscale_factor", data_format)
        super().__init__(upscale_factor=upscale_factor, data_format=data_format, name=name)


class PixelUnshuffle(_Shuffle, function=vision.pixel_unshuffle):
    """`functional.pixel_unshuffle` as a layer."""

    def __init__(self, downscale_factor: int, data_format: str = "NCHW", name: str | None = None) -> None:
        vision.checked(downscale_factor, "downscale_factor", data_format)
        super().__init__(downscale_factor=downscale_factor, data_format=data_format, name=name)


class ChannelShuffle(_Shuffle, function=vision.channel_shuffle):
    """`functional.channel_shuffle` as a layer."""

    def __init__(self, groups: int, data_format: str = "NCHW", name: str | None = None) -> None:
        vision.checked(groups, "groups", data_format)
        super().__init__(groups=groups, data_format=data_format, name=name)
