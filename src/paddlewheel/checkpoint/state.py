"""What has changed in some objects since a loop began, in the entries that `survey` describes.

Settings that the loop never touched are not saved, so a script may be started again with other ones.
"""

from __future__ import annotations

import collections
import copy
import weakref
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from paddlewheel.checkpoint import restoring, survey
from paddlewheel.checkpoint.survey import Entry, Path, Seen, Survey
from paddlewheel.values.tensor import Parameter, Tensor, wrap

_COPIED = 64 << 20  # Bytes of arrays of which a copy is kept, so that their changes can be undone.
Roots = Mapping[str, Any]


@dataclass
class Changes:
    """`moved` names the roots in which anything changed, and `lost` says what the entries lack."""

    entries: dict[Path, Entry] = field(default_factory=dict)
    moved: set[str] = field(default_factory=set)
    lost: dict[Path, str] = field(default_factory=dict)


def _tensor_mark(tensor: Tensor) -> tuple[Any, ...]:
    grad = survey.gradient(tensor)
    return survey.digest(tensor), tensor.stop_gradient, None if grad is None else survey.digest(grad)


def _tensor_entry(tensor: Tensor, in_place: bool) -> Entry:
    grad: Any = survey.gradient(tensor)
    if grad is not None and grad._torch.is_sparse:
        grad = [wrap(grad._torch._indices()), wrap(grad._torch._values())]
    data = wrap(tensor._torch.detach().as_subclass(torch.Tensor))
    facts = {
        "in_place": in_place, "stop_gradient": tensor.stop_gradient, "grad": grad, "is_zero": tensor._grad_is_zero,
        "on_cpu": data._torch.is_cpu, "lod": tensor._lod, "name": tensor._name, "persistable": tensor.persistable,
        "parameter": id(tensor) if isinstance(tensor, Parameter) else None,
    }  # fmt: skip
    return "tensor", data, facts


def awaits_backward(tensor: Any) -> bool:
    """Whether a tensor has a history that no backward pass has freed, such as a sum of losses."""
    waiting = collections.deque([tensor._torch.grad_fn] if survey.is_eager(tensor) else [])
    seen = set()
    while waiting:
        if (node := waiting.popleft()) is None or node in seen:
            continue
        seen.add(node)
        for name in (name.removeprefix("_raw") for name in dir(node) if name.startswith("_raw_saved_")):
            try:
                if isinstance(getattr(node, name), torch.Tensor):
                    return True
            except RuntimeError:
                return False
        waiting += [each for each, _ in node.next_functions]
    return False


class State:
    """Remembers how `roots` are now. Those named in `given` speak through their `state_dict`, if they have one."""

    def __init__(self, roots: Roots, given: Collection[str] = ()) -> None:
        self._given = list(given)
        self._first: dict[Path, Seen] = {}
        self._sticky: set[Path] = set()  # Saved even if they are as at first, since they have been otherwise.
        self._remade: set[Path] = set()  # What cannot be saved, but is there again when the checkpoint is restored.
        self._tensors: dict[Path, tuple[Any, ...]] = {}
        self._originals: weakref.WeakValueDictionary[Path, Any] = weakref.WeakValueDictionary()
        self._copies: dict[Path, Any] = {}
        found, room = self._survey(roots, None), _COPIED
        for path, value in found.values.items():
            self._remember(path, found)
            kind = found.seen[path].entry[0]
            if kind == "array" and value.nbytes <= room:
                self._copies[path], room = value.copy(), room - value.nbytes
            elif kind == "tensor" and not survey.is_weight(path, value) and value._torch.numel() * 16 <= room:
                self._copies[path] = "tensor", wrap(value._torch.detach().clone()), _tensor_entry(value, True)[2]
                room -= value._torch.numel() * value._torch.element_size()

    def _remember(self, path: Path, found: Survey) -> None:
        seen, value = found.seen[path], found.values[path]
        self._first[path] = seen
        if seen.entry[0] in ("tensor", "array"):
            self._originals[path] = value
        if seen.entry[0] == "tensor":
            self._tensors[path] = _tensor_mark(value)

    def _survey(self, roots: Roots, earlier: Mapping[Path, Seen] | None) -> Survey:
        return Survey(roots, earlier, [name for name in self._given if name in roots])

    def extended(self, roots: Roots, inner: Roots) -> tuple[State, dict[Path, Any]]:
        """A state that also remembers how `inner` are now, for a point that a resumed job reaches by itself.

        It comes with the random generators that there are.
        """
        twin, found = copy.copy(self), self._survey({**roots, **inner}, self._first)
        twin._first, twin._tensors, twin._originals = dict(self._first), dict(self._tensors), self._originals.copy()
        twin._sticky = set(self._sticky)
        twin._remade = {path for path, each in found.seen.items() if each.entry[0] in ("code", "foreign")}
        for path, seen in found.seen.items():
            if path[0] in inner:
                twin._remember(path, found)
            elif not survey.is_weight(path, found.values[path]) and self._differs(path, seen, found.values[path]):
                twin._sticky.add(path)
        return twin, {path: found.values[path] for path, each in found.seen.items() if each.entry[0] == "random"}

    def fingerprints(self, kinds: Collection[str]) -> dict[Path, int]:
        """Of what was there at first, to compare with another run's."""
        entries = ((path, each.entry) for path, each in self._first.items() if each.entry[0] in kinds)
        return {path: zlib.crc32(repr(entry).encode()) for path, entry in entries}

    def settings(self) -> dict[Path, Entry]:
        """The numbers and the arrays that were there at first."""
        found = ((path, each.entry) for path, each in self._first.items())
        return {
            path: entry
            for path, entry in found
            if entry[0] == "array" or (entry[0] == "value" and type(entry[2]) in (int, float, np.float64, np.int64))
        }

    def weights(self) -> dict[Path, Any]:
        return {path: each for path, each in self._originals.items() if isinstance(each, Parameter)}

    def _differs(self, path: Path, now: Seen, value: Any) -> bool:
        before = self._first.get(path)
        if before is None or before.entry[0] != now.entry[0] or before.entry != now.entry:
            return True
        if now.entry[0] == "tensor":
            is_same = self._originals.get(path) is value
            return not is_same or self._tensors[path] != _tensor_mark(value)
        return now.entry[0] == "array" and self._originals.get(path) is not value

    def _is_replaced(self, path: Path, now: Entry) -> bool:
        """Whether something of another kind or class is there, so that nothing below it can be taken for granted."""
        before = self._first.get(path)
        return before is None or before.entry[0] != now[0] or (len(now) > 1 and before.entry[1] != now[1])

    def changes(self, roots: Roots, under_way: Collection[int] = ()) -> Changes:
        """`under_way` has the identities of the iterators whose position is saved in another way."""
        found, changes = self._survey(roots, self._first), Changes()
        new: dict[Path, Path] = {}  # For each path in a new object, that of the outermost one.
        resources = []
        for path, seen in found.seen.items():
            entry, value, kind = seen.entry, found.values[path], seen.entry[0]
            if path[:-1] in new or (kind in ("object", "mapping", "sequence") and self._is_replaced(path, entry)):
                new[path] = new.get(path[:-1], path)
            is_weight = kind == "tensor" and survey.is_weight(path, value)
            known_to_move = is_weight and path[0] in changes.moved  # Then no digest is needed.
            differs = known_to_move or (kind != "own" and (path in new or self._differs(path, seen, value)))
            if kind == "iterator":
                if id(value) not in under_way:
                    changes.lost[path] = f"a running {entry[1]}"
            elif kind == "foreign" and differs and len(entry) > 2:
                whose = "objects" if entry[1] in survey.CONTAINERS else "another library"
                changes.lost[path] = f"a {entry[1]} of {whose}"
            elif kind in ("foreign", "code"):
                if differs and path not in self._remade and path[-1] != "__class__":
                    resources.append(path) if kind == "foreign" else changes.lost.update({path: "a function"})
            elif differs or is_weight or kind == "own" or path in self._sticky:
                changes.entries[path] = self._stored(path, entry, value)
                if differs:
                    changes.moved.add(path[0])
                if kind == "tensor" and awaits_backward(value):
                    changes.lost[path] = "the history of a tensor that awaits its backward pass"
        self._leave_resources({path: new.get(path) for path in resources}, found, changes)
        return changes

    def _leave_resources(self, resources: Mapping[Path, Path | None], found: Survey, changes: Changes) -> None:
        """Files or the like were opened, each in some new object or none. That, or a list, cannot do without them."""
        left = {}
        for path, outermost in resources.items():
            holder = outermost or path[:-1]
            if outermost or (holder and found.seen[holder].entry[0] == "sequence"):
                left[holder] = f"something with a {found.seen[path].entry[1]} in it"
        changes.lost.update(left)
        for path in list(changes.entries) if left else ():
            if any(path[: length + 1] in left for length in range(len(path))):
                del changes.entries[path]

    def _stored(self, path: Path, entry: Entry, value: Any) -> Entry:
        in_place = self._originals.get(path) is value
        if entry[0] == "tensor":
            return _tensor_entry(value, in_place)
        if entry[0] == "array" and value.dtype == object:
            return "objects", in_place, value.shape, list(value.flat)
        if entry[0] == "array":
            return "array", in_place, np.asarray(value)
        if entry[0] == "order":
            return "order", np.array(entry[1].places_in(self._first[path].entry[1]))
        return ("own", value) if entry[0] == "own" else entry

    def reversal(self, roots: Roots) -> tuple[dict[Path, Entry], list[Path]]:
        """The entries that undo the changes, and the paths at which that cannot be done."""
        found, entries, failures = self._survey(roots, self._first), dict[Path, Entry](), []
        for path, before in self._first.items():
            now, kind = found.seen.get(path), before.entry[0]
            if path[0] not in roots or kind in ("own", "emptied", "foreign", "code", "iterator"):
                continue
            if now is not None and (now.entry[0] == "emptied" or not self._differs(path, now, found.values[path])):
                continue
            if kind == "array" and path in self._copies:
                entries[path] = "array", self._originals.get(path) is found.values.get(path), self._copies[path]
            elif kind == "tensor" and path in self._copies:
                entries[path] = self._copies[path]
            elif now and now.entry[0] == kind == "order" and (order := before.entry[1].places_in(now.entry[1])):
                entries[path] = "order", order
            elif kind in ("array", "tensor", "order"):
                failures.append(path)
            else:
                entries[path] = before.entry
        return entries, failures

    def restore(self, roots: Roots, entries: Mapping[Path, Entry], origin: str, lenient: bool = False) -> Roots:
        """Apply `entries`, and give the roots that are now other objects. With `lenient`, what is absent stays so."""
        now = self._survey(roots, self._first)
        orders = {path: each.entry[1].items for path, each in self._first.items() if each.entry[0] == "order"}
        restoration = restoring.Restoration(now, orders, entries, origin, lenient)
        self._sticky.update(restoration.entries)
        return restoration.apply(roots)
