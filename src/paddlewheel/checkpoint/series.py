"""Numbered checkpoints in one folder of any file system: `__paddle_checkpoint__.0`, `.1` and so on."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

import filelock

from paddlewheel.checkpoint.filesystems import FS, UrlFS
from paddlewheel.core.errors import NotFound, PreconditionNotMet
from paddlewheel.formats import atomic

PREFIX = "__paddle_checkpoint__"
_NAME = re.compile(rf"{PREFIX}\.([0-9]+)(\..*tmp)?")


@contextlib.contextmanager
def _scratch(cache: str | None) -> Iterator[Path]:
    if cache is not None:
        os.makedirs(cache, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        yield Path(folder)


class Series:
    """`cache` is where files wait on their way to and from a remote file system."""

    def __init__(self, fs: FS, root: str, cache: str | None = None) -> None:
        self.fs, self.root, self.cache = fs, root, cache

    def path(self, number: int) -> str:
        return f"{self.root}/{PREFIX}.{number}"

    def _folders(self) -> list[re.Match[str]]:
        return list(filter(None, map(_NAME.fullmatch, self.fs.list_dirs(self.root))))

    def numbers(self) -> list[int]:
        return sorted(int(found[1]) for found in self._folders() if not found[2])

    @contextlib.contextmanager
    def adding(self, number: int) -> Iterator[Path]:
        """An empty local folder, which becomes the checkpoint as the block ends.

        It is renamed into place. On an object store its files appear one by one, in the order of their names.
        """
        draft = f"{self.path(number)}.{secrets.token_hex(4)}.tmp"
        self.fs.mkdirs(self.root)
        if not self.fs.need_upload_download():
            self.fs.mkdirs(draft)
            try:
                yield Path(draft)
                atomic.sync_folder(Path(draft))
                self.fs.mv(draft, self.path(number))
            finally:
                self.fs.delete(draft)
            for folder in (Path(self.root), *Path(self.root).parents[:2]):
                atomic.sync_folder(folder)
            return
        with _scratch(self.cache) as folder:
            yield folder
            self.fs.upload(str(folder), self.path(number) if isinstance(self.fs, UrlFS) else draft)
        if not isinstance(self.fs, UrlFS):
            self.fs.mv(draft, self.path(number))

    @contextlib.contextmanager
    def fetched(self, number: int) -> Iterator[Path]:
        """The checkpoint as a local folder."""
        if not self.fs.is_exist(self.path(number)):
            raise NotFound(f"The checkpoint {self.path(number)} is missing.")
        if not self.fs.need_upload_download():
            yield Path(self.path(number))
            return
        with _scratch(self.cache) as folder:
            self.fs.download(self.path(number), str(folder / "checkpoint"))
            yield folder / "checkpoint"

    def keep_only(self, numbers: Collection[int]) -> None:
        """Delete all other checkpoints, and the drafts that interrupted saves left."""
        for found in self._folders():
            if found[2] or int(found[1]) not in numbers:
                self.fs.delete(f"{self.root}/{found[0]}")


class Ownership:
    """Keeps two jobs from writing to one place.

    A local folder is locked, so the second job is refused. Remote storage has no lock that ends with its process, so
    there the newest job takes over, and the older one stops at its next save.
    """

    def __init__(self, fs: FS, root: str) -> None:
        self._fs, self._root = fs, root
        self._lock: filelock.BaseFileLock | None = None
        self._token = secrets.token_hex(8)

    def take(self) -> None:
        self._fs.mkdirs(self._root)
        if self._fs.need_upload_download():
            self._fs.delete(f"{self._root}/owner")
            self._fs.mkdirs(f"{self._root}/owner")
            self._fs.touch(f"{self._root}/owner/{self._token}")
            return
        self._lock = filelock.FileLock(f"{self._root}/lock", timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise PreconditionNotMet(
                f"Another running job keeps its checkpoints in {self._root}.",
                hint="Stop that job, or give this one a folder of its own.",
            ) from None

    def confirm(self) -> None:
        if self._lock is None and max(self._fs.ls_dir(f"{self._root}/owner")[1], default=None) != self._token:
            raise PreconditionNotMet(f"A newer job has taken over the checkpoints in {self._root}, so this one stops.")

    def release(self) -> None:
        if self._lock is not None:
            self._lock.release()
