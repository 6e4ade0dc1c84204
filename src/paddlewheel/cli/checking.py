"""`paddlewheel check`."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import importlib
import importlib.machinery
import inspect
import json
import os
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import paddlewheel
from paddlewheel.cli import scanning
from paddlewheel.cli.terminal import printable
from paddlewheel.core.errors import EnforceNotMet, NotFound
from paddlewheel.formats import graphs
from paddlewheel.formats.model import read_model
from paddlewheel.schema import registry

_SINCE_2 = re.compile(r"paddle\.(nn|static|io|optimizer|vision|jit|inference|to_tensor|(en|dis)able_static|Model)\b")
_SINCE_3 = re.compile(r"paddle\.(pir|pir_utils|base\.libpaddle\.pir|tensorrt|compat\.\w*torch\w*)\b")
_PIN = re.compile(r"^\s*paddlepaddle(?:[-_]gpu)?\s*(?:==|~=)\s*(\d+)\.(\d+).*", re.MULTILINE | re.IGNORECASE)
# For each kind of evidence, strongest first: the generation, and the release to answer as.
_VERDICTS = {
    "pin 1": ("1.x", "1.8"), "pin 2.4": ("2.x", "2.4"), "pin 2.6": ("2.x", "2.6"), "pin 3": ("3.x", "3.3"),
    "3": ("3.x", "3.3"), "fluid and 2": ("2.x", "2.4"), "fluid": ("1.x", "1.8"), "idiom": ("2.x", "2.4"),
    "2": ("2.x or 3.x", "3.3"),
}  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Finding:
    """`kind` is "name", "op" or "unreadable"."""

    file: str
    cell: int | None
    line: int | None
    kind: str
    message: str

    @property
    def place(self) -> str:
        return self.file + (f", cell {self.cell}" if self.cell else "") + (f":{self.line}" if self.line else "")


@functools.cache
def _lack(path: str) -> str | None:
    """Why a dotted name cannot be used, or None if it can. What follows an ordinary object is not looked at."""
    thing: Any = importlib.import_module("paddle")
    parts = path.split(".")
    for count, part in enumerate(parts[1:], 2):
        if not inspect.ismodule(thing) and not inspect.isclass(thing):
            break
        try:
            thing = getattr(thing, part) if hasattr(thing, part) else importlib.import_module(".".join(parts[:count]))
        except ImportError:
            return f"{'.'.join(parts[:count])} does not exist"
    if getattr(getattr(thing, "__init__", None), "__module__", None) == "paddle._core.unsupported":
        return f"{path} is not available. {thing.__doc__}"
    return None


def _files(root: Path, report: Report) -> Iterator[Path]:
    if not root.is_dir():
        yield root
        return
    for folder, inner, names in os.walk(root, onerror=lambda error: report.unreadable(error.filename, None, error)):
        skipped = (name for name in inner if name.startswith(".") or Path(folder, name, "pyvenv.cfg").exists())
        inner[:] = sorted(set(inner).difference(skipped, ["site-packages", "node_modules"]))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


class Report:
    def __init__(self) -> None:
        self.findings: dict[Finding, None] = {}
        self.evidence: dict[str, str] = {}
        self.checked = 0

    def unreadable(self, file: Any, cell: int | None, error: Exception) -> None:
        reason = getattr(error, "msg", None) or getattr(error, "strerror", None) or str(error)
        line = error.lineno if isinstance(error, SyntaxError | json.JSONDecodeError) else None
        reason = f"it is not JSON: {reason}" if isinstance(error, json.JSONDecodeError) else reason
        self.findings[Finding(str(file), cell, line, "unreadable", f"cannot be read: {reason}")] = None

    def add_file(self, path: Path, named: bool) -> None:
        try:
            if (
                path.suffix == ".pdmodel"
                or path.name == "__model__"
                or (path.suffix == ".json" and graphs.is_pir(path))
            ):
                self._add_model(path)
            elif re.fullmatch(r"requirements.*\.txt", path.name):
                self._add_pins(path)
            elif path.suffix in (".py", ".ipynb") or named:
                self._add_source(path)
            else:
                return
            self.checked += 1
        except (OSError, SyntaxError, ValueError, KeyError, TypeError, RecursionError, EnforceNotMet) as error:
            self.unreadable(path, None, error)

    def _add_model(self, path: Path) -> None:
        for type_, count in read_model(path, check_ops=False, with_parameters=False).unsupported().items():
            message = f"the operator {type_} is not available ({count}x)"
            self.findings[Finding(str(path), None, None, "op", message)] = None

    def _add_pins(self, path: Path) -> None:
        for pin in _PIN.finditer(path.read_text("utf-8-sig")):
            major, minor = int(pin[1]), int(pin[2])
            kind = f"pin {min(major, 3)}" if major != 2 else "pin 2.4" if minor <= 4 else "pin 2.6"
            self.evidence.setdefault(kind, f"{path} asks for {pin[0].strip()}")

    def _add_source(self, path: Path) -> None:
        scanner = scanning.Scanner()
        for cell, source in scanning.cells(path):
            try:
                uses = scanner.scan(scanning.parse(source, cell is not None))
            except SyntaxError as error:
                self.unreadable(path, cell, error)
                continue
            for use in sorted(uses, key=lambda use: use.line):
                self._add_use(use, Finding(str(path), cell, use.line, use.kind, ""))

    def _add_use(self, use: scanning.Use, where: Finding) -> None:
        if use.guarded:
            return
        signs = {
            "idiom": use.kind == "idiom",
            "fluid": use.text.startswith("paddle.fluid"),
            "2": _SINCE_2.match(use.text),
            "3": _SINCE_3.match(use.text),
        }
        for sign in filter(signs.get, signs):
            self.evidence.setdefault(sign, f"{where.place} has {use.text}")
        lack = _lack(use.text) if use.kind == "name" else None
        if use.kind == "op" and registry.find(use.text) is None and use.text not in ("feed", "fetch"):
            lack = f"the operator {use.text} is not available"
        if lack:
            self.findings[dataclasses.replace(where, message=lack)] = None

    def verdict(self) -> tuple[str, str, str]:
        """The generation, the release to answer as, and the reason."""
        evidence = dict(self.evidence)
        if {"fluid", "2"} <= evidence.keys():
            evidence["fluid and 2"] = f"{evidence['fluid']}, and {evidence['2']}"
        kind = next((kind for kind in _VERDICTS if kind in evidence), None)
        return ("unknown", "3.3", "nothing in it tells") if kind is None else (*_VERDICTS[kind], evidence[kind])


def _imported_paddle(root: Path) -> dict[str, Any]:
    """What `import paddle` finds for a script in `root`, under plain `python`."""
    spec = importlib.machinery.PathFinder.find_spec("paddle", [str(root if root.is_dir() else root.parent), *sys.path])
    folder = None if spec is None or spec.origin is None else Path(spec.origin).resolve().parent
    return {"path": folder and str(folder), "is_ours": folder == Path(paddlewheel.api_folder(), "paddle").resolve()}


def main(options: argparse.Namespace) -> int:
    root, report = Path(options.path), Report()
    if not root.exists():
        raise NotFound(f"There is no file or folder {root}.")
    imported = _imported_paddle(root)
    paddlewheel.prefer_our_paddle()
    with warnings.catch_warnings(action="ignore"):  # Of escape sequences in the project's strings.
        for path in _files(root, report):
            report.add_file(path, path is root)
    generation, release, reason = report.verdict()
    if options.json:
        facts = {"files": report.checked, "generation": generation, "as": release, "reason": reason, "paddle": imported}
        print(json.dumps({**facts, "findings": list(map(dataclasses.asdict, report.findings))}, indent=2))
    else:
        whose = "Paddlewheel's" if imported["is_ours"] else "not Paddlewheel's, so use `paddlewheel run`"
        for finding in report.findings:
            print(printable(f"{finding.place}: {finding.message}"))
        print(f"Files checked: {report.checked}. Problems: {len(report.findings)}.")
        print(printable(f"Generation: {generation} ({reason})."))
        print(f"Run it with: paddlewheel run{'' if release == '3.3' else f' --as {release}'} SCRIPT")
        print(f"`import paddle` finds {imported['path'] or 'nothing'}: {whose}.")
    return 1 if report.findings else 0
