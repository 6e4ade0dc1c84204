"""The command that runs a script: from which folder, and with what on the path."""

from __future__ import annotations

import ast
import dataclasses
import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from paddlewheel.cli.checking import modules, sources
from paddlewheel.cli.checking.findings import merge, shown
from paddlewheel.cli.checking.tracing import Trace

_ROOT_SIGNS = ("setup.py", "pyproject.toml", "requirements.txt", "LICENSE")
_HEIGHT_WITHOUT_GIT = 3


@dataclasses.dataclass(frozen=True)
class Invocation:
    script: Path
    folder: Path
    path: tuple[Path, ...] = ()  # To put before the user's own PYTHONPATH.
    module: str | None = None  # For `-m`.
    variables: tuple[tuple[str, str], ...] = ()

    def trace(self, parsed: dict[Path, sources.Source], release: str | None = None) -> Trace:
        """What runs for certain. Functions that nothing is known to call are left."""
        path = [self.folder if self.module else self.script.parent, *self.path, *modules.user_path()]
        trace = Trace([*path, *modules.installed_path()], parsed, self.folder, release, dict(self.variables))
        if self.module:
            trace.import_module(self.module.rpartition(".")[0], ast.Pass())
        merge(trace.findings, trace.load(self.module or "__main__", modules.Found(self.script), "__main__").findings)
        return trace

    def arguments(self, release: str) -> list[str]:
        script = os.path.relpath(self.script, self.folder)
        target = ["-m", self.module] if self.module else [_not_an_option(script)]
        if self.script.suffix.lower() == ".ipynb":
            # A notebook names a kernel of the machine that saved it, such as AI Studio's `py35-paddle1.2.0`.
            kernel = "--ExecutePreprocessor.kernel_name=python3"
            target = ["-m", "nbconvert", "--to", "notebook", "--execute", kernel, *target]
        return ["paddlewheel", "run", "--as", release, *target]

    def environment(self) -> dict[str, str]:
        """The variables to set. A relative entry of PYTHONPATH would mean another folder after `cd`."""
        entries = [*self.path, *modules.user_path()]
        is_moved = self.folder != Path.cwd() and not all(
            os.path.isabs(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry
        )
        path = {"PYTHONPATH": os.pathsep.join(map(str, entries))} if self.path or is_moved else {}
        return {**path, **dict(self.variables)}

    def command(self, release: str) -> str:
        """For a POSIX shell, or for cmd.exe on Windows."""
        join = shlex.join if os.name == "posix" else subprocess.list2cmdline
        steps = [] if self.folder == Path.cwd() else [join(["cd", _not_an_option(shown(self.folder))])]
        if os.name == "posix":
            settings = "".join(f"{name}={shlex.quote(value)} " for name, value in self.environment().items())
            return " && ".join([*steps, settings + join(self.arguments(release))])
        steps += [f'set "{name}={value}"' for name, value in self.environment().items()]
        return " && ".join([*steps, join(self.arguments(release))])


# How many modules it lacks, how many folders it adds to the path, and its turn. The least wins.
_Try = tuple[int, int, int, Invocation]


def _not_an_option(path: str) -> str:
    return os.path.join(os.curdir, path) if path.startswith("-") else path


def folders_of(script: Path) -> list[Path]:
    """From the script's own folder up to the root of its project."""
    above = list(script.parents)
    for height, folder in enumerate(above):
        if (folder / ".git").exists() and folder != Path.home():
            return above[: height + 1]
    roots = [
        height
        for height, folder in enumerate(above)
        if folder == Path.cwd()
        or (height <= _HEIGHT_WITHOUT_GIT and any(os.path.exists(folder / name) for name in _ROOT_SIGNS))
    ]
    return above[: max(roots, default=0) + 1]


def choose(script: Path, parsed: dict[Path, sources.Source]) -> Invocation:
    """The way to start the script under which it finds most of its modules, and of the files that it names."""
    folders = folders_of(script)
    start = Invocation(script, script.parent)
    if script.suffix.lower() == ".ipynb":
        return _with_path(start, folders, parsed)[0]
    trace = start.trace(parsed)
    if any(each.subject == "." and each.place.file == script and sure for each, sure in trace.findings.items()):
        return _as_module(script, folders, parsed)
    tries: list[_Try] = []
    for folder in _likeliest_first(script, folders, trace):
        invocation, trace = _with_path(Invocation(script, folder), folders, parsed)
        tries.append((len(_lacking(trace)), len(invocation.path), len(tries), invocation))
        if not trace.reads_folder or tries[-1][:2] == (0, 0):
            break
    best = min(tries)[-1]
    is_free = not (_is_chosen(best.folder, folders) or trace.reads_folder or _named_files(best.folder, trace))
    if is_free and best.path and best.path[0] in folders:
        return dataclasses.replace(best, folder=best.path[0])
    return best


def _as_module(script: Path, folders: list[Path], parsed: dict[Path, sources.Source]) -> Invocation:
    """A script with relative imports runs only as a part of its package."""
    tries: list[_Try] = []
    for folder in [*folders[1:], folders[-1].parent]:
        module = ".".join(script.relative_to(folder).with_suffix("").parts)
        invocation, trace = _with_path(Invocation(script, folder, module=module), folders, parsed)
        tries.append((len(_lacking(trace)), len(invocation.path), len(tries), invocation))
        if tries[-1][:2] == (0, 0):
            break
    return min(tries)[-1]


def _lacking(trace: Trace) -> set[str]:
    return {each.subject for each in trace.findings if each.kind == "module"}


def _with_path(start: Invocation, folders: list[Path], parsed: dict[Path, sources.Source]) -> tuple[Invocation, Trace]:
    """With those folders of the project on the path that have the modules which the script would miss."""
    root = folders[-1]
    while True:
        trace = start.trace(parsed)
        found = (
            _best_home(name, start, [*folders, root / "src", *([root.parent] if name == root.name else [])], parsed)
            for name in sorted(_lacking(trace))
            if "." not in name
        )
        homes = next(([home] for home in found if home), [])
        variables = tuple((name, "paddle") for name in sorted(trace.backend_variables) if name.isidentifier())
        if not homes and set(variables) <= set(start.variables):
            return start, trace
        start = dataclasses.replace(start, path=(*start.path, *homes), variables=(*{*start.variables, *variables},))


def _best_home(name: str, start: Invocation, folders: list[Path], parsed: dict[Path, sources.Source]) -> Path | None:
    """Of the folders that have a module of this name, the first whose module lacks the fewest parts."""

    def parts_lacking(home: Path) -> int:
        trace = dataclasses.replace(start, path=(*start.path, home)).trace(parsed)
        return sum(each.startswith(f"{name}.") for each in _lacking(trace))

    homes = [home for home in folders if home not in start.path and _has_code(modules.find(name, [home]))]
    return min(homes, key=parts_lacking) if len(homes) > 1 else next(iter(homes), None)


def _has_code(found: modules.Found | None) -> bool:
    return found is not None and (found.file is not None or any(found.folders[0].rglob("*.py")))


def _named_files(folder: Path, trace: Trace) -> int:
    return sum(os.path.exists(folder / path) for path in trace.relative_paths)


def _is_chosen(folder: Path, folders: list[Path]) -> bool:
    """Whether the user went there from the project's root, and so gives arguments that are relative to it."""
    return folder == Path.cwd() and folders[-1] in folder.parents


def _likeliest_first(script: Path, folders: list[Path], trace: Trace) -> list[Path]:
    def signs(folder: Path) -> tuple[bool, bool, int, bool, bool]:
        typed = re.compile(rf"python[\d.]* (.* )?(\./)?{re.escape(script.relative_to(folder).as_posix())}\b")
        # A tool that is apart from the packages and configurations that it works on is run from beside those.
        has_package = any(
            file.is_relative_to(folder) and not file.is_relative_to(script.parent) for file in trace.files
        )
        is_home = (folder / "configs").is_dir() or (has_package and not trace.reads_folder)
        is_typed = any(map(typed.search, _instructions(folder)))
        files, is_chosen = _named_files(folder, trace), _is_chosen(folder, folders)
        return is_chosen and files > 0, is_typed, files, is_chosen, is_home

    here = Path.cwd()
    chosen = [here] if _is_chosen(here, folders) and here not in folders else []
    return chosen + (sorted(folders, key=signs, reverse=True) if len(folders) > 1 else folders)


def _instructions(folder: Path) -> Iterator[str]:
    for file in (*folder.glob("README*"), *folder.glob("*.sh")):
        if os.path.isfile(file) and os.access(file, os.R_OK):
            yield file.read_text("utf-8", "replace")
