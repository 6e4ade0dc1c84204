"""How far a loader has come in one pass, and how another process gets there without training."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from paddlewheel.checkpoint import random_state
from paddlewheel.checkpoint.frames import Unresumable

_MOST_RECORDS = 2000  # Each takes some kilobytes.

# Set while a loop makes checkpoints. It is given the data set, if workers keep their copies from pass to pass.
watcher: Callable[[Any], Pass | None] | None = None


class Pass:
    """Counts what a loader takes from its source: lists of indices, or whole batches from streams and workers.

    A source may draw from a random stream that training draws from too. Where that happened in between, `draws` has
    the state that the source found, so that it gives the same items when it runs alone.
    """

    def __init__(self, on_request: Callable[[Pass, Any, types.FrameType], None]) -> None:
        self.on_request: Callable[[Pass, Any, types.FrameType], None] | None = on_request
        self.streams: dict[Any, Any] = {}
        self.count = 0
        self._draws: dict[int, dict[Any, Any]] = {}
        self._left: dict[Any, Any] = {}

    def over(self, source: Iterable[Any]) -> Iterator[Any]:
        self._source = iter(source)
        return self

    def __iter__(self) -> Pass:
        return self

    def __next__(self) -> Any:
        before = {name: random_state.state_of(each) for name, each in self.streams.items()}
        try:
            item = next(self._source)
        except StopIteration:
            self.on_request = None
            raise
        for name, state in before.items():
            if (after := random_state.state_of(self.streams[name])) != state:
                if state != self._left.get(name) and len(self._draws) <= _MOST_RECORDS:
                    self._draws.setdefault(self.count, {})[name] = state
                self._left[name] = after
        self.count += 1
        return item

    def position(self) -> dict[str, Any]:
        if len(self._draws) > _MOST_RECORDS:
            raise Unresumable("the loader and the loop take turns at one random stream; give the loader its own")
        return {"count": self.count, "draws": self._draws}

    def skip_to(self, position: Mapping[str, Any]) -> bool:
        """Returns whether the source had that many items."""
        with contextlib.suppress(StopIteration):
            while self.count < position["count"]:
                for name, state in position["draws"].get(self.count, {}).items():
                    random_state.with_state(self.streams.get(name), *state)
                next(self)
        return bool(self.count == position["count"])
