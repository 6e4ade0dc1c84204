"""Saves that happen whole or not at all, for one file or for several in one folder.

New files are written and synced in a staging folder inside the target. A single file then needs one rename. For
several, a journal is published first: from that moment the save has happened, and whoever next reads or writes the
folder finishes any renames that a crash cut short. A lock on the folder keeps loads and renames apart.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet

if sys.platform != "win32":
    import fcntl

STAGING = ".paddlewheel-saving"
_JOURNAL = "journal.json"
_SAMPLE = 1 << 16


def inside(folder: Path, name: str) -> Path:
    """The path of `name` in `folder`. Names may come from a model file, so none may lead out of it."""
    relative = Path(name)
    if not relative.parts or relative.anchor or ".." in relative.parts or "\0" in name:
        raise InvalidArgument(f"{name!r} cannot be the name of a file inside {folder}.")
    return folder / relative


@contextlib.contextmanager
def _locked(folder: Path, *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Lock a folder, which leaves no file behind and ends with the process. Gives False if the lock was not got.

    Windows and some network file systems cannot lock folders. Saves there are still whole after a crash.
    """
    with contextlib.ExitStack() as stack:
        held = False
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # A forked child would keep it otherwise.
                held = True
        yield held


def sync_folder(folder: Path) -> None:
    """Make the renames in a folder durable, where the system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _fingerprint(path: Path) -> list[int] | None:
    """Enough to notice that another program has replaced a file, and unchanged by copying the folder."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(_SAMPLE)
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _SAMPLE, 0))
        return [size, zlib.crc32(head + file.read())]


def _apply(folder: Path, stage: Path, name: str, number: int | None) -> None:
    target = inside(folder, name)
    if number is None:
        target.unlink(missing_ok=True)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    os.replace(stage / str(int(number)), target)
    if target.parent != folder:
        sync_folder(target.parent)


def _journals(folder: Path) -> list[Path]:
    return sorted((folder / STAGING).glob(f"*/{_JOURNAL}"))


def _finish_interrupted(folder: Path) -> None:
    for journal in _journals(folder):
        try:
            for name, number, before in json.loads(journal.read_bytes()):
                waiting = number is None or (journal.parent / str(int(number))).exists()
                if waiting and _fingerprint(inside(folder, name)) == before:
                    _apply(folder, journal.parent, name, number)
            sync_folder(folder)
            shutil.rmtree(journal.parent)
        except (OSError, ValueError, TypeError) as error:
            raise PreconditionNotMet(
                f"A save into {folder} was interrupted, and finishing it from {journal} failed: {error}",
                hint="The folder must be writable for the first load after a crash.",
            ) from None


def _sweep(folder: Path) -> None:
    """Delete what dead processes staged and never published. A living one holds the lock of its stage."""
    for stage in (folder / STAGING).glob("*"):
        with _locked(stage, wait=False) as abandoned:
            if abandoned and not (stage / _JOURNAL).exists():
                shutil.rmtree(stage, ignore_errors=True)
    with contextlib.suppress(OSError):
        (folder / STAGING).rmdir()


@contextlib.contextmanager
def reading(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Inside the block, the files of `folder` all belong to finished saves, and no save replaces them."""
    folder = Path(folder)
    while True:
        with _locked(folder, shared=True):
            if not _journals(folder):
                yield
                return
        with _locked(folder):
            _finish_interrupted(folder)
            _sweep(folder)


class Transaction:
    """The changes to one folder that `saving` is collecting."""

    def __init__(self, folder: Path, stage: Path) -> None:
        self.folder, self._stage = folder, stage
        self._changes: dict[str, int | None] = {}
        self._count = 0

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """The file that will become `name`. It takes over the permissions of the one that it replaces."""
        target = inside(self.folder, name)
        if target.is_dir() or any(parent.is_file() for parent in target.parents):
            raise InvalidArgument(f"Cannot save to {target}: it is an existing directory, or lies under a file.")
        number, self._count = self._count, self._count + 1
        staged = self._stage / str(number)
        try:
            with _synced(staged) as file:
                yield file
        except OSError as error:
            if error.errno is not None and error.filename is None:
                error.filename = str(target)
            raise
        with contextlib.suppress(OSError):
            shutil.copymode(target, staged)
        self._changes[name] = number

    def write(self, name: str, content: bytes) -> None:
        with self.open(name) as file:
            file.write(content)

    def remove(self, name: str) -> None:
        """Drop a file of an earlier save that this one has no counterpart for."""
        if inside(self.folder, name).is_file():
            self._changes[name] = None

    def _publish(self) -> None:
        if len(self._changes) > 1:
            entries = [[name, number, _fingerprint(self.folder / name)] for name, number in self._changes.items()]
            with _synced(self._stage / "draft") as file:
                file.write(json.dumps(entries).encode())
            for each in (self._stage, self._stage.parent, self.folder):
                sync_folder(each)
            os.replace(self._stage / "draft", self._stage / _JOURNAL)
            sync_folder(self._stage)
        for name, number in self._changes.items():
            _apply(self.folder, self._stage, name, number)
        sync_folder(self.folder)
        (self._stage / _JOURNAL).unlink(missing_ok=True)


@contextlib.contextmanager
def saving(folder: str | os.PathLike[str]) -> Iterator[Transaction]:
    """Collect changes to the files of `folder`, which is made if need be, and apply all of them as the block ends."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InvalidArgument(f"Cannot save into {folder}: it is a file, not a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        with _locked(folder):
            _sweep(folder)
            (folder / STAGING).mkdir(exist_ok=True)
            stage = Path(tempfile.mkdtemp(dir=folder / STAGING))
            with contextlib.suppress(OSError):  # Whoever may write the folder may finish a save in it.
                shutil.copymode(folder, stage.parent)
                shutil.copymode(folder, stage)
            stack.enter_context(_locked(stage))
        try:
            transaction = Transaction(folder, stage)
            yield transaction
            with _locked(folder):
                _finish_interrupted(folder)
                transaction._publish()
        finally:
            if not (stage / _JOURNAL).exists():
                shutil.rmtree(stage, ignore_errors=True)
            with _locked(folder):
                _sweep(folder)


@contextlib.contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that replaces `path` as the block ends. A link is followed, and a device or pipe is just written to."""
    if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
        with open(path, "wb") as device:
            yield device
        return
    target = Path(os.path.realpath(path) if os.path.islink(path) else path)
    with saving(target.parent) as transaction, transaction.open(target.name) as file:
        yield file
