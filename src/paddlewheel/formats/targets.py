"""The file that a save is aimed at: treating it as a plain write would, and getting bytes onto the disk."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import shutil
import stat
import sys
from pathlib import Path

if sys.platform == "darwin":
    import fcntl

_MOST_LINKS = 40


def failure(code: int, path: Path) -> OSError:
    """The error that a plain write would raise."""
    return OSError(code, os.strerror(code), str(path))


def rename_error(error: OSError, path: Path) -> None:
    """Let an error about a staged file name the file that the user knows."""
    error.filename = str(path)
    del error.filename2


def real(path: str | os.PathLike[str]) -> Path:
    """Without links. It stays relative if this user may not walk down to the working directory, as after `sudo -u`."""
    resolved = os.path.realpath(path)
    return Path(resolved if os.path.isabs(path) or os.path.exists(os.getcwd()) else os.path.relpath(resolved))


def lies_in(path: Path, folder: Path) -> bool:
    """Both come from `real`."""
    return path.is_relative_to(folder) and ".." not in path.relative_to(folder).parts


def sync(descriptor: int) -> None:
    """On macOS `fsync` leaves data in the drive's cache. Some of its file systems offer nothing better."""
    if sys.platform == "darwin":
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Make the renames in a folder durable, where the system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


def status(path: str | Path, *, follow: bool = True) -> os.stat_result | None:
    """None if there is no such file. A name that no file can have raises."""
    try:
        return os.stat(path, follow_symlinks=follow)
    except (FileNotFoundError, NotADirectoryError):
        return None


def may_write(path: Path) -> bool:
    return os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids)


def holds_descriptors(folder: Path) -> bool:
    return re.fullmatch(r"/dev/fd|/proc/.+/fd", str(folder)) is not None


def is_stream(path: Path) -> bool:
    """Whether the path is a pipe or a device, or names a descriptor as `/dev/stdout` does."""
    if (found := status(path)) is None or stat.S_ISDIR(found.st_mode):
        return False
    for _ in range(_MOST_LINKS):
        if holds_descriptors(folder := real(path.parent)):
            return True
        if not path.is_symlink():
            break
        path = folder / path.readlink()
    return not stat.S_ISREG(found.st_mode)


def open_for_writing() -> set[tuple[int, int]]:
    """The device and inode of each file that this process has so, as a `NamedTemporaryFile` is. Only Linux tells."""
    files = set()
    with contextlib.suppress(OSError):
        for link in list(os.scandir("/proc/self/fd")):
            with contextlib.suppress(OSError):
                if link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                    files.add((link.stat().st_dev, link.stat().st_ino))
    return files


def take_over_owner(path: Path, found: os.stat_result) -> bool:
    """Give `path` the owner and the group in `found`, or at least the group. Says whether it has both."""
    own = path.stat()
    if (own.st_uid, own.st_gid) == (found.st_uid, found.st_gid):
        return True
    for owner in (found.st_uid, -1):
        with contextlib.suppress(OSError):
            os.chown(path, owner, found.st_gid)
            return owner != -1
    return False


def stand_in(staged: Path, target: Path, found: os.stat_result) -> bool:
    """Give a new file the owner, permissions and extended attributes of the one that it is to replace.

    `found` is the target's status. Says whether the owner and the group could be given.
    """
    owned = take_over_owner(staged, found)
    with contextlib.suppress(OSError):
        staged.chmod(stat.S_IMODE(found.st_mode) if owned or staged.stat().st_gid == found.st_gid else 0o600)
    with contextlib.suppress(OSError):
        for name in os.listxattr(target) if owned and sys.platform == "linux" else ():
            with contextlib.suppress(OSError):
                os.setxattr(staged, name, os.getxattr(target, name))
    return owned


def require_room(staged: Path, target: Path) -> None:
    """A copy into the target empties it first, so it must not start unless it can end."""
    disk, found = shutil.disk_usage(target), target.stat()
    if disk.total and staged.stat().st_size > disk.free + found.st_size:
        raise failure(errno.ENOSPC, target)
