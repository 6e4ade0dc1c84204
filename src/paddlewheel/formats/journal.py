"""Journals: what makes a save of several files happen at one moment, without a lock.

A journal lists the staged files and their targets. Once it is published the save has happened, and the files are
moved into place by whoever gets there: the saver, a later save, or a load. Each move is a rename out of the stage, so
it happens once however many try, and nobody waits for anybody.

To publish is to rename the stage to a name that depends only on the targets. That fails while another save of the same
files holds the name, so such saves take turns: the later one finishes the earlier one first.
"""

from __future__ import annotations

import contextlib
import errno
import json
import os
import shutil
import zlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paddlewheel.core.errors import PreconditionNotMet
from paddlewheel.formats import staging, targets
from paddlewheel.formats.staging import JOURNAL, PUBLISHED

VERSION = 2  # Version 1 was a bare list of [name, number, fingerprint].
NO_RENAME = (errno.EBUSY, errno.EACCES, errno.EPERM)  # A mount point, or on Windows a file that is open.
_SAMPLE = 1 << 16
_PIECE = 1 << 20


@dataclass
class Change:
    """`number` names the staged file, and is None to remove the target. `before` is the target's fingerprint."""

    target: Path
    number: int | None
    before: list[int] | None = None
    in_place: bool = False


def folders_of(changes: Sequence[Change]) -> set[Path]:
    return set(map(Path, {os.path.dirname(change.target) for change in changes}))


def _fingerprint(path: Path, limit: int | None = None) -> list[int] | None:
    """Enough to notice that another program has replaced a file, and unchanged by copying the folder."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            size = size if limit is None else min(size, limit)
            sample = b""
            for start in (0, max(size - _SAMPLE, 0)):
                file.seek(start)
                sample += file.read(min(size, _SAMPLE))
    except (FileNotFoundError, PermissionError):
        return None
    return [size, zlib.crc32(sample)]


def _copy(staged: Path, target: Path) -> None:
    """It stops if the staged file goes: another save has then finished this copy, and may be writing its own."""
    with staged.open("rb") as source, open(target, "wb", buffering=0) as file:
        while (piece := source.read(_PIECE)) and staged.exists():
            while piece:
                piece = piece[file.write(piece) :]
        targets.sync(file.fileno())


def _move_between_disks(staged: Path, target: Path) -> None:
    if (stage := staging.make(target.parent)) is None:
        _copy(staged, target)
        return
    try:
        (twin := stage / staged.name).touch()
        if (found := targets.status(target)) is not None:
            targets.stand_in(twin, target, found)
        _copy(staged, twin)
        if staged.exists():
            os.replace(twin, target)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        staging.sweep(target.parent)


def apply(stage: Path, change: Change) -> None:
    target, staged = change.target, stage / str(change.number)
    try:
        if change.number is None:
            os.replace(target, stage / "removed")  # Not `unlink`: this fails once the stage is gone.
        elif change.in_place:
            _copy(staged, target)
        else:
            if change.before is None:
                target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(staged, target)
    except OSError as error:
        if error.errno == errno.EXDEV and change.number is None:
            target.unlink()
        elif error.errno == errno.EXDEV:
            _move_between_disks(staged, target)
        elif error.errno in NO_RENAME and change.number is not None and not change.in_place and target.is_file():
            targets.require_room(staged, target)
            _copy(staged, target)
        else:
            targets.rename_error(error, target)
            raise


@dataclass
class Journal:
    """A published save, some of whose files may still be in its stage."""

    stage: Path
    changes: list[Change]

    def is_waiting(self, change: Change) -> bool:
        """Whether the change is still to be made. It is not if another program has replaced the target since."""
        staged, slot = self.stage / str(change.number), self.stage.parent
        if not os.path.lexists(change.target if change.number is None else staged):
            return False
        if (now := _fingerprint(change.target)) == change.before:
            return True
        if now is not None and now == _fingerprint(staged, now[0]):  # A copy into it was cut short.
            return True
        # A save of the same files may have ended between our taking the fingerprint and publishing it.
        with contextlib.suppress(FileNotFoundError):
            return slot.name.startswith(PUBLISHED) and change.target.stat().st_ctime_ns <= slot.stat().st_ctime_ns
        return False

    def finish(self, changes: Sequence[Change] | None = None) -> None:
        """Make those of the changes that are left, or of these, and retire the journal."""
        self.carry_out(filter(self.is_waiting, self.changes if changes is None else changes))

    def carry_out(self, changes: Iterable[Change]) -> None:
        for change in changes:
            with contextlib.suppress(FileNotFoundError):  # Someone else was quicker.
                apply(self.stage, change)
        for folder in folders_of(self.changes):
            targets.sync_folder(folder)
        (self.stage / JOURNAL).unlink(missing_ok=True)
        shutil.rmtree(self.stage, ignore_errors=True)
        if self.stage.parent.name.startswith(PUBLISHED):
            with contextlib.suppress(OSError):
                self.stage.parent.rmdir()


def _read(stage: Path, folder: Path) -> Journal:
    """A journal that is gone or damaged has no changes. The files' stamps then tell whether they are of one save."""
    try:
        content = json.loads((stage / JOURNAL).read_bytes())
        if isinstance(content, dict) and content["version"] != VERSION:
            raise PreconditionNotMet(
                f"{stage / JOURNAL} is an unfinished save of version {content['version']!r}, and only versions up to "
                f"{VERSION} are known.",
                hint="Upgrade Paddlewheel.",
            )
        changes = [
            Change(targets.real((folder / name).parent) / Path(name).name, None if n is None else int(n), *rest)
            for name, n, *rest in (content["changes"] if isinstance(content, dict) else content)
            if b"\0" not in os.fsencode(name)
        ]
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, KeyError, OverflowError, RecursionError):
        changes = []
    return Journal(stage, changes)


def pending(folder: Path) -> list[Journal]:
    """The published saves in a folder, given by its real path, that have not been retired."""
    found = []
    for stages in staging.areas(folder):
        with contextlib.suppress(OSError):
            for each in sorted(stages.iterdir()):
                with contextlib.suppress(OSError):
                    if each.name.startswith(PUBLISHED):
                        found += [_read(stage, folder) for stage in each.iterdir()]
                        each.rmdir()  # Only if it is empty.
                    elif (each / JOURNAL).exists():
                        found.append(_read(each, folder))
    return found


def finish_others(folder: Path, own: Collection[Path]) -> None:
    """Finish the saves that touch any of `own`, the files that are about to be replaced, and leave the others be."""
    for journal in pending(folder):
        if not journal.changes:
            with contextlib.suppress(OSError):
                journal.finish()
        elif any(change.target in own for change in journal.changes):
            # A journal may have come with a downloaded folder, so it is no reason to write outside of that.
            safe = [each for each in journal.changes if each.target in own or targets.lies_in(each.target, folder)]
            try:
                journal.finish([each for each in safe if not each.target.is_symlink() or not each.in_place])
            except OSError:
                if any(journal.is_waiting(each) for each in safe if each.target not in own):
                    raise
                journal.finish([])


def _name(target: Path, folder: Path) -> str:
    return target.name if target.parent == folder else Path(os.path.relpath(target, folder)).as_posix()


def _write(path: Path, entries: list[Any]) -> None:
    with path.open("xb") as file:
        file.write(json.dumps({"version": VERSION, "changes": entries}).encode())
        file.flush()
        targets.sync(file.fileno())
    targets.sync_folder(path.parent)


def _entries(changes: Sequence[Change], folder: Path) -> list[Any]:
    for change in changes:
        change.before = _fingerprint(change.target)
    return [[_name(each.target, folder), each.number, each.before, each.in_place] for each in changes]


def _write_in_place(stage: Path, entries: list[Any]) -> None:
    _write(stage / "draft", entries)
    os.replace(stage / "draft", stage / JOURNAL)
    targets.sync_folder(stage)


def publish_elsewhere(stage: Path, folder: Path, changes: Sequence[Change]) -> Journal:
    """For a stage from `staging.make_elsewhere`."""
    _write_in_place(stage, _entries(changes, folder))
    for each in stage.parents[:2]:
        targets.sync_folder(each)
    return Journal(stage, list(changes))


def publish(stage: Path, changes: Sequence[Change]) -> Journal:
    """Let the save happen. The stage keeps its name inside the slot, so no later save has its files' paths."""
    stages, folder, own = stage.parent, stage.parent.parent, {change.target for change in changes}
    entries = _entries(changes, folder)
    names = sorted(os.fsencode(name) for name, *_ in entries)
    slot, wrapper = stages / f"{PUBLISHED}{zlib.crc32(b'/'.join(names)):08x}", stages / staging.new_name()
    staging.make_shared(wrapper, folder)
    try:
        try:
            os.rename(stage, inner := wrapper / stage.name)
        except OSError:  # Mounted object stores rename files but no folders. Saves there do not take turns.
            _write_in_place(stage, entries)
        else:
            _write(inner / JOURNAL, entries)
            targets.sync_folder(wrapper)
            _claim(wrapper, slot, own)
            stage = slot / stage.name
    finally:
        shutil.rmtree(wrapper, ignore_errors=True)
    for each in (stages, folder):
        targets.sync_folder(each)
    return Journal(stage, list(changes))


def _claim(wrapper: Path, slot: Path, own: Collection[Path]) -> None:
    for _ in range(1000):
        try:
            os.rename(wrapper, slot)
            return
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                raise
        finish_others(slot.parent.parent, own)
    raise PreconditionNotMet(
        f"An unfinished save of the same files is in {slot}, and cannot be cleared away.",
        hint="Have its owner load or save them once.",
    )
