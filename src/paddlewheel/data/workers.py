"""Making batches in forked processes, on PyTorch's loader."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import multiprocessing
import os
import random
import signal
import threading
import time
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.utils.data

from paddlewheel.backend import loading
from paddlewheel.core import places, randomness
from paddlewheel.data.batches import as_data, map_arrays
from paddlewheel.dispatch import mode
from paddlewheel.values.convert import to_numpy

CAN_FORK = "fork" in multiprocessing.get_all_start_methods()
_CAN_TELL_SENDER = hasattr(signal, "sigtimedwait")
_WORTH_SHARING = 1 << 16  # Bytes. Below this, a pipe is quicker than a new piece of shared memory.


@dataclass(frozen=True)
class WorkerInfo:
    """A worker's number among `num_workers`, its copy of the data set, and the seed of its random generators."""

    id: int
    num_workers: int
    dataset: Any
    seed: int


def get_worker_info() -> WorkerInfo | None:
    """Which worker of a loader this process is, or None in the main process."""
    info = torch.utils.data.get_worker_info()
    if info is None:
        return None
    return WorkerInfo(info.id, info.num_workers, getattr(info.dataset, "original", info.dataset), info.seed)


def new_seed() -> int:
    return int(np.random.randint(2**63 - 1, dtype=np.int64))


class _Streams:
    """A worker's random streams. After the first pass, each is seeded from its first state and the pass's number.

    So workers that start in a resumed job draw what those of an unbroken one would, and a seed that `worker_init_fn`
    sets decides every pass.
    """

    def __init__(self) -> None:
        self._number, self._origins = 0, list[int]()

    def enter(self, number: int) -> None:
        if number == self._number and self._origins:
            return
        own = randomness.generator(torch.device("cpu"))
        if not self._origins:
            states = (np.random.get_state()[1], np.array(random.getstate()[1]), own.get_state().numpy())  # type: ignore[index]
            self._origins = [zlib.crc32(each.tobytes()) for each in states]
        if number != self._number:
            seeds = (np.random.SeedSequence([origin, number]).generate_state(1).item() for origin in self._origins)
            np.random.seed(next(seeds))
            random.seed(next(seeds))
            own.manual_seed(next(seeds))
        self._number = number


class _Numbered:
    """Keys, each with the number of its pass. A pass that was left early still has keys on their way."""

    def __init__(self, keys: Iterable[Any], number: Any) -> None:
        self._keys, self._number = keys, number

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        yield from zip(itertools.repeat(self._number.value), self._keys)


class _Indexed(torch.utils.data.Dataset):  # type: ignore[misc]
    def __init__(self, original: Any, fetch: Callable[..., Any], number: Any) -> None:
        self.original, self.fetch, self.number, self.streams = original, fetch, number, _Streams()

    def __getitem__(self, key: tuple[int, Any]) -> Any:
        self.streams.enter(key[0])
        return self.fetch(key[1])


class _Streamed(_Indexed, torch.utils.data.IterableDataset):  # type: ignore[misc]
    def __iter__(self) -> Iterator[Any]:
        self.streams.enter(self.number.value)
        return iter(self.fetch())


def end_with_parent() -> None:
    """For a forked process. If its parent were killed, it would wait forever to send its last batch down the pipe.

    If it was forked with SIGTERM blocked, only one from its parent ends it.
    """

    def watch(parent: Any) -> None:
        while os.getppid() == parent.pid:
            if not _CAN_TELL_SENDER or signal.SIGTERM not in signal.pthread_sigmask(signal.SIG_BLOCK, ()):
                time.sleep(0.5)
            elif (sent := signal.sigtimedwait([signal.SIGTERM], 0.5)) and sent.si_pid == parent.pid:
                os._exit(0)
        os._exit(1)

    threading.Thread(target=watch, args=(multiprocessing.parent_process(),), daemon=True).start()


@contextlib.contextmanager
def _outlasting_sigterm() -> Iterator[None]:
    """Schedulers signal all of a job's processes. One that handles SIGTERM needs its workers until it has saved."""
    if not _CAN_TELL_SENDER or not callable(signal.getsignal(signal.SIGTERM)):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start(initialize: Callable[[int], Any] | None, number: int) -> None:
    """PyTorch has given NumPy and Python their own seeds. A forked process cannot use the GPU."""
    end_with_parent()
    places.set_current(places.CPUPlace())
    mode.set_static(False)
    randomness.generator(torch.device("cpu")).manual_seed(torch.initial_seed())
    if initialize is not None:
        initialize(number)


def _packed(shared_memory: bool, batch: Any) -> Any:
    """PyTorch's tensors cross in shared memory, and NumPy's arrays through the pipe."""

    def pack(array: Any) -> Any:
        data = as_data(array)
        if not isinstance(data, torch.Tensor):
            return data
        if shared_memory and data.nbytes >= _WORTH_SHARING:
            # Sharing moves a tensor's whole storage, which a slice of the data set must not drag along.
            return data if data.untyped_storage().nbytes() == data.nbytes else data.clone()
        return to_numpy(data, copy=False)

    return map_arrays(pack, batch)


def _unshared(array: Any) -> Any:
    """A tensor in shared memory holds a file descriptor for as long as it is kept."""
    return array.clone() if isinstance(array, torch.Tensor) else array


class Workers:
    """Processes that each call `fetch(key)` for their share of `keys` or, without keys, go through `fetch()`."""

    def __init__(
        self,
        dataset: Any,
        fetch: Callable[..., Any],
        keys: Iterable[Any] | None,
        *,
        count: int,
        prefetch: int,
        shared_memory: bool,
        timeout: float,
        initialize: Callable[[int], Any] | None,
        persistent: bool,
    ) -> None:
        self._persistent = persistent
        self._seeds = torch.Generator()
        self._number = multiprocessing.RawValue("q", 0) if persistent else ctypes.c_int64(0)
        with warnings.catch_warnings(action="ignore"):  # PyTorch objects to more workers than cores.
            self._loader = torch.utils.data.DataLoader(
                (_Streamed if keys is None else _Indexed)(dataset, fetch, self._number),
                batch_size=None,
                sampler=None if keys is None else _Numbered(keys, self._number),
                collate_fn=functools.partial(_packed, shared_memory),
                num_workers=count,
                prefetch_factor=prefetch,
                timeout=timeout,
                worker_init_fn=functools.partial(_start, initialize),
                persistent_workers=persistent,
                multiprocessing_context="fork",
                generator=self._seeds,
            )

    def epoch(self, seed: int, number: int = 0) -> Iterator[Any]:
        """Start the workers on one pass. Unless they are persistent, they end with it, however it ends."""
        self._seeds.manual_seed(seed)
        self._number.value = number
        with warnings.catch_warnings(action="ignore"), _outlasting_sigterm():
            return self._drain(iter(self._loader))

    def _drain(self, batches: Iterator[Any]) -> Iterator[Any]:
        try:
            for batch in batches:
                yield map_arrays(_unshared, batch)
        finally:
            if not self._persistent:
                loading.stop_workers(batches)
