"""Saving memory by computing part of the forward pass again during the backward pass."""

from __future__ import annotations

import contextlib
import functools
import random
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

import paddle
from paddle.amp import casting
from paddle.distributed.fleet.layers.mpu.random import get_rng_state_tracker
from paddlewheel.parallel import recomputing


def check_recompute_necessary(inputs: Iterable[Any]) -> None:
    """Warn if none of the inputs takes a gradient."""
    if all(each.stop_gradient for each in paddle.utils.flatten(list(inputs)) if isinstance(each, paddle.Tensor)):
        warnings.warn("No input of the recomputed block needs a gradient.", stacklevel=2)


@contextlib.contextmanager
def switch_rng_state_tracker(
    rng_state: Any, tracker: Any, numpy_state: Any = None, random_state: Any = None
) -> Iterator[None]:
    """Draw from the given states inside the block, and go on from the present ones after it."""
    streams = get_rng_state_tracker()
    with contextlib.ExitStack() as stack:
        for state, read, write in (
            (rng_state, paddle.get_rng_state, paddle.set_rng_state),
            (tracker, streams.get_states_tracker, streams.set_states_tracker),
            (numpy_state, np.random.get_state, np.random.set_state),
            (random_state, random.getstate, random.setstate),
        ):
            if state is not None:
                stack.callback(write, read())  # type: ignore[arg-type]
                write(state)
        yield


def recompute(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, keeping only its inputs for the backward pass.

    The second call draws the same random numbers unless `preserve_rng_state` is False. `use_reentrant` is a hint.
    """
    same, _ = kwargs.pop("preserve_rng_state", True), kwargs.pop("use_reentrant", None)
    tracker, calls, policy = get_rng_state_tracker(), 0, casting.current_policy()
    streams = tracker.get_states_tracker()

    def call() -> Any:
        nonlocal calls
        calls += 1
        with contextlib.ExitStack() as stack:
            stack.enter_context(casting.under(policy))  # The backward pass may run outside `auto_cast`, or in another.
            if calls > 1 and same:
                stack.callback(tracker.set_states_tracker, tracker.get_states_tracker())
                tracker.set_states_tracker(streams)
            return function(*args, **kwargs)

    return recomputing.recompute(call, same)


def recompute_sequential(ctx: Mapping[str, Any], functions: Iterable[Any], *args: Any) -> Any:
    """Run layers one after another, in `ctx["segments"]` stretches that are each recomputed."""
    layers, (value,) = list(functions), args
    for indices in np.array_split(range(len(layers)), ctx.get("segments", 1)):
        stretch = functools.partial(functools.reduce, lambda x, layer: layer(x), [layers[index] for index in indices])
        value = recompute(stretch, value, preserve_rng_state=ctx.get("preserve_rng_state", True))
    return value
