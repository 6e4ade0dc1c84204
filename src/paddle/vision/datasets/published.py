"""Well-known image data sets, from Paddle's mirror into its cache folder, or from files that are given."""

from __future__ import annotations

import gzip
import io
import math
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from paddle.io import Dataset
from paddle.vision.image import chosen_backend
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, one_of
from paddlewheel.data.download import cache_folder, cached
from paddlewheel.formats import unpickling
from paddlewheel.formats.source import Source
from paddlewheel.values.convert import Array

__all__ = ["MNIST", "VOC2012", "Cifar10", "Cifar100", "FashionMNIST", "Flowers"]

Transform = Callable[[Any], Any] | None
_MIRROR = "https://dataset.bj.bcebos.com/"


class _Published(Dataset[Any]):
    NAME: str
    _parts: dict[str, Any]  # What each mode reads.
    labels: Any

    def __init__(self, mode: str, transform: Transform, download: bool, backend: str | None) -> None:
        one_of(mode.lower(), self._parts, "mode")
        self.mode, self.transform, self.backend = mode.lower(), transform, chosen_backend(backend)
        self._download, self.dtype = download, dtypes.default().numpy

    def _file(self, given: str | None, url: str, md5: str) -> str:
        return given or str(cached(url, cache_folder("dataset", self.NAME), md5, self._download))

    def _picture(self, index: int) -> Array:
        raise NotImplementedError

    def _label(self, index: int) -> Any:
        return np.array(self.labels[index], "int64")

    def __getitem__(self, idx: int) -> tuple[Any, Any]:
        pixels = self._picture(idx)
        image: Any = Image.fromarray(pixels.astype("uint8")) if self.backend == "pil" else pixels
        image = image if self.transform is None else self.transform(image)
        return image if self.backend == "pil" else image.astype(self.dtype), self._label(idx)

    def __len__(self) -> int:
        return len(self.labels)


def _read_idx(path: str, rank: int) -> Array:
    with (gzip.open if str(path).endswith(".gz") else open)(path, "rb") as file:
        data = file.read()
    start = 4 + 4 * rank
    shape = [int.from_bytes(data[at : at + 4]) for at in range(4, start, 4)]
    if data[:4] != bytes([0, 0, 8, rank]) or len(data) != start + math.prod(shape):
        raise InvalidArgument(f"{path} is not a whole IDX file of {'images' if rank == 3 else 'labels'}.")
    return np.frombuffer(data, "uint8", offset=start).reshape(shape)


class MNIST(_Published):
    """Handwritten digits of 28 x 28 pixels, by LeCun, Cortes and Burges. Labels have the shape [1]."""

    NAME = "mnist"
    _parts = {
        "train": ("train", "f68b3c2dcbeaaa9fbdd348bbdeb94873", "d53e105ee54ea40749a09fcbcd1e9432"),
        "test": ("t10k", "9fb629c4189551a2d022fa330f9573f3", "ec29112dd5afa0611ce80d1b7f02629c"),
    }

    def __init__(
        self,
        image_path: str | None = None,
        label_path: str | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, download, backend)
        part, images_md5, labels_md5 = self._parts[self.mode]
        stem = f"{_MIRROR}{self.NAME.replace('-', '_')}/{part}"
        self.image_path = self._file(image_path, f"{stem}-images-idx3-ubyte.gz", images_md5)
        self.label_path = self._file(label_path, f"{stem}-labels-idx1-ubyte.gz", labels_md5)
        pixels, self.labels = _read_idx(self.image_path, 3), _read_idx(self.label_path, 1).astype("int64")[:, None]
        if len(pixels) != len(self.labels):
            raise InvalidArgument(f"{self.image_path} has {len(pixels)} images, but there are {len(self)} labels.")
        self._shape, self.images = pixels.shape[1:], pixels.reshape(len(pixels), -1).astype("float32")

    def _picture(self, index: int) -> Array:
        return np.reshape(self.images[index], self._shape)


class FashionMNIST(MNIST):
    """Zalando's pictures of clothes, in the form of MNIST."""

    NAME = "fashion-mnist"
    _parts = {
        "train": ("train", "8d4fb7e6c68d591d4c3dfef9ec88bf0d", "25c81989df183df01b3e8a0aad5dffbe"),
        "test": ("t10k", "bef4ecab320f06d8554ea6380940ec79", "bb300cfdad3c16e7a12a480ee83cd310"),
    }


def _unpickled(content: bytes, name: str) -> dict[str, Any]:
    batch = unpickling.load(Source.of(content, name))
    return {key.decode() if isinstance(key, bytes) else key: value for key, value in batch.items()}


class Cifar10(_Published):
    """Krizhevsky's colour pictures of 32 x 32 pixels, in 10 classes."""

    NAME = "cifar"
    _parts = {"train": "data_batch", "test": "test_batch"}
    _archive, _md5, _label_key = "cifar-10-python.tar.gz", "c58f30108f718f92721af3b95e74349a", "labels"

    def __init__(
        self,
        data_file: str | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, download, backend)
        self.data_file = self._file(data_file, f"{_MIRROR}cifar/{self._archive}", self._md5)
        batches = {}
        with tarfile.open(self.data_file) as archive:
            for member in archive:
                if Path(member.name).name.startswith(self._parts[self.mode]) and (file := archive.extractfile(member)):
                    batches[member.name] = _unpickled(file.read(), f"{member.name} in {self.data_file}")
        if not batches:
            raise InvalidArgument(f"{self.data_file} holds no file named {self._parts[self.mode]}.")
        self.data = [
            pair for _, b in sorted(batches.items()) for pair in zip(b["data"], b[self._label_key], strict=True)
        ]

    def _picture(self, index: int) -> Array:
        return np.reshape(self.data[index][0], (3, 32, 32)).transpose(1, 2, 0)

    def _label(self, index: int) -> Any:
        return np.array(self.data[index][1], "int64")

    def __len__(self) -> int:
        return len(self.data)


class Cifar100(Cifar10):
    """Krizhevsky's colour pictures of 32 x 32 pixels, in 100 classes."""

    _parts = {"train": "train", "test": "test"}
    _archive, _md5, _label_key = "cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85", "fine_labels"


class Flowers(_Published):
    """Nilsback and Zisserman's 102 kinds of flowers, labelled from 1. It needs SciPy.

    As in Paddle, "train" is the authors' larger test set, and "test" their training set.
    """

    NAME = "flowers"
    _parts = {"train": "tstid", "test": "trnid", "valid": "valid"}

    def __init__(
        self,
        data_file: str | None = None,
        label_file: str | None = None,
        setid_file: str | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        from scipy.io import loadmat

        super().__init__(mode, transform, download, backend)
        site = "https://paddlemodels.bj.bcebos.com/flowers/"
        data_file = self._file(data_file, site + "102flowers.tgz", "52808999861908f626f3c1f4e79d11fa")
        label_file = self._file(label_file, site + "imagelabels.mat", "e0620be6f572b9609742df49c70aed4d")
        setid_file = self._file(setid_file, site + "setid.mat", "a5357ecc9cb78c4bef273ce3793fc85c")
        self.indexes = loadmat(setid_file)[self._parts[self.mode]][0]
        self.labels = loadmat(label_file)["labels"][0][self.indexes - 1, None]
        names = [f"jpg/image_{number:05d}.jpg" for number in self.indexes]
        wanted = set(names)
        with tarfile.open(data_file) as archive:  # A compressed archive cannot be read out of order.
            files = {m.name: file.read() for m in archive if m.name in wanted and (file := archive.extractfile(m))}
        if missing := wanted - files.keys():
            raise InvalidArgument(f"{data_file} lacks {len(missing)} pictures, such as {min(missing)}.")
        self.jpegs = [files[name] for name in names]

    def _picture(self, index: int) -> Array:
        return np.array(Image.open(io.BytesIO(self.jpegs[index])))


class VOC2012(_Published):
    """The segmentation task of PASCAL VOC 2012. As in Paddle, "train" is its trainval set and "test" its train set."""

    NAME = "voc2012"
    _parts = {"train": "trainval", "test": "train", "valid": "val"}

    def __init__(
        self,
        data_file: str | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, download, backend)
        url = _MIRROR + "voc/VOCtrainval_11-May-2012.tar"
        self.data_file = self._file(data_file, url, "6cd6e144f989b92b3379bac3b3de84fd")
        with tarfile.open(self.data_file) as archive:
            self._members = {member.name: member for member in archive}
        self.labels = self._read(f"ImageSets/Segmentation/{self._parts[self.mode]}.txt").decode().split()

    def _read(self, name: str) -> bytes:
        """Opens the archive afresh, since forked workers must not share a position in it."""
        with tarfile.open(self.data_file) as archive:
            member = self._members.get(f"VOCdevkit/VOC2012/{name}")
            if member is None or (file := archive.extractfile(member)) is None:
                raise InvalidArgument(f"{self.data_file} holds no file {name}.")
            return file.read()

    def _picture(self, index: int) -> Array:
        return np.array(Image.open(io.BytesIO(self._read(f"JPEGImages/{self.labels[index]}.jpg"))))

    def _label(self, index: int) -> Any:
        mask = Image.open(io.BytesIO(self._read(f"SegmentationClass/{self.labels[index]}.png")))
        return mask if self.backend == "pil" else np.asarray(mask, self.dtype)
