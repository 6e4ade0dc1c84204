"""The colour transforms of 1.8. They take BGR arrays with values up to 255, and draw from NumPy's generator.

Any other picture is treated as 2.x treats it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from paddle.vision import transforms as modern
from paddle.vision.transforms.transforms import *  # noqa: F403
from paddlewheel.values.convert import Array

_GREY = np.array([0.114, 0.587, 0.299], "float32")


def _blended(image: Array, other: Any, spread: Any) -> Array:
    share = np.random.uniform(*spread)
    return (image.astype("float32") * share + other * (1 - share)).clip(0, 255).astype(image.dtype)


class _OnArrays(modern.BaseTransform):
    value: Any

    def _vary(self, image: Array) -> Array:
        raise NotImplementedError

    def _apply_image(self, img: Any) -> Any:
        if isinstance(img, np.ndarray) and img.shape[2:] == (3,) and self.value[0] != self.value[1]:
            return self._vary(img)
        return super()._apply_image(img)


class BrightnessTransform(_OnArrays, modern.BrightnessTransform):  # type: ignore[no-redef]
    def _vary(self, image: Array) -> Array:
        return _blended(image, 0, self.value)


class ContrastTransform(_OnArrays, modern.ContrastTransform):  # type: ignore[no-redef]
    def _vary(self, image: Array) -> Array:
        return _blended(image, (image @ _GREY).mean(), self.value)


class SaturationTransform(_OnArrays, modern.SaturationTransform):  # type: ignore[no-redef]
    def _vary(self, image: Array) -> Array:
        return _blended(image, (image @ _GREY)[..., None], self.value)


class HueTransform(_OnArrays, modern.HueTransform):  # type: ignore[no-redef]
    def _vary(self, image: Array) -> Array:
        return modern.adjust_hue(image.astype("uint8"), np.random.uniform(*self.value)).astype(image.dtype)


class ColorJitter(modern.ColorJitter):  # type: ignore[no-redef]
    """All four, in a random order."""

    _KINDS = BrightnessTransform, ContrastTransform, SaturationTransform, HueTransform
