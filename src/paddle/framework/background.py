"""Saves that run in the background, one after the other.

Each has a thread of its own and nothing is locked, so one can be started from a signal handler or in a forked child.
"""

from __future__ import annotations

import contextlib
import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field


@dataclass(eq=False)
class _Save:
    path: str | None
    outcome: Future[None] = field(default_factory=Future)


_saves: list[_Save] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_saves.clear)  # Their threads stay with the parent.


def start(work: Callable[[], None], path: str | None) -> None:
    """Run `work`, which writes the file at `path`, after all that was started earlier."""
    earlier, save = list(_saves), _Save(path and os.path.realpath(path))

    def run() -> None:
        while earlier:
            earlier.pop().outcome.exception()
        try:
            work()
        except BaseException as error:
            error.add_note(f"This was the background save to {path or 'a buffer'}.")
            save.outcome.set_exception(error)
            raise  # So that it is printed: nobody may ever ask for the outcome.
        save.outcome.set_result(None)

    if not threading.main_thread().is_alive():  # In an exit handler. Python would not wait for a new thread.
        run()
        return
    threading.Thread(target=contextvars.copy_context().run, args=[run], name="paddle.async_save", daemon=False).start()
    _saves.append(save)


def collect(*, wait: bool) -> None:
    """Raise the error of the first save that has failed. With `wait`, those that are still running count too."""
    for save in list(_saves):
        if wait or save.outcome.done():
            save.outcome.exception()
            with contextlib.suppress(ValueError):
                _saves.remove(save)
            save.outcome.result()


def wait_for(path: str | os.PathLike[str]) -> None:
    """Let the background saves of this file end. They would replace a later save, and a load would miss them."""
    for save in list(_saves):
        if save.path == os.path.realpath(path):
            save.outcome.exception()
