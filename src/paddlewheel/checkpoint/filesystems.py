"""One interface, that of `paddle.distributed.fleet.utils.fs`, for local folders and for fsspec URLs."""

from __future__ import annotations

import contextlib
import os
import posixpath
import shutil
from pathlib import Path, PurePosixPath
from typing import Any

from paddlewheel.core.errors import EnforceNotMet, InvalidArgument, NotFound

Listing = tuple[list[str], list[str]]


class ExecuteError(EnforceNotMet):
    """A file system's command failed."""


class FSFileExistsError(EnforceNotMet, FileExistsError, AssertionError):
    """The target exists already."""


class FSFileNotExistsError(EnforceNotMet, FileNotFoundError):
    """The source does not exist."""


class FSTimeOut(ExecuteError, TimeoutError):
    """A command kept failing, or did not end, within the time allowed."""


class FSShellCmdAborted(ExecuteError):
    """A command was killed."""


class FS:
    """A file system. A subclass defines the methods that raise here, and `upload` and `download` if it is remote."""

    def ls_dir(self, fs_path: str) -> Listing:
        """The names of the folders and of the files in a folder. Both lists are empty if there is none."""
        raise NotImplementedError

    def is_exist(self, fs_path: str) -> bool:
        raise NotImplementedError

    def is_dir(self, fs_path: str) -> bool:
        raise NotImplementedError

    def mkdirs(self, fs_path: str) -> None:
        raise NotImplementedError

    def delete(self, fs_path: str) -> None:
        """Delete a file, or a folder with all that it holds, if it exists."""
        raise NotImplementedError

    def rename(self, fs_src_path: str, fs_dst_path: str) -> None:
        raise NotImplementedError

    def upload(self, local_path: str, fs_path: str) -> None:
        raise NotImplementedError

    def download(self, fs_path: str, local_path: str) -> None:
        raise NotImplementedError

    def _create(self, fs_path: str) -> None:
        raise NotImplementedError

    def need_upload_download(self) -> bool:
        return True

    def is_file(self, fs_path: str) -> bool:
        return self.is_exist(fs_path) and not self.is_dir(fs_path)

    def list_dirs(self, fs_path: str) -> list[str]:
        return self.ls_dir(fs_path)[0]

    def touch(self, fs_path: str, exist_ok: bool = True) -> None:
        if not self.is_exist(fs_path):
            self._create(fs_path)
        elif not exist_ok:
            raise FSFileExistsError(f"{fs_path} exists already.")

    def _absolute(self, fs_path: str) -> str:
        return posixpath.normpath(fs_path)

    def _move(self, source: str, target: str, overwrite: bool) -> None:
        if not self.is_exist(source):
            raise FSFileNotExistsError(f"Cannot move {source}: it does not exist.")
        if self.is_exist(target):
            if not overwrite:
                raise FSFileExistsError(f"Cannot move {source} to {target}: that exists already.")
            here, there = PurePosixPath(self._absolute(source)), PurePosixPath(self._absolute(target))
            if here.is_relative_to(there) or there.is_relative_to(here):
                raise FSFileExistsError(f"Cannot move {source} to {target}: one is, or holds, the other.")
            self.delete(target)
        self.rename(source, target)

    def mv(self, fs_src_path: str, fs_dst_path: str, overwrite: bool = False, test_exists: bool = True) -> None:
        """Move a file or folder to a path that is free, or with `overwrite` to any. Both ends are always tested."""
        self._move(fs_src_path, fs_dst_path, overwrite)


class LocalFS(FS):
    """This machine's files."""

    def ls_dir(self, fs_path: str) -> Listing:
        entries = sorted(Path(fs_path).iterdir()) if self.is_dir(fs_path) else []
        return [each.name for each in entries if each.is_dir()], [each.name for each in entries if not each.is_dir()]

    def is_exist(self, fs_path: str) -> bool:
        return os.path.exists(fs_path)

    def is_dir(self, fs_path: str) -> bool:
        return os.path.isdir(fs_path)

    def mkdirs(self, fs_path: str) -> None:
        if self.is_file(fs_path):
            raise FSFileExistsError(f"Cannot make the folder {fs_path}: it is a file.")
        os.makedirs(fs_path, exist_ok=True)

    def delete(self, fs_path: str) -> None:
        if self.is_dir(fs_path) and not os.path.islink(fs_path):
            shutil.rmtree(fs_path)
        else:
            Path(fs_path).unlink(missing_ok=True)

    def rename(self, fs_src_path: str, fs_dst_path: str) -> None:
        os.rename(fs_src_path, fs_dst_path)

    def mv(self, src_path: str, dst_path: str, overwrite: bool = False, test_exists: bool = False) -> None:
        self._move(src_path, dst_path, overwrite)

    def upload(self, local_path: str, fs_path: str) -> None:
        (shutil.copytree if self.is_dir(local_path) else shutil.copy)(local_path, fs_path)

    def download(self, fs_path: str, local_path: str) -> None:
        self.upload(fs_path, local_path)

    def cat(self, fs_path: str) -> str:
        return Path(fs_path).read_text("utf-8").rstrip("\n") if self.is_file(fs_path) else ""

    def _create(self, fs_path: str) -> None:
        Path(fs_path).touch()

    def _absolute(self, fs_path: str) -> str:
        path = Path(os.path.abspath(fs_path))
        return (path.parent.resolve() / path.name).as_posix()

    def need_upload_download(self) -> bool:
        return False


class UrlFS(FS):
    """Whatever fsspec reaches. Object stores write one file atomically, but cannot rename a folder so.

    fsspec's `rm`, `mv`, `get` and `put` take paths as patterns, so only its calls for single files are used.
    """

    def __init__(self, filesystem: Any) -> None:
        self._fs = filesystem

    @property
    def _fresh(self) -> Any:
        self._fs.invalidate_cache()  # Another job may have changed anything.
        return self._fs

    def _entries(self, fs_path: str) -> list[tuple[str, bool]]:
        """Each name and whether it is a folder's. The key `folder/`, with which consoles mark one, has the name ""."""
        own = fs_path.rstrip("/")
        found = []
        for entry in self._fresh.ls(fs_path, detail=True) if self.is_dir(fs_path) else []:
            path = entry["name"].rstrip("/")
            is_dir = entry["type"] == "directory" or entry["name"].endswith("/")
            found.append(("" if path == own else posixpath.basename(path), is_dir))
        return sorted({each for each in found if each[0] not in (".", "..")})

    def ls_dir(self, fs_path: str) -> Listing:
        named = [each for each in self._entries(fs_path) if each[0]]
        return [name for name, is_dir in named if is_dir], [name for name, is_dir in named if not is_dir]

    def _type(self, fs_path: str) -> str | None:
        """fsspec's own `exists` and `isdir` say no when the server cannot be reached, which would restart a job."""
        try:
            return str(self._fresh.info(fs_path)["type"])
        except FileNotFoundError:
            return None

    def is_exist(self, fs_path: str) -> bool:
        return self._type(fs_path) is not None

    def is_dir(self, fs_path: str) -> bool:
        return self._type(fs_path) == "directory"

    def mkdirs(self, fs_path: str) -> None:
        """On an object store, fsspec would make the bucket too, though its name is more likely mistyped."""
        if bucket := fs_path.partition("/")[0]:
            try:
                if not self.is_exist(bucket):
                    raise NotFound(f"There is no bucket {bucket!r} to hold {fs_path}.", hint="Make it first.")
            except PermissionError:  # It exists, and these credentials reach only a part of it.
                return
        self._fs.makedirs(fs_path, exist_ok=True)

    def delete(self, fs_path: str) -> None:
        kind = self._type(fs_path)
        if kind not in (None, "directory"):
            self._fs.rm_file(fs_path)
        for name, is_dir in self._entries(fs_path) if kind == "directory" else ():
            if name and is_dir:
                self.delete(f"{fs_path}/{name}")
            else:
                with contextlib.suppress(FileNotFoundError):
                    self._fs.rm_file(f"{fs_path}/{name}")
        if kind == "directory" and self.is_dir(fs_path):  # On an object store it has gone with its last key.
            self._fs.rmdir(fs_path)

    def upload(self, local_path: str, fs_path: str) -> None:
        """A folder's files go in the order of their names."""
        if not os.path.isdir(local_path):
            self._fs.put_file(local_path, fs_path)
            return
        self.mkdirs(fs_path)
        for name in sorted(os.listdir(local_path)):
            self.upload(os.path.join(local_path, name), f"{fs_path}/{name}")

    def download(self, fs_path: str, local_path: str) -> None:
        if not self.is_dir(fs_path):
            self._fs.get_file(fs_path, local_path)
            return
        os.makedirs(local_path, exist_ok=True)
        for name in (name for names in self.ls_dir(fs_path) for name in names):
            self.download(f"{fs_path}/{name}", os.path.join(local_path, name))

    def _create(self, fs_path: str) -> None:
        self._fs.touch(fs_path)


def at(location: str) -> tuple[FS, str]:
    """The file system of a folder or URL, and the path within it."""
    if "://" not in location or location.startswith("file://"):
        return LocalFS(), os.path.abspath(os.path.expanduser(location.removeprefix("file://")))
    import fsspec  # Slow to import.

    try:
        filesystem, path = fsspec.core.url_to_fs(location)
    except (ImportError, ValueError) as error:
        raise InvalidArgument(f"Cannot keep checkpoints at a {location.partition(':')[0]}:// URL: {error}") from None
    return UrlFS(filesystem), path.rstrip("/")
