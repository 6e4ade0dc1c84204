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


def real(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(path))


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


def status(path: Path) -> os.stat_result | None:
    """None if there is no such file. A name that no file can have raises."""
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def may_write(path: Path) -> bool:
    return os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids)


def is_stream(path: Path) -> bool:
    """Whether the path is a pipe or a device, or names a descriptor as `/dev/stdout` does."""
    if (found := status(path)) is None or stat.S_ISDIR(found.st_mode):
        return False
    for _ in range(_MOST_LINKS):
        if re.fullmatch(r"/dev/fd|/proc/.+/fd", str(folder := real(path.parent))):
            return True
        if not path.is_symlink():
            break
        path = folder / path.readlink()
    return not stat.S_ISREG(found.st_mode)


def _is_open_for_writing(found: os.stat_result) -> bool:
    """Whether this process has such a handle, as for a `NamedTemporaryFile`. Only Linux tells."""
    for link in Path("/proc/self/fd").glob("*"):
        with contextlib.suppress(OSError):
            if link.lstat().st_mode & stat.S_IWUSR and os.path.samestat(link.stat(), found):
                return True
    return False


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


def stand_in(staged: Path, target: Path) -> bool:
    """Give a new file the owner, permissions and extended attributes of the one that it is to replace.

    Says whether a rename then does what a plain write would. If not, the content has to be copied into the target.
    """
    if (found := status(target)) is None:
        return True
    owned = take_over_owner(staged, found)
    with contextlib.suppress(OSError):
        if staged.stat().st_gid == found.st_gid:
            shutil.copystat(target, staged)
            os.utime(staged)
        else:
            staged.chmod(0o600)
    # An empty file has nothing to lose, and whoever made it may be waiting to read it.
    return owned and found.st_size > 0 and may_write(target.parent) and not _is_open_for_writing(found)


def require_room(staged: Path, target: Path) -> None:
    """A copy into the target empties it first, so it must not start unless it can end."""
    disk, found = shutil.disk_usage(target), target.stat()
    if disk.total and staged.stat().st_size > disk.free + found.st_size:
        raise failure(errno.ENOSPC, target)
