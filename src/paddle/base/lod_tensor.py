"""Making LoD tensors to feed."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddlewheel.core.errors import BadValue, WrongType
from paddlewheel.values.handles import LoDTensor

__all__ = ["create_lod_tensor", "create_random_int_lodtensor"]


def create_lod_tensor(data: Any, recursive_seq_lens: Sequence[Sequence[int]], place: Any) -> LoDTensor:
    """Sequences whose lengths, for each level from the outermost, are `recursive_seq_lens`.

    `data` is an array or a LoD tensor with all their rows, or nested lists of integers, which become int64 rows.
    """
    if isinstance(data, list):
        for lengths in recursive_seq_lens:
            if [len(each) for each in data] != list(lengths):
                raise BadValue(f"The lists have the lengths {[len(each) for each in data]}, not {list(lengths)}.")
            data = list(itertools.chain.from_iterable(data))
        rows = np.array(data, None if data else "int64")
        data = rows[..., np.newaxis].astype("int64" if rows.dtype.kind == "i" else rows.dtype)
    elif not isinstance(data, np.ndarray | LoDTensor):
        raise WrongType(f"`data` must be an array, a list or a LoD tensor, but got {type(data).__name__}.")
    tensor = LoDTensor(recursive_seq_lens)
    tensor.set(data, place)
    if not tensor.has_valid_recursive_sequence_lengths():
        raise BadValue(f"The lengths {recursive_seq_lens} do not add up to the rows of the shape {tensor.shape()}.")
    return tensor


def create_random_int_lodtensor(
    recursive_seq_lens: Sequence[Sequence[int]], base_shape: Sequence[int], place: Any, low: int, high: int
) -> LoDTensor:
    """Sequences of int64 rows of the shape `base_shape`, drawn by NumPy from `low` to `high`, both included."""
    shape = [sum(recursive_seq_lens[-1]), *base_shape]
    return create_lod_tensor(np.random.randint(low, high + 1, shape).astype("int64"), recursive_seq_lens, place)
