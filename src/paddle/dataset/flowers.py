"""Nilsback and Zisserman's 102 kinds of flowers. `mapper` gets each JPEG file's bytes and its label, counted from 0."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable, Iterator
from typing import Any

from paddle.dataset import image
from paddle.reader.decorator import Reader, map_readers, xmap_readers
from paddle.vision.datasets import Flowers

__all__ = ["test", "train", "valid"]

Mapper = Callable[[Any], Any]
_MEAN_BGR = [103.94, 116.78, 123.68]


def default_mapper(is_train: bool, sample: Any) -> Any:
    """A flat, centred crop of 3 x 224 x 224, which is random for training."""
    pixels = image.simple_transform(image.load_image_bytes(sample[0]), 256, 224, is_train, mean=_MEAN_BGR)
    return pixels.astype("float32").ravel(), sample[1]


train_mapper, test_mapper = functools.partial(default_mapper, True), functools.partial(default_mapper, False)


def _reader(mode: str, mapper: Mapper, buffered_size: int, use_xmap: bool, cycle: bool = False) -> Reader:
    data = Flowers(mode=mode)
    samples = list(zip(data.jpegs, (data.labels[:, 0] - 1).tolist(), strict=True))

    def read() -> Iterator[Any]:
        return itertools.cycle(samples) if cycle else iter(samples)

    threads = min(4, os.cpu_count() or 1)
    return xmap_readers(mapper, read, threads, buffered_size) if use_xmap else map_readers(mapper, read)


def train(
    mapper: Mapper = train_mapper, buffered_size: int = 1024, use_xmap: bool = True, cycle: bool = False
) -> Reader:
    """The authors' test set, which is the largest. With `use_xmap`, threads run `mapper`."""
    return _reader("train", mapper, buffered_size, use_xmap, cycle)


def test(mapper: Mapper = test_mapper, buffered_size: int = 1024, use_xmap: bool = True, cycle: bool = False) -> Reader:
    """The authors' training set."""
    return _reader("test", mapper, buffered_size, use_xmap, cycle)


def valid(mapper: Mapper = test_mapper, buffered_size: int = 1024, use_xmap: bool = True) -> Reader:
    """The validation set."""
    return _reader("valid", mapper, buffered_size, use_xmap)
