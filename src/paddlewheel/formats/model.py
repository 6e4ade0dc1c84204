"""Saved inference models: finding their files, reading them, and writing them."""

from __future__ import annotations

import collections
import functools
import glob
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from paddlewheel.core.errors import InvalidArgument, NotFound, Unimplemented
from paddlewheel.formats import (
    atomic,
    for_paddle,
    graphs,
    pickling,
    program_desc,
    snapshots,
    stamps,
    unpickling,
    variables,
)
from paddlewheel.formats.snapshots import is_file
from paddlewheel.formats.source import STREAM, BadFile, Source, as_path, opened
from paddlewheel.formats.streams import Stored
from paddlewheel.ir import Program
from paddlewheel.ir.block import MARKERS
from paddlewheel.schema import registry

PathLike = str | os.PathLike[str]
_FOLDER_GRAPHS = ("__model__", "model")
_FOLDER_PARAMETERS = ("__params__", "params")


@dataclass
class Model:
    """A program whose inputs and outputs are marked by `feed` and `fetch` operations, and its stored values.

    `info` is the content of `.pdiparams.info`: each variable's `structured_name`, `stop_gradient` and `trainable`.
    """

    program: Program
    parameters: dict[str, Stored]
    info: dict[str, dict[str, Any]] = field(default_factory=dict)
    origin: str = "the model"
    format: str = "pdmodel"  # Or "json".
    version: int = 0  # Of the release that wrote a ProgramDesc, as 2006002, or of the JSON format.

    @staticmethod
    def of(program: Program, read: Callable[[str], Any]) -> Model:
        """`program` comes from `export.inference_program`, and `read` gives a value by name, as `Scope.read` does."""
        return Model(program, variables.gather(variables.stored_variables(program), read))

    @property
    def feed_names(self) -> list[str]:
        return self.program.marked_names("feed")

    @property
    def fetch_names(self) -> list[str]:
        return self.program.marked_names("fetch")

    def unsupported(self) -> dict[str, int]:
        """How often the program uses each operator type that we lack."""
        counts = collections.Counter(operation.type for operation in self.program.all_operations())
        return {
            type_: count
            for type_, count in sorted(counts.items())
            if type_ not in MARKERS and not (registry.find(type_) or registry.find(type_.removesuffix("_grad")))
        }

    def require_supported(self) -> None:
        if lacking := self.unsupported():
            raise Unimplemented(
                f"{self.origin} uses operators that Paddlewheel does not have: {', '.join(lacking)}.",
                hint="If they are custom operators, load them with paddle.utils.cpp_extension.load first.",
            )


def graphs_in(folder: Path, preferred: str = "json") -> list[Path]:
    """One graph file for each model in the folder."""
    if found := [folder / name for name in _FOLDER_GRAPHS if is_file(folder / name)]:
        return found[:1]
    prefixes = {path.stem for path in snapshots.glob(folder, "*.pdmodel")}
    for path in snapshots.glob(folder, "*.json"):
        if is_file(path.with_suffix(".pdiparams")) or graphs.is_pir(path):
            prefixes.add(path.stem)
    chosen = [graphs.choose(folder / prefix, preferred) for prefix in sorted(prefixes) if not prefix.startswith(".")]
    return list(filter(None, chosen))


def _find_graph(path: Path, model_filename: str | None, preferred: str) -> Path:
    choose = functools.partial(graphs.choose, preferred=preferred)
    if model_filename is not None:
        named = path / model_filename
        graph = named if is_file(named) else choose(named) or choose(path.parent / model_filename)
        if graph is None:
            raise NotFound(f"There is no model file {named}.")
        return graph
    if (graph := choose(path)) is not None:
        return graph
    if path.is_dir():
        found = graphs_in(path, preferred)
        if len(found) > 1:
            raise InvalidArgument(f"{path} holds several models; name one of {[each.name for each in found]}.")
        if not found:
            raise NotFound(f"{path} holds no model: it has no __model__, *.pdmodel or *.json file.")
        return found[0]
    if path.suffix == ".pdiparams" and (graph := choose(path.with_suffix(""))) is not None:
        return graph
    if not is_file(path):
        raise NotFound(f"There is no model at {path}: no such folder, and no file with .pdmodel or .json appended.")
    if path.name in _FOLDER_PARAMETERS:
        return _find_graph(path.parent, None, preferred)
    return path


def _find_parameters(graph: Path, program: Program) -> Path | None:
    """The combined file beside a graph, or None where each variable has a file of its own."""
    stem = graph.stem if graph.suffix in graphs.SUFFIXES else graph.name
    beside = graph.with_name(stem + ".pdiparams")
    if is_file(beside):
        return beside
    stored = variables.stored_variables(program)
    if any(map(is_file, variables.files_of(graph.parent, stored).values())):
        return None
    for path in map(graph.with_name, (*_FOLDER_PARAMETERS, stem + ".pdparams")):
        if is_file(path):
            with opened(path) as source:
                if source.kind is STREAM or path.suffix != ".pdparams":
                    return path
    return beside if graph.suffix in graphs.SUFFIXES else None


def _read_info(path: Path) -> dict[str, dict[str, Any]]:
    if not is_file(path):
        return {}
    with opened(path) as source:
        info = unpickling.load(source)
    if not isinstance(info, dict) or not all(isinstance(entry, dict) for entry in info.values()):
        raise BadFile(f"{path} should hold a dict for each variable, but holds something else.")
    return info


def _graph_model(source: Source, check_ops: bool) -> Model:
    program, format_, version = graphs.read(source)
    model = Model(program, {}, origin=source.name, format=format_, version=version)
    if check_ops:
        model.require_supported()
    return model


@snapshots.consistent
def read_model(
    path: PathLike,
    model_filename: PathLike | None = None,
    params_filename: PathLike | None = None,
    *,
    check_ops: bool = True,
    with_parameters: bool = True,
    preferred: str = "json",
) -> Model:
    """Read the model at a folder, a prefix or either of its files. The file names are relative to its folder.

    With `check_ops`, a model that uses operators that we lack is refused. `preferred` is for `graphs.choose`.
    """
    given = Path(as_path(path))
    graph = _find_graph(given, None if model_filename is None else as_path(model_filename, "model_filename"), preferred)
    with opened(graph) as source:
        checksum, model = graphs.paired_checksum(source), _graph_model(source, check_ops)
    stored = variables.stored_variables(model.program)
    if not stored or not with_parameters:
        return model
    paired = None if checksum is None else variables.Graph(graph.name, checksum, str(graph))
    if params_filename is None:
        combined = _find_parameters(graph, model.program)
    else:
        combined = (given if given.is_dir() else graph.parent) / as_path(params_filename, "params_filename")
    if combined is None:
        model.parameters = variables.read_separate(graph.parent, stored, paired)
        model.info = _read_info(graph.with_name("__variables.info__"))
        return model
    with opened(combined) as source:
        # Parameters from another folder or prefix were named on purpose.
        same_prefix = combined.suffix != ".pdiparams" or combined.stem == graph.stem
        paired = paired if same_prefix and os.path.samefile(combined.parent, graph.parent) else None
        if paired is not None:
            paired.require_own(source)
        model.parameters = variables.read_combined(source, stored)
    model.info = _read_info(info := combined.with_name(combined.name + ".info"))
    if model.info and paired is not None:
        stamps.require_companion(info, graph, paired.checksum)
    return model


@snapshots.consistent
def read_methods(path: PathLike, is_method: Callable[[str], bool], **options: Any) -> dict[str, Model]:
    """What `jit.save` wrote: "forward" from `path` itself, and each other method from `path.<method>`.

    The options are those of `read_model`.
    """
    prefix, models = Path(as_path(path)), {}
    for file in snapshots.glob(prefix.parent, glob.escape(prefix.name) + ".*.*"):
        method = file.stem.removeprefix(prefix.name + ".")
        wanted = file.suffix in graphs.SUFFIXES and method not in models and is_method(method)
        if wanted and (file.suffix == ".pdmodel" or is_file(file.with_suffix(".pdiparams"))):
            models[method] = read_model(file.with_suffix(""), preferred=options.get("preferred", "json"))
    return {"forward": read_model(path, **options), **models} if not models or graphs.exists(prefix) else models


def read_model_files(graph: PathLike, parameters: PathLike | None, **options: Any) -> Model:
    """Read a model from the paths of its two files. Without the second, it is looked for beside the first."""
    return read_model(graph, None, os.path.abspath(parameters) if parameters else None, **options)


def model_from_bytes(graph: bytes, parameters: bytes | None, *, check_ops: bool = True) -> Model:
    model = _graph_model(Source.of(graph, "the model in memory"), check_ops)
    source = Source.of(parameters or b"", "the parameters in memory")
    model.parameters = variables.read_combined(source, variables.stored_variables(model.program))
    return model


def split_prefix(prefix: PathLike, argument: str = "path") -> tuple[Path, str]:
    """The folder of a path such as `output/model`, and what the names of the files start with."""
    folder, name = os.path.split(as_path(prefix, argument))
    if name in ("", ".", ".."):
        raise InvalidArgument(f"`{argument}` must end in a file name or prefix, as in 'dir/model', but is {prefix!r}.")
    return Path(folder), name


def stage_model(
    transaction: atomic.Transaction, name: str, model: Model, formats: Sequence[str] = graphs.FORMATS
) -> None:
    """Add `name.pdmodel`, `.json`, `.pdiparams` and `.pdiparams.info` to a save, and drop those that it lacks."""
    checksum = graphs.stage(transaction, name, model.program, formats, paired=bool(model.parameters))
    if model.parameters:
        paired = None if checksum is None else variables.Graph("", checksum)
        variables.stage(transaction, model.parameters, name + ".pdiparams", paired)
    else:
        transaction.remove(name + ".pdiparams")
    if model.info:
        transaction.companions += [] if checksum is None else [checksum]
        with transaction.open(name + ".pdiparams.info") as file:
            pickling.dump(model.info, file, protocol=2)
    else:
        transaction.remove(name + ".pdiparams.info")


def stage_folder(transaction: atomic.Transaction, model: Model, graph_name: str, params_name: str | None) -> None:
    """Add a model to a save as Paddle 1.x laid it out: without `params_name`, with a file for each variable."""
    content = for_paddle.desc(model.program, program_desc.FLUID_VERSION, paired=bool(model.parameters))
    transaction.write(graph_name, content)
    if model.parameters:
        paired = variables.Graph(graph_name, program_desc.checksum_of(content) or 0)
        variables.stage(transaction, model.parameters, params_name, paired)


def write_models(folder: PathLike, models: Mapping[str, Model], formats: Sequence[str] = graphs.FORMATS) -> None:
    """Save several models, each under its name as a prefix, all or none."""
    with atomic.saving(folder) as transaction:
        for name, model in models.items():
            stage_model(transaction, name, model, formats)


def write_model(model: Model, prefix: PathLike, formats: Sequence[str] = graphs.FORMATS) -> None:
    folder, name = split_prefix(prefix)
    write_models(folder, {name: model}, formats)
