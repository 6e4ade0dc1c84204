"""Making batches in forked processes, on PyTorch's loader."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
import os
import signal
import threading
import time
import warnings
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


class _Indexed(torch.utils.data.Dataset):  # type: ignore[misc]
    def __init__(self, original: Any, fetch: Callable[..., Any]) -> None:
        self.original, self.fetch = original, fetch

    def __getitem__(self, key: Any) -> Any:
        return self.fetch(key)


class _Streamed(_Indexed, torch.utils.data.IterableDataset):  # type: ignore[misc]
    def __iter__(self) -> Iterator[Any]:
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
        with warnings.catch_warnings(action="ignore"):  # PyTorch objects to more workers than cores.
            self._loader = torch.utils.data.DataLoader(
                (_Streamed if keys is None else _Indexed)(dataset, fetch),
                batch_size=None,
                sampler=keys,
                collate_fn=functools.partial(_packed, shared_memory),
                num_workers=count,
                prefetch_factor=prefetch,
                timeout=timeout,
                worker_init_fn=functools.partial(_start, initialize),
                persistent_workers=persistent,
                multiprocessing_context="fork",
                generator=self._seeds,
            )

    def epoch(self) -> Iterator[Any]:
        """Start the workers on one pass. Unless they are persistent, they end with it, however it ends."""
        self._seeds.manual_seed(int(np.random.randint(2**63 - 1, dtype=np.int64)))
        with warnings.catch_warnings(action="ignore"), _outlasting_sigterm():
            return self._drain(iter(self._loader))

    def _drain(self, batches: Iterator[Any]) -> Iterator[Any]:
        try:
            for batch in batches:
                yield map_arrays(_unshared, batch)
        finally:
            if not self._persistent:
                loading.stop_workers(batches)
