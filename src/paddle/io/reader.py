"""`DataLoader`."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from paddle._core.signatures import formerly
from paddle.base import reader as generators
from paddle.io.dataloader.batch_sampler import BatchSampler
from paddle.io.dataloader.dataset import IterableDataset
from paddle.io.dataloader.sampler import SequenceSampler, positive
from paddle.reader.decorator import groups
from paddlewheel.checkpoint import passes
from paddlewheel.core import places as devices
from paddlewheel.core.errors import BadValue
from paddlewheel.data import batches, workers
from paddlewheel.dispatch import mode
from paddlewheel.ir import Variable

Collate = Callable[[Any], Any]


def _fetch(dataset: Any, collate: Collate, batched: bool, key: Any) -> Any:
    with mode.eager():
        return collate([dataset[index] for index in key] if batched else dataset[key])


def _stream(dataset: Any, collate: Collate, size: int | None, drop_last: bool) -> Iterator[Any]:
    return map(collate, dataset if size is None else groups(dataset, size, drop_last))


class Epoch:
    """One pass of a loader."""

    _is_pass = True  # A checkpoint cannot hold one that a variable keeps.

    def __init__(self, loader: DataLoader, items: Iterator[Any], watched: passes.Pass | None = None) -> None:
        self._loader, self._items, self._watched = loader, items, watched
        self._batch_sampler, self._dataset = loader.batch_sampler, loader.dataset

    def __iter__(self) -> Epoch:
        return self

    def __next__(self) -> Any:
        if self._watched is not None and self._watched.on_request is not None:
            self._watched.on_request(self._watched, self, sys._getframe(1))
        return next(self._items)

    next = __next__

    def __len__(self) -> int:
        return len(self._loader)


class Unsized(BadValue, TypeError):  # type: ignore[misc]
    """A loader over a stream was asked for its length. As a TypeError, it lets `list(loader)` work."""


class DataLoader:
    """Batches of tensors from a data set. Iterate over it, or over its call, once for each epoch.

    With `num_workers`, forked processes each keep `prefetch_factor` batches ready; where processes cannot fork,
    loading stays in this one. With `batch_size=None`, each sample is a batch, and they come in order. In static mode,
    with `feed_list` and `return_list=False`, each item is a feed: a list with one dict for each of `places`.
    `use_buffer_reader` and `reader_buffer_size` are hints.
    """

    _unsaved = ("_workers",)

    from_generator = staticmethod(generators.DataLoader.from_generator)
    from_dataset = staticmethod(generators.DataLoader.from_dataset)

    @formerly(
        """self dataset feed_list places return_list batch_sampler batch_size shuffle drop_last collate_fn num_workers
        use_buffer_reader prefetch_factor use_shared_memory timeout worker_init_fn persistent_workers"""
    )
    def __init__(
        self,
        dataset: Any,
        feed_list: Sequence[Variable] | None = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Collate | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        self._is_stream = isinstance(dataset, IterableDataset) or not hasattr(dataset, "__getitem__")
        if num_workers < 0 or timeout < 0:
            raise BadValue(f"`num_workers` and `timeout` cannot be negative, but they are {num_workers} and {timeout}.")
        if self._is_stream and (shuffle or batch_sampler is not None):
            raise BadValue("An IterableDataset has no indices, so it takes neither `shuffle` nor `batch_sampler`.")
        if batch_sampler is not None and (batch_size != 1 or shuffle or drop_last):
            raise BadValue("`batch_sampler` takes the place of `batch_size`, `shuffle` and `drop_last`.")
        if mode.is_static() and not return_list and feed_list is None:
            raise BadValue("With `return_list=False`, `feed_list` must name the variables to feed.")
        self.dataset, self.feed_list, self.return_list, self.collate_fn = dataset, feed_list, return_list, collate_fn
        self.places = [devices.as_place(each) for each in (places if isinstance(places, list | tuple) else [places])]
        self.auto_collate_batch = batch_size is not None
        self.batch_size = (
            None if batch_size is None or batch_sampler is not None else positive("batch_size", batch_size)
        )
        if self.batch_size is not None and not self._is_stream:
            batch_sampler = BatchSampler(dataset, None, shuffle, self.batch_size, drop_last)
        self.batch_sampler, self.drop_last = batch_sampler, drop_last
        self.num_workers = num_workers if workers.CAN_FORK else 0
        self.prefetch_factor, self.use_shared_memory = positive("prefetch_factor", prefetch_factor), use_shared_memory
        self.timeout, self.worker_init_fn, self._persistent_workers = timeout, worker_init_fn, persistent_workers
        self.use_buffer_reader = use_buffer_reader
        self._workers: workers.Workers | None = None
        self._worker_seed, self._worker_passes = 0, 0  # Of persistent workers: all that their draws depend on.

    def __len__(self) -> int:
        if self._is_stream:
            raise Unsized("A loader over an IterableDataset has no length.")
        return len(self._keys())

    def _keys(self) -> Any:
        if self.batch_sampler is not None or self._is_stream:
            return self.batch_sampler
        return SequenceSampler(self.dataset)  # Without batches, Paddle does not shuffle.

    def _batches(self, counted: Callable[[Any], Iterator[Any]] = iter) -> Iterator[Any]:
        batched = self.auto_collate_batch
        collate = self.collate_fn or (batches.default_collate_fn if batched else batches.default_convert_fn)
        fetch: Callable[..., Any] = functools.partial(_fetch, self.dataset, collate, batched)
        if self._is_stream:
            fetch = functools.partial(_stream, self.dataset, collate, self.batch_size, self.drop_last)
        if not self.num_workers:
            return counted(fetch()) if self._is_stream else map(fetch, counted(self._keys()))
        pool = self._workers or workers.Workers(
            self.dataset,
            fetch,
            self._keys(),
            count=self.num_workers,
            prefetch=self.prefetch_factor,
            shared_memory=self.use_shared_memory,
            timeout=self.timeout,
            initialize=self.worker_init_fn,
            persistent=self._persistent_workers,
        )
        self._workers = pool if self._persistent_workers else None
        if not self._persistent_workers:
            return counted(pool.epoch(workers.new_seed()))
        self._worker_seed, self._worker_passes = self._worker_seed or workers.new_seed(), self._worker_passes + 1
        return counted(pool.epoch(self._worker_seed, self._worker_passes - 1))

    def __iter__(self) -> Epoch:
        copy = not self.num_workers and (self.collate_fn is not None or not self.auto_collate_batch)
        kept = self.dataset if self.num_workers and self._persistent_workers else None
        watched = passes.watcher(kept) if passes.watcher else None
        found = self._batches() if watched is None else self._batches(watched.over)
        if not mode.is_static():
            return Epoch(self, (batches.delivered(each, self.places[0], False, copy) for each in found), watched)
        rounds = groups(found, len(self.places), self.drop_last)
        return Epoch(self, (self._feeds(group, copy) for group in rounds), watched)

    __call__ = __iter__

    def _feeds(self, group: list[Any], copy: bool) -> Any:
        each = [batches.delivered(batch, place, True, copy) for batch, place in zip(group, self.places, strict=False)]
        if self.return_list:
            return each[0] if len(self.places) == 1 else each
        names = [variable.name for variable in self.feed_list or ()]
        feeds = []
        for fields in map(batches.arrays_in, each):
            if len(fields) != len(names):
                raise BadValue(f"A batch has {len(fields)} arrays, but `feed_list` names {names}.")
            feeds.append(dict(zip(names, fields, strict=True)))
        return feeds
