"""A SIGTERM that waits for the loop to save."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

GRACE = 20.0  # Seconds for the loop to reach a point at which it can save.


class Termination:
    """Holds a SIGTERM back until `deliver`, for `GRACE` seconds or until a second one comes, but never in a save."""

    def __init__(self) -> None:
        self.requested = self._saving = False
        self._process = os.getpid()
        self._before: Any = None
        self._timer: threading.Timer | None = None

    def catch(self) -> None:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTERM) not in (None, signal.SIG_IGN, self):
            self._before = signal.signal(signal.SIGTERM, self)

    def __call__(self, *_: Any) -> None:
        if os.getpid() != self._process or (self.requested and not self._saving):  # A forked child has nothing to save.
            self.requested = True
            self.deliver()
        elif not self.requested:
            self.requested = True
            self._timer = threading.Timer(GRACE, os.kill, (self._process, signal.SIGTERM))
            self._timer.daemon = True
            self._timer.start()

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        """Also holds the signal back from a handler that the script has set since `catch`."""
        caught, before, self._saving = signal.getsignal(signal.SIGTERM) is self, self._before, True
        self.catch()
        try:
            yield
        finally:
            self._saving = False
            if not caught:
                self.release()
                self._before = before

    def deliver(self) -> None:
        """Let a waiting signal take effect. The script's own handler may return, and then the loop goes on."""
        if self.requested:
            self.release()
            self.catch()

    def release(self) -> None:
        requested, self.requested = self.requested, False
        if self._timer is not None:
            self._timer.cancel()
        is_main = threading.current_thread() is threading.main_thread()
        # A request with another handler in place means that the other has called this one.
        if is_main and (requested or signal.getsignal(signal.SIGTERM) is self):
            signal.signal(signal.SIGTERM, self._before)
        if requested:
            signal.raise_signal(signal.SIGTERM)
