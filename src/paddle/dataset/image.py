"""Preparing images for a reader. They are arrays of [height, width], or of [height, width, 3] in BGR order."""

from __future__ import annotations

import io
import os
import pickle
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, ImageOps

from paddle.reader.decorator import groups
from paddlewheel.data import images
from paddlewheel.formats import atomic
from paddlewheel.values.convert import Array

__all__ = [
    "batch_images_from_tar", "center_crop", "left_right_flip", "load_and_transform", "load_image", "load_image_bytes",
    "random_crop", "resize_short", "simple_transform", "to_chw",
]  # fmt: skip


def load_image(file: str | IO[bytes], is_color: bool = True) -> Array:
    with Image.open(file) as stored:
        pixels = np.array(ImageOps.exif_transpose(stored).convert("RGB" if is_color else "L"))
    return pixels[:, :, ::-1].copy() if is_color else pixels


def load_image_bytes(bytes: bytes, is_color: bool = True) -> Array:
    return load_image(io.BytesIO(bytes), is_color)


def resize_short(im: Array, size: int) -> Array:
    """Scale bicubically as OpenCV does, so that the shorter side has `size` pixels."""
    sides = [size * side // min(im.shape[:2]) for side in im.shape[:2]]
    return images.resized(np.atleast_3d(im), sides, "bicubic").reshape(*sides, *im.shape[2:])


def to_chw(im: Array, order: Sequence[int] = (2, 0, 1)) -> Array:
    return im.transpose(order)


def center_crop(im: Array, size: int, is_color: bool = True) -> Array:
    top, left = ((side - size) // 2 for side in im.shape[:2])
    return im[top : top + size, left : left + size]


def random_crop(im: Array, size: int, is_color: bool = True) -> Array:
    top, left = (np.random.randint(side - size + 1) for side in im.shape[:2])
    return im[top : top + size, left : left + size]


def left_right_flip(im: Array, is_color: bool = True) -> Array:
    return im[:, ::-1]


def simple_transform(
    im: Array, resize_size: int, crop_size: int, is_train: bool, is_color: bool = True, mean: Any = None
) -> Array:
    """Resize, crop and, for training, flip at random. Gives float32 with channels first, less `mean`."""
    im = (random_crop if is_train else center_crop)(resize_short(im, resize_size), crop_size)
    if is_train and np.random.randint(2) == 0:
        im = left_right_flip(im)
    im = (to_chw(im) if im.ndim == 3 else im).astype("float32")
    if mean is not None:
        shift = np.array(mean, "float32")
        im -= shift[:, None, None] if shift.ndim == 1 and im.ndim == 3 else shift
    return im


def load_and_transform(
    filename: str, resize_size: int, crop_size: int, is_train: bool, is_color: bool = True, mean: Any = None
) -> Array:
    return simple_transform(load_image(filename, is_color), resize_size, crop_size, is_train, is_color, mean)


def batch_images_from_tar(
    data_file: str, dataset_name: str, img2label: Mapping[str, Any], num_per_batch: int = 1024
) -> str:
    """Pickle the labelled images of an archive in batches beside it, once, and return a file that lists them.

    A batch is a dict with the images' bytes under "data" and their labels under "label".
    """
    folder = Path(f"{os.fspath(data_file)}_batch", dataset_name).absolute()
    listing = folder.with_name(f"{dataset_name}.txt")
    if not listing.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tarfile.open(data_file) as archive, atomic.writing(listing) as lines:
            for number, members in enumerate(groups((m for m in archive if m.name in img2label), num_per_batch)):
                files = [archive.extractfile(each).read() for each in members]  # type: ignore[union-attr]
                batch = {"label": [img2label[each.name] for each in members], "data": files}
                (path := folder / f"batch_{number}").write_bytes(pickle.dumps(batch, protocol=2))
                lines.write(os.fsencode(path) + b"\n")
    return str(listing)
