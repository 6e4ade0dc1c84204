"""Saving memory by computing part of the forward pass again during the backward pass."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from paddle.distributed.fleet.layers.mpu.random import get_rng_state_tracker
from paddlewheel.parallel import recomputing



def recompute(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, keeping only its inputs for the backward pass.

    The second call draws the same random numbers unless `preserve_rng_state` is False. `use_reentrant` is a hint.
    """
    same, _ = kwargs.pop("preserve_rng_state", True), kwargs.pop("use_reentrant", None)
    tracker, calls = get_rng_state_tracker(), 0
    streams = tracker.get_states_tracker()

    def call() -> Any:
        nonlocal calls
        calls += 1
        if calls == 1 or not same:
            return function(*args, **kwargs)
        latest = tracker.get_states_tracker()
        tracker.set_states_tracker(streams)
        try:
            return function(*args, **kwargs)
        finally:
            tracker.set_states_tracker(latest)

    return recomputing.recompute(call, same)


def recompute_sequential(ctx: Mapping[str, Any], functions: Iterable[Any], *args: Any) -> Any:
    """Run layers one after another, in `ctx["segments"]` stretches that are each recomputed."""
    layers, (value,) = list(functions), args
    for indices in np.array_split(range(len(layers)), ctx.get("segments", 1)):
        stretch = functools.partial(functools.reduce, lambda x, layer: layer(x), [layers[index] for index in indices])
        value = recompute(stretch, value, preserve_rng_state=ctx.get("preserve_rng_state", True))
    return value
