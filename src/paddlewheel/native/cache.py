"""Compiled kernels on disk.

An entry is named by a hash of all that it was compiled from, so it cannot be stale. It is code that will run, so it is
read only from a folder that nobody else can write to, and only if its checksum holds. Any failure is a miss.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

_CHECKSUM = hashlib.sha256().digest_size


def _folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(os.environ.get("PADDLEWHEEL_KERNEL_CACHE") or Path(caches, "paddlewheel", "kernels"))
    folder.mkdir(0o700, parents=True, exist_ok=True)
    _require_private(folder.stat())
    return folder


def _require_private(status: os.stat_result) -> None:
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise PermissionError("Others can write here.")


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def read(key: str) -> bytes | None:
    with contextlib.suppress(OSError, RuntimeError), (_folder() / key).open("rb") as file:  # RuntimeError: no home.
        _require_private(os.fstat(file.fileno()))
        checksum, code = file.read(_CHECKSUM), file.read()
        if checksum == _checksum(key, code):
            return code
    return None


def write(key: str, code: bytes) -> None:
    with contextlib.suppress(OSError, RuntimeError), tempfile.NamedTemporaryFile(dir=_folder()) as file:
        file.write(_checksum(key, code) + code)
        file.flush()
        os.replace(file.name, Path(file.name).with_name(key))
