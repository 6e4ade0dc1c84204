"""Saves that happen whole or not at all, for one file or for several.

New files are written and synced in a stage beside their targets. A single file then needs one rename. Several files,
or one that cannot be renamed into place, go through a journal. Nothing is locked, so no save waits.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, BinaryIO

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.formats import journal, staging, stamps, targets
from paddlewheel.formats.journal import Change
from paddlewheel.formats.targets import sync_folder as sync_folder


def inside(folder: Path, name: str) -> Path:
    """The path of `name` in `folder`. Names may come from a model file, so none may lead out of it."""
    relative = Path(name)
    if not relative.parts or relative.anchor or {"..", staging.STAGING} & set(relative.parts) or "\0" in name:
        raise InvalidArgument(f"{name!r} cannot be the name of a file inside {folder}.")
    return folder / relative


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Errors name the file that the user knows, and not its stage."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and (error.filename is None or staging.STAGING in str(error.filename)):
            targets.rename_error(error, path)
        raise


class Transaction:
    """The changes that `saving` is collecting. Whatever would make one of them fail is found as it is added."""

    def __init__(self, folder: Path, cleanup: contextlib.ExitStack, stamped: bool) -> None:
        self.folder, self._cleanup = folder, cleanup
        self.companions: list[int] = []  # Checksums of other files, for the stamps of the pickles.
        self._changes: dict[Path, Change] = {}
        self._subfolders: set[Path] = set()
        self._streams: list[tuple[Path, IO[bytes]]] = []
        self._home = targets.real(folder)  # Holds the stage and the journal.
        self._stage: Path | None = None
        self._can_rename = True
        self._pickles: dict[Path, int] | None = {} if stamped else None
        self._folders = {str(folder): (self._home, targets.may_write(self._home))}
        self._held: set[tuple[int, int]] | None = None

    def _staged(self) -> Path:
        if self._stage is None:
            self._cleanup.callback(staging.sweep, self._home)
            stage = staging.make(self._home)
            self._stage, self._can_rename = stage or staging.make_elsewhere(self._home), stage is not None
            self._cleanup.callback(self._drop, self._stage)
        return self._stage

    @staticmethod
    def _drop(stage: Path) -> None:
        if not (stage / staging.JOURNAL).exists():
            shutil.rmtree(stage, ignore_errors=True)

    def _check(self, path: Path, target: Path) -> None:
        """For a target that is no file yet."""
        nearest = next(each for each in (target, *target.parents) if os.path.exists(each))
        if nearest.is_dir() == (nearest == target):
            raise InvalidArgument(f"Cannot save to {path}: it is an existing directory, or lies under a file.")
        if not targets.may_write(nearest):
            raise targets.failure(errno.EACCES, path)
        for part in target.relative_to(nearest).parts:
            targets.status(nearest / part)  # Raises for a name that is too long.

    def _reserve(self, path: Path, target: Path) -> None:
        above = () if target.parent in self._subfolders else tuple(target.parents)
        if target in self._changes or target in self._subfolders or not self._changes.keys().isdisjoint(above):
            raise InvalidArgument(f"Cannot save to {path}: another file of this save has, or lies under, that path.")
        self._subfolders.update(above)

    def _folder_of(self, path: Path) -> tuple[Path, bool]:
        """The real path of a file's folder, and whether that takes new entries."""
        if (name := os.path.dirname(path)) not in self._folders:
            self._folders[name] = (folder := targets.real(name)), targets.may_write(folder)
        return self._folders[name]

    def _may_replace(self, target: Path, found: os.stat_result) -> bool:
        """Whether a rename does what a plain write would. If not, the content has to be copied into the target."""
        if self._held is None:
            self._held = targets.open_for_writing()
        # An empty file has nothing to lose, and whoever made it may be waiting to read it.
        awaited = not found.st_size or (found.st_dev, found.st_ino) in self._held
        return self._can_rename and not awaited and self._folder_of(target)[1]

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """The file that will become `name`, or what `name` links to."""
        path = inside(self.folder, name)
        folder, found = self._folder_of(path)[0], targets.status(path, follow=False)
        target = folder / path.name
        if found is not None and (not stat.S_ISREG(found.st_mode) or targets.holds_descriptors(folder)):
            if targets.is_stream(path):
                spool = self._cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                yield spool  # type: ignore[misc]
                self._streams.append((path, spool))
                return
            found = targets.status(target := targets.real(path))
            if self._stage is None and target.parent.is_dir():
                self._home = target.parent  # The same disk, and where a load of the linked files will look.
        self._reserve(path, target)
        if found is None or stat.S_ISDIR(found.st_mode):
            self._check(path, target)
        elif not targets.may_write(target):
            raise targets.failure(errno.EACCES, path)
        number = len(self._changes)
        with _naming(path), (staged := self._staged() / str(number)).open("x+b") as file:
            renamed = found is None or (targets.stand_in(staged, target, found) and self._may_replace(target, found))
            yield file
            file.flush()
            if self._pickles is not None and (checksum := stamps.checksum_of(file)) is not None:
                self._pickles[staged] = checksum  # It is synced with its stamp.
            else:
                targets.sync(file.fileno())
        self._changes[target] = Change(target, number, in_place=not renamed)

    def write(self, name: str, content: bytes) -> None:
        with self.open(name) as file:
            file.write(content)

    def remove(self, name: str) -> None:
        """Drop a file of an earlier save that this one has no counterpart for. Of a link, only the link goes."""
        path = inside(self.folder, name)
        target = self._folder_of(path)[0] / path.name
        journal.finish_others(target.parent, {target})
        if path.is_file():
            if not targets.may_write(path.parent) or not (path.is_symlink() or targets.may_write(path)):
                raise targets.failure(errno.EACCES, path)
            self._changes[target] = Change(target, None)

    def _commit(self) -> None:
        with _naming(self.folder):
            stamps.bind(self._pickles or {}, self.companions)
        for path, spool in self._streams:
            spool.seek(0)
            with _naming(path), path.open("wb") as stream:
                shutil.copyfileobj(spool, stream)
        changes = list(self._changes.values())
        if not changes:
            return
        for folder in {self._home, *(folder for folder, _ in self._folders.values()), *journal.folders_of(changes)}:
            journal.finish_others(folder, self._changes)
        stage = self._staged()
        if len(changes) == 1 and self._renamed(stage, changes[0]):
            return
        for change in changes:
            if change.in_place:
                targets.require_room(stage / str(change.number), change.target)
        if stage.parent == self._home / staging.STAGING:
            with _naming(changes[0].target):
                journal.publish(stage, changes).carry_out(changes)
            return
        if not self._can_rename:
            with _naming(changes[0].target):
                journal.publish_elsewhere(stage, self._home, changes).carry_out(changes)
            return
        for change in changes:
            journal.apply(stage, change)
        sync_folder(self._home)

    def _renamed(self, stage: Path, change: Change) -> bool:
        """Try the one rename that a single file needs."""
        if change.in_place or change.number is None or change.target.parent != self._home:
            return False
        try:
            with _naming(change.target):
                os.replace(stage / str(change.number), change.target)
        except OSError as error:
            if error.errno not in journal.NO_RENAME or not change.target.is_file():
                raise
            change.in_place = True
            return False
        sync_folder(self._home)
        return True


@contextlib.contextmanager
def _transaction(folder: Path, stamped: bool) -> Iterator[Transaction]:
    if not folder.is_dir():
        missing = [each for each in (folder, *folder.parents) if not each.is_dir()]
        if any(each.exists() and not each.is_dir() for each in missing):
            raise InvalidArgument(f"Cannot save into {folder}: it is a file, or lies under one.")
        folder.mkdir(parents=True, exist_ok=True)
        for each in missing:
            sync_folder(each.parent)
    with contextlib.ExitStack() as cleanup:
        yield (transaction := Transaction(folder, cleanup, stamped))
        transaction._commit()


@contextlib.contextmanager
def saving(folder: str | os.PathLike[str]) -> Iterator[Transaction]:
    """Collect changes to the files of `folder`, which is made if need be, and apply all of them as the block ends.

    The pickles among them are stamped as belonging together.
    """
    with _transaction(Path(folder), stamped=True) as transaction:
        yield transaction


@contextlib.contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file whose content reaches `path` as the block ends."""
    with _transaction(Path(path).parent, stamped=False) as transaction, transaction.open(Path(path).name) as file:
        yield file
