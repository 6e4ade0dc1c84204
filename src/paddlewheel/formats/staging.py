"""Stages: the folders in which new files wait until a save is complete.

A stage is named for the machine and the process that made it. That and its age tell an abandoned one from one in use,
where a lock could not: on NFS a lock on a folder holds only within each host, and Windows has none.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import hashlib
import os
import platform
import re
import shutil
import stat
import tempfile
import time
import uuid
import zlib
from pathlib import Path

from paddlewheel.formats import targets

STAGING = ".paddlewheel-saving"
JOURNAL = "journal.json"
PUBLISHED = "published-"
_IDLE_ELSEWHERE = 3600  # Seconds without a write after which the stage of another machine counts as abandoned.
_IDLE_HERE = 7 * 86400  # The same where a process of that number exists, which may be a later one.
_DENIED = (errno.EACCES, errno.EPERM, errno.EROFS)


@functools.cache
def _machine() -> str:
    """The same for processes that see each other's numbers: on one host, since one boot, in one container."""
    name = platform.node()
    with contextlib.suppress(OSError):
        name += Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(name.encode(errors='replace')):08x}"


def new_name() -> str:
    return f"{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:12]}"


def area(folder: Path) -> Path | None:
    """Where the stages of a folder are, if it has any. In a folder like /tmp, those of other users do not count."""
    try:
        found, outer = (folder / STAGING).lstat(), folder.stat()
    except OSError:
        return None
    foreign = outer.st_mode & stat.S_ISVTX and found.st_uid not in (outer.st_uid, os.geteuid())
    return folder / STAGING if stat.S_ISDIR(found.st_mode) and not foreign else None


def _refuge(folder: Path) -> Path:
    key = hashlib.sha256(os.fsencode(f"{_user()} {os.path.abspath(folder)}")).hexdigest()
    return Path(tempfile.gettempdir(), f"{STAGING}-{key[:24]}")


def _user() -> int:
    return os.geteuid() if hasattr(os, "geteuid") else 0


def _area_elsewhere(folder: Path) -> Path | None:
    """Where this user has stages for a folder that takes no new entries, if there are any."""
    try:
        found = (refuge := _refuge(folder)).lstat()
    except OSError:
        return None
    return refuge if stat.S_ISDIR(found.st_mode) and found.st_uid == _user() else None


def areas(folder: Path) -> list[Path]:
    return list(filter(None, (area(folder), _area_elsewhere(folder))))


def make_elsewhere(folder: Path) -> Path:
    """A new stage in the temporary folder, where a load from `folder` finds it."""
    for _ in range(100):  # Each save that ends removes the area if it is empty.
        _refuge(folder).mkdir(0o700, exist_ok=True)
        if (stages := _area_elsewhere(folder)) is not None:
            with contextlib.suppress(FileNotFoundError):
                (stage := stages / new_name()).mkdir(0o700)
                return stage
    raise targets.failure(errno.EACCES, _refuge(folder))


def make_shared(path: Path, folder: Path) -> None:
    """Make a folder that whoever may write `folder` may write, so that they can finish a save or clear it away."""
    path.mkdir(0o700)
    with contextlib.suppress(OSError):
        found = folder.stat()
        if found.st_mode & stat.S_ISVTX:
            path.chmod(0o755)
        else:
            targets.take_over_owner(path, found)
            path.chmod(stat.S_IMODE(found.st_mode) | 0o700)


def make(folder: Path) -> Path | None:
    """A new stage in the folder's area, or else in the folder itself. None if the folder takes no new entries."""
    sweep(folder)
    try:
        for _ in range(100):  # Each save that ends removes the area if it is empty.
            with contextlib.suppress(FileExistsError):
                make_shared(folder / STAGING, folder)
            if os.path.lexists(folder / STAGING) and not area(folder) and os.path.lexists(folder / STAGING):
                break
            with contextlib.suppress(FileNotFoundError):
                make_shared(stage := folder / STAGING / new_name(), folder)
                return stage
    except OSError as error:
        if error.errno not in _DENIED:
            raise
    if not targets.may_write(folder):
        return None
    for earlier in folder.glob(f"{STAGING}-*"):
        _drop_if_abandoned(earlier)
    make_shared(stage := folder / f"{STAGING}-{new_name()}", folder)
    return stage


def _is_abandoned(stage: Path) -> bool:
    patience = _IDLE_ELSEWHERE
    if os.name == "posix" and (ours := re.search(rf"{_machine()}-(\d{{1,9}})-", stage.name)):
        try:
            os.kill(int(ours[1]), 0)
        except ProcessLookupError:
            return True
        except PermissionError:
            pass
        patience = _IDLE_HERE
    return time.time() - max(each.lstat().st_mtime for each in (stage, *stage.rglob("*"))) > patience


def _drop_if_abandoned(stage: Path) -> None:
    """It is renamed first. If its owner was only suspended, that save then fails whole, and publishes no part."""
    with contextlib.suppress(OSError):
        if _is_abandoned(stage) and not (stage / JOURNAL).exists():
            shutil.rmtree(stage.rename(stage.with_name(stage.name.removesuffix("~") + "~")))


def sweep(folder: Path) -> None:
    """Delete what dead processes staged and never published, and the area if that leaves it empty."""
    for stages in areas(folder):
        with contextlib.suppress(OSError):
            for stage in stages.iterdir():
                if not stage.name.startswith(PUBLISHED):
                    _drop_if_abandoned(stage)
        with contextlib.suppress(OSError):
            stages.rmdir()
