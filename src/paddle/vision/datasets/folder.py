"""Data sets of the files under a folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from paddle.io import Dataset
from paddle.vision.image import get_image_backend, upright_bytes
from paddlewheel.core.errors import InvalidArgument, NotFound

__all__ = ["DatasetFolder", "ImageFolder"]

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
Function = Callable[[Any], Any] | None


def pil_loader(path: str) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB")


def cv2_loader(path: str) -> Any:
    with Image.open(path) as image:
        return np.array(upright_bytes(image))


def default_loader(path: str) -> Any:
    """The image in RGB: Pillow's, or an array under the backend "cv2"."""
    return cv2_loader(path) if get_image_backend() == "cv2" else pil_loader(path)


class ImageFolder(Dataset[Any]):
    """Each file under `root` that has one of `extensions`, or that `is_valid_file` accepts, as `[sample]`."""

    def __init__(
        self,
        root: str,
        loader: Function = None,
        extensions: Sequence[str] | None = None,
        transform: Function = None,
        is_valid_file: Function = None,
    ) -> None:
        if extensions is not None and is_valid_file is not None:
            raise InvalidArgument("Only one of `extensions` and `is_valid_file` can be given.")
        self.root, self.loader, self.transform = os.path.expanduser(root), loader or default_loader, transform
        self.extensions = tuple(each.lower() for each in extensions or IMG_EXTENSIONS)
        self.samples = self._find(is_valid_file or self._has_extension)
        if not self.samples:
            raise NotFound(f"Found no samples under {self.root}. The extensions looked for are {self.extensions}.")

    def _has_extension(self, path: str) -> bool:
        # macOS leaves a file of metadata, named ._x.jpg, beside each image in an archive.
        return path.lower().endswith(self.extensions) and not os.path.basename(path).startswith("._")

    def _find(self, accepts: Callable[[str], bool]) -> list[Any]:
        return _files(self.root, accepts)

    def _read(self, path: str) -> Any:
        return self.loader(path) if self.transform is None else self.transform(self.loader(path))

    def __getitem__(self, index: int) -> Any:
        return [self._read(self.samples[index])]

    def __len__(self) -> int:
        return len(self.samples)


class DatasetFolder(ImageFolder):
    """Samples and labels from `root/<class>/...`. The classes are numbered in alphabetical order."""

    def _find(self, accepts: Callable[[str], bool]) -> list[Any]:
        self.classes = sorted(entry.name for entry in os.scandir(self.root) if entry.is_dir())
        self.class_to_idx = {name: index for index, name in enumerate(self.classes)}
        folders = (os.path.join(self.root, name) for name in self.classes)
        samples = [(path, label) for label, folder in enumerate(folders) for path in _files(folder, accepts)]
        self.targets = [label for _, label in samples]
        return samples

    def __getitem__(self, index: int) -> Any:
        path, label = self.samples[index]
        return self._read(path), label


def _files(folder: str, accepts: Callable[[str], bool]) -> list[str]:
    walk = sorted(os.walk(folder, followlinks=True))
    return list(filter(accepts, (os.path.join(parent, name) for parent, _, names in walk for name in sorted(names))))
