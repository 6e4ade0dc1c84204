"""Switching between running ops at once and adding them to a program."""

from __future__ import annotations

from typing import Any

from paddlewheel.core import places
from paddlewheel.dispatch import mode

__all__ = ["disable_static", "enable_static", "in_dynamic_mode"]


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
