"""A program in either of its two file formats."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from paddlewheel.formats import atomic, program_desc
from paddlewheel.formats.source import Source
from paddlewheel.ir import Program

FORMATS = ("pdmodel", "json")
SUFFIXES = tuple(f".{each}" for each in FORMATS)


def read(source: Source) -> tuple[Program, str, int]:
    """The program, the name of its format, and the version that the file states."""
    program, version = program_desc.read(source)
    return program, "pdmodel", version


def choose(prefix: Path) -> Path | None:
    path = Path(f"{prefix}.pdmodel")
    return path if path.is_file() else None


def stage(transaction: atomic.Transaction, name: str, program: Program, formats: Sequence[str] = FORMATS) -> None:
    transaction.write(name + ".pdmodel", program_desc.dumps(program))
    transaction.remove(name + ".json")
