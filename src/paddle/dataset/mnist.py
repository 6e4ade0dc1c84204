"""The handwritten digits of LeCun, Cortes and Burges."""

from __future__ import annotations

from paddle.reader.decorator import Reader
from paddle.vision.datasets import MNIST

__all__ = ["test", "train"]

URL_PREFIX = "https://dataset.bj.bcebos.com/mnist/"
TRAIN_IMAGE_URL, TRAIN_LABEL_URL, TEST_IMAGE_URL, TEST_LABEL_URL = (
    f"{URL_PREFIX}{part}-{kind}-ubyte.gz" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")
)
TRAIN_IMAGE_MD5, TRAIN_LABEL_MD5 = MNIST._parts["train"][1:]
TEST_IMAGE_MD5, TEST_LABEL_MD5 = MNIST._parts["test"][1:]


def _reader(data: MNIST) -> Reader:
    return lambda: zip((pixels / 255 * 2 - 1 for pixels in data.images), data.labels[:, 0].tolist(), strict=True)


def reader_creator(image_filename: str, label_filename: str, buffer_size: int = 100) -> Reader:
    """Read any pair of files in MNIST's format. They are read whole, so `buffer_size` is a hint."""
    return _reader(MNIST(image_filename, label_filename))


def train() -> Reader:
    """60,000 samples: 784 pixels from -1 to 1, and the digit."""
    return _reader(MNIST(mode="train"))


def test() -> Reader:
    """10,000 more."""
    return _reader(MNIST(mode="test"))
