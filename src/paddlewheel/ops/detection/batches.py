"""Rows that belong to different images of a batch, told apart by a LoD or by a tensor of counts."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.schema import UNKNOWN, Spec
from paddlewheel.values.nested import Ragged, offsets_of


def offsets(rows: Ragged, counts: torch.Tensor | None = None) -> Sequence[int]:
    """Where each image's rows start. With neither counts nor a LoD, all belong to one image."""
    found = offsets_of(counts.reshape(-1).tolist()) if counts is not None else rows.lod[-1] if rows.lod else None
    if found is not None and found[-1] != len(rows.data):
        raise InvalidArgument(f"The counts of the images add up to {found[-1]}, but there are {len(rows.data)} boxes.")
    return found or (0, len(rows.data))


def per_image(rows: Ragged, counts: torch.Tensor | None = None) -> list[torch.Tensor]:
    return [rows.data[start:end] for start, end in itertools.pairwise(offsets(rows, counts))]


def image_of_each(starts: Sequence[int], device: torch.device) -> torch.Tensor:
    return torch.repeat_interleave(torch.tensor(starts, device=device).diff())


def joined(parts: Sequence[torch.Tensor]) -> Ragged:
    return Ragged(torch.cat(list(parts)), (offsets_of(map(len, parts)),))


def counts_of(rows: Ragged) -> torch.Tensor:
    return torch.tensor(rows.lod[-1], device=rows.data.device).diff().int()


def rows_spec(width: int, dtype: dtypes.DType) -> Spec:
    return Spec((UNKNOWN, width), dtype, lod_level=1)


COUNTS = Spec((UNKNOWN,), dtypes.int32, lod_level=0)
