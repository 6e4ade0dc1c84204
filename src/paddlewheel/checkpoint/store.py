"""The checkpoints of one training loop, in the folders that Paddle uses:

    range/<name>/__paddle_checkpoint__.<n>/range_train_status     JSON; written last, so it commits the rest
    range/<name>/__paddle_checkpoint__.<n>/objects.pdstate        what `packing` makes of the objects
    exe/<key>/__paddle_checkpoint__.<n>/_paddle_fleet_param__     the variables of one program

The checkpoints within an epoch form a second such tree, in `within_epoch`. The status holds a checksum of itself and of
each other file, so a checkpoint is used whole or not at all.
"""

from __future__ import annotations

import json
import warnings
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from paddlewheel.checkpoint import packing
from paddlewheel.checkpoint.filesystems import FS
from paddlewheel.checkpoint.series import Ownership, Series
from paddlewheel.core.errors import NotFound, PreconditionNotMet
from paddlewheel.formats import atomic, objects, streams, unpickling, variables
from paddlewheel.formats.source import CHECKSUM_FAILED, STREAM, BadFile, Malformed, Source, opened
from paddlewheel.formats.streams import Stored
from paddlewheel.values.convert import from_numpy

VERSION = 2
STATUS, OBJECTS, VARIABLES = "range_train_status", "objects.pdstate", "_paddle_fleet_param__"


@dataclass
class ProgramState:
    """`scope` numbers the scopes of a loop. Paddle stores no names, and then `unnamed` has the values in order."""

    values: dict[str, Stored]
    scope: int = 0
    unnamed: list[Stored] = field(default_factory=list)


@dataclass
class Checkpoint:
    epoch: int  # The last one that is finished, or within an epoch the one that is under way.
    programs: dict[str, ProgramState]
    objects: dict[str, Any]
    path: str = ""
    version: int = VERSION


def _checksum_of(path: Path) -> int:
    total = 0
    with opened(path) as source:
        while source.remaining:
            total = zlib.crc32(source.read(min(source.remaining, 1 << 22)), total)
    return total


def _seal(status: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(status, sort_keys=True).encode())


def _verified(path: Path, checksum: int | None) -> Path:
    if checksum not in (None, _checksum_of(path)):
        raise BadFile(f"{path.name}: {CHECKSUM_FAILED}.")
    return path


def _tensor_if_named(array: Any, name: str | None) -> Any:
    return array if name is None else objects.as_tensor(from_numpy(array), name)


def _all_streams(source: Source) -> list[Stored]:
    values = []
    while source.remaining:
        values.append(streams.read_either(source, alone=False))
    if not values:
        raise source.refusal(STREAM, "it is empty")
    return values


class Store:
    def __init__(self, fs: FS, root: str, name: str, keep: int, cache: str | None = None) -> None:
        self._fs, self._root, self._name, self._keep, self._cache = fs, root, name, keep, cache
        self._ranges = Series(fs, f"{root}/range/{name}", cache)
        self.ownership = Ownership(fs, self._ranges.root)

    def within_epoch(self) -> Store:
        inner = Store(self._fs, f"{self._root}/within_epoch", self._name, min(self._keep, 2), self._cache)
        inner.ownership = self.ownership
        return inner

    def clear(self, programs: Iterable[str]) -> None:
        for series in (self._ranges, *map(self._programs, programs)):
            series.keep_only(())

    def _programs(self, key: str) -> Series:
        return Series(self._fs, f"{self._root}/exe/{atomic.inside(Path(), key)}", self._cache)

    def _is_committed(self, number: int) -> bool:
        return self._fs.is_exist(f"{self._ranges.path(number)}/{STATUS}")

    def latest(self, is_preferred: Callable[[Checkpoint], bool] = bool) -> Checkpoint | None:
        """The newest checkpoint that is whole and, if any is, preferred.

        Damaged ones are passed over with a warning, unless all are.
        """
        damaged = newest = None
        for number in filter(self._is_committed, reversed(self._ranges.numbers())):
            try:
                if is_preferred(found := self._read(number)):
                    return found
                newest = newest or found
            except (BadFile, NotFound) as error:
                damaged = f"The checkpoint {self._ranges.path(number)} is damaged ({error})"
                warnings.warn(f"{damaged}, so the one before it is tried.", stacklevel=2)
        if damaged and newest is None:
            raise BadFile(f"{damaged}, and no older one is whole.", f"To train afresh, delete {self._ranges.root}.")
        return newest

    def _read(self, number: int) -> Checkpoint:
        with self._ranges.fetched(number) as folder:
            try:
                status = json.loads((folder / STATUS).read_bytes())
                if status.pop("crc32", None) != (_seal(status) if "format" in status else None):
                    raise Malformed(CHECKSUM_FAILED)
                entries = {key: json.loads(text) for key, text in status["exe_status"].items()}
                numbers = {key: int(entry["checkpoint_no"]) for key, entry in entries.items()}
                found = Checkpoint(int(status["epoch_no"]), {}, {}, self._ranges.path(number))
            except (Malformed, ValueError, LookupError, TypeError, AttributeError) as error:
                raise BadFile(f"{STATUS}: {error}") from None
            if status.get("format", VERSION) > VERSION:
                raise PreconditionNotMet(f"{found.path} was written by a newer Paddlewheel. Upgrade to resume from it.")
            if "format" in status:
                with opened(_verified(folder / OBJECTS, status["objects_crc32"])) as source:
                    found.version = status["format"]
                    if found.version == 1:
                        (found.objects,) = objects.restore(unpickling.load(source), _tensor_if_named)
                    else:
                        found.objects = packing.load(source)
        for key, entry in entries.items():
            with (
                self._programs(key).fetched(numbers[key]) as folder,
                opened(_verified(folder / VARIABLES, entry.get("crc32"))) as source,
            ):
                values = _all_streams(source)
            named = dict(zip(entry["names"], values, strict=True)) if entry.get("names") else {}
            found.programs[key] = ProgramState(named, entry.get("scope", 0), [] if named else values)
        return found

    def save(self, checkpoint: Checkpoint, epochs: int) -> None:
        self.ownership.confirm()
        all_series = [self._ranges, *map(self._programs, checkpoint.programs)]
        number = 1 + max((each for series in all_series for each in series.numbers()), default=-1)
        entries = {key: self._save_program(key, state, number) for key, state in checkpoint.programs.items()}
        with self._ranges.adding(number) as folder:
            with atomic.writing(folder / OBJECTS) as file:
                packing.dump(checkpoint.objects, file)
            status = {
                "max_epoch_num": epochs,
                "epoch_no": checkpoint.epoch,
                "name": self._name,
                "checkpoint_path": self._ranges.root,
                "exe_status": {
                    key: json.dumps({**each, "epoch_no": checkpoint.epoch}) for key, each in entries.items()
                },
                "format": VERSION,
                "objects_crc32": _checksum_of(folder / OBJECTS),
            }
            with atomic.writing(folder / STATUS) as file:
                file.write(json.dumps({**status, "crc32": _seal(status)}).encode())
        self.ownership.confirm()
        kept: list[int] = []
        for each in reversed(self._ranges.numbers()):
            if len(kept) < self._keep and (each == number or self._is_committed(each)):
                kept.append(each)
        for series in all_series:
            series.keep_only(kept)

    def _save_program(self, key: str, state: ProgramState, number: int) -> dict[str, Any]:
        series = self._programs(key)
        with series.adding(number) as folder:
            with atomic.writing(folder / VARIABLES) as file:
                variables.write_combined(file, state.values)
                for value in state.unnamed:
                    streams.write(file, value)
            checksum = _checksum_of(folder / VARIABLES)
        executor, _, program = key.partition("___auto_checkpoint_program")
        return {
            "key": key, "hash_key": key, "exe_name": executor, "program_name": f"__auto_checkpoint_program{program}",
            "checkpoint_path": series.path(number), "checkpoint_no": number, "names": sorted(state.values),
            "scope": state.scope, "crc32": checksum,
        }  # fmt: skip
