"""Switching between running ops at once and adding them to a program."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from paddlewheel.core import places
from paddlewheel.dispatch import mode

__all__ = ["disable_static", "enable_static", "in_dynamic_mode"]


class _EagerRequests:
    """True where 1.x's eager mode was asked for. There a `program_guard` does not make `fluid` functions static."""

    def __init__(self) -> None:
        self._owners: list[int | None] = []  # A thread for each open request, or None for the whole process.

    def __bool__(self) -> bool:
        owners = self._owners
        return bool(owners) and (None in owners or threading.get_ident() in owners)

    @contextlib.contextmanager
    def made(self, for_process: bool) -> Iterator[None]:
        owner = None if for_process else threading.get_ident()
        self._owners.append(owner)
        try:
            yield
        finally:
            self._owners.remove(owner)


eager_requests = _EagerRequests()
_static_was_enabled = False


def static_was_enabled() -> bool:
    """Whether the script asked for static mode, which no script for 1.x did."""
    return _static_was_enabled


def enable_static() -> None:
    """From now on, calls add operations to the default main program."""
    global _static_was_enabled
    _static_was_enabled = True
    mode.set_static(True)


def disable_static(place: Any = None) -> None:
    """From now on, calls compute at once, on `place` if that is given."""
    global _static_was_enabled
    _static_was_enabled = False
    if place is not None:
        places.set_current(places.as_place(place))
    mode.set_static(False)


def in_dynamic_mode() -> bool:
    return not mode.is_static()


def in_pir_mode() -> bool:
    return mode.is_static() and mode.main_program().is_pir


def in_dynamic_or_pir_mode() -> bool:
    return in_dynamic_mode() or in_pir_mode()
