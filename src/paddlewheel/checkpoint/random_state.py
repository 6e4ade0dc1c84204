"""Reading and setting random streams: the global ones, and the generators of a script."""

from __future__ import annotations

import random
from typing import Any

import numpy as np

from paddlewheel.core import places, randomness

GLOBAL = {"paddle": randomness, "numpy": np.random, "python": random}
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_ALGORITHMS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def _comparable(state: Any) -> Any:
    """NumPy's state without arrays, so that two can be compared."""
    if isinstance(state, dict):
        return {key: _comparable(value) for key, value in state.items()}
    return [state.dtype.str, state.tobytes()] if isinstance(state, np.ndarray) else state


def _with_arrays(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _with_arrays(value) for key, value in state.items()}
    return np.frombuffer(state[1], state[0]) if isinstance(state, list) else state


def state_of(generator: Any) -> tuple[str, Any]:
    """The kind and the state of a generator, or of the module `random`, `np.random` or `randomness`."""
    if generator is randomness:
        return "paddle", randomness.get_state()
    if generator is random or isinstance(generator, random.Random):
        version, words, spare = generator.getstate()
        return "Random", (version, np.array(words, "<u4").tobytes(), spare)
    if isinstance(generator, np.random.Generator):
        return "Generator", _comparable(generator.bit_generator.state)
    return "RandomState", _comparable(generator.get_state(legacy=False))


def with_state(generator: Any, kind: str, state: Any) -> Any:
    """`generator` in this state, or a new one if it is not of that kind."""
    is_global = any(generator is each for each in GLOBAL.values())
    if kind == "paddle":
        randomness.set_state({device: data for device, data in state.items() if _is_present(device)})
    elif kind == "Random":
        generator = generator if is_global or isinstance(generator, random.Random) else random.Random()
        generator.setstate((state[0], tuple(np.frombuffer(state[1], "<u4").tolist()), state[2]))
    else:
        made = np.random.Generator if kind == "Generator" else np.random.RandomState
        algorithm = _ALGORITHMS[_ALGORITHMS.index(state["bit_generator"])]
        if not is_global and not (isinstance(generator, made) and state_of(generator)[1]["bit_generator"] == algorithm):
            generator = made(getattr(np.random, algorithm)())
        if kind == "Generator":
            generator.bit_generator.state = _with_arrays(state)
        else:
            generator.set_state(_with_arrays(state))
    return generator


def get_global() -> dict[str, Any]:
    """Paddle's, NumPy's and Python's global streams. Loaders shuffle with the last two."""
    return {name: state_of(each) for name, each in GLOBAL.items()}


def set_global(states: dict[str, Any]) -> None:
    for name, each in GLOBAL.items():
        with_state(each, *states[name])


def _is_present(device: str) -> bool:
    """A job may resume on a machine without the GPUs that it had."""
    return device == "cpu" or int(device.partition(":")[2] or 0) < places.gpu_count()
