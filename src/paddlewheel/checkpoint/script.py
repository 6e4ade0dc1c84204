"""What a training loop can reach: the variables that it uses, the layers and optimizers, and what was given to it."""

from __future__ import annotations

import collections
import signal
import types
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from paddlewheel.checkpoint import bytecode, frames, restoring, survey
from paddlewheel.checkpoint.state import Changes, State
from paddlewheel.checkpoint.survey import Entry, Path

_COMPARED = ("value", "array", "sequence", "mapping", "random")


def _named(objects: Iterable[Any]) -> dict[str, Any]:
    """`Adam#0` is the newest Adam: a notebook may still hold older ones. Such names outlast edits of the script."""
    unique = {id(each): each for each in objects}
    inner = {id(layer) for each in unique.values() if survey.is_layer(each) for layer in each.sublayers()}
    counts: collections.Counter[str] = collections.Counter()
    named = {}
    for each in reversed([each for key, each in unique.items() if key not in inner]):
        named[f"{type(each).__name__}#{counts[type(each).__name__]}"] = each
        counts[type(each).__name__] += 1
    return dict(sorted(named.items(), key=lambda item: not survey.is_layer(item[1])))


def _set_by_signals() -> set[str]:
    """The names that signal handlers assign. A flag which asks one process to stop must not stop the next."""
    handlers = (getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals())
    return {name for code in handlers if code is not None for name in bytecode.assigned(code)}


class Script:
    """`frame` runs the loop over the epochs. `state` is what later changes are measured against."""

    def __init__(self, frame: types.FrameType, objects: Iterable[Any]) -> None:
        self.frame, self.objects = frame, _named(objects)
        self._variables = frames.Variables(frame, bytecode.loop_at(frame) or range(0))
        self.state = State(self.roots(), self.objects)
        self._signalled = _set_by_signals()

    def roots(self, inner: Iterable[frames.Variables] = ()) -> dict[str, Any]:
        return self.objects | {name: value for each in (self._variables, *inner) for name, value in each.read().items()}

    def reversal(self) -> tuple[dict[Path, Entry], list[Path]]:
        """As `State.reversal`, for a loop that was left at any point."""
        return self.state.reversal(self.objects | self._variables.all())

    def stored(self, changes: Changes, for_other_trainers: bool = False) -> dict[str, Any]:
        for path in [path for path, entry in changes.entries.items() if entry[0] == "value" and entry[2] is True]:
            if str(path[-1]).rpartition("/")[2] in self._signalled:
                del changes.entries[path]
        marks = self.state.fingerprints(_COMPARED) if for_other_trainers else {}
        return {
            "entries": changes.entries,
            "moved": sorted(changes.moved),
            "at_first": {path: mark for path, mark in marks.items() if path in changes.entries},
        }

    def restore(self, stored: Mapping[str, Any], origin: str, is_own: bool = True) -> None:
        """From another trainer's checkpoint, only what both had alike at first is taken."""
        entries = self.fitting(stored, origin)
        if not is_own:
            marks, theirs = self.state.fingerprints(_COMPARED), stored["at_first"]
            apart = {path for path, mark in theirs.items() if marks.get(path) != mark and path[0] not in self.objects}
            apart.update(path for path, entry in entries.items() if entry[0] == "order")
            entries = {path: each for path, each in entries.items() if apart.isdisjoint(_prefixes(path))}
        self.apply(self.state, entries, origin)

    def generators(self) -> dict[Path, Entry]:
        """The state of each random generator that has been drawn from."""
        return {path: entry for path, entry in self.state.changes(self.roots()).entries.items() if entry[0] == "random"}

    def apply(
        self,
        state: State,
        entries: Mapping[Path, Entry],
        origin: str,
        inner: Collection[frames.Variables] = (),
        lenient: bool = False,
    ) -> None:
        replaced = state.restore(self.roots(inner), entries, origin, lenient)
        for each in (self._variables, *inner):
            each.write(replaced)

    def fitting(self, stored: Mapping[str, Any], origin: str) -> dict[Path, Entry]:
        """The entries, if the parameters agree. An object that the loop never changed may be absent or different."""
        entries, own = stored["entries"], self.state.weights()
        saved = {path: entry for path, entry in entries.items() if entry[0] == "tensor" and entry[2]["parameter"]}
        problems = {(name,): "is missing" for name in {path[0] for path in entries} - {*self.objects} if "#" in name}
        for path, (_, value, facts) in saved.items():
            if facts["in_place"] and path not in own and "#" in path[0]:
                problems.setdefault(path, "is missing")
            elif facts["in_place"] and path in own and own[path].shape != value.shape and own[path]._torch.numel():
                problems[path] = f"has the shape {own[path].shape}, but the shape {value.shape} there"
        absent = [path for path in own if "#" in path[0] and entries.keys().isdisjoint(_prefixes(path))]
        problems.update(dict.fromkeys(absent, "has no value there"))
        classes = {path[0].partition("#")[0] for path in entries}
        for path, problem in problems.items():
            if path[0] in stored["moved"] or path[0].partition("#")[0] not in classes:
                raise restoring.misfit(origin, path, problem)
        unused = {path[0] for path in problems}
        return {path: entry for path, entry in entries.items() if path[0] not in unused}


def _prefixes(path: Path) -> list[Path]:
    return [path[: length + 1] for length in range(len(path))]
