"""Functions that make readers from readers. An exception in a reader always reaches the loop that consumes it."""

from __future__ import annotations

import collections
import contextlib
import itertools
import multiprocessing
import multiprocessing.connection
import queue
import random
import threading
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.data.workers import end_with_parent

__all__ = [
    "ComposeNotAligned", "batch", "buffered", "cache", "chain", "compose", "firstn", "map_readers",
    "multiprocess_reader", "shuffle", "xmap_readers",
]  # fmt: skip

Reader = Callable[[], Iterable[Any]]
_END = object()


class ComposeNotAligned(ValueError):
    """Readers that were composed have different lengths."""


def groups(items: Iterable[Any], size: int, drop_last: bool = False) -> Iterator[list[Any]]:
    source = iter(items)
    while (group := list(itertools.islice(source, size))) and (len(group) == size or not drop_last):
        yield group


def batch(reader: Reader, batch_size: int, drop_last: bool = False) -> Reader:
    """Read lists of `batch_size` samples. The last may be shorter, unless `drop_last` is set."""
    if int(batch_size) <= 0:
        raise InvalidArgument(f"`batch_size` must be a positive integer, but it is {batch_size}.")
    return lambda: groups(reader(), int(batch_size), drop_last)


vars(batch)["batch"] = batch  # For `from paddle.batch import batch`.


def cache(reader: Reader) -> Reader:
    """Read everything now, and serve it from memory."""
    samples = tuple(reader())
    return lambda: (sample for sample in samples)


def map_readers(func: Callable[..., Any], *readers: Reader) -> Reader:
    """Read `func` of one sample from each reader."""
    return lambda: map(func, *(reader() for reader in readers))


def shuffle(reader: Reader, buf_size: int) -> Reader:
    """Shuffle each run of `buf_size` samples, with the `random` module."""

    def shuffled() -> Iterator[Any]:
        for group in groups(reader(), max(int(buf_size), 1)):
            random.shuffle(group)
            yield from group

    return shuffled


def chain(*readers: Reader) -> Reader:
    """Read one reader after the other."""
    return lambda: (sample for reader in readers for sample in reader())


def firstn(reader: Reader, n: int) -> Reader:
    """Read at most `n` samples."""
    return lambda: itertools.islice(reader(), n)


def compose(*readers: Reader, **kwargs: bool) -> Reader:
    """Read flat tuples with the fields of all readers. Unless `check_alignment` is False they must be equally long."""
    aligned = kwargs.pop("check_alignment", True)
    if kwargs:
        raise WrongType(f"compose takes only the keyword `check_alignment`, but got {sorted(kwargs)}.")

    def composed() -> Iterator[tuple[Any, ...]]:
        for count, samples in enumerate(itertools.zip_longest(*(reader() for reader in readers), fillvalue=_END)):
            if any(sample is _END for sample in samples):
                if aligned:
                    raise ComposeNotAligned(f"One reader ended after {count} samples, but another has more.")
                return
            yield tuple(field for sample in samples for field in (sample if isinstance(sample, tuple) else [sample]))

    return composed


class Buffer:
    """Shows how many samples `read_ahead` has ready."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._ready: queue.Queue[tuple[Any, BaseException | None]] = queue.Queue()

    def capacity(self) -> int:
        return self._capacity

    def size(self) -> int:
        with self._ready.mutex:
            return sum(sample is not _END for sample, _ in self._ready.queue)


def read_ahead(reader: Reader, size: int, buffer: Buffer | None = None) -> Generator[Any]:
    """The samples, read by a thread that stays up to `size` ahead and ends when this generator is closed."""
    ready: queue.Queue[tuple[Any, BaseException | None]] = queue.Queue(max(size, 1))
    abandoned = threading.Event()
    if buffer is not None:
        buffer._ready = ready

    def fill() -> None:
        failure = None
        try:
            for sample in reader():
                ready.put((sample, None))
                if abandoned.is_set():
                    return
        except BaseException as error:
            failure = error
        ready.put((_END, failure))

    threading.Thread(target=fill, daemon=True).start()
    try:
        while (item := ready.get())[0] is not _END:
            yield item[0]
        if item[1] is not None:
            raise item[1]
    finally:
        abandoned.set()
        while not ready.empty():  # Frees the thread if it is waiting for room.
            ready.get_nowait()


def buffered(reader: Reader, size: int) -> Reader:
    """Read up to `size` samples ahead, in a thread."""
    return lambda: read_ahead(reader, size)


def xmap_readers(
    mapper: Callable[[Any], Any], reader: Reader, process_num: int, buffer_size: int, order: bool = False
) -> Reader:
    """Apply `mapper` to each sample in `process_num` threads. The order is kept whatever `order` says."""

    def mapped() -> Iterator[Any]:
        pool = ThreadPoolExecutor(process_num)
        pending: collections.deque[Future[Any]] = collections.deque()
        try:
            for sample in reader():
                pending.append(pool.submit(mapper, sample))
                if len(pending) > max(buffer_size, process_num) or pending[0].done():
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    return mapped


def _send_all(reader: Reader, pipe: multiprocessing.connection.Connection) -> None:
    end_with_parent()
    try:
        for sample in reader():
            pipe.send((True, sample))
    except Exception:
        pipe.send((False, traceback.format_exc()))
    else:
        pipe.send((False, None))


def multiprocess_reader(readers: Sequence[Reader], use_pipe: bool = True, queue_size: int = 1000) -> Reader:
    """Run each reader in a forked process, and read their samples as they come. The other arguments are hints."""
    if not isinstance(readers, list | tuple) or not readers:
        raise InvalidArgument(f"`readers` must be a list of one reader or more, but got {readers!r}.")

    def merged() -> Iterator[Any]:
        context = multiprocessing.get_context("fork")
        running: dict[Any, int] = {}
        with contextlib.ExitStack() as cleanup:
            for number, reader in enumerate(readers):
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_send_all, args=(reader, sender), daemon=True)
                process.start()
                sender.close()
                for step in (receiver.close, process.join, process.kill):
                    cleanup.callback(step)
                running[receiver] = number
            while running:
                pipe: Any
                for pipe in multiprocessing.connection.wait(list(running)):
                    try:
                        is_sample, content = pipe.recv()
                    except EOFError:
                        raise InvalidArgument(f"The process of reader {running[pipe]} died before its end.") from None
                    if is_sample:
                        yield content
                    elif content is None:
                        del running[pipe]
                    else:
                        raise InvalidArgument(f"Reader {running[pipe]} failed in its process:\n{content}")

    return merged
