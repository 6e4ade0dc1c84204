"""Making a fork wait until no thread is inside a kernel library, whose locks would stay taken in the child."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any

_joining = threading.RLock()
_locks: weakref.WeakSet[Any] = weakref.WeakSet()
_taken: list[Any] = []


class _Barred(threading.local):
    """No other thread forks inside `with BARRED.lock:`. Each thread has its own lock, so none waits for another."""

    lock: threading.RLock

    def __getattr__(self, name: str) -> threading.RLock:
        if name != "lock":
            raise AttributeError(name)
        with _joining:
            _watch_forks()
            self.lock = threading.RLock()
            _locks.add(self.lock)
        return self.lock


BARRED = _Barred()


@contextlib.contextmanager
def allowed() -> Iterator[None]:
    """Lift this thread's bar around a user's function, which may wait for a thread that forks."""
    lock, depth = BARRED.lock, 0
    with contextlib.suppress(RuntimeError):  # It is no longer held.
        while True:
            lock.release()
            depth += 1
    try:
        yield
    finally:
        for _ in range(depth):
            lock.acquire()


@functools.cache
def _watch_forks() -> None:
    """The latest hook runs first. This one must, since the threads that it waits for need what the others lock."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


def _before_fork() -> None:
    _joining.acquire()
    _taken.append(_joining)
    for lock in list(_locks):
        lock.acquire()
        _taken.append(lock)


def _after_fork() -> None:
    locks, _taken[:] = _taken[::-1], []
    for lock in locks:
        lock.release()
