"""Paddle's random state: one generator per device, apart from PyTorch's own, which all threads share."""

from __future__ import annotations

import contextlib
import os
import secrets
import threading
from collections.abc import Iterator

import torch

from paddlewheel.core import overriding

State = dict[str, bytes]
_CPU = torch.device("cpu")


class _Thread(threading.local):
    generators: dict[torch.device, torch.Generator] | None = None  # Its own, while it records or replays its draws.


_seed = secrets.randbits(63)
_shared: dict[torch.device, torch.Generator] = {}
_for_child: list[torch.Generator] = []
_thread = _Thread()
_lock = threading.RLock()


def _generators() -> dict[torch.device, torch.Generator]:
    return _shared if _thread.generators is None else _thread.generators


def seed(value: int) -> None:
    global _seed
    _seed = int(value)
    for each in list(_generators().values()):
        each.manual_seed(_seed)


def initial_seed() -> int:
    return _seed


def generator(device: torch.device, seed: int = 0) -> torch.Generator:
    """The shared generator. An op with a seed of its own gets a new one, and so draws the same on every run."""
    if device.type == "meta":
        device = _CPU
    if seed:
        return torch.Generator(device).manual_seed(seed)
    generators = _generators()
    return generators.get(device) or generators.setdefault(device, torch.Generator(device).manual_seed(_seed))


def get_state() -> State:
    generator(_CPU)
    return {str(device): each.get_state().numpy().tobytes() for device, each in list(_generators().items())}


def set_state(state: State) -> None:
    for device, data in state.items():
        generator(torch.device(device)).set_state(torch.frombuffer(bytearray(data), dtype=torch.uint8))


@contextlib.contextmanager
def replayed(state: State) -> Iterator[None]:
    """Draw again what was drawn from `state` on. Other threads, and this one afterwards, do not notice."""
    with overriding.attribute(_thread, "generators", {}):
        set_state(state)
        yield


@contextlib.contextmanager
def recorded() -> Iterator[State]:
    """Draw as usual, and give the state from which `replayed` repeats just this thread's draws.

    The thread takes the stream for itself meanwhile, and the others draw from a new one.
    """
    with _lock:
        before = after = get_state()
        for each in list(_generators().values()):
            each.manual_seed(secrets.randbits(63))
    try:
        with replayed(before):
            try:
                yield before
            finally:
                after = get_state()
    finally:
        with _lock:
            set_state(after)


@contextlib.contextmanager
def as_default(device: torch.device) -> Iterator[None]:
    """Seed PyTorch's default generator from ours, for the kernels that take none."""
    ours = generator(device)
    drawn = int(torch.randint(2**63 - 1, (), generator=ours, device=ours.device))
    theirs = torch.cuda.default_generators[device.index or 0] if device.type == "cuda" else torch.default_generator
    with _lock:
        kept = theirs.get_state()
        theirs.manual_seed(drawn)
        try:
            yield
        finally:
            theirs.set_state(kept)


def _before_fork() -> None:
    """A generator is locked while a thread draws from it, and would stay so in a child. So the child gets a copy."""
    _lock.acquire()
    _for_child[:] = [_shared[_CPU].clone_state()] if _CPU in _shared else []


def _in_child() -> None:
    if _for_child:
        _shared[_CPU] = _for_child.pop()
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_lock.release, after_in_child=_in_child)
