"""Saving and loading inference models and checkpoints of programs."""

from __future__ import annotations

import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from paddle._core import checks, dialect
from paddle._methods.programs import parse_from_string
from paddle.framework.io import graph_format
from paddle.static.variable_files import *  # noqa: F403
from paddle.static.variable_files import fill_scope, valid_program
from paddlewheel.core.errors import InvalidArgument, of_type
from paddlewheel.formats import atomic, export, for_paddle, graphs, model, program_desc, snapshots, variables
from paddlewheel.formats.model import Model, PathLike
from paddlewheel.formats.source import Source, as_path, opened
from paddlewheel.ir import Program, Variable
from paddlewheel.runtime.scope import global_scope

Variables = Variable | Sequence[Variable]

_get_valid_program = valid_program
# These choose what Paddle leaves out of a file and how it spells scalars. Ours are read the same either way.
_HINTS = ("clip_extra", "legacy_format", "separate_parameters", "readable", "trainable")


def _listed(argument: str, given: Any) -> list[Variable]:
    items = checks.variables(given, argument)
    if not items and argument == "fetch_vars":
        raise InvalidArgument(f"`{argument}` must be a program's variable or a list of them, but got {given!r}.")
    return items


def _check_options(function: str, given: Mapping[str, Any], *known: str) -> None:
    if unknown := sorted(given.keys() - {*known}):
        raise InvalidArgument(f"{function} has no option {unknown[0]!r}; it has {', '.join(known)}.")


def normalize_program(program: Program, feed_vars: Variables, fetch_vars: Variables, **kwargs: Any) -> Program:
    """A copy of `program` with only what computes `fetch_vars` from `feed_vars`, in evaluation mode, ready to save.

    `skip_prune_program=True` keeps everything.
    """
    of_type(program, Program, "a Program", "program")
    of_type(feed_vars, Variable | list | tuple, "a variable or a list of them", "feed_vars")
    of_type(fetch_vars, Variable | list | tuple, "a variable or a list of them", "fetch_vars")
    _check_options("This function", kwargs, "skip_prune_program", *_HINTS)
    feeds = [each.name for each in _listed("feed_vars", feed_vars)]
    fetches = [each.name for each in _listed("fetch_vars", fetch_vars)]
    prune = not kwargs.get("skip_prune_program")
    return export.inference_program(program, feeds, fetches, scale_outputs=dialect.current.scales_outputs, prune=prune)


def _normalized(feed_vars: Variables, fetch_vars: Variables, program: Any = None, **options: Any) -> Program:
    feeds, fetches = _listed("feed_vars", feed_vars), _listed("fetch_vars", fetch_vars)
    chosen = fetches[0].block.program if program is None else valid_program(program)
    return normalize_program(chosen, feeds, fetches, **options)


def serialize_program(feed_vars: Variables, fetch_vars: Variables, **kwargs: Any) -> bytes:
    """The bytes of the `.pdmodel` file that `save_inference_model` would write."""
    return for_paddle.desc(_normalized(feed_vars, fetch_vars, **kwargs), program_desc.MODERN_VERSION)


def serialize_persistables(feed_vars: Variables, fetch_vars: Variables, executor: Any, **kwargs: Any) -> bytes:
    """The bytes of the `.pdiparams` file that `save_inference_model` would write."""
    found = Model.of(_normalized(feed_vars, fetch_vars, **kwargs), global_scope().read)
    variables.write_combined(buffer := io.BytesIO(), found.parameters)
    return buffer.getvalue()


def deserialize_program(data: bytes) -> Program:
    return parse_from_string(data)


def deserialize_persistables(program: Program, data: bytes, executor: Any) -> None:
    """Fill the global scope with the program's parameters from the bytes of a `.pdiparams` file."""
    of_type(program, Program, "a Program", "program")
    source = Source.of(data or b"", "the parameters in memory")
    fill_scope(variables.read_combined(source, variables.stored_variables(program)))


def save_to_file(path: PathLike, content: bytes) -> None:
    if not isinstance(content, bytes):
        raise InvalidArgument(f"`content` must be bytes, but got {type(content).__name__}.")
    with atomic.writing(as_path(path)) as file:
        file.write(content)


@snapshots.consistent
def load_from_file(path: PathLike) -> bytes:
    with opened(as_path(path)) as source:
        return source.read(source.remaining)


def _require_path(path_prefix: Any) -> None:
    if not isinstance(path_prefix, str | Path) and not hasattr(path_prefix, "__fspath__"):
        raise InvalidArgument(f"`path_prefix` must be a string or a Path, but got {type(path_prefix).__name__}.")


def save_inference_model(
    path_prefix: PathLike, feed_vars: Variables, fetch_vars: Variables, executor: Any, **kwargs: Any
) -> None:
    """Save what computes `fetch_vars` from `feed_vars`, all or nothing, and leave the program as it is.

    The graph goes to `<path_prefix>.pdmodel` for Paddle 2 and `.json` for Paddle 3, the parameters to `.pdiparams`.
    `program=` chooses another program than that of the outputs.
    """
    _require_path(path_prefix)
    found = Model.of(_normalized(feed_vars, fetch_vars, **kwargs), global_scope().read)
    model.write_model(found, str(Path(path_prefix)), graphs.FORMATS if dialect.current.prefers_json else ["pdmodel"])
    if not found.parameters:
        warnings.warn("The model has no parameters, so no .pdiparams file was written.", stacklevel=2)


def installed(found: Model) -> list[Any]:
    """Put a model's parameters in the global scope, and give its program, feed names and fetch targets."""
    fill_scope(found.parameters)
    return [found.program, found.feed_names, [found.program.global_block().var(name) for name in found.fetch_names]]


def load_inference_model(path_prefix: PathLike | None, executor: Any, **kwargs: Any) -> list[Any]:
    """Load a model of any release into the global scope, and return `[program, feed_names, fetch_targets]`.

    `path_prefix` is a prefix, a folder or either file. `model_filename` and `params_filename` name the files in a
    folder or, if `path_prefix` is None, are their bytes.
    """
    _check_options("load_inference_model", kwargs, "model_filename", "params_filename")
    graph, parameters = kwargs.get("model_filename"), kwargs.get("params_filename")
    if path_prefix is not None:
        _require_path(path_prefix)
        return installed(model.read_model(path_prefix, graph, parameters, preferred=graph_format()))
    if not isinstance(graph, bytes) or not isinstance(parameters, bytes | None):
        raise InvalidArgument("Without a path, `model_filename` and `params_filename` must be the bytes of the files.")
    return installed(model.model_from_bytes(graph, parameters))


def prepend_feed_ops(
    inference_program: Program, feed_target_names: Sequence[str], feed_holder_name: str = "feed"
) -> None:
    export.mark_feeds(inference_program, feed_target_names, feed_holder_name)


def append_fetch_ops(
    inference_program: Program, fetch_target_names: Sequence[str], fetch_holder_name: str = "fetch"
) -> None:
    export.mark_fetches(inference_program, fetch_target_names, fetch_holder_name)
