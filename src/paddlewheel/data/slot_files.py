"""Reading slot files in blocks, directly or through the user's shell command."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

import paddlewheel
from paddlewheel.core.errors import InvalidArgument, NotFound, PreconditionNotMet, Unimplemented
from paddlewheel.data import slots
from paddlewheel.data.slots import Records, Slot

_BLOCK = 2**20
_PYTHONS = 'python() { "$PADDLEWHEEL_PYTHON" "$@"; }; python3() { python "$@"; }; export -f python python3; '


def require_files(paths: Sequence[str]) -> None:
    for path in paths:
        if path.startswith(("hdfs:", "afs:")):
            raise Unimplemented(f"{path} is on a cluster's file system.", "Copy it to this machine, or mount it.")
        if not os.path.exists(path) or os.path.isdir(path):
            raise NotFound(f"The dataset's file list has {path!r}, which is not a file.")


def _blocks(stream: Any) -> Iterator[bytes]:
    while block := stream.read(_BLOCK) + stream.readline():
        yield block


def _pour(source: Any, pipe: Any) -> None:
    with contextlib.suppress(BrokenPipeError), pipe:  # A command need not read all its input.
        shutil.copyfileobj(source, pipe)


@dataclass(frozen=True)
class Reader:
    """`skipped` names the fields before the slots, and `environment` adds variables for the command."""

    slots: Sequence[Slot]
    skipped: Sequence[str]
    command: str
    environment: Mapping[str, str]

    def read(self, path: str) -> Iterator[Records]:
        is_plain = self.command.strip() in ("", "cat")
        source, first = path if is_plain else f"The output of {self.command!r} for {path}", 1

        def where(index: int) -> str:
            return f"{source}, line {first + index}"

        try:
            with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
                for block in _blocks(file) if is_plain else self._piped(file, path):
                    text = block.removeprefix(codecs.BOM_UTF8)
                    if b"\r" in text:
                        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                    yield slots.parse(text, self.slots, self.skipped, where)
                    first += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InvalidArgument(f"{path} is not a whole gzip file: {error}") from None

    def _piped(self, file: Any, path: str) -> Generator[bytes]:
        """The file is the command's standard input, so its name never reaches the shell."""
        environment = {
            "PYTHONHASHSEED": "0",  # Generators make ids with `hash`, and each file has a process of its own.
            **os.environ,
            **self.environment,
            "PADDLEWHEEL_PYTHON": sys.executable,
            "PYTHONPATH": os.pathsep.join(filter(None, [paddlewheel.api_folder(), os.environ.get("PYTHONPATH")])),
        }
        if (bash := shutil.which("bash")) is None:
            raise PreconditionNotMet(f"The pipe command {self.command!r} needs bash, which is not on the path.")
        is_packed = isinstance(file, gzip.GzipFile)
        with tempfile.TemporaryFile() as errors, ThreadPoolExecutor(1) as pool:
            process: Any = subprocess.Popen(
                [bash, "-o", "pipefail", "-c", _PYTHONS + self.command],
                stdin=subprocess.PIPE if is_packed else file,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=environment,
            )
            pouring = pool.submit(_pour, file, process.stdin) if is_packed else None
            try:
                last = b""
                for block in _blocks(process.stdout):
                    if len(block) < _BLOCK or not block.endswith(b"\n"):
                        last = block  # A failure explains a broken last line, so that comes first.
                    else:
                        yield block
                status = process.wait()
                if pouring:
                    pouring.result()
                errors.seek(0)
                said = errors.read().decode(errors="replace")
                if status not in (0, 128 + signal.SIGPIPE):  # `head` ends what comes before it in that way.
                    raise PreconditionNotMet(
                        f"The pipe command {self.command!r} failed on {path} with status {status}:\n{said[-4000:]}"
                    )
                sys.stderr.write(said)
                yield last
            finally:
                process.stdout.close()
                process.kill()
                process.wait()
