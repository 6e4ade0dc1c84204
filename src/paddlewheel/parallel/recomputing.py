"""Trading time for memory: a function's intermediate values are dropped, and computed again for the backward pass."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from torch.utils.checkpoint import checkpoint

from paddlewheel.core import randomness
from paddlewheel.dispatch import mode


def recompute(function: Callable[[], Any], same_randomness: bool) -> Any:
    if mode.is_static():  # A program recomputes between the checkpoints that its optimizer is given.
        return function()
    interceptors = mode.THREAD.interceptors
    state: randomness.State | None = None

    def run() -> Any:
        nonlocal state
        with contextlib.ExitStack() as stack:
            if same_randomness and state is None:
                state = stack.enter_context(randomness.recorded())
            elif state is not None:
                stack.enter_context(randomness.replayed(state))
            stack.enter_context(mode.intercepted_by(interceptors))
            return function()

    return checkpoint(run, use_reentrant=False, preserve_rng_state=False)
