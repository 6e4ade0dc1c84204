"""Reading files as they were at one moment, without a lock and without needing to write.

A function marked `consistent` notes each file that it looks at. If any has changed by its end, a save came in between,
and it runs again. A published save that is not finished counts as done: its files are read where they wait.
"""

from __future__ import annotations

import contextlib
import functools
import os
import stat
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from paddlewheel.core import overriding
from paddlewheel.core.errors import PreconditionNotMet
from paddlewheel.formats import journal, staging, targets

P = ParamSpec("P")
T = TypeVar("T")
_ATTEMPTS = 100


class _Snapshot:
    def __init__(self, folders: set[Path]) -> None:
        self.folders: set[Path] = set()
        self.waiting: dict[Path, Path | None] = {}  # Where the content of a target is. None if it is to be removed.
        self.files: dict[str, Any] = {}
        self._real: dict[str, Path] = {}
        self.listings: dict[tuple[Path, str], list[Path]] = {}
        for folder in folders:
            self.enter(folder)

    def enter(self, folder: Path) -> None:
        if folder in self.folders:
            return
        self.folders.add(folder)
        for save in journal.pending(folder):
            # Finished where that takes only renames inside the folder, so that other programs see whole saves too.
            if all(not each.in_place and targets.lies_in(each.target, folder) for each in save.changes):
                with contextlib.suppress(OSError):
                    save.finish()
                    staging.sweep(folder)
            for change in save.changes:
                with contextlib.suppress(OSError):
                    if save.is_waiting(change):
                        self.waiting[change.target] = None if change.number is None else save.stage / str(change.number)

    def locate(self, path: str) -> str | None:
        parent, name = os.path.split(path)
        if (folder := self._real.get(parent)) is None:
            self.enter(folder := self._real.setdefault(parent, targets.real(parent)))
        found: str | Path | None = path
        status = targets.status(path, follow=False)
        if self.waiting or (status is not None and stat.S_ISLNK(status.st_mode)):
            self.enter((linked := targets.real(named := folder / name)).parent)
            found = self.waiting.get(named, self.waiting.get(linked, path))
            status = None if found is None else targets.status(found)
        if found is None or status is None or not stat.S_ISREG(status.st_mode):
            self.files.setdefault(path, None)
            return None
        self.files.setdefault(path, (status.st_ino, status.st_size, status.st_mtime_ns))
        return os.fspath(found)

    def list(self, folder: Path, pattern: str) -> list[Path]:
        self.enter(real := targets.real(folder))
        deep, name = pattern.startswith("**/"), pattern.removeprefix("**/")
        paths = {path for path in folder.glob(pattern) if staging.STAGING not in path.relative_to(folder).parts}
        for target, staged in self.waiting.items():
            if (target.is_relative_to(real) if deep else target.parent == real) and target.match(name):
                (paths.add if staged else paths.discard)(folder / target.relative_to(real))
        self.listings.setdefault((folder, pattern), sorted(paths))
        return sorted(paths)

    def still_holds(self) -> bool:
        now = _Snapshot(self.folders)
        for path in self.files:
            now.locate(path)
        for folder, pattern in self.listings:
            now.list(folder, pattern)
        return (now.files, now.listings) == (self.files, self.listings)


_current: ContextVar[_Snapshot | None] = ContextVar("snapshot", default=None)


def _snapshot() -> _Snapshot:
    return _current.get() or _Snapshot(set())


def consistent(read: Callable[P, T]) -> Callable[P, T]:
    """For a function that reads files through this module, and has no other effect."""

    @functools.wraps(read)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if _current.get() is not None:
            return read(*args, **kwargs)
        folders: set[Path] = set()
        for _ in range(_ATTEMPTS):
            with overriding.variable(_current, snapshot := _Snapshot(folders)):
                try:
                    result = read(*args, **kwargs)
                    # One open file is whole by itself, whatever is renamed over it.
                    if len(snapshot.files) + len(snapshot.listings) < 2 or snapshot.still_holds():
                        return result
                    del result
                except Exception:
                    if snapshot.still_holds():
                        raise
            folders = snapshot.folders
        first = next(iter(snapshot.files), "The folder")
        raise PreconditionNotMet(f"{first} was saved again during each of {_ATTEMPTS} attempts to load it.")

    return wrapper


def enter(folder: Path) -> None:
    """Take account of unfinished saves into `folder` when files further down in it are read."""
    _snapshot().enter(targets.real(folder))


def locate(path: str | os.PathLike[str]) -> str | None:
    """Where the content of a file is, or None if there is no such file."""
    return _snapshot().locate(os.fspath(path))


def is_file(path: str | os.PathLike[str]) -> bool:
    return locate(path) is not None


def glob(folder: Path, pattern: str) -> list[Path]:
    """In order. The pattern is for a name, and may start with `**/`."""
    return _snapshot().list(folder, pattern)
