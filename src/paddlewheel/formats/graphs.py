"""A program in either of its two file formats."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path

from paddlewheel.core.errors import EnforceNotMet, InvalidArgument, Unimplemented
from paddlewheel.formats import atomic, for_paddle, program_desc, snapshots, streams
from paddlewheel.formats.pir import encoding, reading, writing
from paddlewheel.formats.source import JSON, LFS_POINTER, BadFile, Source, opened
from paddlewheel.ir import Program
from paddlewheel.transforms.exporting.targets import MODERN, PIR

FORMATS = ("pdmodel", "json")
SUFFIXES = tuple(f".{each}" for each in FORMATS)


def kind_of(source: Source) -> str | None:
    """By its content. Where that says nothing, a `.json` is taken at its name, so that its error is about JSON."""
    return source.kind or (JSON if source.name.endswith(".json") else None)


def read(source: Source) -> tuple[Program, str, int]:
    """The program, the name of its format, and the version that the file states."""
    if kind_of(source) is JSON:
        program, version = reading.read(source)
        return program, "json", version
    program, version = program_desc.read(source)
    return program, "pdmodel", version


def _head(path: Path) -> bytes:
    with opened(path) as source:
        return source.head


def is_pir(path: Path) -> bool:
    """Whether a file holds a PIR program. Other JSON files often lie beside models."""
    return snapshots.is_file(path) and encoding.starts_program(_head(path))


def _twin(head: bytes) -> int | None:
    """The checksum of the `.pdmodel` that a `.json` was saved with, unless it has been edited by hand since."""
    return encoding.twin_of(head) if b'"crc32"' in head else None


def paired_checksum(source: Source) -> int | None:
    """What the stamp of the parameters that were saved with this graph says, if they have one."""
    if source.kind is JSON:
        return _twin(source.head)
    return program_desc.checksum_of(source.head) if program_desc.is_paired(source.head) else None


def exists(prefix: Path) -> bool:
    return any(snapshots.is_file(f"{prefix}{suffix}") for suffix in SUFFIXES)


def choose(prefix: Path, preferred: str = "json") -> Path | None:
    """The graph file of a prefix. Of two from different saves it is the one that was saved with the parameters.

    Paddle's files do not say that, so of two of those it is the one in the `preferred` format.
    """
    desc, pir, parameters = (Path(f"{prefix}{suffix}") for suffix in (*SUFFIXES, ".pdiparams"))
    if not snapshots.is_file(desc):
        return pir if snapshots.is_file(pir) else None
    if not is_pir(pir):
        return desc
    checksum, text = program_desc.checksum_of(_head(desc)), _head(pir)
    if checksum is not None and checksum == encoding.twin_of(text):
        return desc if _twin(text) is not None else pir
    is_ours = {desc: checksum is not None, pir: b'"twin"' in text}
    if not any(is_ours.values()):
        return pir if preferred == "json" else desc
    we_saved_last = False  # Since we would have replaced or removed the other graph.
    if snapshots.is_file(parameters):
        with opened(parameters) as source:
            description = streams.next_description(source)
        we_saved_last, stamped = description.HasField("checksum"), {checksum: desc, encoding.twin_of(text): pir}
        if description.stamp.HasField("graph") and description.stamp.graph in stamped:
            return stamped[description.stamp.graph]
    if is_ours[desc] != is_ours[pir]:
        return desc if is_ours[desc] == we_saved_last else pir
    raise BadFile(
        f"{desc} and {pir} come from different saves, and nothing says which belongs to the parameters.",
        hint="Delete the one that is out of date, or give the path of the other.",
    )


def _is_stranger(path: Path) -> bool:
    """Whether a `.json` holds something else than a program, such as labels. A damaged program does not count."""
    return (
        snapshots.is_file(path)
        and not is_pir(path)
        and bool((head := _head(path)).strip(b"\0"))
        and not (head.startswith(LFS_POINTER) or b'{"base_code"'.startswith(head))
    )


def stage(
    transaction: atomic.Transaction, name: str, program: Program, formats: Sequence[str] = FORMATS, paired: bool = False
) -> int | None:
    """Add an export's graph to a save in these formats. Gives the `.pdmodel`'s checksum.

    Where both are asked for and the `.json` cannot be written, there is a warning and only a `.pdmodel`.
    """
    if not formats or not set(formats) <= set(FORMATS):
        raise InvalidArgument(f"The formats of a graph are {FORMATS}, but got {formats!r}.")
    desc, pir, checksum, reason = None, None, None, None
    if "pdmodel" in formats:
        modern = for_paddle.lowered(program, MODERN)
        desc = program_desc.dumps(modern, paired=paired)
        checksum = program_desc.checksum_of(desc)
    if "json" in formats:
        try:
            if _is_stranger(path := transaction.folder / f"{name}.json"):
                raise InvalidArgument(f"{path} exists and is no model, so it is left as it is")
            pir = writing.dumps(for_paddle.lowered(program, PIR), checksum)
            if desc is None:  # Nothing else then holds the program to a reader's limits.
                reading.read(Source.of(pir, "it"))
        except EnforceNotMet as error:
            reason = str(error).removesuffix(".")
            if desc is None:
                raise Unimplemented(f"Cannot write {name}.json: {reason}.") from None
    if pir is None:
        for_paddle.require_runnable(modern, reason)
    if reason:
        warnings.warn(f"Only {name}.pdmodel is written, and no {name}.json: {reason}.", stacklevel=2)
    stage_files(transaction, name, desc, pir)
    return checksum


def stage_files(transaction: atomic.Transaction, name: str, desc: bytes | None, pir: bytes | None = None) -> None:
    """Add these graphs to a save, and drop an older one in the other format."""
    if desc is None:
        transaction.remove(name + ".pdmodel")
    else:
        transaction.write(name + ".pdmodel", desc)
    if pir is not None:
        transaction.write(name + ".json", pir)
    elif is_pir(transaction.folder / (name + ".json")):
        transaction.remove(name + ".json")
