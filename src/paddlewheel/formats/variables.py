"""The values of a program's variables in files: one file for each, or all in one, in the order of their names."""

from __future__ import annotations

import os
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument, NotFound, PreconditionNotMet, Unimplemented
from paddlewheel.formats import atomic, migration, snapshots, stamps, streams
from paddlewheel.formats.source import LFS_POINTER, STREAM, BadFile, Malformed, Source, opened
from paddlewheel.formats.streams import Stored
from paddlewheel.ir import Block, Operation, Program, Variable
from paddlewheel.values.nested import Ragged, Rows, TensorArray, map_tensors

NEVER_STORED = (Kind.FEED_MINIBATCH, Kind.FETCH_LIST, Kind.READER, Kind.RAW, Kind.STEP_SCOPES)


def is_stored(variable: Variable) -> bool:
    return variable.persistable and variable.type not in NEVER_STORED


def stored_variables(program: Program) -> list[Variable]:
    return in_file_order(filter(is_stored, program.list_vars()))


def in_file_order(variables: Iterable[Variable]) -> list[Variable]:
    by_name = {variable.name: variable for variable in reversed(list(variables))}
    return [by_name[name] for name in sorted(by_name)]


def gather(variables: Iterable[Variable], read: Callable[[str], Any]) -> dict[str, Stored]:
    """The value of each variable, from a function such as `Scope.read`."""
    variables = list(variables)
    values = {variable.name: read(variable.name) for variable in variables}
    if missing := [name for name, value in values.items() if value is None]:
        raise PreconditionNotMet(
            f"Cannot save {listed(missing)}: no value is in the scope.",
            hint="Run the startup program first, or load the parameters.",
        )
    if arrays := [name for name, value in values.items() if isinstance(value, TensorArray)]:
        raise Unimplemented(f"Cannot save {listed(arrays)}: Paddle's files cannot hold tensor arrays.")
    for variable in variables:
        try:
            fitted(variable, values[variable.name], "The value in the scope")
        except BadFile as error:
            raise InvalidArgument(f"Nothing is saved, since it would not load again. {error}") from None
    return values


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(map(repr, names[:8])) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _is_dequantized(variable: Variable) -> bool:
    """Paddle declares a quantized weight as floats though it stores integers, and its row of scales as a vector."""
    return any(op.type == "dequantize_linear" and variable.name in op.reads() for op in variable.block.operations)


def _in_order(block: Block) -> Iterator[Operation]:
    for operation in block.operations:
        yield from [operation] if operation.sub_block is None else _in_order(operation.sub_block)


def _uses(variable: Variable) -> Iterator[bool]:
    """For each use in turn of a variable that is no parameter: whether it is computed anew from others."""
    for operation in () if variable.is_parameter else _in_order(variable.block.program.global_block()):
        if variable.name in (reads := set(operation.reads())):
            yield False
        elif reads and variable.name in operation.writes():
            yield True


def is_scratch(variable: Variable) -> bool:
    """Whether the program computes the variable before it reads it, so that a checkpoint can do without it."""
    return next(_uses(variable), False)


def fitted(variable: Variable, value: Stored, origin: str) -> Stored:
    """`value` as the variable declares it. One float type converts to another, and the shape [1] to [] and back."""
    try:
        return _as_declared(variable, value, origin)
    except BadFile:
        if any(_uses(variable)):  # It declares what the program assigns to it, and not what it starts with.
            return value
        raise


def _as_declared(variable: Variable, value: Stored, origin: str) -> Stored:
    data: Any = value.data if isinstance(value, Ragged | Rows) else value
    shape, found = variable.declared_shape, dtypes.FROM_TORCH[data.dtype]
    if shape in ((), (1,)) and data.shape in ((), (1,)) and not isinstance(value, Ragged | Rows):
        value = data.reshape(shape)  # type: ignore[union-attr]
    elif shape and data.shape == (1, *shape) and _is_dequantized(variable):
        value = data[0]
    elif shape not in (None, (0,)) and not isinstance(value, Rows):
        sizes = zip(shape or (), data.shape, strict=False)
        if variable.ndim != data.ndim or any(wanted not in (-1, size) for wanted, size in sizes):
            raise BadFile(
                f"{origin} does not fit the program: {variable.name!r} has the shape {list(variable.shape)} "
                f"in the program, but {list(data.shape)} there."
            )
    if found is variable.dtype:
        return value
    if not ((found.is_floating_point or _is_dequantized(variable)) and variable.dtype.is_floating_point):
        raise BadFile(
            f"{origin} does not fit the program: {variable.name!r} has the type {variable.dtype.label} "
            f"in the program, but {found.label} there."
        )
    return map_tensors(lambda tensor: tensor.to(variable.dtype.torch), value)


def write_combined(file: IO[bytes], values: Mapping[str, Stored], stamp: Mapping[str, int] | None = None) -> None:
    for index, name in enumerate(sorted(values)):
        streams.write(file, values[name], None if index else stamp)


def _crc(name: str) -> int:
    return zlib.crc32(os.fsencode(name))


@dataclass(frozen=True)
class Graph:
    """The graph that values are saved or loaded with.

    `name` is that of its file in a 1.x folder, where several graphs may share values, and empty for a prefix.
    """

    name: str
    checksum: int
    origin: str = ""

    @property
    def stamp(self) -> dict[str, int]:
        return {"graph_name": _crc(self.name), "graph": self.checksum}

    def require_own(self, source: Source) -> None:
        stamp = streams.next_description(source).stamp
        if stamp.HasField("graph") and stamp.graph_name in (0, _crc(self.name)) and stamp.graph != self.checksum:
            raise stamps.mixed(self.origin, source.name)


def read_combined(source: Source, variables: Iterable[Variable]) -> dict[str, Stored]:
    values: dict[str, Stored] = {}
    ordered = migration.order_in_file(source, in_file_order(variables))
    with source.parsing(STREAM):
        for variable in ordered:
            if not source.remaining:
                raise Malformed(
                    f"it ends after {len(values)} tensors, but the program has {len(ordered)}; "
                    f"the first one missing is {variable.name!r}"
                )
            try:
                value = streams.read(source, rows=variable.type is Kind.SELECTED_ROWS)
            except Malformed as error:
                raise Malformed(f"{error} (in {variable.name!r})") from None
            values[variable.name] = fitted(variable, value, source.name)
        if source.remaining:
            raise Malformed(
                f"{source.remaining} bytes follow the program's {len(ordered)} tensors, so it belongs to another model "
                "or holds more variables than were asked for"
            )
    return values


def _is_stranger(path: Path) -> bool:
    """Whether a file that has a variable's name holds something else than a tensor."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb", buffering=0) as file:
        head = file.read(len(LFS_POINTER))
    return not (bytes(4).startswith(head[:4]) or head == LFS_POINTER)


def stage(
    transaction: atomic.Transaction, values: Mapping[str, Stored], filename: str | None, graph: Graph | None = None
) -> None:
    """Add the values to a save: in one file with this name, or else in a file for each."""
    stamp = {} if graph is None else graph.stamp
    if filename is not None:
        with transaction.open(filename) as file:
            write_combined(file, values, stamp)
        return
    if strangers := [name for name in values if _is_stranger(atomic.inside(transaction.folder, name))]:
        raise InvalidArgument(
            f"Cannot save {listed(strangers)} in {transaction.folder}: a file of that name is there, and is no tensor.",
            hint="Choose another folder, or save all the variables in one file.",
        )
    checksums = {name: streams.checksum_of(values[name]) for name in sorted(values)}
    stamp["names"] = _crc("\0".join(checksums))
    stamp["values"] = zlib.crc32(struct.pack(f"<{len(checksums)}I", *checksums.values()))
    for name, value in values.items():
        with transaction.open(name) as file:
            streams.write(file, value, stamp, checksums[name])


class _OneSave:
    """Refuses files from two saves of the same variables. Saves of other variables may well share a folder."""

    def __init__(self) -> None:
        self._first: dict[int, tuple[int, str]] = {}

    def admit(self, source: Source) -> None:
        if (stamp := streams.next_description(source).stamp).HasField("values"):
            values, origin = self._first.setdefault(stamp.names, (stamp.values, source.name))
            if values != stamp.values:
                hint = "Copy all the files of one save again. To mix them on purpose, call load_vars for each part."
                raise stamps.mixed(origin, source.name, hint)


def files_of(folder: Path, variables: Iterable[Variable]) -> dict[Variable, Path]:
    """Where each variable has its own file, if it has one."""
    snapshots.enter(folder)
    names = migration.names_in_folder(folder, ordered := in_file_order(variables))
    return {variable: atomic.inside(folder, names.get(variable.name, variable.name)) for variable in ordered}


def read_separate(folder: Path, variables: Iterable[Variable], graph: Graph | None = None) -> dict[str, Stored]:
    paths = files_of(folder, variables)
    if missing := [variable.name for variable, path in paths.items() if not snapshots.is_file(path)]:
        raise NotFound(
            f"{folder} has no file for {listed(missing)}.",
            hint="If all the variables were saved in one file, give its name.",
        )
    values, save = {}, _OneSave()
    for variable, path in paths.items():
        with opened(path) as source:
            save.admit(source)
            if graph is not None:
                graph.require_own(source)
            values[variable.name] = fitted(variable, streams.read_either(source), source.name)
    return values


def read_folder(folder: Path) -> dict[str, Stored]:
    """Every tensor that has a file of its own under `folder`. Files of other kinds are passed over."""
    values, save = {}, _OneSave()
    for path in snapshots.glob(folder, "**/*"):
        relative = path.relative_to(folder)
        if not any(part.startswith(".") for part in relative.parts) and snapshots.is_file(path):
            with opened(path) as source:
                if source.kind is STREAM or source.head.startswith(LFS_POINTER):
                    save.admit(source)
                    values[relative.as_posix()] = streams.read_either(source)
    return values
