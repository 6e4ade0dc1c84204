"""Putting a checkpoint's entries back into a script's objects, in place wherever those exist."""

from __future__ import annotations

import collections
import enum
import re
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from paddlewheel.checkpoint import members, random_state, survey
from paddlewheel.checkpoint.survey import Entry, Path, Survey
from paddlewheel.core import places
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values import gradients
from paddlewheel.values.tensor import Parameter, Tensor, as_parameter, overwrite, wrap

HINT = "If the script has changed, give it a new checkpoint folder."
_ABSENT: Any = object()


def misfit(origin: str, path: Path, problem: str) -> Exception:
    return InvalidArgument(f"The checkpoint {origin} does not fit the script: {survey.label(path)} {problem}.", HINT)


def load_own_state(owner: Any, state: Any) -> None:
    survey.restorer(owner)(state)  # type: ignore[misc]
    if hasattr(owner, "_trust_loaded_state"):  # It is known to be whole, and to belong to these parameters.
        owner._trust_loaded_state()


def _empty(name: str | None, factory: str | tuple[str, str] | None) -> Any:
    kind: Any = members.class_named(factory) if isinstance(factory, tuple) else survey.FACTORIES.get(factory or "")
    if name == "defaultdict":
        return collections.defaultdict(kind)
    if kind is not None:
        return kind.__new__(kind)
    return None if name is None else survey.CONTAINERS.get(name, weakref.WeakKeyDictionary)()


class Renaming:
    """A model that is built again has parameters of other names and addresses, and tables are keyed by those."""

    def __init__(self, entries: Mapping[Path, Entry], present: Mapping[Path, Any]) -> None:
        self._new: dict[Any, Any] = {}
        for path, entry in entries.items():
            if entry[0] == "tensor" and entry[2]["parameter"] and isinstance(own := present.get(path), Parameter):
                self._new.update({entry[2]["name"] or own.name: own.name, entry[2]["parameter"]: id(own)})
        names = sorted((old for old, new in self._new.items() if type(old) is str and old != new), key=len)
        self._pattern = re.compile(f"({'|'.join(map(re.escape, names[::-1]))})(?![0-9])") if names else None

    def key(self, key: Any) -> Any:
        if type(key) is str and self._pattern and (found := self._pattern.match(key)):
            return self._new[found[1]] + key[found.end() :]
        return self._new.get(key, key) if type(key) is int else key

    def path(self, path: Path) -> Path:
        return path[0], *map(self.key, path[1:])

    def nest(self, value: Any) -> Any:
        if self._pattern is None or type(value) not in (dict, collections.OrderedDict):
            return value
        return type(value)((self.key(key), self.nest(item)) for key, item in value.items())

    def entry(self, entry: Entry) -> Entry:
        if entry[0] == "mapping":
            return *entry[:3], list(map(self.key, entry[3] or ())), entry[4]
        if entry[0] == "link":
            return "link", self.path(entry[1])
        return ("own", self.nest(entry[1])) if entry[0] == "own" else entry


class Restoration:
    """`now` surveys the objects as they are, and `orders` has the first items of each long list."""

    def __init__(
        self, now: Survey, orders: Mapping[Path, list[Any]], entries: Mapping[Path, Entry], origin: str, lenient: bool
    ) -> None:
        renaming = Renaming(entries, now.values)
        self.entries = {renaming.path(path): renaming.entry(entry) for path, entry in entries.items()}
        self._now, self._orders, self._origin, self._lenient = now, orders, origin, lenient
        self._below: dict[Path, dict[Any, None]] = collections.defaultdict(dict)
        for path in self.entries:
            for length in range(len(path)):
                self._below[path[:length]][path[length]] = None
        self._made: dict[Path, Any] = {}
        self._own: list[tuple[Any, Any]] = []

    def apply(self, roots: Mapping[str, Any]) -> dict[str, Any]:
        found = {name: self._restored((name,), roots.get(name, _ABSENT)) for name in list(self._below[()])}
        for owner, state in self._own:
            load_own_state(owner, state)
        return {name: value for name, value in found.items() if value is not roots.get(name, _ABSENT)}

    def _restored(self, path: Path, current: Any) -> Any:
        """The object that belongs at `path`, or `_ABSENT` if there is none and it cannot be made."""
        if path in self._made:
            return self._made[path]
        entry, present = self.entries.get(path), self._now.seen.get(path)
        if entry is None:
            return current if current is _ABSENT or path not in self._below else self._fill(path, current)
        is_shared = present is not None and present.entry[0] == "link"
        if is_shared and entry[0] != "link":  # What is there belongs elsewhere.
            current = _ABSENT
        self._made[path] = getattr(self, f"_{entry[0]}")(path, current, *entry[1:])
        return self._made[path]

    def _fill(self, path: Path, holder: Any) -> Any:
        present = members.members(holder)
        for name in list(self._below.get(path, ())):
            if name == "state_dict()":
                self._own.append((holder, self.entries[(*path, name)][1]))
            elif name in present or not isinstance(holder, members.SEQUENCES):
                member = self._restored((*path, name), present.get(name, _ABSENT))
                if member is not _ABSENT and member is not present.get(name, _ABSENT):
                    holder = members.put(holder, name, member)
        return holder

    def _value(self, path: Path, current: Any, name: str, value: Any) -> Any:
        return value

    def _member(self, path: Path, current: Any, name: tuple[str, str], member: str) -> Any:
        kind = self._class(path, current, name)
        return kind[member] if isinstance(kind, enum.EnumType) else current

    def _link(self, path: Path, current: Any, home: Path) -> Any:
        if home in self.entries and home not in self._made and home[: len(path)] != path:
            found = self._restored(home, self._now.values.get(home, _ABSENT))
        else:
            found = self._made.get(home, self._now.values.get(home, _ABSENT))
        return current if found is _ABSENT else found

    def _random(self, path: Path, current: Any, name: str, state: Any) -> Any:
        return random_state.with_state(current, name, state)

    def _emptied(self, path: Path, current: Any, name: str | None, factory: str | None) -> Any:
        return _empty(name, factory) if current is _ABSENT else current

    def _order(self, path: Path, current: Any, order: Any) -> Any:
        if type(current) is not list:
            return current
        if max(order) >= len(self._orders.get(path, ())):
            raise misfit(self._origin, path, "has fewer items than it had")
        current[:] = map(self._orders[path].__getitem__, order)
        return current

    def _array(self, path: Path, current: Any, in_place: bool, array: Any) -> Any:
        fits = isinstance(current, np.ndarray) and (current.shape, current.dtype) == (array.shape, array.dtype)
        if not (in_place and fits and current.flags.writeable):
            return array.copy()
        current[...] = array
        return current

    def _objects(self, path: Path, current: Any, in_place: bool, shape: tuple[int, ...], items: list[Any]) -> Any:
        return self._array(path, current, in_place, np.fromiter(items, object, len(items)).reshape(shape))

    def _tensor(self, path: Path, current: Any, data: Tensor, facts: Mapping[str, Any]) -> Any:
        if survey.is_eager(current) and (facts["in_place"] or (facts["parameter"] and isinstance(current, Parameter))):
            if not gradients.is_leaf(current):
                current._torch = current._torch.detach()
            overwrite(current, data)
        else:
            current = wrap(data._torch.to("cpu" if facts["on_cpu"] else places.device(), copy=True))
            current = as_parameter(current, facts["name"]) if facts["parameter"] else current
            current._name, current.persistable = facts["name"], facts["persistable"]
        self._made[path], current._lod, grad = current, facts["lod"], facts["grad"]
        if isinstance(grad, list):
            grad = wrap(torch.sparse_coo_tensor(*(each._torch for each in grad), current.shape, check_invariants=True))
        if grad is not None:
            current.stop_gradient = False  # A frozen parameter keeps the gradient that it had.
        gradients.put(current, None if grad is None else wrap(grad._torch.clone()))
        current.stop_gradient, current._grad_is_zero = facts["stop_gradient"], facts["is_zero"]
        return self._fill(path, current) if isinstance(current, Parameter) else current

    def _class(self, path: Path, current: Any, name: tuple[str, str]) -> Any:
        kind = type(current) if members.name_of(type(current))[1] == name[1] else members.class_named(name)
        if kind is None and not self._lenient:
            raise misfit(self._origin, path, f"was a {name[1]}, and there is no such class before the loop")
        return kind

    def _object(self, path: Path, current: Any, name: tuple[str, str]) -> Any:
        if (kind := self._class(path, current, name)) is None:
            return current
        self._made[path] = made = current if type(current) is kind else kind.__new__(kind)
        self._fill(path, made)
        if made is not current and survey.is_layer(made):
            made.__setstate__(dict(vars(made)))  # This makes its tables those of a layer.
        return made

    def _contents(self, path: Path, current: Any, names: Any) -> dict[Any, Any]:
        present = members.members(current) if isinstance(current, (dict, *members.SEQUENCES)) else {}
        if isinstance(current, collections.defaultdict) and current.default_factory is not None:
            # Only the factory can make a table whose own factory is a function.
            tables = (name for name in names if self.entries.get((*path, name), ())[:2] == ("mapping", "defaultdict"))
            present |= {name: current.default_factory() for name in tables if name not in present}
        found = {name: self._restored((*path, name), present.get(name, _ABSENT)) for name in names}
        return {name: value for name, value in found.items() if value is not _ABSENT}

    def _mapping(self, path: Path, current: Any, name: str, factory: Any, keys: list[Any], values: Any) -> Any:
        self._made[path] = made = current if isinstance(current, survey.CONTAINERS[name]) else _empty(name, factory)
        contents = self._contents(path, current, keys) if values is None else dict(zip(keys, values, strict=True))
        present = dict(zip(members.names_of(made), made, strict=True))

        def key(each: Any) -> Any:
            if type(each) is tuple and each[:1] == ("#",):
                return self._restored((*path, ("#key", each[1])), present.get(each, _ABSENT))
            return each

        contents = {found: value for each, value in contents.items() if (found := key(each)) is not _ABSENT}
        for each in list(made):
            del made[each]
        for each, value in contents.items():
            made[each] = value
        return made

    def _sequence(self, path: Path, current: Any, name: str, extra: Any, count: Any, values: Any) -> Any:
        kind = survey.CONTAINERS[name]
        if kind not in (tuple, frozenset):
            fresh: Any = kind(maxlen=extra) if kind is collections.deque else kind()
            self._made[path] = made = current if isinstance(current, kind) else fresh
        items = list(self._contents(path, current, range(count)).values()) if values is None else list(values)
        if kind in (tuple, frozenset):
            named = self._class(path, current, extra) if extra else None
            return named._make(items) if named else kind(items)
        made.clear()
        getattr(made, "update" if kind is set else "extend")(items)
        return made
