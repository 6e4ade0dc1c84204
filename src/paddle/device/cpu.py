"""The CPU as a device module, for code that is written for whichever `paddle.get_device_module` gives."""

from __future__ import annotations

from typing import Any

from paddle.framework.random import Generator, GeneratorState


def device_count() -> int:
    """How many accelerators this module drives, which is none."""
    return 0


def manual_seed(seed: int) -> None:
    Generator("cpu").manual_seed(seed)


def get_rng_state(device: Any = None) -> GeneratorState:
    return Generator(device or "cpu").get_state()


def set_rng_state(new_state: GeneratorState, device: Any = None) -> None:
    Generator(device or "cpu").set_state(new_state)
