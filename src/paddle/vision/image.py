"""Reading images."""

from __future__ import annotations

from typing import Any

import numpy as np
from PIL import Image, ImageOps

import paddle
from paddle._core.checks import one_of

_backend = "pil"


def chosen_backend(backend: str | None) -> str:
    one_of(backend, (None, "pil", "cv2", "tensor"), "backend")
    return backend or _backend


def set_image_backend(backend: str) -> None:
    """Choose whether images are loaded as Pillow's ("pil"), as arrays ("cv2") or as tensors."""
    global _backend
    _backend = chosen_backend(backend)


def get_image_backend() -> str:
    return _backend


def image_load(path: str, backend: str | None = None) -> Any:
    """The image in this file: Pillow's, an array in OpenCV's BGR order, or an RGB tensor with channels first."""
    if chosen_backend(backend) == "pil":
        return Image.open(path)
    with Image.open(path) as image:
        if chosen_backend(backend) == "cv2":
            return np.array(upright_bytes(image))[..., ::-1].copy()
        return paddle.to_tensor(np.asarray(image.convert("RGB")).transpose(2, 0, 1))


def upright_bytes(image: Image.Image) -> Image.Image:
    """In RGB as OpenCV reads it: turned by its EXIF orientation, and with the upper byte of 16 bits."""
    turned = ImageOps.exif_transpose(image)
    deep = turned.mode.startswith("I")
    return (Image.fromarray((np.asarray(turned) >> 8).astype("uint8")) if deep else turned).convert("RGB")
