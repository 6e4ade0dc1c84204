"""Paddle's random state: one generator per device, apart from PyTorch's own."""

from __future__ import annotations

import contextlib
import secrets
from collections.abc import Iterator

import torch

_seed = secrets.randbits(63)
_generators: dict[torch.device, torch.Generator] = {}


def seed(value: int) -> None:
    global _seed
    _seed = int(value)
    for each in _generators.values():
        each.manual_seed(_seed)


def initial_seed() -> int:
    return _seed


def generator(device: torch.device, seed: int = 0) -> torch.Generator:
    """The shared generator. An op with a seed of its own gets a new one, and so draws the same on every run."""
    if device.type == "meta":
        device = torch.device("cpu")
    if seed:
        return torch.Generator(device).manual_seed(seed)
    if device not in _generators:
        _generators[device] = torch.Generator(device).manual_seed(_seed)
    return _generators[device]


def get_state() -> dict[str, bytes]:
    generator(torch.device("cpu"))
    return {str(device): each.get_state().numpy().tobytes() for device, each in _generators.items()}


def set_state(state: dict[str, bytes]) -> None:
    for device, data in state.items():
        generator(torch.device(device)).set_state(torch.frombuffer(bytearray(data), dtype=torch.uint8))


@contextlib.contextmanager
def as_default(device: torch.device) -> Iterator[None]:
    """Lend our state to PyTorch's default generator, for the kernels that take none."""
    ours = generator(device)
    theirs = torch.cuda.default_generators[device.index or 0] if device.type == "cuda" else torch.default_generator
    kept = theirs.get_state()
    theirs.set_state(ours.get_state())
    try:
        yield
    finally:
        ours.set_state(theirs.get_state())
        theirs.set_state(kept)
