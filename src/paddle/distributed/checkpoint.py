"""Distributed checkpoints. Those of any number of ranks can be read on one machine."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import paddle
from paddle.distributed.communication.group import Group, get_group, joined, place_in
from paddlewheel.core.errors import InvalidArgument, Unimplemented, WrongType
from paddlewheel.formats import objects, sharded, variables
from paddlewheel.formats.model import PathLike
from paddlewheel.formats.source import as_path
from paddlewheel.ops import collective
from paddlewheel.parallel import job, sharding, transfers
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


def _split(tensor: Tensor) -> tuple[Group, int] | None:
    """The group and the axis along which a tensor-parallel layer has split this tensor, or the state of one."""
    owner = getattr(tensor, "_state_of", tensor)
    if not getattr(owner, "is_distributed", False) or owner.shape != tensor.shape:
        return None
    if not hasattr(owner, "_split_ring"):
        raise Unimplemented(
            f"{owner.name!r} differs between ranks in an unknown way. Save each rank's with paddle.save."
        )
    return get_group(owner._split_ring), owner.split_axis


def _whole(tensor: Tensor) -> Tensor:
    if (split := _split(tensor)) is not None:
        return collective.leave_joined(tensor.detach(), nranks=split[0].nranks, axis=split[1], ring_id=split[0].id)
    return sharding.whole(tensor)


def _own_part(value: Tensor, tensor: Tensor) -> Tensor:
    split = _split(tensor)
    return value if split is None else value.chunk(split[0].nranks, split[1])[split[0].rank]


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

    All ranks call this. Split tensors are joined and the coordinator writes them, so any number of ranks can load
    them. The save has always ended on return.
    """
    tensors, paths = _flattened(state_dict)
    group = joined(process_group)
    whole = {key: _whole(each) for key, each in tensors.items()}
    # With a sharded optimizer each rank has keys that the others lack.
    keys = transfers.gather_objects(list(whole), group.id)
    others = set() if job.rank() == coordinator_rank else set(whole) - set(keys[place_in(group, coordinator_rank)])
    for extra in transfers.gather_objects({key: (paths[key], whole[key].numpy()) for key in others}, group.id):
        for key, (place, array) in extra.items():
            paths[key], whole[key] = place, paddle.to_tensor(array)
    if job.rank() == coordinator_rank:
        values = {key: objects.stored_value(each) for key, each in whole.items()}
        sharded.write(Path(as_path(path)), values, paths, unique_id, safetensors)
    paddle.distributed.barrier(group)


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
        key: _own_part(objects.as_tensor(value), tensors[key])
        for key in tensors
        if (value := found.get(key, found.get(aliases[key]))) is not None
    }
    for key, value in values.items():
        if value.shape != tensors[key].shape:
            raise InvalidArgument(f"{key!r} has the shape {tensors[key].shape}, but {value.shape} in {path}.")
    if missing := [key for key in tensors if key not in values]:
        raise InvalidArgument(
            f"{path} has no value for {variables.listed(missing)}, so nothing is loaded.",
            hint="To load a part, leave the other keys out of `state_dict`.",
        )
    with sharding.gathered(tensors.values()):
        for key, value in values.items():
            overwrite(tensors[key], value.astype(tensors[key].dtype))
