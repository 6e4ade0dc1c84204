"""Telling a loop that is run again after an exception, as in a notebook, from the next loop of a script."""

from __future__ import annotations

import weakref
from collections.abc import Collection

from paddlewheel.checkpoint import frames, survey
from paddlewheel.checkpoint.script import Script
from paddlewheel.checkpoint.state import State
from paddlewheel.checkpoint.survey import Path
from paddlewheel.core.errors import PreconditionNotMet


def site(script: Script) -> tuple[str, int]:
    """The line of the loop, or of the call of `Model.fit`."""
    outside = (each for each in frames.callers(script.frame) if not each.f_globals["__name__"].startswith("paddle."))
    frame = next(outside, script.frame)
    return frame.f_code.co_filename, frame.f_lineno


class Interrupted:
    """What is kept of such a loop. It holds none of the script's layers alive."""

    def __init__(self, name: str, script: Script, place: tuple[str, int], epochs: int) -> None:
        self.name, self._site, self._epochs = name, place, epochs
        self._undo, self._for_good = script.reversal()
        changed = {*self._undo, *self._for_good}
        self._settings = {path: each for path, each in script.state.settings().items() if path not in changed}
        self._trained = {path[0] for path in changed} & script.objects.keys()
        self._weights = weakref.WeakValueDictionary(
            {path: each for path, each in script.state.weights().items() if path in changed}
        )
        self._weight_paths = set(self._weights)

    def _has_its_weights(self, script: Script) -> bool:
        """Without eager weights there is nothing to tell by, and undoing changes does no harm."""
        weights = script.state.weights()
        return all(path in weights and weights[path] is self._weights.get(path) for path in self._weight_paths)

    def is_run_again(self, script: Script, epochs: int) -> bool:
        """The next trial of a search, or the next fold, has other numbers or other data."""
        if self._weight_paths and self._has_its_weights(script) and site(script) == self._site:
            return True
        settings = script.state.settings()
        is_alike = all(settings.get(path, each) == each for path, each in self._settings.items())
        return is_alike and epochs == self._epochs and self._trained <= script.objects.keys()

    def undo(self, script: Script, saved: Collection[Path], origin: str) -> None:
        """Take back what the loop did to objects that are used again, since a checkpoint holds only changes."""
        if not self._has_its_weights(script):
            return
        if lost := [path for path in self._for_good if path not in saved and path[0] in script.roots()]:
            raise PreconditionNotMet(
                f"{survey.label(lost[0])} has changed since the checkpoint {origin}, which does not hold it.",
                hint="Make it anew, or start the script again.",
            )
        script.apply(script.state, self._undo, origin, lenient=True)
        script.state = State(script.roots(), script.objects)
