"""`paddlewheel check`. It parses a project's code and never runs any of it."""

from __future__ import annotations

import argparse
import contextlib
import gc
import importlib.machinery
import json
import os
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import paddlewheel
from paddlewheel.cli.terminal import printable
from paddlewheel.core.errors import NotFound

if TYPE_CHECKING:
    from paddlewheel.cli.checking.report import Report

_FRAMES = 20_000  # A walk is as deep as the project's chain of imports, several times over.
_OBJECTS = 500_000  # Between collections, each of which would go through all the syntax trees in vain.


def _imported_paddle(root: Path) -> dict[str, Any]:
    """What `import paddle` finds for a script in `root`, under plain `python`."""
    spec = importlib.machinery.PathFinder.find_spec("paddle", [str(root if root.is_dir() else root.parent), *sys.path])
    folder = None if spec is None or spec.origin is None else Path(spec.origin).resolve().parent
    return {"path": folder and str(folder), "is_ours": folder == Path(paddlewheel.api_folder(), "paddle").resolve()}


def _check(path: Path, option: str | None) -> Report:
    # These import `paddle`, which has to be ours by now.
    from paddlewheel.cli.checking import folders, release, scripts

    chosen = None
    if option or os.environ.get("PADDLEWHEEL_AS"):
        reason = "--as says so" if option else "PADDLEWHEEL_AS says so"
        chosen = release.Verdict(option or os.environ["PADDLEWHEEL_AS"], reason)
    if path.is_dir() or folders.is_model(path) or path.suffix.lower() == ".txt":
        return folders.check_folder(path, chosen)
    return scripts.check_script(path, chosen, {})


def main(options: argparse.Namespace) -> int:
    path = Path(os.path.abspath(options.path))
    if not path.exists():
        raise NotFound(f"There is no file or folder {options.path}.")
    imported = _imported_paddle(path)
    paddlewheel.prefer_our_paddle()
    with contextlib.ExitStack() as stack:
        stack.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        sys.setrecursionlimit(_FRAMES)
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_OBJECTS)
        stack.enter_context(warnings.catch_warnings(action="ignore"))  # Of escape sequences and deprecated names.
        report = _check(path, options.release)
    if options.json:
        print(json.dumps({**report.as_json(), "paddle": imported}, indent=2))
    else:
        whose = "Paddlewheel's" if imported["is_ours"] else "not Paddlewheel's, so use `paddlewheel run`"
        lines = [*report.problems(), f"`import paddle` finds {imported['path'] or 'nothing'}: {whose}."]
        print(*map(printable, [*lines, report.last_line()]), sep="\n")
    return int(report.fails)
