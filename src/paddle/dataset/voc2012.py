"""The segmentation task of PASCAL VOC 2012. A sample is a picture and its mask, as arrays."""

from __future__ import annotations

import numpy as np

from paddle.reader.decorator import Reader
from paddle.vision.datasets import VOC2012

__all__ = ["test", "train", "val"]


def _reader(mode: str, path: str | None) -> Reader:
    data = VOC2012(path, mode, backend="pil")
    return lambda: (tuple(map(np.array, data[index])) for index in range(len(data)))


def train(*, path: str | None = None) -> Reader:
    """The authors' trainval set."""
    return _reader("train", path)


def test(*, path: str | None = None) -> Reader:
    """The authors' train set."""
    return _reader("test", path)


def val(*, path: str | None = None) -> Reader:
    """The authors' val set."""
    return _reader("valid", path)
