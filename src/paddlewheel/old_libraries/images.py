"""Habits of Pillow and OpenCV, and the image functions that SciPy had."""

from __future__ import annotations

import dis
import functools
import numbers
import sys
from typing import Any

import numpy as np
from PIL import Image


def getsize(
    self: Any, text: str, direction: Any = None, features: Any = None, language: Any = None, stroke_width: int = 0
) -> tuple[int, int]:
    """The height counts from the top of the line, not of the ink."""
    left, _, right, bottom = self.getbbox(text, direction=direction, features=features, language=language)
    return right - left + 2 * stroke_width, bottom + 2 * stroke_width


def getoffset(self: Any, text: str) -> tuple[int, int]:
    return self.getbbox(text)[:2]


def getsize_multiline(
    self: Any,
    text: str,
    direction: Any = None,
    spacing: int = 4,
    features: Any = None,
    language: Any = None,
    stroke_width: int = 0,
) -> tuple[int, int]:
    widths = [getsize(self, line, direction, features, language, stroke_width)[0] for line in text.split("\n")]
    return max(widths), len(widths) * (getsize(self, "A", stroke_width=stroke_width)[1] + spacing) - spacing


def textsize(
    self: Any,
    text: str,
    font: Any = None,
    spacing: int = 4,
    direction: Any = None,
    features: Any = None,
    language: Any = None,
    stroke_width: int = 0,
) -> tuple[int, int]:
    if isinstance(text, str) and "\n" in text:
        return multiline_textsize(self, text, font, spacing, direction, features, language, stroke_width)
    return getsize(font or self.getfont(), text, direction, features, language, stroke_width)


def multiline_textsize(
    self: Any, text: str, font: Any = None, spacing: int = 4, direction: Any = None, *args: Any, **keywords: Any
) -> tuple[int, int]:
    return getsize_multiline(font or self.getfont(), text, direction, spacing, *args, **keywords)


def any_corners(function: Any, draw: Any, xy: Any, *args: Any, **keywords: Any) -> None:
    function(draw, np.sort(np.reshape(xy, (2, 2)), axis=0).ravel().tolist(), *args, **keywords)


def float_points(function: Any, *args: Any, **keywords: Any) -> Any:
    """A pair is a point. A colour has three or four numbers, and keeps them."""

    def cut(value: Any) -> Any:
        is_point = isinstance(value, tuple | list | np.ndarray) and len(value) == 2
        return tuple(map(int, value)) if is_point and all(isinstance(each, numbers.Real) for each in value) else value

    return function(*map(cut, args), **{name: cut(value) for name, value in keywords.items()})


def with_image(function: Any) -> Any:
    """OpenCV 3 gave the image before the contours and their hierarchy. Only the caller's unpacking tells."""

    @functools.wraps(function)
    def find_contours(image: Any, *args: Any, **keywords: Any) -> Any:
        found, caller = function(image, *args, **keywords), sys._getframe(1)
        rest = caller.f_code.co_code[caller.f_lasti + 2 :]
        steps = ((dis.opname[rest[at]], rest[at + 1]) for at in range(0, len(rest), 2))
        following = next((step for step in steps if step[0] != "CACHE"), None)
        return (image, *found) if following == ("UNPACK_SEQUENCE", 3) and len(found) == 2 else found

    return find_contours


def _picture(array: Any) -> Image.Image:
    """SciPy stretched anything but bytes over the range of a byte, and took the first axis of 3 or 4 for channels."""
    array = np.asarray(array)
    if array.dtype != np.uint8:
        low, high = float(array.min()), float(array.max())
        array = ((array - low) * (255 / (high - low or 1)) + 0.5).astype(np.uint8)
    if array.ndim == 3:
        array = np.moveaxis(array, array.shape.index(3 if 3 in array.shape else 4), -1)
    return Image.fromarray(array)


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> np.ndarray:
    with Image.open(name) as file:
        usual = {"P": "RGBA" if "transparency" in file.info else "RGB", "1": "L"}.get(file.mode, file.mode)
        picture = file.convert(mode or usual)
    return np.array(picture.convert("F") if flatten else picture)


def imsave(name: Any, arr: Any, format: str | None = None) -> None:
    _picture(arr).save(name, format)


def imresize(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> np.ndarray:
    """`size` is a percentage if an integer, a fraction if a float, and else the height and the width."""
    if mode not in (None, "F"):
        raise ValueError(f"`mode` of imresize must be None or 'F', but it is {mode!r}.")
    picture = Image.fromarray(np.asarray(arr, np.float32)) if mode else _picture(arr)
    if isinstance(size, numbers.Real):
        share = float(size) / (100 if isinstance(size, numbers.Integral) else 1)
        size = picture.height * share, picture.width * share
    resampling = Image.Resampling[{"cubic": "bicubic"}.get(interp, interp).upper()]
    return np.array(picture.resize((int(size[1]), int(size[0])), resampling))
