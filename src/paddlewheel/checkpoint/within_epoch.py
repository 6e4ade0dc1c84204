"""Checkpoints between two batches.

A resumed job starts from the checkpoint of the last whole epoch, and runs the script up to the first batch of the
same pass over a loader. There the loader skips what was done, and the state and the loop's variables are set.
"""

from __future__ import annotations

import time
import types
from collections.abc import Mapping
from typing import Any

from paddlewheel.checkpoint import frames, random_state, restoring, survey
from paddlewheel.checkpoint.passes import Pass
from paddlewheel.checkpoint.script import Script
from paddlewheel.checkpoint.state import Changes


class BatchLoop:
    """A loop over a loader, from its request for the first batch on. `number` counts the passes of an epoch."""

    def __init__(self, script: Script, number: int, source: Pass, asking: types.FrameType) -> None:
        self.number, self._script, self.started = number, script, time.monotonic()
        self._inner = frames.variables_of(frames.between(asking, script.frame)[:-1])
        inner = {name: value for each in self._inner for name, value in each.read().items()}
        self._state, generators = script.state.extended(script.roots(), inner)
        source.streams = {**random_state.GLOBAL, **generators}

    def capture(self, source: Pass, iterator: Any, asking: types.FrameType) -> tuple[Changes, dict[str, Any]]:
        """The changes, and the place in the loop."""
        counters = frames.counters(iterator, frames.between(asking, self._script.frame))
        changes = self._state.changes(self._script.roots(self._inner), {id(iterator)})
        for path, what in changes.lost.items():
            raise frames.Unresumable(f"{survey.label(path)} is {what}")
        return changes, {
            "pass": self.number,
            "source": source.position(),
            "counters": [each.value for each in counters],
            "seconds": time.monotonic() - self.started,
        }

    def restore(
        self, stored: Mapping[str, Any], origin: str, source: Pass, iterator: Any, asking: types.FrameType
    ) -> None:
        place, counters = stored["place"], frames.counters(iterator, frames.between(asking, self._script.frame))
        entries = self._script.fitting(stored, origin)
        if len(counters) != len(place["counters"]) or not source.skip_to(place["source"]):
            raise restoring.misfit(origin, ("the loop over the loader",), "has changed, or has fewer batches")
        self._script.apply(self._state, entries, origin, self._inner)
        for counter, number in zip(counters, place["counters"], strict=True):
            counter.value = number
        self.started = time.monotonic() - place["seconds"]
