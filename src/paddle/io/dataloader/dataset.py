"""The two kinds of data set, and ways to combine them."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

import paddle
from paddlewheel.core.errors import BadValue, InvalidArgument, OutOfRange, Unimplemented, WrongType
from paddlewheel.dispatch import mode
from paddlewheel.values.tensor import Tensor

__all__ = [
    "ChainDataset", "ComposeDataset", "ConcatDataset", "Dataset", "IterableDataset", "Subset", "TensorDataset",
    "random_split",
]  # fmt: skip

Sample = TypeVar("Sample")


class NotIndexable(WrongType, RuntimeError):
    """A stream was asked for its length or for one item. As a TypeError, it lets `list(stream)` work."""


class Dataset(Generic[Sample]):
    """Samples by number. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: int) -> Sample:
        raise Unimplemented(f"{type(self).__name__} must define `__getitem__`.")

    def __len__(self) -> int:
        raise Unimplemented(f"{type(self).__name__} must define `__len__`.")


class IterableDataset(Dataset[Sample]):
    """A stream of samples. Each worker of a loader runs `__iter__`, so split the work by `get_worker_info`."""

    def __iter__(self) -> Iterator[Sample]:
        raise Unimplemented(f"{type(self).__name__} must define `__iter__`.")

    def __getitem__(self, idx: int) -> Sample:
        raise NotIndexable(f"{type(self).__name__} is a stream, so it cannot be indexed.")

    def __len__(self) -> int:
        raise NotIndexable(f"{type(self).__name__} is a stream, so it has no length.")


def _all_of_kind(datasets: Iterable[Any], streams: bool) -> list[Any]:
    listed = list(datasets)
    if not listed or any(isinstance(each, IterableDataset) != streams for each in listed):
        kinds = [type(each).__name__ for each in listed]
        raise BadValue(f"Expected one or more {'iterable' if streams else 'indexable'} data sets, but got {kinds}.")
    return listed


def _same_length(parts: Sequence[Any]) -> None:
    if len(lengths := {len(each) for each in parts}) > 1:
        raise BadValue(f"All parts of a data set must have one length, but they have {sorted(lengths)}.")


class TensorDataset(Dataset[Any]):
    """Sample `i` is row `i` of each tensor."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        _same_length(tensors)
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        return tuple(each[index] for each in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class ComposeDataset(Dataset[Any]):
    """Sample `i` has the fields of sample `i` of each data set."""

    def __init__(self, datasets: Sequence[Dataset[Any]]) -> None:
        self.datasets = _all_of_kind(datasets, streams=False)
        _same_length(self.datasets)

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        samples = (each[idx] for each in self.datasets)
        return tuple(
            field for sample in samples for field in (sample if isinstance(sample, list | tuple) else [sample])
        )

    def __len__(self) -> int:
        return len(self.datasets[0])


class ChainDataset(IterableDataset[Any]):
    """One stream after another."""

    def __init__(self, datasets: Sequence[IterableDataset[Any]]) -> None:
        self.datasets = _all_of_kind(datasets, streams=True)

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)


class ConcatDataset(Dataset[Any]):
    """One indexable data set after another."""

    def __init__(self, datasets: Iterable[Dataset[Any]]) -> None:
        self.datasets = _all_of_kind(datasets, streams=False)
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: int) -> Any:
        if not -len(self) <= idx < len(self):
            raise OutOfRange(f"There is no sample {idx} among {len(self)}.")
        part = bisect.bisect_right(self.cumulative_sizes, idx % len(self))
        return self.datasets[part][idx % len(self) - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class Subset(Dataset[Any]):
    """The samples at `indices`."""

    def __init__(self, dataset: Dataset[Any], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: int) -> Any:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(dataset: Dataset[Any], lengths: Sequence[float], generator: Any = None) -> list[Subset]:
    """Deal the samples into parts of these sizes, or fractions. The order follows `paddle.seed`."""
    total, sizes = len(dataset), list(lengths)
    if math.isclose(sum(sizes), 1) and all(0 <= each <= 1 for each in sizes):
        sizes = [math.floor(total * fraction) for fraction in sizes]
        for extra in range(total - int(sum(sizes))):
            sizes[extra % len(sizes)] += 1
    if sum(sizes) != total or min(sizes) < 0:
        raise InvalidArgument(f"The lengths {list(lengths)} must add up to the {total} samples, or to 1.")
    if isinstance(generator, np.random.Generator | np.random.RandomState):
        order = generator.permutation(total).tolist()
    else:
        with mode.eager():
            order = paddle.randperm(total).tolist()
    bounds = itertools.pairwise(itertools.accumulate(map(int, sizes), initial=0))
    return [Subset(dataset, order[start:end]) for start, end in bounds]
