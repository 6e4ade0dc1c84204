"""Cutting a feed into one chunk for each place, and joining what the places return."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from paddlewheel.core.errors import KernelError
from paddlewheel.ir import Program
from paddlewheel.runtime import feeding
from paddlewheel.values.nested import LoD, Ragged, TensorArray, lengths_of, offsets_of, split_lod


def share_out(program: Program, feed: Mapping[str, Any], count: int, device: torch.device) -> list[dict[str, Any]]:
    """One feed for each of `count` places that gets any data."""
    variables = program.global_block().vars
    given = {name: value for name, value in feed.items() if name in variables}
    chunks = {
        name: split(name, feeding.as_value(variables[name], value, device, check=False), count)
        for name, value in given.items()
    }
    sizes = {name: len(each) for name, each in chunks.items() if not variables[name].persistable}
    if len(set(sizes.values())) > 1:
        raise KernelError(f"All feeds must give the same number of chunks, but they give {sizes}.")
    used = next(iter(sizes.values()), count)
    for name, each in chunks.items():
        if len(each) not in (1, used, count) and name not in sizes:
            raise KernelError(f"The persistable {name!r} needs one row or {count} chunks, but gives {len(each)}.")
    return [{name: each[index % len(each)] for name, each in chunks.items()} for index in range(used)]


def split(name: str, value: Any, count: int) -> list[Any]:
    """Chunks of ceil(rows / count) rows, or sequences. There may be fewer than `count`."""
    data, lod = split_lod(value)
    if not isinstance(data, torch.Tensor) or not data.ndim:
        raise KernelError(f"The feed for {name!r} has no rows to share among {count} places.", "Feed a list of dicts.")
    total = len(lod[0]) - 1 if lod else len(data)
    size = max(-(-total // count), 1)
    return [_rows(data, lod, start, min(start + size, total)) for start in range(0, max(total, 1), size)]


def _rows(data: torch.Tensor, lod: LoD, start: int, end: int) -> Any:
    levels = []
    for offsets in lod:
        levels.append(tuple(offset - offsets[start] for offset in offsets[start : end + 1]))
        start, end = offsets[start], offsets[end]
    return Ragged(data[start:end], tuple(levels)) if lod else data[start:end]


def merge(name: str, values: Sequence[Any]) -> Any:
    """Join along axis 0. Arrays are joined item by item."""
    if isinstance(values[0], TensorArray):
        return TensorArray(merge(name, items) for items in zip(*values, strict=True))
    data, lods = zip(*map(split_lod, values), strict=True)
    if len({each.shape[1:] for each in data}) > 1:
        shapes = [list(each.shape) for each in data]
        raise KernelError(
            f"The places give {name!r} the shapes {shapes}, which cannot be joined.", "Set return_merged=False."
        )
    joined = torch.cat([torch.atleast_1d(each) for each in data])
    levels = zip(*lods, strict=True)
    lod = tuple(offsets_of(length for offsets in level for length in lengths_of(offsets)) for level in levels)
    return Ragged(joined, lod) if lod else joined
