"""The values of a program's variables in files: one file for each, or all in one, in the order of their names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import IO, Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import NotFound, PreconditionNotMet, Unimplemented
from paddlewheel.formats import atomic, streams
from paddlewheel.formats.source import STREAM, BadFile, Malformed, Source, opened
from paddlewheel.formats.streams import Stored
from paddlewheel.ir import Program, Variable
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
    values = {variable.name: read(variable.name) for variable in variables}
    if missing := [name for name, value in values.items() if value is None]:
        raise PreconditionNotMet(
            f"Cannot save {listed(missing)}: no value is in the scope.",
            hint="Run the startup program first, or load the parameters.",
        )
    if arrays := [name for name, value in values.items() if isinstance(value, TensorArray)]:
        raise Unimplemented(f"Cannot save {listed(arrays)}: Paddle's files cannot hold tensor arrays.")
    return values


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(map(repr, names[:8])) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _is_dequantized(variable: Variable) -> bool:
    """Paddle declares a quantized weight as floats though it stores integers, and its row of scales as a vector."""
    return any(op.type == "dequantize_linear" and variable.name in op.reads() for op in variable.block.operations)


def fitted(variable: Variable, value: Stored, origin: str) -> Stored:
    """`value` as the variable declares it. One float type converts to another, and the shape [1] to [] and back."""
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
    converted: Stored = map_tensors(lambda tensor: tensor.to(variable.dtype.torch), value)
    return converted


def write_combined(file: IO[bytes], values: Mapping[str, Stored]) -> None:
    for name in sorted(values):
        streams.write(file, values[name])


def read_combined(source: Source, variables: Iterable[Variable]) -> dict[str, Stored]:
    values: dict[str, Stored] = {}
    ordered = in_file_order(variables)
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


def stage(transaction: atomic.Transaction, values: Mapping[str, Stored], filename: str | None) -> None:
    """Add the values to a save: in one file with this name, or else in a file for each."""
    if filename is not None:
        with transaction.open(filename) as file:
            write_combined(file, values)
        return
    for name, value in values.items():
        with transaction.open(name) as file:
            streams.write(file, value)


def read_separate(folder: Path, variables: Iterable[Variable]) -> dict[str, Stored]:
    paths = [(variable, atomic.inside(folder, variable.name)) for variable in in_file_order(variables)]
    if missing := [variable.name for variable, path in paths if not path.is_file()]:
        raise NotFound(
            f"{folder} has no file for {listed(missing)}.",
            hint="If all the variables were saved in one file, give its name.",
        )
    values = {}
    for variable, path in paths:
        with opened(path) as source:
            values[variable.name] = fitted(variable, streams.read_either(source), source.name)
    return values


def read_folder(folder: Path) -> dict[str, Stored]:
    """Every tensor that has a file of its own under `folder`. Files of other kinds are passed over."""
    values = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in relative.parts):
            with opened(path) as source:
                if source.kind is STREAM or source.head.startswith(b"version https://git-lfs"):
                    values[relative.as_posix()] = streams.read_either(source)
    return values
