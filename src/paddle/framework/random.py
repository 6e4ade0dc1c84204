"""Seeding, saving and restoring the random state. PyTorch's and NumPy's own are left alone."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from paddlewheel.core import places, randomness
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import mode

__all__ = ["get_cuda_rng_state", "get_rng_state", "manual_seed", "seed", "set_cuda_rng_state", "set_rng_state"]


@dataclass
class GeneratorState:
    """Where one device's random stream stands."""

    seed: int = 0
    data: bytes = b""

    def current_seed(self) -> int:
        return self.seed


class Generator:
    """The random stream of one device."""

    def __init__(self, device: places.Place | str | None = None, *, place: places.Place | None = None) -> None:
        self._device = places.as_place(device or place or "cpu").device

    def manual_seed(self, seed: int) -> Generator:
        randomness.generator(self._device).manual_seed(seed)
        return self

    def seed(self) -> int:
        """Start again from a seed of the system's choice, and return that."""
        return self.manual_seed(secrets.randbits(63)).initial_seed()

    def initial_seed(self) -> int:
        return int(randomness.generator(self._device).initial_seed())

    def get_state(self) -> GeneratorState:
        return GeneratorState(self.initial_seed(), randomness.get_state()[str(self._device)])

    def set_state(self, state: GeneratorState) -> None:
        """A state that real Paddle saved describes another algorithm, so only its seed carries over."""
        if getattr(state, "data", None):
            randomness.set_state({str(self._device): state.data})
        else:
            self.manual_seed(state.current_seed())


def seed(seed: int) -> Generator:
    """Restart the random stream of every device from `seed`."""
    randomness.seed(seed)
    return Generator()


def _manual_program_seed(seed: int) -> None:
    mode.main_program().random_seed = mode.startup_program().random_seed = seed


def manual_seed(seed: int) -> Generator:
    """The name that `seed` had in 2020, when it seeded the default programs as well."""
    _manual_program_seed(seed)
    randomness.seed(seed)
    return Generator()


def _gpu_generators() -> list[Generator]:
    return [Generator(places.CUDAPlace(index)) for index in range(places.gpu_count())]


def _generators(device: str | None) -> list[Generator]:
    return _gpu_generators() if places.as_place(device).is_gpu_place() else [Generator()]


def _restore(generators: Sequence[Generator], states: Sequence[GeneratorState]) -> None:
    if len(generators) != len(states):
        raise InvalidArgument(f"Expected a state for each of {len(generators)} devices, but got {len(states)}.")
    for generator, state in zip(generators, states, strict=True):
        generator.set_state(state)


def get_rng_state(device: str | None = None) -> list[GeneratorState]:
    return [generator.get_state() for generator in _generators(device)]


def set_rng_state(state_list: Sequence[GeneratorState], device: str | None = None) -> None:
    _restore(_generators(device), state_list)


def get_cuda_rng_state() -> list[GeneratorState]:
    return [generator.get_state() for generator in _gpu_generators()]


def set_cuda_rng_state(state_list: Sequence[GeneratorState]) -> None:
    _restore(_gpu_generators(), state_list)
