"""What a bit-identical resumption needs of the process: its random streams, and a SIGTERM that waits for a save."""

from __future__ import annotations

import contextlib
import random
import signal
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from paddlewheel.core import places, randomness


def random_state() -> dict[str, Any]:
    """Paddle's, NumPy's and Python's global streams. Loaders shuffle with the last two."""
    return {"paddle": randomness.get_state(), "numpy": np.random.get_state(legacy=False), "python": random.getstate()}


def set_random_state(state: dict[str, Any]) -> None:
    """A job may resume on a machine without the GPUs that it had."""
    randomness.set_state({device: data for device, data in state["paddle"].items() if _is_present(device)})
    np.random.set_state(state["numpy"])
    random.setstate(state["python"])


def _is_present(device: str) -> bool:
    return device == "cpu" or int(device.partition(":")[2] or 0) < places.gpu_count()


@contextlib.contextmanager
def termination_deferred() -> Iterator[None]:
    """A SIGTERM that arrives inside the block takes effect as it ends."""
    before = signal.getsignal(signal.SIGTERM)
    if before is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    received = []
    signal.signal(signal.SIGTERM, lambda *_: received.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
        if received:
            signal.raise_signal(signal.SIGTERM)
