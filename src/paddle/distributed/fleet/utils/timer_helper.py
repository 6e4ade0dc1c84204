"""The timers of a pipeline's stages. Trainers ask for them at each log line."""

from __future__ import annotations

from typing import NoReturn

from paddlewheel.core.errors import Unimplemented


class _NoTimers(Unimplemented, AssertionError):
    """Trainers take an AssertionError to mean that no pipeline is being timed."""


def is_timer_initialized() -> bool:
    return False


def get_timers() -> NoReturn:
    raise _NoTimers("There are no pipeline timers, since pipeline parallelism is not supported.")
