"""Saving and loading the values of a program's variables."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from paddle._core import checks
from paddle.base.compiler import CompiledProgram
from paddle.framework.io import read_pickle
from paddlewheel.core.errors import BadValue, InvalidArgument, NotFound, of_type
from paddlewheel.dispatch import mode
from paddlewheel.formats import (
    atomic,
    graphs,
    migration,
    model,
    objects,
    pickling,
    program_desc,
    snapshots,
    stamps,
    variables,
)
from paddlewheel.formats.model import PathLike
from paddlewheel.formats.source import PICKLE, STREAM, BadFile, Source, as_path, opened
from paddlewheel.formats.unpickling import NAME_TABLE
from paddlewheel.ir import Program, Variable
from paddlewheel.runtime.scope import global_scope

__all__ = [
    "get_program_parameter", "get_program_persistable_vars", "is_belong_to_optimizer", "is_parameter", "is_persistable",
    "load", "load_program_state", "load_vars", "save", "save_vars", "set_program_state",
]  # fmt: skip

Predicate = Callable[[Variable], bool]


def is_parameter(var: Variable) -> bool:
    return var.is_parameter


def is_persistable(var: Variable) -> bool:
    """Whether a checkpoint holds the variable."""
    return variables.is_stored(var)


def is_belong_to_optimizer(var: Variable) -> bool:
    return is_persistable(var) and not var.is_parameter and not var.need_check_feed


def get_program_parameter(program: Program) -> list[Variable]:
    return list(filter(is_parameter, program.list_vars()))


def get_program_persistable_vars(program: Program) -> list[Variable]:
    return list(filter(is_persistable, program.list_vars()))


def valid_program(program: Any = None) -> Program:
    if program is None:
        return mode.main_program()
    if isinstance(program, CompiledProgram):
        warnings.warn("A CompiledProgram was given, so the Program inside it is used.", stacklevel=3)
        program = program._program
    return of_type(program, Program, "a Program", "program")


def fill_scope(values: Mapping[str, Any]) -> None:
    """Loaders read everything first and call this last, so a failed load changes nothing."""
    for name, value in values.items():
        global_scope().write(name, value)


def _variable_list(given: Iterable[Any]) -> list[Variable]:
    return [each for each in checks.variables(list(given), "vars") if each.type not in variables.NEVER_STORED]


def _chosen(program: Any, given: Iterable[Variable] | None, predicate: Predicate | None) -> list[Variable]:
    program = valid_program(program)
    return _variable_list(filter(predicate or is_persistable, program.list_vars()) if given is None else given)


def _folder_and_name(dirname: Any, filename: Any) -> tuple[Path, str | None]:
    path = Path("" if dirname is None else as_path(dirname, "dirname"))
    if filename is None:
        return path, None
    path /= as_path(filename, "filename")
    return path.parent, path.name


def save_vars(
    executor: Any,
    dirname: PathLike | None,
    main_program: Program | None = None,
    vars: Iterable[Variable] | None = None,
    predicate: Predicate | None = None,
    filename: str | None = None,
) -> bytes | None:
    """Save `vars`, or those of the program that `predicate` picks, or else all persistable ones.

    Each gets a file in `dirname`, unless `filename` names one for all. With neither, the bytes are returned.
    """
    values = variables.gather(_chosen(main_program, vars, predicate), global_scope().read)
    if not values:
        warnings.warn("There are no variables to save.", stacklevel=2)
        return None
    if dirname is None and filename is None:
        variables.write_combined(buffer := io.BytesIO(), values)
        return buffer.getvalue()
    folder, name = _folder_and_name(dirname, filename)
    with atomic.saving(folder) as transaction:
        variables.stage(transaction, values, name)
    return None


def load_vars(
    executor: Any,
    dirname: PathLike | None,
    main_program: Program | None = None,
    vars: Iterable[Variable] | None = None,
    predicate: Predicate | None = None,
    filename: str | bytes | None = None,
) -> None:
    """Load what `save_vars` saved into the global scope. Without `dirname`, `filename` may be the bytes themselves."""
    chosen = _chosen(main_program, vars, predicate)
    if isinstance(filename, bytes):
        fill_scope(variables.read_combined(Source.of(filename, "the parameters in memory"), chosen))
        return
    folder, name = _folder_and_name(dirname, filename)
    if name is None and vars is None:
        fill_scope(_read_picked(folder, valid_program(main_program), predicate or is_persistable))
    elif chosen:
        fill_scope(_read_values(folder, name, chosen))


@snapshots.consistent
def _read_picked(folder: Path, program: Program, predicate: Predicate) -> dict[str, Any]:
    snapshots.enter(folder)  # This finishes a save that was cut short, before a predicate asks which files exist.
    return variables.read_separate(folder, _variable_list(migration.picked_from_folder(folder, program, predicate)))


@snapshots.consistent
def _read_values(folder: Path, name: str | None, chosen: Sequence[Variable]) -> dict[str, Any]:
    if name is None:
        return variables.read_separate(folder, chosen)
    with opened(folder / name) as source:
        return variables.read_combined(source, chosen)


def save(program: Program, model_path: PathLike, protocol: int = 4, **configs: Any) -> None:
    """Save parameters in `.pdparams`, all other state in `.pdopt`, and the graph, or nothing."""
    folder, name = model.split_prefix(model_path, "model_path")
    protocol = configs.pop("pickle_protocol", protocol)
    if configs:
        raise InvalidArgument(f"static.save has no option {next(iter(configs))!r}.")
    pickling.check_protocol(protocol)
    program = valid_program(program)
    stored = get_program_persistable_vars(program)
    with atomic.saving(folder) as transaction:
        for suffix, wanted in ((".pdparams", True), (".pdopt", False)):
            values = variables.gather((each for each in stored if each.is_parameter is wanted), global_scope().read)
            with transaction.open(name + suffix) as file:
                pickling.dump({key: objects.as_array(value) for key, value in values.items()}, file, protocol)
        graphs.stage_files(transaction, name, program_desc.dumps(program))


def _prefix(model_path: PathLike) -> str:
    path = as_path(model_path, "model_path")
    stem, suffix = os.path.splitext(path)
    return stem if suffix in (".pdparams", ".pdopt", *graphs.SUFFIXES) else path


def _read_state(prefix: str, parameters_only: bool = False) -> dict[str, Any] | None:
    """The arrays that `save` wrote under a prefix, by variable name, or None if there is no such checkpoint."""
    if not snapshots.is_file(prefix + ".pdparams"):
        return None
    paths = [prefix + ".pdparams", *([] if parameters_only else filter(snapshots.is_file, [prefix + ".pdopt"]))]
    stamps.require_one_save(paths)
    state: dict[str, Any] = {}
    for path in paths:
        with opened(path) as source:
            if source.kind is STREAM and path.endswith(".pdparams"):
                return None
            loaded = read_pickle(source)
            if not isinstance(loaded, dict):
                raise source.refusal(PICKLE, f"it holds a {type(loaded).__name__}, not a dict of arrays")
        state.update(loaded)
    return state


def _fitted_state(chosen: Iterable[Variable], state: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """The entries that belong to these variables. Those of an eager state dict are also found by internal name."""
    known = {**{name: state[key] for key, name in state.get(NAME_TABLE, {}).items() if key in state}, **state}
    return {
        each.name: variables.fitted(each, objects.stored_value(known[each.name]), origin)
        for each in chosen
        if each.name in known
    }


def _read_streams(path: Path, chosen: Sequence[Variable] | None) -> dict[str, Any]:
    """What `save_vars` wrote: a folder, or one file."""
    if path.is_dir():
        return variables.read_folder(path) if chosen is None else variables.read_separate(path, chosen)
    if not snapshots.is_file(path):
        raise NotFound(f"There is no checkpoint at {path}: no such file or folder, and no {path.name}.pdparams.")
    if chosen is None:
        raise InvalidArgument(f"{path} is one file without names, so `var_list` must say what it holds.")
    return _read_values(path.parent, path.name, chosen)


@snapshots.consistent
def _read_checkpoint(program: Program, model_path: PathLike, chosen: Sequence[Variable]) -> dict[str, Any]:
    path, prefix = Path(model_path), _prefix(model_path)
    state = _read_state(prefix, parameters_only=all(each.is_parameter for each in chosen))
    if state is not None:
        values = _fitted_state(chosen, migration.state_by_present_names(state, program), f"The checkpoint {prefix}")
        needed = [each for each in chosen if each.name not in values and not variables.is_scratch(each)]
    elif path.is_dir():
        files = variables.files_of(path, chosen)
        values = _read_streams(path, [each for each, file in files.items() if snapshots.is_file(file)])
        needed = [] if values else list(chosen)
    else:
        return _read_streams(path, chosen)
    unset = [each for each in chosen if each.name not in values and global_scope().read(each.name) is None]
    if missing := dict.fromkeys(each.name for each in (*needed, *unset)):
        only_state = not any(each.is_parameter for each in (*needed, *unset))
        raise _Incomplete(
            f"The checkpoint {model_path} has no value for {variables.listed(missing)}.",
            f"They belong in {prefix}.pdopt. To load only the parameters, pass var_list=program.all_parameters()."
            if state is not None and only_state
            else None,
        )
    return values


def load(
    program: Program, model_path: PathLike, executor: Any = None, var_list: Sequence[Variable] | None = None
) -> None:
    """Restore what `save` or `save_vars` wrote into the global scope: all of the program's state, or `var_list`.

    What `save` wrote must have every value. Of a folder, the variables that have a file there are loaded, as in
    Paddle: scripts start from a pretrained part that way.
    """
    program = valid_program(program)
    chosen = get_program_persistable_vars(program) if var_list is None else _variable_list(var_list)
    values = _read_checkpoint(program, model_path, chosen)
    if fresh := [each.name for each in chosen if each.name not in values and not variables.is_scratch(each)]:
        warnings.warn(f"{model_path} has no file for {variables.listed(fresh)}; they stay as they are.", stacklevel=2)
    fill_scope(values)


@snapshots.consistent
def load_program_state(model_path: PathLike, var_list: Sequence[Variable] | None = None) -> dict[str, Any]:
    """The arrays of a checkpoint by name, for `set_program_state`. Reads what `save` or `save_vars` wrote."""
    chosen = None if var_list is None else _variable_list(var_list)
    state = _read_state(_prefix(model_path))
    if state is None:
        values = _read_streams(Path(model_path), chosen)
        if not values:
            raise NotFound(f"The folder {model_path} holds no files of tensors.")
        return {name: objects.presented(value, name, as_numpy=True) for name, value in values.items()}
    return state


def set_program_state(program: Program, state_dict: Mapping[str, Any]) -> None:
    """Copy arrays into the program's variables by name. Entries that name none of them are skipped with a warning."""
    chosen = get_program_persistable_vars(program := valid_program(program))
    state_dict = migration.state_by_present_names(state_dict, program)
    copies = {key: value if isinstance(value, dict) else np.array(value) for key, value in state_dict.items()}
    try:
        values = _fitted_state(chosen, copies, "The state dict")
    except BadFile as error:
        raise BadValue(str(error)) from None
    internal = state_dict.get(NAME_TABLE, {})
    if unused := [key for key in state_dict if key != NAME_TABLE and not {key, internal.get(key)} & values.keys()]:
        warnings.warn(f"The program has no variable for {variables.listed(unused)}.", stacklevel=2)
    fill_scope(values)


class _Incomplete(BadFile, AssertionError):
    """Half a checkpoint, for which Paddle raises an `AssertionError`."""
