"""The handwritten digits of LeCun, Cortes and Burges."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from paddle.reader.decorator import Reader
from paddle.vision.datasets import MNIST

__all__ = ["test", "train"]


def _reader(data: MNIST) -> Reader:
    def read() -> Iterator[Any]:
        return zip((pixels / 255 * 2 - 1 for pixels in data.images), data.labels[:, 0].tolist(), strict=True)

    return read


def reader_creator(image_filename: str, label_filename: str, buffer_size: int = 100) -> Reader:
    """Read any pair of files in MNIST's format. They are read whole, so `buffer_size` is a hint."""
    return _reader(MNIST(image_filename, label_filename))


def train() -> Reader:
    """60,000 samples: 784 pixels from -1 to 1, and the digit."""
    return _reader(MNIST(mode="train"))


def test() -> Reader:
    """10,000 more."""
    return _reader(MNIST(mode="test"))
