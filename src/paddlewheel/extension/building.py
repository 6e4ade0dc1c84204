"""Compiling sources into a library, unless the same sources, headers and flags have been compiled before."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from paddlewheel.backend import gpus
from paddlewheel.core import places
from paddlewheel.core.errors import NotFound, PreconditionNotMet
from paddlewheel.extension import bindings

INCLUDE = Path(__file__).resolve().parent / "include"
_OLD_STANDARD = re.compile(r"--?std=(c|gnu)\+\+(98|03|0x|11|1y|14)")
_BINDS = re.compile(rb"^[^/\n]*\bPYBIND11_MODULE\s*\(", re.MULTILINE)


class BuildError(PreconditionNotMet):
    """The compiler or the linker failed."""


@dataclass(frozen=True)
class Recipe:
    sources: Sequence[Path]
    cxx_flags: Sequence[str] = ()
    cuda_flags: Sequence[str] = ()
    link_flags: Sequence[str] = ()
    include_folders: Sequence[Path] = ()
    module: str = ""  # What a PYBIND11_MODULE in the sources is called.


def cuda_home() -> Path | None:
    """The folder of the CUDA toolkit, if there is one."""
    named, compiler = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"), shutil.which("nvcc")
    return Path(named) if named else Path(compiler).resolve().parent.parent if compiler else None


def _cxx() -> list[str]:
    return shlex.split(os.environ.get("CXX") or "c++")


def _plan(recipe: Recipe) -> tuple[list[list[str]], list[str]]:
    """The command that compiles each source, without its outputs, and the flags for linking."""
    for source in recipe.sources:
        if not source.is_file():
            raise NotFound(f"The source file {source} does not exist.")
    cuda_sources = [source for source in recipe.sources if source.suffix == ".cu"]
    shared = ["-O2", "-std=c++17", f"-I{INCLUDE}", *(f"-I{folder}" for folder in recipe.include_folders)]
    link, commands = list(recipe.link_flags), []
    built = [source for source in recipe.sources if source not in cuda_sources or places.gpu_count()]
    if any(_BINDS.search(source.read_bytes()) for source in built):  # pybind11 takes many seconds to compile.
        shared += bindings.compiler_flags(recipe.module)
    if cuda_sources and places.gpu_count():
        if (home := cuda_home()) is None:
            raise BuildError(f"{cuda_sources[0]} needs nvcc, but there is none.", hint="Set CUDA_HOME to the toolkit.")
        shared += ["-DPADDLE_WITH_CUDA", f"-I{home / 'include'}"]
        link += [f"-L{home / 'lib64'}", f"-L{home / 'lib'}", "-lcudart_static", "-ldl", "-lrt"]
        models = sorted({"{}{}".format(*gpus.runtime.get_device_capability(n)) for n in range(places.gpu_count())})
        flags = [f"-gencode=arch=compute_{model},code=sm_{model}" for model in models]
        flags += ["--expt-relaxed-constexpr", "-Xcompiler=-fPIC", *shared, *_current(recipe.cuda_flags)]
        commands += [[str(home / "bin" / "nvcc"), *flags, "-c", str(source)] for source in cuda_sources]
    flags = ["-fPIC", *shared, *_current(recipe.cxx_flags)]
    commands += [[*_cxx(), *flags, "-c", str(source)] for source in recipe.sources if source not in cuda_sources]
    if not commands:
        raise BuildError(f"There is nothing to compile in {list(map(str, recipe.sources))}: .cu files need a GPU.")
    # Functions that only a CUDA file defines stay unbound, whether that file is skipped or not listed.
    link += ["-Wl,-undefined,dynamic_lookup"] if sys.platform == "darwin" else ["-Wl,-Bsymbolic", "-Wl,-z,lazy"]
    return commands, ["-shared", "-pthread", *(flag for flag in recipe.cxx_flags if flag.startswith("-f")), *link]


def _current(flags: Iterable[str]) -> list[str]:
    """The header needs C++17, which also compiles what was written for older standards."""
    return [flag for flag in flags if not _OLD_STANDARD.fullmatch(flag)]


def _run(command: list[str], verbose: bool) -> None:
    if verbose:
        print(shlex.join(command), flush=True)
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    except FileNotFoundError:
        raise BuildError(
            f"Custom operators need a C++17 compiler, but {command[0]!r} was not found.",
            hint="Install g++ or clang++, or name one in the environment variable CXX.",
        ) from None
    if done.returncode:
        raise BuildError(f"This command failed:\n{shlex.join(command)}\n\n{done.stdout}")
    if verbose:
        print(done.stdout, end="")


def _dependencies(rule: Path) -> list[str]:
    """The files that a compiler's make rule lists."""
    words = re.findall(r"(?:\\.|\S)+", os.fsdecode(rule.read_bytes()).replace("\\\n", " ").partition(": ")[2])
    return [os.path.abspath(re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")) for word in words]


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:16]


def _named_by_content(folder: Path, name: str, files: Iterable[str]) -> Path:
    """A library's name follows from what went into it, so a process never takes a new one for one it has loaded."""
    return folder / f"{name}-{_digest(Path(file).read_bytes() for file in files)}.so"


def build(name: str, recipe: Recipe, root: Path, verbose: bool = False) -> Path:
    """The library for this recipe, somewhere under `root`. Several processes may ask for it at once."""
    commands, link_flags = _plan(recipe)
    relative = any(re.match(r"-[IL][^/]|-[IL]$|-isystem|-include", word) for word in [*recipe.cxx_flags, *link_flags])
    folder = root / name / _digest([json.dumps([commands, link_flags, relative and os.getcwd()]).encode()])
    folder.mkdir(parents=True, exist_ok=True)
    listing = folder / "inputs.json"
    with FileLock(folder / "lock"):
        try:
            library = _named_by_content(folder, name, json.loads(listing.read_bytes()))
            if library.is_file():
                return library
        except (OSError, ValueError):  # There was no build yet, or one of its headers has gone.
            pass
        with tempfile.TemporaryDirectory(dir=folder) as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = [Path(scratch, f"{number}.o") for number in range(len(commands))]
            outputs = (["-o", str(each), "-MMD", "-MF", f"{each}.d"] for each in objects)
            list(pool.map(lambda command, more: _run(command + more, verbose), commands, outputs))
            linked = Path(scratch, "library.so")
            _run([*_cxx(), *map(str, objects), *link_flags, "-o", str(linked)], verbose)
            files = sorted({file for each in objects for file in _dependencies(Path(f"{each}.d"))})
            listing.write_text(json.dumps(files))
            return linked.replace(_named_by_content(folder, name, files))
