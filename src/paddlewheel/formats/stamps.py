"""Stamps, version PWS1: how the files of one save know each other, so that a mix of two saves is refused.

They are made of checksums, so the same state gives the same bytes. A file without a stamp goes with any other: Paddle
wrote it, or a script saved it alone on purpose. Pickles are stamped here, and tensor streams by `variables`.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

from paddlewheel.formats import targets
from paddlewheel.formats.pickling import ENDING, MARK
from paddlewheel.formats.source import BadFile, opened

_MAGIC = b"PWS1"
_TAIL = struct.Struct("<I4s")  # After `STOP` come the checksums of the save's files, their count and `_MAGIC`.


def mixed(one: object, other: object, hint: str | None = None) -> BadFile:
    return BadFile(
        f"{one} and {other} come from different saves, so they do not belong together.",
        hint or "Copy all the files of one save again.",
    )


def _checksum(file: IO[bytes], end: int) -> int:
    file.seek(end - ENDING.size)
    return ENDING.unpack(file.read(ENDING.size))[1]


def checksum_of(file: IO[bytes]) -> int | None:
    """That of a file which has just been written, if it is one of our pickles."""
    end = file.seek(0, os.SEEK_END)
    file.seek(2)
    return _checksum(file, end) if file.read(len(MARK)) == MARK else None


def bind(checksums: Mapping[Path, int], companions: Iterable[int]) -> None:
    """Stamp the new pickles of one save, and sync them. `companions` are the checksums of its other files."""
    listed = [*checksums.values(), *companions]
    for path in checksums:
        with path.open("ab") as file:
            file.write(struct.pack(f"<{len(listed)}I", *listed) + _TAIL.pack(len(listed), _MAGIC))
            file.flush()
            targets.sync(file.fileno())


def _stamp_of(path: str | Path) -> tuple[int, set[int]] | None:
    """The checksum of a pickle, and those of all that were saved with it."""
    with opened(path) as source:
        if not source.head[2:].startswith(MARK):
            return None
        source.seek(source.end - _TAIL.size)
        count, magic = _TAIL.unpack(source.read(_TAIL.size))
        if magic != _MAGIC or (end := source.end - _TAIL.size - 4 * count) < ENDING.size:
            return None
        return _checksum(source.file, end), set(struct.unpack(f"<{count}I", source.file.read(4 * count)))


def require_companion(pickle: str | Path, other: object, checksum: int) -> None:
    """Refuse a stamped pickle unless it was saved with `other`, a graph or a safetensors file of this checksum.

    A stamp that lists no other file goes with any.
    """
    if (stamp := _stamp_of(pickle)) and len(stamp[1]) > 1 and checksum not in stamp[1]:
        raise mixed(other, pickle)


def require_one_save(pickles: Iterable[str | Path]) -> None:
    """Refuse these files unless some save wrote all the stamped ones just as they are."""
    stamps = {path: stamp for path in pickles if (stamp := _stamp_of(path))}
    present = {own for own, _ in stamps.values()}
    if len(stamps) > 1 and not any(present <= together for _, together in stamps.values()):
        first, *others = stamps
        raise mixed(
            first,
            next((path for path in others if stamps[path][0] not in stamps[first][1]), others[0]),
            "Copy all the files of one save again. To mix them on purpose, read each with paddle.load.",
        )
