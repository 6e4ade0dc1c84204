"""Distributed checkpoints: a file of shards for each rank, and a `.metadata` file that places each shard."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import NotFound
from paddlewheel.formats import atomic, objects, pickling, safe_tensors, snapshots, stamps, unpickling
from paddlewheel.formats.source import PICKLE, SAFETENSORS, BadFile, Malformed, checked_shape, opened
from paddlewheel.values.convert import from_numpy

_MODULES = ("paddle.distributed.flex_checkpoint.dcp.metadata", "paddle.distributed.checkpoint.metadata")


class _Record:
    """Stands for each of Paddle's metadata classes."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return None


_KNOWN = {
    f"{module}.{name}": _Record
    for module in _MODULES
    for name in ("Metadata", "LocalTensorMetadata", "LocalTensorIndex")
}


def unique_ids(folder: Path) -> list[int]:
    return sorted(int(path.stem) for path in snapshots.glob(folder, "*.metadata") if path.stem.isdecimal())


def _read_shards(path: Path, metadata: Path) -> dict[str, Any]:
    stamps.require_one_save([metadata, path])
    with opened(path) as source:
        shards = safe_tensors.read(source) if source.kind is SAFETENSORS else unpickling.load(source)
        if (checksum := safe_tensors.stated_checksum(source)) is not None:
            stamps.require_companion(metadata, path, checksum)
        if not isinstance(shards, dict):
            raise source.refusal(PICKLE, "it holds no dict of shards")
    return shards


def _assemble(key: str, pieces: list[tuple[Any, torch.Tensor]]) -> torch.Tensor:
    """`pieces` has each shard's index and data. A flattened shard is a range of the elements of its block."""
    blocks: dict[tuple[int, ...], dict[int, torch.Tensor]] = {}
    shapes = {}
    for index, data in pieces:
        offset, part = tuple(index.global_offset or (0,) * data.ndim), index.flattened_range
        start = 0 if part is None else part.start if isinstance(part, slice) else part[0]
        blocks.setdefault(offset, {})[start] = data
        shapes[offset] = data.shape if part is None else index.local_shape
    filled = {}
    for offset, parts in blocks.items():
        flat = [parts[start].reshape(-1) for start in sorted(parts)]
        filled[offset] = (flat[0] if len(flat) == 1 else torch.cat(flat)).reshape(tuple(shapes[offset]))
    ends = [[start + size for start, size in zip(offset, data.shape, strict=True)] for offset, data in filled.items()]
    shape = checked_shape([max(column) for column in zip(*ends, strict=True)])
    if sum(data.numel() for data in filled.values()) != math.prod(shape):
        raise Malformed(f"the shards of {key!r} do not cover its shape {list(shape)}")
    first = next(iter(filled.values()))
    if len(filled) == 1:
        return first
    whole = first.new_zeros(shape)
    for (offset, data), end in zip(filled.items(), ends, strict=True):
        whole[tuple(map(slice, offset, end))] = data
    return whole


@snapshots.consistent
def read(folder: Path, keys: Collection[str], unique_id: int | None = None) -> dict[str, torch.Tensor]:
    """The whole tensor for each of these keys that the checkpoint has. By default it is the newest in the folder."""
    if unique_id is None and not unique_ids(folder):
        raise NotFound(f"{folder} holds no distributed checkpoint: it has no .metadata file.")
    path = folder / f"{unique_ids(folder)[-1] if unique_id is None else unique_id}.metadata"
    with opened(path) as source:
        metadata = unpickling.load(source, known=_KNOWN)
    shards = functools.cache(lambda name: _read_shards(atomic.inside(folder, name), path))
    try:
        pieces: dict[str, list[tuple[Any, torch.Tensor]]] = {}
        for index, name in metadata.storage_metadata.items():
            if index.tensor_key in keys:
                data = shards(name)[index.tensor_key]
                data = data if isinstance(data, torch.Tensor) else from_numpy(data[1] if type(data) is tuple else data)
                pieces.setdefault(index.tensor_key, []).append((index, data))
        return {key: _assemble(key, each) for key, each in pieces.items()}
    except (BadFile, NotFound):
        raise
    except (Malformed, LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise BadFile(f"{path} does not describe the shards beside it ({type(error).__name__}: {error}).") from None


def write(
    folder: Path, tensors: Mapping[str, Any], paths: Mapping[str, tuple[str, ...]], unique_id: int | None,
    safetensors: bool,
) -> None:  # fmt: skip
    """Save whole tensors as the checkpoint of one rank. `paths` has each key's place in the nested state dict."""
    number = max(unique_ids(folder), default=-1) + 1 if unique_id is None else unique_id
    name, record = f"0_{number}.distcp", functools.partial(pickling.Foreign, _MODULES[0])
    shards, files = {}, {}
    for key, tensor in tensors.items():
        shape = tuple(tensor.shape)
        place = {
            "global_offset": (0,) * len(shape),
            "local_shape": shape,
            "is_flattened": False,
            "flattened_range": None,
        }
        label = dtypes.FROM_TORCH[tensor.dtype].label
        shards[key] = [record("LocalTensorMetadata", {**place, "dtype": label, "global_shape": shape})]
        files[record("LocalTensorIndex", {**place, "tensor_key": key, "replica_id": None})] = name
    metadata = {"state_dict_metadata": shards, "storage_metadata": files, "flat_mapping": dict(paths)}
    with atomic.saving(folder) as transaction:
        with transaction.open(name) as file:
            if safetensors:
                transaction.companions.append(safe_tensors.write(file, tensors))
            else:
                pickling.dump({key: objects.as_array(tensor) for key, tensor in tensors.items()}, file)
        with transaction.open(f"{number}.metadata") as file:
            pickling.dump(record("Metadata", metadata), file)
