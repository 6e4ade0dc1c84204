"""Holding back signal handlers while state is half changed, so that Ctrl-C and SIGTERM see a whole step."""

from __future__ import annotations

import _signal  # `signal` turns each argument and result into an enum, which would cost more than a small step.
import signal
import sys
import threading
import time
from types import FrameType
from typing import Any

_NAMES = ("SIGINT", "SIGTERM", "SIGALRM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGBREAK")
_SIGNALS = tuple(int(getattr(signal, name)) for name in _NAMES if hasattr(signal, name))
_PATIENCE = 5.0  # Seconds. A signal that comes again after this long is let through, so an endless loop can be ended.


class Held:
    """In `with Held():`, the Python handlers of the signals that ask a job to stop or save run when the block ends."""

    __slots__ = ("_arrived", "_handlers", "_holding")

    def __enter__(self) -> None:
        self._handlers: dict[int, Any] = {}
        self._arrived: dict[int, float] = {}
        self._holding = False
        if threading.current_thread() is threading.main_thread():  # Handlers run in no other.
            for number in _SIGNALS:
                if callable(handler := _signal.getsignal(number)):
                    self._handlers[number] = handler
                    _signal.signal(number, self)
            self._holding = True

    def __call__(self, number: int, frame: FrameType | None) -> None:
        """Outside the block this only passes the signal on, since a handler that raises can leave it installed."""
        now = time.monotonic()
        if not self._holding or now - self._arrived.setdefault(number, now) > _PATIENCE:
            self._arrived.pop(number, None)
            self._handlers[number](number, frame)

    def __exit__(self, *error: object) -> None:
        self._holding = False
        for number, handler in self._handlers.items():
            if _signal.getsignal(number) is self:
                _signal.signal(number, handler)
        if self._arrived:
            self._deliver()

    def _deliver(self) -> None:
        number = next(iter(self._arrived))
        try:
            self(number, sys._getframe(2))
        finally:
            if self._arrived:
                self._deliver()
