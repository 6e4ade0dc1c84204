"""HDFS, through the `hadoop` program."""

from __future__ import annotations

import concurrent.futures
import math
import os
import posixpath
import re
import secrets
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from paddlewheel.checkpoint.filesystems import (
    FS,
    FSFileExistsError,
    FSFileNotExistsError,
    FSShellCmdAborted,
    FSTimeOut,
    Listing,
    LocalFS,
)
from paddlewheel.core.errors import NotFound

_COPIES = ("-put", "-get", "-cat")
_LOG_RECORD = re.compile(r"^[\d/:,. -]*(TRACE|DEBUG|INFO|WARN)\b", re.MULTILINE)
_OWN_ERROR = re.compile(r"^(-?test:|Error\b|ERROR:|Exception in thread)", re.MULTILINE)


def _argument(path: Any) -> str:
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text


def _says_no(done: subprocess.CompletedProcess[str]) -> bool:
    """`-test` ends with 1 for no, but also when Java does not start or the cluster cannot be reached.

    An exception in the log is no failure: the client notes there that it went on to another name node.
    """
    unlogged = _LOG_RECORD.split(done.stderr)[0]
    complains = "Exception" in unlogged or _OWN_ERROR.search(f"{done.stdout}\n{done.stderr}")
    return done.returncode == 1 and (
        not complains or re.search(r"^test: .*No such file", done.stderr, re.M) is not None
    )


class HDFSClient(FS):
    """Runs `<hadoop_home>/bin/hadoop fs`, with each of `configs` as a `-D` option.

    A command that fails is tried again every `sleep_inter` milliseconds, for up to `time_out` milliseconds in all.
    A copy takes as long as it needs, and its time counts from its first failure.
    """

    def __init__(
        self,
        hadoop_home: str,
        configs: Mapping[str, Any] | None,
        time_out: int = 5 * 60 * 1000,
        sleep_inter: int = 1000,
    ) -> None:
        settings = [f"-D{key}={value}" for key, value in (configs or {}).items()]
        self._command = [os.path.join(hadoop_home, "bin", "hadoop"), "fs", *settings]
        self._time_out, self._sleep_inter = time_out, sleep_inter

    def _run(self, verb: str, *paths: str, settled: Callable[[], bool] = lambda: False) -> str | None:
        """What the command printed, or None for a `-test` that says no.

        `settled` runs after a failure: it clears up, and says whether the command took effect after all.
        """
        arguments = [*verb.split(), *map(_argument, paths)]
        shown, copies = " ".join(["hadoop fs", *arguments]), verb in _COPIES
        deadline = math.inf if copies else time.monotonic() + self._time_out / 1000
        problem = "it did not end"
        while (left := deadline - time.monotonic()) > 0:
            try:
                done = subprocess.run(
                    [*self._command, *arguments], stdin=subprocess.DEVNULL, capture_output=True,
                    timeout=None if copies else left, encoding="utf-8", errors="surrogateescape", check=False,
                )  # fmt: skip
            except subprocess.TimeoutExpired:
                break
            except (FileNotFoundError, PermissionError):
                raise NotFound(f"There is no program to run at {self._command[0]}. Is `hadoop_home` right?") from None
            if done.returncode == 0:
                return done.stdout
            if done.returncode < 0 or done.returncode == 134:
                raise FSShellCmdAborted(f"`{shown}` was killed (status {done.returncode}).")
            if verb.startswith("-test") and _says_no(done):
                return None
            if settled():
                return ""
            deadline = min(deadline, time.monotonic() + self._time_out / 1000)
            problem = f"status {done.returncode}: {done.stderr.strip()[-500:]}"
            time.sleep(max(min(self._sleep_inter / 1000, deadline - time.monotonic()), 0))
        raise FSTimeOut(f"`{shown}` did not succeed within {self._time_out} ms ({problem}).")

    def _entries(self, fs_path: str) -> list[list[str]]:
        lines = (self._run("-ls", fs_path) or "").splitlines() if self.is_exist(fs_path) else []
        return [columns for columns in (line.split(None, 7) for line in lines) if columns[7:] and columns[4].isdigit()]

    def ls_dir(self, fs_path: str) -> Listing:
        named = [(posixpath.basename(columns[7]), columns[0].startswith("d")) for columns in self._entries(fs_path)]
        return [name for name, is_dir in named if is_dir], [name for name, is_dir in named if not is_dir]

    def list_files_info(self, path_list: Iterable[str]) -> list[dict[str, Any]]:
        """The "path" and "size" of each file at or in these paths."""
        entries = (columns for path in path_list for columns in self._entries(path))
        return [{"path": columns[7], "size": int(columns[4])} for columns in entries if columns[0][0] != "d"]

    def is_exist(self, fs_path: str) -> bool:
        return self._run("-test -e", fs_path) is not None

    def is_dir(self, fs_path: str) -> bool:
        return self._run("-test -d", fs_path) is not None

    def mkdirs(self, fs_path: str) -> None:
        if not self.is_exist(fs_path):
            self._run("-mkdir -p", fs_path)

    def delete(self, fs_path: str) -> None:
        if self.is_exist(fs_path):
            self._run("-rmr" if self.is_dir(fs_path) else "-rm", fs_path, settled=lambda: not self.is_exist(fs_path))

    def rename(self, fs_src_path: str, fs_dst_path: str) -> None:
        def moved() -> bool:
            return not self.is_exist(fs_src_path) and self.is_exist(fs_dst_path)

        self._run("-mv", fs_src_path, fs_dst_path, settled=moved)

    def cat(self, fs_path: str) -> str:
        return (self._run("-cat", fs_path) or "").rstrip("\n") if self.is_file(fs_path) else ""

    def _create(self, fs_path: str) -> None:
        self._run("-touchz", fs_path)

    def _copy(self, verb: str, source: str, target: str, into: FS, overwrite: bool) -> None:
        """Copy to exactly `target`. What is there stays until the copy is whole."""
        replaces = into.is_exist(target)
        if replaces and not overwrite:
            raise FSFileExistsError(f"Cannot copy {source} to {target}: that exists already.")
        draft = f"{target.rstrip('/')}.{secrets.token_hex(4)}.tmp" if replaces else target

        def clear() -> bool:
            into.delete(draft)
            return False

        self._run(verb, source, draft, settled=clear)
        if replaces:
            into._move(draft, target, overwrite=True)

    def _transfer(
        self, verb: str, ends: tuple[FS, FS], source: str, target: str, workers: int, overwrite: bool
    ) -> None:
        (origin, into), source, target = ends, os.fspath(source), os.fspath(target)
        if not origin.is_exist(source):
            raise FSFileNotExistsError(f"Cannot copy {source}: it does not exist.")
        if not into.is_dir(target):
            pairs = [(source, target)]
        elif origin.is_dir(source):
            pairs = [(f"{source}/{name}", f"{target}/{name}") for names in origin.ls_dir(source) for name in names]
        else:
            pairs = [(source, f"{target}/{os.path.basename(source)}")]
        with concurrent.futures.ThreadPoolExecutor(max(workers, 1)) as pool:
            list(pool.map(lambda pair: self._copy(verb, pair[0], pair[1], into, overwrite), pairs))

    def upload(self, local_path: str, fs_path: str, multi_processes: int = 5, overwrite: bool = False) -> None:
        """Copy a file or folder to a new path. Into a folder that exists, a file or a folder's contents are added."""
        self._transfer("-put", (LocalFS(), self), local_path, fs_path, multi_processes, overwrite)

    def download(self, fs_path: str, local_path: str, multi_processes: int = 5, overwrite: bool = False) -> None:
        """`upload`, the other way."""
        self._transfer("-get", (self, LocalFS()), fs_path, local_path, multi_processes, overwrite)

    def upload_dir(self, local_dir: str, dest_dir: str, overwrite: bool = False) -> None:
        """Copy a folder, under its own name, into `dest_dir`."""
        if not os.path.isdir(local_dir):
            raise FSFileNotExistsError(f"Cannot copy {local_dir}: there is no such folder.")
        self.mkdirs(dest_dir)
        self._copy("-put", local_dir, f"{dest_dir}/{os.path.basename(os.path.abspath(local_dir))}", self, overwrite)
