"""State dicts in files, as 1.x saved them in eager mode."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from paddle.framework import io
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.formats.model import PathLike, split_prefix
from paddlewheel.formats.unpickling import NAME_TABLE
from paddlewheel.values.tensor import Parameter

__all__ = ["load_dygraph", "save_dygraph"]

_SUFFIXES = (".pdparams", ".pdopt")


def save_dygraph(state_dict: Mapping[str, Any], model_path: PathLike) -> None:
    """Save a layer's state dict as `<model_path>.pdparams`, or one without parameters as `<model_path>.pdopt`."""
    folder, name = split_prefix(model_path, "model_path")
    if not state_dict:
        raise InvalidArgument("The state dict is empty, so there is nothing to save.")
    of_layer = any(isinstance(value, Parameter) for value in state_dict.values())
    io.save(dict(state_dict), folder / (name + _SUFFIXES[not of_layer]))


def load_dygraph(model_path: PathLike, keep_name_table: bool = False, **configs: Any) -> tuple[Any, Any]:
    """The layer's and the optimizer's state as dicts of arrays, each None if it was not saved.

    The optimizer's always keeps its name table. A saved model, or a folder of variables, gives its parameters.
    """
    stem, suffix = os.path.splitext(model_path)
    prefix = stem if suffix in _SUFFIXES else os.fspath(model_path)
    options = {**configs, "return_numpy": True}
    if not (states := io.load_together(prefix, _SUFFIXES, keep_name_table=True, **options)):
        return io.load(model_path, keep_name_table=keep_name_table, **options), None
    if not keep_name_table and isinstance(states.get(".pdparams"), dict):
        states[".pdparams"].pop(NAME_TABLE, None)
    return states.get(".pdparams"), states.get(".pdopt")
