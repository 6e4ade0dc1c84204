"""Bytes that may be anything: reading them within bounds, and saying what is wrong with them."""

from __future__ import annotations

import contextlib
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from paddlewheel.core.errors import EnforceNotMet, InvalidArgument, NotFound, of_type
from paddlewheel.formats import snapshots

MAX_RANK = 64
MAX_NESTING = 100  # Of containers in a pickle.
MAX_BLOCK_NESTING = 250  # In Paddle's files, each branch of a `switch_case` lies one block deeper than the one before.


class BadFile(InvalidArgument, RuntimeError):
    """A file is damaged, is of another kind than expected, or does not fit its model."""


class TooLarge(EnforceNotMet, MemoryError):
    """A file does not fit in memory. It may well be whole, so this is no `BadFile`."""


class Malformed(Exception):
    """What a parser found wrong. `Source.parsing` adds the file's name."""


LFS_POINTER = b"version https://git-lfs"
_DOWNLOAD = "The download failed; fetch the file again."
_UNPACK = "Unpack it, and give the path of what is inside."
_STRANGERS = [
    (LFS_POINTER, "a Git LFS pointer", "Run `git lfs pull` to get the file itself."),
    (rb"(\xef\xbb\xbf)?\s*<(?i:!doctype|html|head|body)", "an HTML page", _DOWNLOAD),
    (rb"(\xef\xbb\xbf)?\s*<(\?xml|Error)", "an XML page", _DOWNLOAD),
    (rb"PK\x03\x04.*data\.pkl", "a PyTorch checkpoint", "Read it with torch.load."),
    (rb"PK\x03\x04", "a zip archive", _UNPACK),
    (rb"\x1f\x8b\x08", "a gzip archive", _UNPACK),
    (rb"BZh\d1AY", "a bzip2 archive", _UNPACK),
    (rb"\xfd7zXZ\0", "an xz archive", _UNPACK),
    (rb"7z\xbc\xaf", "a 7z archive", _UNPACK),
    (rb"Rar!\x1a", "a RAR archive", _UNPACK),
    (rb".{257}ustar", "a tar archive", _UNPACK),
    (rb"\x93NUMPY", "a NumPy array file", "Read it with numpy.load."),
    (rb"\x89HDF", "an HDF5 file", None),
    (rb"\x08[\x03-\x0d][\x12\x3a]", "an ONNX model", None),
    (rb"\0{512}", "full of zero bytes", "The disk or the copy failed; fetch the file again."),
]

PICKLE, STREAM, DESC, JSON, SAFETENSORS = (
    "a pickle", "a tensor stream", "a ProgramDesc", "a PIR program in JSON", "a safetensors file",
)  # fmt: skip
_OURS = [
    (rb'.{4}\0{4}\{\s*["}]', SAFETENSORS),
    (rb"\x80[\x02-\x05]", PICKLE),
    (rb"\0{4}", STREAM),
    (rb'(\xef\xbb\xbf)?\s*\{\s*"', JSON),
    (rb"[\x0a\x22]", DESC),
]


def as_path(path: Any, argument: str = "path") -> str:
    return os.fsdecode(of_type(path, str | os.PathLike, "a string or a Path", argument))


class Source:
    """A seekable file, from its current position on. No read allocates more than the file still holds."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.file, self.name = file, name
        self.start = file.tell()
        self.end = file.seek(0, os.SEEK_END)
        self.seek(self.start)
        self.head = file.read(512)
        self.seek(self.start)

    @staticmethod
    def of(content: bytes | bytearray | memoryview, name: str) -> Source:
        return Source(io.BytesIO(content), name)

    @property
    def remaining(self) -> int:
        return self.end - self.position

    @property
    def kind(self) -> str | None:
        """Which of Paddle's formats the first bytes suggest."""
        return next((kind for pattern, kind in _OURS if re.match(pattern, self.head, re.DOTALL)), None)

    def seek(self, position: int) -> None:
        self.position = self.file.seek(position)

    def require(self, size: int) -> None:
        if not 0 <= size <= self.remaining:
            raise Malformed(
                f"it is cut short or damaged: at byte {self.position} it promises {size} more bytes, "
                f"but has {self.remaining}"
            )

    def read(self, size: int) -> bytes:
        self.require(size)
        data = self.file.read(size)
        self._advance(len(data), size)
        return data

    def read_into(self, buffer: Any) -> None:
        self._advance(self.file.readinto(buffer), len(buffer))  # type: ignore[attr-defined]

    def readline(self) -> bytes:
        line = self.file.readline(1 << 26)
        self.position += len(line)
        if not line.endswith(b"\n"):
            raise Malformed(f"it is cut short or damaged: a line has no end at byte {self.position}")
        return line

    def _advance(self, got: int, wanted: int) -> None:
        self.position += got
        if got != wanted:
            raise Malformed("it shrank while it was being read")

    def refusal(self, expected: str, problem: str) -> BadFile:
        start = f"Cannot read {self.name} as {expected}:"
        if not self.head:
            return BadFile(f"{start} it is empty.")
        for pattern, what, hint in _STRANGERS:
            if re.match(pattern, self.head, re.DOTALL):
                return BadFile(f"{start} it is {what}.", hint)
        other = self.kind not in (None, expected) and expected in (kind for _, kind in _OURS)
        return BadFile(f"{start} {f'it looks like {self.kind}' if other else problem}.")

    @contextlib.contextmanager
    def parsing(self, expected: str) -> Iterator[None]:
        try:
            yield
        except Malformed as error:
            raise self.refusal(expected, str(error)) from None
        except (MemoryError, RuntimeError) as error:
            # PyTorch reports a failed allocation on the CPU as a plain RuntimeError.
            if isinstance(error, EnforceNotMet) or not re.search("MemoryError|(?i:alloc)", repr(error)):
                raise
            raise TooLarge(
                f"Cannot read {self.name} as {expected}: memory ran out at byte {self.position} of {self.end}."
            ) from None


@contextlib.contextmanager
def opened(path: str | Path) -> Iterator[Source]:
    if (content := snapshots.locate(path)) is None:
        what = "a folder, not a file" if os.path.isdir(path) else "missing"
        raise NotFound(f"Cannot read {path}: it is {what}.")
    with open(content, "rb") as file, (source := Source(file, str(path))).parsing(source.kind or "a file"):
        yield source


def checked_shape(dims: Any) -> tuple[int, ...]:
    """The shape of stored data. Even that of an empty tensor must not overflow."""
    product = 1
    if not isinstance(dims, tuple | list) or len(dims) > MAX_RANK:
        raise Malformed(f"a tensor's shape is no list of at most {MAX_RANK} sizes")
    for size in dims:
        if type(size) is not int or size < 0 or (product := product * max(size, 1)) >> 58:
            raise Malformed("a tensor has an impossible shape")
    return tuple(dims)


CHECKSUM_FAILED = "its checksum does not match, so it was damaged after it was saved"
