"""Trading time for memory: a function's intermediate values are dropped, and computed again for the backward pass."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from torch.utils.checkpoint import checkpoint

from paddlewheel.core import randomness
from paddlewheel.dispatch import mode


def recompute(function: Callable[[], Any], same_randomness: bool) -> Any:
    if mode.is_static():  # A program's gradients never recompute.
        return function()
    state, interceptors = randomness.get_state(), mode.THREAD.interceptors
    first = True

    def run() -> Any:
        nonlocal first
        again, first = not first, False
        with contextlib.ExitStack() as stack:
            if again and same_randomness:
                stack.callback(randomness.set_state, randomness.get_state())
                randomness.set_state(state)
            stack.enter_context(mode.intercepted_by(interceptors))  # Mixed precision, as it was the first time.
            return function()

    return checkpoint(run, use_reentrant=False, preserve_rng_state=False)
