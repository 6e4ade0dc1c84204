"""Krizhevsky's small colour pictures. A sample is 3072 values from 0 to 1, with the channels first, and its class."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from paddle.reader.decorator import Reader
from paddle.vision.datasets import Cifar10, Cifar100

__all__ = ["test10", "test100", "train10", "train100"]

URL_PREFIX = "https://dataset.bj.bcebos.com/cifar/"
CIFAR10_URL, CIFAR10_MD5 = URL_PREFIX + Cifar10._archive, Cifar10._md5
CIFAR100_URL, CIFAR100_MD5 = URL_PREFIX + Cifar100._archive, Cifar100._md5


def _reader(data: Cifar10, cycle: bool = False) -> Reader:
    def read() -> Iterator[Any]:
        samples = itertools.cycle(data.data) if cycle else data.data
        return (((pixels / 255).astype("float32"), int(label)) for pixels, label in samples)

    return read


def train10(cycle: bool = False, *, path: str | None = None) -> Reader:
    """The 50,000 training samples of CIFAR-10, without end if `cycle`."""
    return _reader(Cifar10(path, "train"), cycle)


def test10(cycle: bool = False, *, path: str | None = None) -> Reader:
    """The 10,000 test samples of CIFAR-10, without end if `cycle`."""
    return _reader(Cifar10(path, "test"), cycle)


def train100(*, path: str | None = None) -> Reader:
    """The 50,000 training samples of CIFAR-100."""
    return _reader(Cifar100(path, "train"))


def test100(*, path: str | None = None) -> Reader:
    """The 10,000 test samples of CIFAR-100."""
    return _reader(Cifar100(path, "test"))
