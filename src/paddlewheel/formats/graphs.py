"""A program in either of its two file formats."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path

from paddlewheel.core.errors import EnforceNotMet, InvalidArgument, Unimplemented
from paddlewheel.formats import atomic, program_desc
from paddlewheel.formats.pir import encoding, reading, writing
from paddlewheel.formats.source import JSON, Source, opened
from paddlewheel.ir import Program

FORMATS = ("pdmodel", "json")
SUFFIXES = tuple(f".{each}" for each in FORMATS)


def read(source: Source) -> tuple[Program, str, int]:
    """The program, the name of its format, and the version that the file states."""
    if source.kind is JSON or (source.kind is None and source.name.endswith(".json")):
        program, version = reading.read(source)
        return program, "json", version
    program, version = program_desc.read(source)
    return program, "pdmodel", version


def _head(path: Path) -> bytes:
    with opened(path) as source:
        return source.head


def is_pir(path: Path) -> bool:
    """Whether a file holds a PIR program. Other JSON files often lie beside models."""
    return path.is_file() and encoding.starts_program(_head(path))


def choose(prefix: Path) -> Path | None:
    """The graph file of a prefix. Of two from one save it is the `.pdmodel`, and otherwise the newer one."""
    desc, pir = (Path(f"{prefix}{suffix}") for suffix in SUFFIXES)
    if not desc.is_file():
        return pir if pir.is_file() else None
    if not is_pir(pir):
        return desc
    twin = encoding.twin_of(_head(pir))
    together = twin is not None and twin == program_desc.checksum_of(_head(desc))
    return desc if together or desc.stat().st_mtime_ns >= pir.stat().st_mtime_ns else pir


def stage(transaction: atomic.Transaction, name: str, program: Program, formats: Sequence[str] = FORMATS) -> None:
    """Add the graph to a save in these formats, and drop an older one in any other.

    Where both are asked for and the program has no PIR form, there is a warning and only a `.pdmodel`.
    """
    if not formats or not set(formats) <= set(FORMATS):
        raise InvalidArgument(f"The formats of a graph are {FORMATS}, but got {formats!r}.")
    desc = program_desc.dumps(program) if "pdmodel" in formats else None
    pir = None
    if "json" in formats:
        try:
            pir = writing.dumps(program, None if desc is None else program_desc.checksum_of(desc))
        except EnforceNotMet as error:
            if desc is None:
                raise Unimplemented(f"Cannot write {name}.json: {error}.") from None
            warnings.warn(f"Only {name}.pdmodel is written, and no {name}.json: {error}.", stacklevel=2)
    if desc is None:
        transaction.remove(name + ".pdmodel")
    else:
        transaction.write(name + ".pdmodel", desc)
    if pir is not None:
        transaction.write(name + ".json", pir)
    elif is_pir(transaction.folder / (name + ".json")):
        transaction.remove(name + ".json")
