"""Saving and loading as 1.x did it: a model is a folder, by default with one file for each variable."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from paddle._core import checks
from paddle._core.importer import lazy
from paddle.static import io as _static
from paddle.static.io import append_fetch_ops as append_fetch_ops, prepend_feed_ops as prepend_feed_ops
from paddle.static.variable_files import *  # noqa: F403
from paddle.static.variable_files import is_parameter, is_persistable, load_vars, save_vars, valid_program
from paddlewheel.core.errors import InvalidArgument, Unimplemented, of_type
from paddlewheel.formats import atomic, export, program_desc
from paddlewheel.formats.model import Model, PathLike, stage_folder
from paddlewheel.formats.source import as_path
from paddlewheel.ir import Block, ParameterVariable, Program, Variable
from paddlewheel.runtime.scope import global_scope

_get_valid_program = valid_program


def save_params(
    executor: Any, dirname: PathLike | None, main_program: Program | None = None, filename: str | None = None
) -> bytes | None:
    """Save the parameters. To go on training later, use `save_persistables`."""
    return save_vars(executor, dirname, main_program, None, is_parameter, filename)


def save_persistables(
    executor: Any, dirname: PathLike | None, main_program: Program | None = None, filename: str | None = None
) -> bytes | None:
    """Save the parameters and all other state, such as the optimizer's."""
    return save_vars(executor, dirname, main_program, None, is_persistable, filename)


def load_params(
    executor: Any, dirname: PathLike | None, main_program: Program | None = None, filename: str | None = None
) -> None:
    load_vars(executor, dirname, main_program, None, is_parameter, filename)


def load_persistables(
    executor: Any, dirname: PathLike | None, main_program: Program | None = None, filename: str | None = None
) -> None:
    load_vars(executor, dirname, main_program, None, is_persistable, filename)


def save_inference_model(
    dirname: PathLike,
    feeded_var_names: str | Sequence[str],
    target_vars: Variable | Sequence[Variable],
    executor: Any,
    main_program: Program | None = None,
    model_filename: str | None = None,
    params_filename: str | None = None,
    export_for_deployment: bool = True,
    program_only: bool = False,
    clip_extra: bool = True,
) -> list[str]:
    """Save what computes `target_vars` from the named inputs, all or nothing, and return the outputs' saved names.

    The graph goes to `__model__` or `model_filename`. Without `export_for_deployment` the whole program is also saved,
    with `.main_program` appended to that name. `clip_extra` is a hint.
    """
    feeds = [feeded_var_names] if isinstance(feeded_var_names, str) else feeded_var_names
    if not isinstance(feeds, list | tuple) or not all(isinstance(name, str) for name in feeds):
        raise InvalidArgument(f"`feeded_var_names` must be a list of names, but got {feeded_var_names!r}.")
    if not (targets := checks.variables(target_vars, "target_vars")):
        raise InvalidArgument(f"`target_vars` must be a list of variables, but got {target_vars!r}.")
    source = valid_program(main_program)
    program = export.inference_program(source, feeds, [each.name for each in targets], scale_outputs=True)
    graph_name = os.path.basename(model_filename or "__model__")
    values = {} if program_only else Model.of(program, global_scope().read).parameters
    if params_filename is None and graph_name in values:
        raise InvalidArgument(f"The graph and a variable would both be saved as {graph_name!r}.")
    if not values and not program_only:
        warnings.warn("The model has no parameters, so only its graph is saved.", stacklevel=2)
    with atomic.saving(as_path(dirname, "dirname")) as transaction:
        stage_folder(
            transaction, Model(program, values), graph_name, params_filename and os.path.basename(params_filename)
        )
        if not export_for_deployment:
            transaction.write(graph_name + ".main_program", program_desc.dumps(source, program_desc.FLUID_VERSION))
    return program.marked_names("fetch")


def load_inference_model(
    dirname: PathLike | None,
    executor: Any,
    model_filename: str | bytes | None = None,
    params_filename: str | bytes | None = None,
    pserver_endpoints: Sequence[str] | None = None,
) -> list[Any]:
    """Load a model of any release into the global scope, and return `[program, feed_names, fetch_targets]`."""
    if pserver_endpoints:
        raise Unimplemented("Parameter servers are not supported, so `pserver_endpoints` must be None.")
    names = {"model_filename": model_filename, "params_filename": params_filename}
    if dirname is not None:
        names = {key: name and os.path.basename(name) for key, name in names.items()}
    loaded = _static.load_inference_model(dirname, executor, **names)
    loaded[0].mark_fluid()
    return loaded


def _clone_var_in_block_(block: Block, var: Variable) -> Variable:
    return block._clone_variable(var)


def get_parameter_value(para: Variable, executor: Any) -> Any:
    """A parameter's value in the global scope, as an array."""
    return of_type(para, ParameterVariable, "a program's parameter", "para").get_value().__array__()


def get_parameter_value_by_name(name: str, executor: Any, program: Program | None = None) -> Any:
    return get_parameter_value(valid_program(program).global_block().var(name), executor)


if TYPE_CHECKING:
    from paddle._editor.fluid_io import *  # noqa: F403

__getattr__ = lazy(
    __name__,
    {
        "paddle.base.reader": "DataLoader PyReader",
        "paddle.io": "BatchSampler Dataset default_collate_fn",
        "paddle.reader": """ComposeNotAligned batch buffered cache chain compose firstn map_readers multiprocess_reader
            shuffle xmap_readers""",
    },
)
