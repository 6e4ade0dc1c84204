"""Image transforms as objects. Random ones draw from Python's `random`, or in a program from Paddle's generator."""

from __future__ import annotations

import contextvars
import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import paddle
from paddle.vision.transforms import functional as F
from paddle.vision.transforms.functional import Fill, Picture
from paddle.vision.transforms.redrawing import on_each_run
from paddlewheel.core import overriding
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ir import Variable
from paddlewheel.values.tensor import Tensor

__all__ = [
    "BaseTransform", "BrightnessTransform", "CenterCrop", "ColorJitter", "Compose", "ContrastTransform", "Grayscale",
    "HueTransform", "Normalize", "Pad", "RandomAffine", "RandomCrop", "RandomErasing", "RandomHorizontalFlip",
    "RandomPerspective", "RandomResizedCrop", "RandomRotation", "RandomVerticalFlip", "Resize", "SaturationTransform",
    "ToTensor", "Transpose",
]  # fmt: skip

Keys = Sequence[str] | None
Size = int | Sequence[int]
Range = float | Sequence[float]
_seeded: contextvars.ContextVar[random.Random | None] = contextvars.ContextVar("seeded", default=None)


def _pair(size: Size) -> tuple[int, ...]:
    return (size, size) if isinstance(size, int | np.integer) else tuple(size)


def _range(name: str, value: Range, middle: float = 0, lowest: float = -math.inf) -> tuple[float, float]:
    """Bounds, given as such or as a distance from `middle`."""
    bounds = (max(middle - value, lowest), middle + value) if isinstance(value, int | float) else tuple(value)
    if len(bounds) != 2 or not lowest <= bounds[0] <= bounds[1]:
        raise InvalidArgument(f"`{name}` must be a distance or two rising bounds from {lowest}, but it is {value}.")
    return bounds[0], bounds[1]


def _check_input(
    value: Range, name: str, center: float = 1, bound: Sequence[float] = (0, math.inf), clip_first_on_zero: bool = True
) -> list[float] | None:
    """For the colour transforms of model libraries: the bounds of a factor, or None if it can only be `center`."""
    low, high = _range(name, value, center, 0 if clip_first_on_zero else bound[0])
    if low < bound[0] or high > bound[1]:
        raise InvalidArgument(f"`{name}` must stay within {list(bound)}, but it is {value}.")
    return None if low == high == center else [low, high]


def _share(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise InvalidArgument(f"`{name}` must be from 0 to 1, but it is {value}.")
    return value


def _get_image_size(img: Picture) -> tuple[int, int]:
    """Width and height, for the transforms that projects write."""
    return F.size_of(img)[::-1]


class Compose:
    """Several transforms, one after another."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            data = transform(data)
        return data

    def __repr__(self) -> str:
        return f"Compose({list(self.transforms)})"


class BaseTransform:
    """The base of transforms. In a tuple, the field that `keys` calls "mask" goes to `_apply_mask`, and so on.

    Fields without a key or a method pass unchanged. `_get_params` draws what they share, into `params`.
    """

    def __init__(self, keys: Keys = None) -> None:
        if not isinstance(keys, list | tuple | None):
            raise InvalidArgument(f"`keys` must be a list of names, but got {keys!r}.")
        self.keys = keys or ("image",)
        self.params: Any = None

    def _get_params(self, inputs: tuple[Any, ...]) -> Any:
        return None

    def __call__(self, inputs: Any) -> Any:
        fields = inputs if isinstance(inputs, tuple) else (inputs,)
        self.params = self._get_params(fields)
        methods = (getattr(self, f"_apply_{key}", lambda field: field) for key in self.keys)
        results = (*(method(field) for method, field in zip(methods, fields, strict=False)), *fields[len(self.keys) :])
        return results[0] if len(results) == 1 else results

    def _apply_image(self, img: Picture) -> Picture:
        raise NotImplementedError(f"{type(self).__name__} must define `_apply_image`.")


class ToTensor(BaseTransform):
    """A tensor of the image. Bytes become float32 from 0 to 1."""

    def __init__(self, data_format: str = "CHW", keys: Keys = None) -> None:
        super().__init__(keys)
        self.data_format = data_format

    def _apply_image(self, img: Picture) -> Tensor:
        return F.to_tensor(img, self.data_format)


class Transpose(BaseTransform):
    """Reorder the axes, by default to put the channels first. A Pillow image becomes an array."""

    def __init__(self, order: Sequence[int] = (2, 0, 1), keys: Keys = None) -> None:
        super().__init__(keys)
        self.order = order

    def _apply_image(self, img: Picture) -> Picture:
        return (img if isinstance(img, Tensor) else np.atleast_3d(img)).transpose(list(self.order))


class Normalize(BaseTransform):
    """`(image - mean) / std` for each channel. As in Paddle, numbers stand for three, so one channel becomes three."""

    def __init__(
        self, mean: Fill = 0.0, std: Fill = 1.0, data_format: str = "CHW", to_rgb: bool = False, keys: Keys = None
    ) -> None:
        super().__init__(keys)
        self.mean, self.std = (
            [each] * 3 if isinstance(each, int | float | np.number) else each for each in (mean, std)
        )
        self.data_format, self.to_rgb = data_format, to_rgb

    def _apply_image(self, img: Picture) -> Picture:
        return F.normalize(img, self.mean, self.std, self.data_format, self.to_rgb)


class Resize(BaseTransform):
    """Resample to a height and width, or so that the shorter side has this length."""

    def __init__(self, size: Size, interpolation: str = "bilinear", keys: Keys = None) -> None:
        super().__init__(keys)
        self.size, self.interpolation = size, interpolation

    def _apply_image(self, img: Picture) -> Picture:
        return F.resize(img, self.size, self.interpolation)


class Pad(BaseTransform):
    """Add a border, as `pad` does."""

    def __init__(self, padding: Size, fill: Fill = 0, padding_mode: str = "constant", keys: Keys = None) -> None:
        super().__init__(keys)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def _apply_image(self, img: Picture) -> Picture:
        return F.pad(img, self.padding, self.fill, self.padding_mode)


class CenterCrop(BaseTransform):
    """The middle part of this size."""

    def __init__(self, size: Size, keys: Keys = None) -> None:
        super().__init__(keys)
        self.size = _pair(size)

    def _apply_image(self, img: Picture) -> Picture:
        return F.center_crop(img, self.size)


class _Random(BaseTransform):
    """A subclass defines `_drawn`, which draws from `_random`. A program calls that on each run."""

    @property
    def _random(self) -> Any:
        return _seeded.get() or random

    def _drawn(self, img: Picture) -> Picture:
        raise NotImplementedError(f"{type(self).__name__} must define `_drawn`.")

    def _is_certain(self) -> bool:
        return False

    def _with_seed(self, img: Tensor, seed: int) -> Tensor:
        with overriding.variable(_seeded, random.Random(seed)):
            return self._drawn(img)

    def _output_size(self, size: Sequence[int]) -> Sequence[int]:
        return size

    def _apply_image(self, img: Picture) -> Picture:
        if not isinstance(img, Variable) or self._is_certain():
            return self._drawn(img)
        return on_each_run(self._with_seed, img, self._output_size(F.size_of(img)))


class RandomCrop(_Random):
    """A part of this size from anywhere in the padded image."""

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill: Fill = 0,
        padding_mode: str = "constant",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.padding, self.pad_if_needed = _pair(size), padding, pad_if_needed
        self.fill, self.padding_mode = fill, padding_mode

    def _output_size(self, size: Sequence[int]) -> Sequence[int]:
        return self.size

    def _drawn(self, img: Picture) -> Picture:
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        rows, columns = (max(want - have, 0) for want, have in zip(self.size, F.size_of(img), strict=True))
        if rows or columns:
            if not self.pad_if_needed:
                raise InvalidArgument(f"Cannot crop {list(self.size)} from an image of size {list(F.size_of(img))}.")
            img = F.pad(img, (columns, rows), self.fill, self.padding_mode)
        return F.crop(img, *self._get_param(img, self.size))

    def _get_param(self, img: Picture, output_size: Sequence[int]) -> tuple[int, int, int, int]:
        """Top, left, height and width. Subclasses call this to crop several images alike."""
        spare = [have - want for want, have in zip(output_size, F.size_of(img), strict=True)]
        top, left = (self._random.randint(0, each) if any(spare) else 0 for each in spare)
        return top, left, output_size[0], output_size[1]


def _random_box(
    draw: Any, img: Picture, scale: Sequence[float], ratio: Sequence[float]
) -> tuple[int, int, int, int] | None:
    """Top, left, height and width of a box with a share of the area and a width over height in these ranges."""
    height, width = F.size_of(img)
    for _ in range(10):
        area, aspect = draw.uniform(*scale) * height * width, math.exp(draw.uniform(*map(math.log, ratio)))
        rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < rows <= height and 0 < columns <= width:
            return draw.randint(0, height - rows), draw.randint(0, width - columns), rows, columns
    return None


class RandomResizedCrop(_Random):
    """A part with a random share of the area and a random aspect ratio, resized to `size`."""

    def __init__(
        self,
        size: Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.interpolation = _pair(size), interpolation
        self.scale, self.ratio = _range("scale", scale, lowest=0), _range("ratio", ratio, lowest=0)

    def _output_size(self, size: Sequence[int]) -> Sequence[int]:
        return self.size

    def _drawn(self, img: Picture) -> Picture:
        return F.resize(F.crop(img, *self._get_param(img)), self.size, self.interpolation)

    def _get_param(self, image: Picture) -> tuple[int, int, int, int]:
        """Top, left, height and width. If no draw fits, the largest middle part whose ratio is in range."""
        if box := _random_box(self._random, image, self.scale, self.ratio):
            return box
        height, width = F.size_of(image)
        rows, columns = min(height, round(width / self.ratio[0])), min(width, round(height * self.ratio[1]))
        return (height - rows) // 2, (width - columns) // 2, rows, columns

    _dynamic_get_param = _get_param  # Its name from 2.5 on.


class RandomHorizontalFlip(BaseTransform):
    """Mirror left and right, with probability `prob`."""

    def __init__(self, prob: float = 0.5, keys: Keys = None) -> None:
        super().__init__(keys)
        self.prob = _share("prob", prob)

    def _flipped(self, img: Picture) -> Picture:
        return F.hflip(img)

    def _apply_image(self, img: Picture) -> Picture:
        if isinstance(img, Variable):
            return paddle.where(paddle.rand([1]) < self.prob, self._flipped(img), img)
        return self._flipped(img) if random.random() < self.prob else img


class RandomVerticalFlip(RandomHorizontalFlip):
    """Mirror top and bottom, with probability `prob`."""

    def _flipped(self, img: Picture) -> Picture:
        return F.vflip(img)


class _Jitter(_Random):
    _adjust: Any
    _neutral, _lowest = 1.0, 0.0

    def __init__(self, value: Range, keys: Keys = None) -> None:
        super().__init__(keys)
        self.value = _range("value", value, self._neutral, self._lowest)

    def _is_certain(self) -> bool:
        return self.value[0] == self.value[1]

    def _drawn(self, img: Picture) -> Picture:
        return img if set(self.value) == {self._neutral} else type(self)._adjust(img, self._random.uniform(*self.value))


class BrightnessTransform(_Jitter):
    """Scale the brightness by a factor within `value` of 1."""

    _adjust = F.adjust_brightness


class ContrastTransform(_Jitter):
    """Scale the contrast by a factor within `value` of 1."""

    _adjust = F.adjust_contrast


class SaturationTransform(_Jitter):
    """Scale the saturation by a factor within `value` of 1."""

    _adjust = F.adjust_saturation


class HueTransform(_Jitter):
    """Turn the colours by up to `value` of the colour wheel, either way."""

    _adjust, _neutral, _lowest = F.adjust_hue, 0.0, -0.5


class ColorJitter(_Random):
    """The four colour transforms, in a random order."""

    _KINDS: tuple[Any, ...] = BrightnessTransform, ContrastTransform, SaturationTransform, HueTransform

    def __init__(
        self, brightness: Range = 0, contrast: Range = 0, saturation: Range = 0, hue: Range = 0, keys: Keys = None
    ) -> None:
        super().__init__(keys)
        self.brightness, self.contrast, self.saturation, self.hue = brightness, contrast, saturation, hue
        self._parts(brightness, contrast, saturation, hue)

    def _parts(self, *ranges: Range) -> list[BaseTransform]:
        return [kind(value) for kind, value in zip(self._KINDS, ranges, strict=True)]

    def _drawn(self, img: Picture) -> Picture:
        return self._get_param(self.brightness, self.contrast, self.saturation, self.hue)(img)

    def _get_param(self, brightness: Range, contrast: Range, saturation: Range, hue: Range) -> Compose:
        parts = self._parts(brightness, contrast, saturation, hue)
        self._random.shuffle(parts)
        return Compose(parts)


class Grayscale(BaseTransform):
    """The brightness, in one channel or three."""

    def __init__(self, num_output_channels: int = 1, keys: Keys = None) -> None:
        super().__init__(keys)
        self.num_output_channels = num_output_channels

    def _apply_image(self, img: Picture) -> Picture:
        return F.to_grayscale(img, self.num_output_channels)


class RandomRotation(_Random):
    """Turn by an angle within `degrees`."""

    def __init__(
        self,
        degrees: Range,
        interpolation: str = "nearest",
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Fill = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.degrees, self.interpolation, self.expand = _range("degrees", degrees), interpolation, expand
        self.center, self.fill = center, fill

    def _output_size(self, size: Sequence[int]) -> Sequence[int]:
        return (-1, -1) if self.expand else size

    def _drawn(self, img: Picture) -> Picture:
        return F.rotate(img, self._get_param(self.degrees), self.interpolation, self.expand, self.center, self.fill)

    def _get_param(self, degrees: Sequence[float]) -> float:
        return self._random.uniform(*degrees)


class RandomAffine(_Random):
    """`affine` with settings from these ranges. `translate` is a share of each side, and `shear` may have 4 bounds."""

    def __init__(
        self,
        degrees: Range,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: Range | None = None,
        interpolation: str = "nearest",
        fill: Fill = 0,
        center: Sequence[float] | None = None,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.degrees, self.scale = _range("degrees", degrees), _range("scale", scale or 0, 1, 0)
        self.translate = [_share("translate", each) for each in translate or (0, 0)]
        axes = (shear[:2], shear[2:] or 0) if isinstance(shear, list | tuple) else (shear or 0, 0)
        self.shear = [_range("shear", each) for each in axes]  # type: ignore[arg-type]
        self.interpolation, self.fill, self.center = interpolation, fill, center

    def _drawn(self, img: Picture) -> Picture:
        angle, sides = self._random.uniform(*self.degrees), F.size_of(img)[::-1]
        shift = [
            int(self._random.uniform(-share, share) * side) for share, side in zip(self.translate, sides, strict=True)
        ]
        scale, shear = self._random.uniform(*self.scale), [self._random.uniform(*bounds) for bounds in self.shear]
        return F.affine(img, angle, shift, scale, shear, self.interpolation, self.fill, self.center)


class RandomPerspective(_Random):
    """With probability `prob`, pull each corner inwards by up to `distortion_scale` of the way to the middle."""

    def __init__(
        self,
        prob: float = 0.5,
        distortion_scale: float = 0.5,
        interpolation: str = "nearest",
        fill: Fill = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.prob, self.distortion_scale = _share("prob", prob), _share("distortion_scale", distortion_scale)
        self.interpolation, self.fill = interpolation, fill

    def _drawn(self, img: Picture) -> Picture:
        if self._random.random() >= self.prob:
            return img
        last = np.array(F.size_of(img)[::-1]) - 1
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * last
        pulls = np.array([self._random.uniform(0, self.distortion_scale) for _ in range(8)]).reshape(4, 2)
        moved = corners + (last / 2 - corners) * pulls
        return F.perspective(img, corners.tolist(), moved.tolist(), self.interpolation, self.fill)


class RandomErasing(_Random):
    """With probability `prob`, fill a random box with `value`: a number, one for each channel, or "random"."""

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Fill | str = 0,
        inplace: bool = False,
        keys: Keys = None,
    ) -> None:
        if isinstance(value, str) and value != "random":
            raise InvalidArgument(f'`value` must be numbers or "random", but it is {value!r}.')
        super().__init__(keys)
        self.prob, self.value, self.inplace = _share("prob", prob), value, inplace
        self.scale, self.ratio = _range("scale", scale, lowest=0), _range("ratio", ratio, lowest=0)

    def _drawn(self, img: Picture) -> Picture:
        ratio = 1 / self.ratio[1], 1 / self.ratio[0]  # Here it is height over width.
        if self._random.random() >= self.prob or (box := _random_box(self._random, img, self.scale, ratio)) is None:
            return img
        is_tensor = isinstance(img, Tensor)
        if isinstance(self.value, str):
            shape = (*box[2:], img.shape[-3] if is_tensor else np.atleast_3d(img).shape[2])
            seeded = _seeded.get()
            numbers: Any = np.random if seeded is None else np.random.RandomState(seeded.getrandbits(32))
            values = numbers.normal(size=shape) if is_tensor else numbers.randint(256, size=shape)
        else:
            values = np.reshape(self.value, (1, 1, -1))
        return F.erase(
            img, *box, Tensor(values.transpose(2, 0, 1), dtype=img.dtype) if is_tensor else values, self.inplace
        )
