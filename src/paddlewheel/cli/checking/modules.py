"""Finding the file of a module as Python does, without importing anything."""

from __future__ import annotations

import functools
import glob
import os
import sys
from collections.abc import Iterable
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder
from pathlib import Path
from typing import NamedTuple

from paddlewheel.cli.checking.findings import shown

_COMPILED = (".pyx", ".cpp", ".cc", ".cu", ".c", ".so", ".pyd")


class Found(NamedTuple):
    """A namespace package has no file, and a plain module no folders."""

    file: Path | None
    folders: tuple[Path, ...] = ()


def find(name: str, folders: Iterable[Path]) -> Found | None:
    """The module of this undotted name in the first folder that has it."""
    portions = []
    for folder in folders:
        package = folder / name
        is_folder = os.path.isdir(package)
        for stem in (package / "__init__", package)[not is_folder :]:
            for suffix in (*EXTENSION_SUFFIXES, ".py", ".pyc"):
                if os.path.isfile(file := f"{stem}{suffix}"):
                    return Found(Path(file), () if stem is package else (package,))
        if is_folder:
            portions.append(package)
    return Found(None, tuple(portions)) if portions else None


def is_served_by_a_finder(name: str) -> bool:
    """Whether Python has a module that lies in no folder of the path, as an editable installation's does."""
    finders = (finder for finder in sys.meta_path if finder is not PathFinder and hasattr(finder, "find_spec"))
    return any(finder.find_spec(name, None) for finder in finders)


def user_path() -> list[Path]:
    return [Path(os.path.abspath(entry)) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]


def installed_path() -> list[Path]:
    """The folders that every script of this interpreter has on its path."""
    own = {Path.cwd(), Path(sys.argv[0]).absolute().parent, *user_path()}
    return [folder for entry in sys.path if (folder := Path(os.path.abspath(entry))) not in own]


@functools.cache
def holds_libraries(folder: Path) -> bool:
    """Whether pip installed into it. What it holds is then not the project's own."""
    return any(folder.glob("*.dist-info"))


def why_not_built(name: str, folders: Iterable[Path]) -> str | None:
    """The message for a missing module that has the sources of an extension, or a build for another Python."""
    for folder in folders:
        for file in sorted(folder.glob(f"{glob.escape(name.rpartition('.')[2])}.*")):
            if file.suffix in _COMPILED:
                return f"{name} is a compiled extension that is not built for this Python (there is {shown(file)})"
    return None
