"""Samplers that give a list of indices at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from paddle.io.dataloader.dataset import IterableDataset
from paddle.io.dataloader.sampler import RandomSampler, Sampler, SequenceSampler, positive
from paddle.reader.decorator import groups
from paddlewheel.checkpoint.tracking import Tracked
from paddlewheel.core.errors import BadValue
from paddlewheel.parallel import job

__all__ = ["BatchSampler", "DistributedBatchSampler"]


class BatchSampler(Sampler[list[int]]):
    """Batches of what `sampler` gives, or of all indices of `dataset`. `drop_last` leaves out a short last one."""

    def __init__(
        self,
        dataset: Any = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
        *,
        indices: Any = None,
    ) -> None:
        sampler = indices if sampler is None else sampler  # Its name in 1.8.
        if (dataset is None) == (sampler is None) or (shuffle and dataset is None):
            raise BadValue("A BatchSampler takes either a `dataset`, which it may shuffle, or a `sampler`.")
        if isinstance(dataset, IterableDataset):
            raise BadValue("An IterableDataset has no indices to sample.")
        self.sampler = (RandomSampler if shuffle else SequenceSampler)(dataset) if sampler is None else sampler
        self.batch_size, self.shuffle, self.drop_last = positive("batch_size", batch_size), shuffle, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return groups(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return (len(self.sampler) + (0 if self.drop_last else self.batch_size - 1)) // self.batch_size


class DistributedBatchSampler(BatchSampler, Tracked):
    """One rank's batches. Ranks take turns, and the first samples are used again so that all get as many.

    With `shuffle`, the order depends on the epoch alone, which each pass advances and `set_epoch` sets.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        self.dataset, self.batch_size = dataset, positive("batch_size", batch_size)
        self.nranks = job.world_size() if num_replicas is None else positive("num_replicas", num_replicas)
        self.local_rank = job.rank() if rank is None else rank
        if not 0 <= self.local_rank < self.nranks:
            raise BadValue(f"`rank` must be from 0 to {self.nranks - 1}, but it is {self.local_rank}.")
        self.shuffle, self.drop_last, self.epoch = shuffle, drop_last, 0
        self.num_samples = math.ceil(len(dataset) / self.nranks)
        self.total_size = self.num_samples * self.nranks

    def __iter__(self) -> Iterator[list[int]]:
        order = np.resize(np.arange(len(self.dataset)), self.total_size)
        if self.shuffle:
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        for turn in groups(order.tolist(), self.batch_size * self.nranks, self.drop_last):
            share = len(turn) // self.nranks
            yield turn[self.local_rank * share : (self.local_rank + 1) * share]

    def __len__(self) -> int:
        return (self.num_samples + (0 if self.drop_last else self.batch_size - 1)) // self.batch_size

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch
