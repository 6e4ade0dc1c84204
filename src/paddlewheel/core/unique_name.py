"""Generated names. Checkpoints are keyed by them, so they must be exactly Paddle's.

This module is also `paddle.utils.unique_name`. Scripts assign to `generator`, so it is read at each use.
"""

from __future__ import annotations

import collections
import contextlib
import threading
from collections.abc import Iterator

from paddlewheel.core import overriding


class UniqueNameGenerator:
    """Counts each key on its own: `fc_0`, `fc_1`, `conv2d_0`."""

    def __init__(self, prefix: str | None = None) -> None:
        self.ids: dict[str, int] = collections.defaultdict(int)
        self.prefix = prefix or ""

    def __call__(self, key: str) -> str:
        number = self.ids[key]
        self.ids[key] = number + 1
        return f"{self.prefix}{key}_{number}"

    generate = __call__

    def clone(self) -> UniqueNameGenerator:
        twin = UniqueNameGenerator(self.prefix)
        twin.ids.update(self.ids)
        return twin


class _Thread(threading.local):
    generator: UniqueNameGenerator | None = None


generator, _thread = UniqueNameGenerator(), _Thread()


def current() -> UniqueNameGenerator:
    """The generator that this thread counts with."""
    return _thread.generator or generator


def generate(key: str) -> str:
    """Return `key` with the next free number."""
    return (_thread.generator or generator)(key)


generate_with_ignorable_key = generate


def switch(
    new_generator: UniqueNameGenerator | None = None, new_para_name_checker: object = None
) -> tuple[UniqueNameGenerator, None]:
    """Count with another generator, or from zero, and return the one that was in use, with its checker.

    Repeated parameter names are never an error here, so there is no checker to switch.
    """
    global generator
    if _thread.generator is None:
        previous, generator = generator, new_generator or UniqueNameGenerator()
    else:
        previous, _thread.generator = _thread.generator, new_generator or UniqueNameGenerator()
    return previous, None


def in_this_thread(new_generator: UniqueNameGenerator | None = None) -> contextlib.AbstractContextManager[None]:
    """Count from zero inside the block, while other threads go on with the names that they had."""
    return overriding.attribute(_thread, "generator", new_generator or UniqueNameGenerator())


@contextlib.contextmanager
def guard(new_generator: UniqueNameGenerator | str | bytes | None = None) -> Iterator[None]:
    """Count from zero inside the block. A string becomes the prefix of every name.

    In the main thread that holds for the process, and in any other for that thread alone.
    """
    if isinstance(new_generator, bytes):
        new_generator = new_generator.decode()
    chosen = UniqueNameGenerator(new_generator) if isinstance(new_generator, str) else new_generator
    if threading.current_thread() is not threading.main_thread():
        with in_this_thread(chosen):
            yield
        return
    previous = switch(chosen)
    try:
        yield
    finally:
        switch(*previous)
