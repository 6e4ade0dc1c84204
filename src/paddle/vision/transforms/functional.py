"""Functions on one image: Pillow's, an array [height, width, channels], or a tensor [channels, height, width].

Each returns the kind that it was given. On floating tensors they are made of ordinary ops, so they pass gradients
and work in programs; only symmetric padding, padding with a colour and bicubic warps need the values.

Paddle has one implementation for each kind, and they disagree in places. Models were trained on those results, so each
kind gets its own here too.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

import paddle
from paddle._core.checks import one_of
from paddle.nn._arguments import size_of as extent_of
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.data import images
from paddlewheel.values.convert import Array
from paddlewheel.values.tensor import Tensor

__all__ = [
    "adjust_brightness", "adjust_contrast", "adjust_hue", "adjust_saturation", "affine", "center_crop", "crop", "erase",
    "hflip", "normalize", "pad", "perspective", "resize", "rotate", "to_grayscale", "to_tensor", "vflip",
]  # fmt: skip

Picture = Any
Fill = float | Sequence[float]
_LUMA = np.array([0.299, 0.587, 0.114])
_PADDING = {"constant": "constant", "edge": "replicate", "reflect": "reflect", "symmetric": None}


def _is_pil_image(img: Any) -> bool:
    return isinstance(img, Image.Image)


def _is_tensor_image(img: Any) -> bool:
    return isinstance(img, Tensor)


def _is_numpy_image(img: Any) -> bool:
    return isinstance(img, np.ndarray) and img.ndim in (2, 3)


def _is_floating_tensor(img: Any) -> bool:
    return isinstance(img, Tensor) and img.dtype.is_floating_point and bool(size_of(img))


def _suits_pillow(img: Any) -> bool:
    """Pillow is several times quicker than NumPy on an array of colour bytes."""
    return isinstance(img, np.ndarray) and img.dtype == np.uint8 and img.ndim == 3 and img.shape[2] == 3


def _for_channels(values: Fill, img: Tensor) -> Tensor:
    return paddle.assign(np.reshape(values, (-1, 1, 1)).astype("float64")).astype(img.dtype)


def _pillow_colour(fill: Any, img: Image.Image) -> Any:
    """One number stands for all bands."""
    if isinstance(fill, list | tuple | np.ndarray):
        return tuple(map(round, fill)) if len(fill) > 1 else _pillow_colour(fill[0], img)
    return (
        fill if img.mode == "F" else round(fill) if len(img.getbands()) == 1 else (round(fill),) * len(img.getbands())
    )


def _first_channel(fill: Fill, img: Picture) -> Fill:
    """As OpenCV reads a colour: channels that it does not name are 0."""
    if isinstance(img, Tensor) or (isinstance(img, Image.Image) and not isinstance(fill, int | float)):
        return fill
    channels = len(img.getbands()) if isinstance(img, Image.Image) else np.atleast_3d(img).shape[2]
    return [*np.ravel(fill).tolist(), *[0] * channels][:channels]


def _whole_pixels(inverse: Array) -> Array:
    """For a map between pixels whose centres are whole numbers, as in OpenCV, the one for centres at halves."""
    shift = _about((0, 0), np.eye(2), (0.5, 0.5))
    result = shift @ inverse @ np.linalg.inv(shift)
    return np.asarray(result / result[2, 2])


def size_of(img: Picture) -> tuple[int, int]:
    """Height and width."""
    if isinstance(img, Image.Image):
        return img.height, img.width
    if isinstance(img, Tensor) and img.ndim in (3, 4):
        return img.shape[-2], img.shape[-1]
    if _is_numpy_image(img):
        return img.shape[0], img.shape[1]
    got = f"{type(img).__name__} {list(getattr(img, 'shape', ()))}"
    raise WrongType(f"An image must be Pillow's, an array of 2 or 3 axes, or a tensor of 3 or 4, but got {got}.")


def _as_array(img: Picture, function: Callable[[Array], Array]) -> Picture:
    """Apply a function of an array with three axes to any kind of image."""
    size_of(img)
    if isinstance(img, Tensor):
        each = [function(x.transpose(1, 2, 0)).transpose(2, 0, 1) for x in img.numpy().reshape(-1, *img.shape[-3:])]
        return paddle.to_tensor(np.stack(each) if img.ndim == 4 else each[0], place=img.place)
    array = np.asarray(img)
    result = function(np.atleast_3d(array))
    result = result[..., 0] if array.ndim == 2 and result.shape[2] == 1 else result
    if isinstance(img, np.ndarray):
        return result
    picture = Image.fromarray(result)
    if img.mode == "P":
        picture.putpalette(img.getpalette() or [])
    return picture


def _as_batch(img: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    return function(img) if img.ndim == 4 else function(img.unsqueeze(0)).squeeze(0)


def to_tensor(pic: Picture, data_format: str = "CHW") -> Tensor:
    """A tensor of the image. Bytes become float32 from 0 to 1."""
    size_of(pic)
    one_of(data_format, ("CHW", "HWC"), "data_format")
    if isinstance(pic, Tensor):
        return pic if data_format == "CHW" else pic.moveaxis(-3, -1)
    array = np.atleast_3d(pic)
    array = array.transpose(2, 0, 1) if data_format == "CHW" else array
    if array.dtype in (np.uint8, np.bool_):
        array = array.astype("float32") / np.float32(255 if array.dtype == np.uint8 else 1)
    return Tensor(array)


def normalize(img: Picture, mean: Fill, std: Fill, data_format: str = "CHW", to_rgb: bool = False) -> Any:
    """`(img - mean) / std` for each channel. A Pillow image becomes an array.

    As in Paddle, `to_rgb` first reverses the last axis of an array, be that the channels or not, and leaves a tensor.
    """
    shape = (-1, 1, 1) if one_of(data_format.upper(), ("CHW", "HWC"), "data_format") == "CHW" else (-1,)
    shift, scale = (np.asarray(each, "float32").reshape(shape) for each in (mean, std))
    if isinstance(img, Tensor):
        return img.subtract(paddle.assign(shift)) / paddle.assign(scale)
    array = np.asarray(img, "float32") if isinstance(img, Image.Image) else img
    return ((np.flip(array, -1) if to_rgb else array) - shift) / scale


def resize(img: Picture, size: int | Sequence[int], interpolation: str = "bilinear") -> Picture:
    """Resample to a height and width, or so that the shorter side has this length."""
    height, width = size_of(img)
    if isinstance(size, int | np.integer):
        size = (size * height // width, size) if width < height else (size, size * width // height)
    elif not isinstance(size, list | tuple) or len(size) != 2:
        raise WrongType(f"`size` must be an integer, or a height and a width, but got {size!r}.")
    if isinstance(img, Tensor):
        return _as_batch(img, lambda x: paddle.nn.functional.interpolate(x, list(size), mode=interpolation))
    if isinstance(img, Image.Image):
        filters = {name.lower(): value for name, value in Image.Resampling.__members__.items()}
        return img.resize((size[1], size[0]), filters[one_of(interpolation, filters, "interpolation")])
    one_of(interpolation, ("nearest", "bilinear", "bicubic", "area", "lanczos"), "interpolation")
    return _as_array(img, lambda array: images.resized(array, size, interpolation))


def pad(img: Picture, padding: int | Sequence[int], fill: Fill = 0, padding_mode: str = "constant") -> Picture:
    """Add a border: one width, one for left and right and one for top and bottom, or left, top, right and bottom.

    One number as `fill` goes to all channels of a tensor, but otherwise to the first alone.
    """
    fill = _first_channel(fill, img)
    widths = [padding] if isinstance(padding, int | np.integer) else list(padding)
    if len(widths) not in (1, 2, 4):
        raise InvalidArgument(f"`padding` must have 1, 2 or 4 widths, but it is {padding}.")
    left, top, right, bottom = widths * (4 // len(widths))
    kind = _PADDING[one_of(padding_mode, _PADDING, "padding_mode")]
    if isinstance(img, Tensor) and kind and isinstance(fill, int | float):
        return _as_batch(img, lambda x: paddle.nn.functional.pad(x, [left, right, top, bottom], kind, float(fill)))
    if isinstance(img, Image.Image) and padding_mode == "constant":
        return ImageOps.expand(img, (left, top, right, bottom), _pillow_colour(fill, img))

    def padded(array: Array) -> Array:
        if padding_mode != "constant":
            return np.pad(array, ((top, bottom), (left, right), (0, 0)), padding_mode)  # type: ignore[call-overload]
        height, width, channels = array.shape
        canvas = np.full((top + height + bottom, left + width + right, channels), fill, array.dtype)
        canvas[top : top + height, left : left + width] = array
        return canvas

    return _as_array(img, padded)


def crop(img: Picture, top: int, left: int, height: int, width: int) -> Picture:
    """The part of this size whose first pixel is at `top` and `left`."""
    size_of(img)
    if isinstance(img, Image.Image):
        return img.crop((left, top, left + width, top + height))
    window = slice(top, top + height), slice(left, left + width)
    return img[(..., *window) if isinstance(img, Tensor) else window]


def center_crop(img: Picture, output_size: int | Sequence[int]) -> Picture:
    """The middle part of this size."""
    height, width = size_of(img)
    wanted = (output_size,) * 2 if isinstance(output_size, int | np.integer) else output_size
    if not isinstance(img, Image.Image) and (wanted[0] > height or wanted[1] > width):
        raise InvalidArgument(f"Cannot crop {list(wanted)} from an image of size {[height, width]}.")
    return crop(img, round((height - wanted[0]) / 2), round((width - wanted[1]) / 2), *wanted)


def hflip(img: Picture) -> Picture:
    """Mirror left and right."""
    if isinstance(img, Image.Image):
        return ImageOps.mirror(img)
    if isinstance(img, Tensor):
        return img.flip(-1)
    flipped = _as_array(img, lambda array: array.take(np.arange(array.shape[1])[::-1], 1))
    return flipped[..., 0] if flipped.shape[2:] == (1,) else flipped  # OpenCV drops the axis of a single channel.


def vflip(img: Picture) -> Picture:
    """Mirror top and bottom."""
    if isinstance(img, Image.Image):
        return ImageOps.flip(img)
    return img.flip(-2) if isinstance(img, Tensor) else _as_array(img, lambda array: array[::-1].copy())


def erase(img: Picture, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Picture:
    """Set the `h` rows from `i` and `w` columns from `j` to `v`. A Pillow image is always copied."""
    if isinstance(img, Tensor):
        result = img if inplace else img.clone()
        result[..., i : i + h, j : j + w] = v
        return result

    def erased(array: Array) -> Array:
        array = array if inplace and isinstance(img, np.ndarray) else array.copy()
        array[i : i + h, j : j + w] = v
        return array

    return _as_array(img, erased)


def _gray(array: Array) -> Array:
    return array if array.shape[2] == 1 else (array[..., :3] @ _LUMA)[..., None]


def _gray_tensor(img: Tensor) -> Tensor:
    return (
        img if img.shape[-3] == 1 else (img[..., :3, :, :] * _for_channels(_LUMA.tolist(), img)).sum(-3, keepdim=True)
    )


def to_grayscale(img: Picture, num_output_channels: int = 1) -> Picture:
    """The brightness, in one channel or three."""
    one_of(num_output_channels, (1, 3), "num_output_channels")
    if isinstance(img, Image.Image):
        return img.convert("L").convert("L" if num_output_channels == 1 else "RGB")
    if _is_floating_tensor(img):
        return paddle.concat([_gray_tensor(img)] * num_output_channels, -3)
    return _as_array(img, lambda array: images.like(_gray(array), array).repeat(num_output_channels, 2))


def _enhanced(
    img: Picture, factor: float, enhancer: Any, plain: Callable[[Any, tuple[int, int]], Any], of_array: Any
) -> Picture:
    """Move away from what `plain` makes of a tensor's gray image and two spatial axes, or `of_array` of an array.

    A tensor's floats run from 0 to 1, and an array's values to 255.
    """
    if factor < 0:
        raise InvalidArgument(f"The factor cannot be negative, but it is {factor}.")
    if isinstance(img, Image.Image):
        return enhancer(img).enhance(factor)
    if _is_floating_tensor(img):
        return (img * factor + plain(_gray_tensor(img), (-2, -1)) * (1 - factor)).clip(0.0, 1.0)
    if isinstance(img, Tensor):
        return _as_array(
            img, lambda x: images.like(factor * x.astype(float) + (1 - factor) * plain(_gray(x), (0, 1)), x)
        )
    return _as_array(img, of_array)


def _stretched(array: Array, factor: float, middle: int) -> Array:
    """Bytes that lie `factor` times as far from `middle`, rounded down."""
    levels = np.arange(256) if array.dtype == np.uint8 else array
    moved = ((levels - middle) * factor + middle).clip(0, 255).astype("uint8")
    return np.asarray(moved.take(array) if array.dtype == np.uint8 else moved)


def adjust_brightness(img: Picture, brightness_factor: float) -> Picture:
    """A factor of 0 gives black, and 1 the image. An array becomes one of bytes."""
    of_array = functools.partial(_stretched, factor=brightness_factor, middle=0)
    return _enhanced(img, brightness_factor, ImageEnhance.Brightness, lambda gray, axes: 0, of_array)


def adjust_contrast(img: Picture, contrast_factor: float) -> Picture:
    """A factor of 0 gives the mean gray, or for an array the level 74, and 1 the image."""
    of_array = functools.partial(_stretched, factor=contrast_factor, middle=74)
    return _enhanced(img, contrast_factor, ImageEnhance.Contrast, lambda x, axes: x.mean(axes, keepdims=True), of_array)


def adjust_saturation(img: Picture, saturation_factor: float) -> Picture:
    """A factor of 0 gives shades of gray, and 1 the image.

    An array is taken to be BGR, and its factor is drawn, by NumPy, from within `saturation_factor` of 1.
    """

    def of_array(array: Array) -> Array:
        drawn = np.random.uniform(max(0, 1 - saturation_factor), 1 + saturation_factor)
        values = array.astype("float32")
        gray = _gray(values[..., 2::-1]).astype("float32")
        return np.asarray((values * drawn + gray * (1 - drawn)).clip(0, 255).astype(array.dtype))

    return _enhanced(img, saturation_factor, ImageEnhance.Color, lambda gray, axes: gray, of_array)


def _turned_picture(img: Image.Image, share: float) -> Image.Image:
    if img.mode in ("1", "L", "LA", "I", "F"):
        return img
    hue, *rest = img.convert("RGB").convert("HSV").split()
    turned = Image.merge("HSV", [hue.point(lambda level: (level + int(share * 255)) % 256), *rest]).convert("RGB")
    if img.mode == "RGBA":
        turned.putalpha(img.getchannel("A"))
    return turned.convert(img.mode)


def _turned_tensor(img: Tensor, share: float) -> Tensor:
    if img.shape[-3] < 3:
        return img
    rgb = img[..., :3, :, :]
    value, top = rgb.max(-3, keepdim=True), rgb.argmax(-3, keepdim=True)
    chroma, lean = value - rgb.min(-3, keepdim=True), (rgb.roll(-1, -3) - rgb.roll(-2, -3)).take_along_axis(top, -3)
    hue = top.astype(img.dtype) * 2 + lean / (chroma + (~chroma.astype("bool")).astype(img.dtype))
    sixths = (hue + _for_channels([6 * share + each for each in (5, 3, 1)], img)) % 6
    colours = value - chroma * sixths.minimum(4 - sixths).clip(0.0, 1.0)
    return colours if img.shape[-3] == 3 else paddle.concat([colours, img[..., 3:, :, :]], -3)


def adjust_hue(img: Picture, hue_factor: float) -> Picture:
    """Turn the colours by this share of the colour wheel, from -0.5 to 0.5. An array is taken to be BGR."""
    if not -0.5 <= hue_factor <= 0.5:
        raise InvalidArgument(f"`hue_factor` must be from -0.5 to 0.5, but it is {hue_factor}.")
    if isinstance(img, Image.Image):
        return _turned_picture(img, hue_factor)
    if isinstance(img, np.ndarray):
        hue_factor = -hue_factor  # With red and blue exchanged, the wheel runs the other way.
    if _suits_pillow(img):
        return np.array(_turned_picture(Image.fromarray(img), hue_factor))
    if _is_floating_tensor(img):
        return _turned_tensor(img, hue_factor)

    def turned(array: Array) -> Array:
        if array.shape[2] < 3:
            return array
        rgb = array[..., :3].astype("float64")
        value, chroma, top = rgb.max(2, keepdims=True), np.ptp(rgb, 2, keepdims=True), rgb.argmax(2)[..., None]
        lean = np.take_along_axis(np.roll(rgb, -1, 2) - np.roll(rgb, -2, 2), top, 2)
        sixths = (2 * top + lean / np.where(chroma, chroma, 1) + 6 * hue_factor + [5, 3, 1]) % 6
        colours = value - chroma * np.minimum(sixths, 4 - sixths).clip(0, 1)
        return images.like(np.dstack([colours, array[..., 3:]]), array)

    return _as_array(img, turned)


def _warped(img: Picture, inverse: Array, size: Sequence[int], interpolation: str, fill: Fill) -> Picture:
    one_of(interpolation, ("nearest", "bilinear", "bicubic"), "interpolation")
    if isinstance(img, Image.Image):
        kind, count = (Image.Transform.PERSPECTIVE, 8) if inverse[2, :2].any() else (Image.Transform.AFFINE, 6)
        numbers, method = inverse.ravel()[:count].tolist(), Image.Resampling[interpolation.upper()]
        return img.transform((size[1], size[0]), kind, numbers, method, fillcolor=_pillow_colour(fill, img))
    if _suits_pillow(img) and interpolation == "nearest":
        return np.array(_warped(Image.fromarray(img), inverse, size, interpolation, fill))
    if _is_floating_tensor(img) and interpolation != "bicubic":
        colour = _for_channels(fill, img)
        grid = paddle.assign(images.sampling_grid(inverse, size_of(img), size)).astype(img.dtype)

        def sampled(batch: Tensor) -> Tensor:
            grids = grid.expand([extent_of(batch, 0), *grid.shape])
            inside, image = (
                paddle.nn.functional.grid_sample(each, grids, interpolation, align_corners=False)
                for each in (paddle.ones_like(batch[:, :1]), batch)
            )
            return image * inside + colour * (1 - inside)

        return _as_batch(img, sampled)
    return _as_array(img, lambda array: images.warped(array, inverse, size, interpolation, fill))


def _about(center: Sequence[float], linear: Any, shift: Sequence[float] = (0, 0)) -> Array:
    matrix = np.eye(3)
    matrix[:2, :2], matrix[:2, 2] = linear, np.add(center, shift) - linear @ np.asarray(center)
    return matrix


def _clockwise(degrees: float) -> Array:
    cosine, sine = round(math.cos(math.radians(degrees)), 15), round(math.sin(math.radians(degrees)), 15)
    return np.array([[cosine, -sine], [sine, cosine]])


def rotate(
    img: Picture,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Fill = 0,
) -> Picture:
    """Turn anticlockwise by `angle` degrees. With `expand`, the result grows to hold all of the image."""
    height, width = size = size_of(img)
    matrix = _about(center or (width / 2, height / 2), _clockwise(-angle))
    if expand:
        corners = matrix[:2] @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
        exact = angle % 90 == 0 and isinstance(img, Image.Image) and not center  # Pillow only transposes then.
        span = np.ptp(corners, 1).round() if exact else np.ceil(corners.max(1)) - np.floor(corners.min(1))
        matrix[:2, 2] += (span - (width, height)) / 2
        size = int(span[1]), int(span[0])
    if isinstance(img, np.ndarray):
        return _warped(img, _whole_pixels(np.linalg.inv(matrix)), size, interpolation, _first_channel(fill, img))
    return _warped(img, np.linalg.inv(matrix), size, interpolation, fill)


def affine(
    img: Picture,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: float | Sequence[float],
    interpolation: str = "nearest",
    fill: Fill = 0,
    center: Sequence[float] | None = None,
) -> Picture:
    """Shear along x and y and turn clockwise, both in degrees; then scale, and move by `translate`.

    As in Paddle, an array turns anticlockwise and about its first pixel, and is sheared last. A Pillow image is filled
    with black whatever `fill` is. A tensor's `center` is measured as if its height and width were exchanged.
    """
    if scale <= 0 or len(translate) != 2:
        raise InvalidArgument(f"Expected a positive `scale` and two offsets, but got {scale} and {translate}.")
    height, width = size = size_of(img)
    along_x, along_y = np.tan(np.radians([shear, 0] if isinstance(shear, int | float) else np.resize(shear, 2)))
    linear = scale * _clockwise(angle) @ [[1, 0], [-along_y, 1]] @ [[1, -along_x], [0, 1]]
    if center and isinstance(img, Tensor):
        center = center[0] + (width - height) / 2, center[1] + (height - width) / 2
    matrix = _about(center or (width / 2, height / 2), linear, translate)
    if isinstance(img, np.ndarray):
        matrix = _about((0, 0), np.array([[1, along_y], [along_x, 1]]) @ _clockwise(-angle) * scale, translate)
        colour = fill if isinstance(fill, int) else _first_channel(fill, img)
        return _warped(img, _whole_pixels(np.linalg.inv(matrix)), size, interpolation, colour)
    return _warped(img, np.linalg.inv(matrix), size, interpolation, fill if isinstance(img, Tensor) else 0)


def perspective(
    img: Picture,
    startpoints: Sequence[Sequence[float]],
    endpoints: Sequence[Sequence[float]],
    interpolation: str = "nearest",
    fill: Fill = 0,
) -> Picture:
    """Project the image so that four points (x, y) go to four others. Pillow's is filled with black, as in Paddle."""
    equations = [
        row
        for (u, v), (x, y) in zip(startpoints, endpoints, strict=True)
        for row in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
    ]
    solution = np.linalg.lstsq(np.array(equations, float), np.ravel(startpoints), rcond=None)[0]
    inverse = np.append(solution, 1).reshape(3, 3)
    if isinstance(img, np.ndarray):
        return _warped(img, _whole_pixels(inverse), size_of(img), interpolation, _first_channel(fill, img))
    return _warped(img, inverse, size_of(img), interpolation, fill if isinstance(img, Tensor) else 0)
