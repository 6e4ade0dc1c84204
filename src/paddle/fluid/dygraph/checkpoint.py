"""State dicts in files, as 1.x saved them in eager mode."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from paddle.fluid.dygraph import scoped
from paddle.framework import io
from paddle.optimizer.decays import LearningRateDecay
from paddlewheel.core.errors import InvalidArgument, NotFound
from paddlewheel.formats import atomic, variables
from paddlewheel.formats.model import PathLike, split_prefix
from paddlewheel.formats.unpickling import NAME_TABLE
from paddlewheel.values.convert import from_numpy
from paddlewheel.values.tensor import Parameter, Tensor, wrap

__all__ = ["load_dygraph", "load_persistables", "save_dygraph", "save_persistables"]

_SUFFIXES = (".pdparams", ".pdopt")
_SCHEDULES = "optimizers/"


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
    A script for 1.6 gets the layer's as tensors.
    """
    stem, suffix = os.path.splitext(model_path)
    prefix = stem if suffix in _SUFFIXES else os.fspath(model_path)
    options = {**configs, "return_numpy": True}
    if not (states := io.load_together(prefix, _SUFFIXES, keep_name_table=True, **options)):
        return io.load(model_path, keep_name_table=keep_name_table, **options), None
    if not keep_name_table and isinstance(states.get(".pdparams"), dict):
        states[".pdparams"].pop(NAME_TABLE, None)
    if scoped.is_in_use() and isinstance(weights := states.get(".pdparams"), dict):
        weights.update({key: wrap(from_numpy(each)) for key, each in weights.items() if isinstance(each, np.ndarray)})
    return states.get(".pdparams"), states.get(".pdopt")


def save_persistables(model_dict: Mapping[str, Tensor], dirname: PathLike = "save_dir", optimizers: Any = None) -> None:
    """Save a state dict as 1.5 did, with a file for each key. Of the optimizers, only their decays' state is saved."""
    given = optimizers if isinstance(optimizers, list | tuple) else [] if optimizers is None else [optimizers]
    values = dict(model_dict)
    for each in given:
        if isinstance(decay := each._learning_rate, LearningRateDecay):
            folder = _SCHEDULES + each._name_in_files()
            if any(key.startswith(f"{folder}/") for key in values):
                raise InvalidArgument(f"Two optimizers would be saved as {folder}.", "Give each its own `name`.")
            values |= {f"{folder}/{key}": Tensor(np.array([value])) for key, value in decay.state_dict().items()}
    if not values:
        raise InvalidArgument("The state dict is empty, so there is nothing to save.")
    with atomic.saving(Path(dirname)) as transaction:
        variables.stage(transaction, {key: from_numpy(value.numpy()) for key, value in values.items()}, None)


def load_persistables(dirname: PathLike = "save_dir") -> tuple[dict[str, Tensor], dict[str, dict[str, Any]]]:
    """The tensors in a folder by file name, for `Layer.load_dict`, and the decays' state, for `Optimizer.load`."""
    values = {key: wrap(value) for key, value in variables.read_folder(Path(dirname)).items()}
    if not values:
        raise NotFound(f"{dirname} is no folder of saved tensors.")
    decays: dict[str, dict[str, Any]] = {}
    for key in [key for key in values if key.startswith(_SCHEDULES)]:
        optimizer, _, name = key.removeprefix(_SCHEDULES).rpartition("/")
        decays.setdefault(optimizer, {})[name] = values.pop(key).item()
    return values, decays
