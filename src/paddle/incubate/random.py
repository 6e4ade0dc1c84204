"""Several random streams for each device, which are known by number and of which one is in use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.framework import random
from paddlewheel.core import places
from paddlewheel.core.errors import OutOfRange


class _Streams:
    """Those of one kind of device. Each has a state for each such device; that of the stream in use is out of date."""

    def __init__(self) -> None:
        self.states: list[list[random.GeneratorState]] = [[]]
        self.current = 0


_STREAMS = {False: _Streams(), True: _Streams()}


def _streams(device: Any) -> _Streams:
    return _STREAMS[places.as_place(device).is_gpu_place()]


def get_rng_state(device: Any = None, use_index: bool = False) -> list[Any]:
    """For each device of this kind, its state, or the number of the stream in use."""
    states = random.get_rng_state(device)
    return [_streams(device).current] * len(states) if use_index else states


def set_rng_state(state_list: Sequence[Any], device: Any = None, use_index: bool = False) -> None:
    """Give the stream in use these states, or go on with the stream of this number where it was left."""
    if not use_index:
        random.set_rng_state(state_list, device)
        return
    streams = _streams(device)
    if len(set(state_list)) != 1 or not 0 <= state_list[0] < len(streams.states):
        raise OutOfRange(f"Expected one stream of {len(streams.states)} for all devices, but got {list(state_list)}.")
    streams.states[streams.current], streams.current = random.get_rng_state(device), state_list[0]
    random.set_rng_state(streams.states[streams.current], device)


def register_rng_state_as_index(state_list: Sequence[Any] | None = None, device: Any = None) -> list[int]:
    """Start a new stream from these states, or from the present ones, and use it. Returns its number."""
    streams = _streams(device)
    streams.states.append(random.get_rng_state(device) if state_list is None else list(state_list))
    numbers = [len(streams.states) - 1] * len(streams.states[-1])
    set_rng_state(numbers, device, use_index=True)
    return numbers
