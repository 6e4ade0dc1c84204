"""State dicts in files, as 1.x saved them in eager mode."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from paddle.framework import io
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.formats import atomic
from paddlewheel.formats.model import PathLike, split_prefix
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
    paths = [(stem if suffix in _SUFFIXES else os.fspath(model_path)) + each for each in _SUFFIXES]
    options = {**configs, "keep_name_table": keep_name_table, "return_numpy": True}
    with atomic.reading(Path(model_path).parent):
        if not any(map(os.path.isfile, paths)):
            return io.load(model_path, **options), None
        layer = io.load(paths[0], **options) if os.path.isfile(paths[0]) else None
        optimizer = io.load(paths[1], **{**options, "keep_name_table": True}) if os.path.isfile(paths[1]) else None
    return layer, optimizer
