"""Which objects with training state are alive, so that a checkpoint can cover them without being told."""

from __future__ import annotations

import gc
import itertools
import weakref
from typing import Any, Self

_alive: weakref.WeakValueDictionary[int, Tracked] = weakref.WeakValueDictionary()
_numbers = itertools.count()


class Tracked:
    """A base of layers, optimizers and whatever else has `state_dict` and `set_state_dict`. Copies count too."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        made = super().__new__(cls)
        _alive[next(_numbers)] = made
        return made


def alive() -> list[Any]:
    """Oldest first. A restarted script makes the same objects in the same order."""
    gc.collect()
    return list(_alive.values())
