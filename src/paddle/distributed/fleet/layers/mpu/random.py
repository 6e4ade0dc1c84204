"""Named random streams, so that dropout can differ between ranks inside a split region and agree outside it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np

from paddlewheel.core import randomness
from paddlewheel.core.errors import InvalidArgument, NotFound
from paddlewheel.parallel import job

__all__ = ["RNGStatesTracker", "get_rng_state_tracker", "model_parallel_random_seed"]

MODEL_PARALLEL_RNG = "model_parallel_rng"


class RNGStatesTracker:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.states_: dict[str, dict[str, bytes]] = {}
        self.seeds_: set[int] = set()

    def add(self, name: str, seed: int) -> None:
        if name in self.states_ or seed in self.seeds_:
            raise InvalidArgument(f"There is a stream named {name!r} or with the seed {seed} already.")
        before = randomness.get_state()
        randomness.seed(seed)
        self.states_[name] = randomness.get_state()
        self.seeds_.add(seed)
        randomness.set_state(before)

    def get_states_tracker(self) -> dict[str, dict[str, bytes]]:
        return dict(self.states_)

    def set_states_tracker(self, states: dict[str, dict[str, bytes]]) -> None:
        self.states_ = dict(states)

    @contextlib.contextmanager
    def rng_state(self, name: str = MODEL_PARALLEL_RNG) -> Iterator[None]:
        """Draw from this stream inside the block."""
        if name not in self.states_:
            raise NotFound(f"There is no random stream named {name!r}; there are {list(self.states_)}.")
        before = randomness.get_state()
        randomness.set_state(self.states_[name])
        try:
            yield
        finally:
            self.states_[name] = randomness.get_state()
            randomness.set_state(before)


_tracker = RNGStatesTracker()


def get_rng_state_tracker() -> RNGStatesTracker:
    return _tracker


def model_parallel_random_seed(seed: int | None = None) -> None:
    """Seed the common stream with `seed`, and the model-parallel one differently on each rank."""
    common = int(np.random.randint(2**20)) if seed is None else seed
    _tracker.reset()
    _tracker.add(MODEL_PARALLEL_RNG, common * 1024 + 1 + job.rank())
    randomness.seed(common)
