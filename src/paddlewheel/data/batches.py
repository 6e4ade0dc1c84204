"""Joining samples into batches, and turning the arrays in a batch into tensors."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from paddlewheel.core import places
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.values.convert import from_numpy
from paddlewheel.values.handles import LoDTensor, handle_of
from paddlewheel.values.tensor import Tensor, wrap


class UnevenSamples(InvalidArgument, RuntimeError):
    """The samples of a batch differ in form."""


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stack each field of the samples along a new first axis. Lists and dicts of fields keep their form."""
    first = batch[0]
    if isinstance(first, np.ndarray | Tensor):
        if len(shapes := {tuple(np.shape(sample)) for sample in batch}) > 1:
            hint = "Resize or pad them, or pass a collate_fn."
            raise UnevenSamples(f"The samples of a batch must have one shape, but there are {sorted(shapes)}.", hint)
        if all(isinstance(sample, Tensor) for sample in batch):
            return wrap(torch.stack([sample._torch for sample in batch]))
        return np.stack(batch)
    if isinstance(first, numbers.Number | np.bool_):
        return np.array(batch)
    if isinstance(first, str | bytes):
        return list(batch)
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    if isinstance(first, Sequence):
        if len(counts := {len(sample) for sample in batch}) > 1:
            raise UnevenSamples(f"The samples of a batch must have as many fields, but they have {sorted(counts)}.")
        return [default_collate_fn(field) for field in zip(*batch, strict=True)]
    raise WrongType(
        f"A sample's fields must be arrays, tensors, numbers, strings, lists or dicts, not {type(first).__name__}.",
        hint="Convert images with np.asarray or transforms.ToTensor, or pass a collate_fn.",
    )


def default_convert_fn(batch: Any) -> Any:
    """What a loader without batches does to a sample: nothing, but that sequences become lists."""
    return map_arrays(lambda array: array, batch)


def map_arrays(function: Callable[[Any], Any], nest: Any) -> Any:
    if isinstance(nest, np.ndarray | Tensor | torch.Tensor | LoDTensor):
        return function(nest)
    if isinstance(nest, list | tuple):
        return [map_arrays(function, item) for item in nest]
    return {key: map_arrays(function, item) for key, item in nest.items()} if isinstance(nest, Mapping) else nest


def arrays_in(nest: Any) -> list[Any]:
    found: list[Any] = []
    map_arrays(found.append, nest)
    return found


def as_data(array: Any) -> Any:
    """A PyTorch tensor, except for arrays of text or objects, which stay as they are."""
    if isinstance(array, Tensor):
        return array._torch.detach()
    if isinstance(array, LoDTensor):
        array = np.asarray(array)
    return from_numpy(array) if isinstance(array, np.ndarray) and array.dtype.kind not in "OSU" else array


def delivered(batch: Any, place: places.Place, as_handles: bool, copy: bool) -> Any:
    """The batch with tensors on `place`. With `copy` they share no memory with the data set."""

    def deliver(array: Any) -> Any:
        data = as_data(array)
        if not isinstance(data, torch.Tensor):
            return data
        if place.is_gpu_place() and data.is_cpu:  # From pinned memory, Python need not wait for the copy.
            data = data.pin_memory().to(place.device, non_blocking=True)
        else:
            data = data.to(place.device, copy=copy)
        return (handle_of if as_handles else wrap)(data)

    return map_arrays(deliver, batch)
