"""Distributed checkpoints. Those of any number of ranks can be read on one machine."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import paddle
from paddlewheel.core.errors import InvalidArgument, Unimplemented, WrongType
from paddlewheel.formats import objects, sharded, variables
from paddlewheel.formats.model import PathLike
from paddlewheel.formats.source import as_path
from paddlewheel.values.tensor import Tensor, overwrite

__all__ = ["load_state_dict", "save_state_dict"]


def _leaves(state: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Tensor]]:
    if isinstance(state, Mapping):
        for key, value in state.items():
            yield from _leaves(value, (*path, key))
    elif isinstance(state, Tensor) and path and all(isinstance(key, str) for key in path):
        yield path, state
    else:
        raise WrongType(f"`state_dict` must be nested dicts of tensors, but {list(path)} is a {type(state).__name__}.")


def _flattened(state_dict: Mapping[str, Any]) -> tuple[dict[str, Tensor], dict[str, tuple[str, ...]]]:
    leaves = dict(_leaves(state_dict))
    paths = {".".join(path): path for path in leaves}
    if len(paths) != len(leaves):
        raise InvalidArgument("Two entries of `state_dict` have the same key once nested keys are joined with dots.")
    return {key: leaves[path] for key, path in paths.items()}, paths


def save_state_dict(
    state_dict: Mapping[str, Any],
    path: PathLike,
    process_group: Any = None,
    coordinator_rank: int = 0,
    unique_id: int | None = None,
    async_save: bool = False,
    safetensors: bool = False,
    save_replicas: bool = False,
) -> None:
    """Add a checkpoint to the folder `path`, all or nothing, under the next free number or `unique_id`.

    Every rank must hold whole tensors, and the coordinator writes them. The save has always ended on return.
    """
    tensors, paths = _flattened(state_dict)
    several = int(os.environ.get("PADDLE_TRAINERS_NUM") or 1) > 1
    if several and (split := [key for key, each in tensors.items() if getattr(each, "is_distributed", False)]):
        raise Unimplemented(f"{variables.listed(split)} differ between ranks. Save each rank's with paddle.save.")
    if not several or int(os.environ.get("PADDLE_TRAINER_ID") or 0) == coordinator_rank:
        values = {key: objects.stored_value(each) for key, each in tensors.items()}
        sharded.write(Path(as_path(path)), values, paths, unique_id, safetensors)
    if several:
        paddle.distributed.barrier(process_group)


def load_state_dict(
    state_dict: Mapping[str, Any],
    path: PathLike,
    process_group: Any = None,
    coordinator_rank: int = 0,
    unique_id: int | None = None,
    offload: bool = False,
    mw_name_compatibility: bool = True,
    aoa_config: Any = None,
    safetensors: bool = False,
    worker_groups: Any = None,
    comm_method: str = "broadcast",
) -> None:
    """Fill the tensors of `state_dict` from the newest checkpoint in `path`, or that with `unique_id`.

    Each rank reads what it needs itself and recognizes the format, so the options about those are only hints.
    """
    if aoa_config:
        raise Unimplemented("`aoa_config` is not supported. Load the tensors, and rename or merge them afterwards.")
    tensors, _ = _flattened(state_dict)
    aliases = {key: key.removeprefix("master_weights.") if mw_name_compatibility else key for key in tensors}
    found = sharded.read(Path(as_path(path)), {*tensors, *aliases.values()}, unique_id)
    values = {
        key: objects.as_tensor(value)
        for key in tensors
        if (value := found.get(key, found.get(aliases[key]))) is not None
    }
    for key, value in values.items():
        if value.shape != tensors[key].shape:
            raise InvalidArgument(f"{key!r} has the shape {tensors[key].shape}, but {value.shape} in {path}.")
    if missing := [key for key in tensors if key not in values]:
        warnings.warn(f"{path} has no value for {variables.listed(missing)}; they stay as they are.", stacklevel=2)
    for key, value in values.items():
        overwrite(tensors[key], value.astype(tensors[key].dtype))
