"""The Python state that a piece of code can reach: noting it, seeing what changed, and putting it back."""

from __future__ import annotations

import collections
import itertools
import operator
import types
from collections.abc import Callable, Iterable
from typing import Any

from paddlewheel.capture.sources import is_library, nested_code
from paddlewheel.ir import Variable
from paddlewheel.values.tensor import Tensor

MISSING: Any = type("Missing", (), {"__repr__": lambda self: "no value"})()
SCALARS = (bool, int, float, complex, str, bytes, type(None))
_LARGE = 2000  # A container of more items is data, and is not searched for further state.


def same(first: Any, second: Any) -> bool:
    return first is second or (type(first) is type(second) and type(first) in SCALARS and first == second)


class Name:
    """A variable of a function."""

    def __init__(self, label: str, cell: types.CellType) -> None:
        self.label, self.cell = label, cell

    def get(self) -> Any:
        try:
            return self.cell.cell_contents
        except ValueError:
            return MISSING

    def set(self, value: Any) -> None:
        self.cell.cell_contents = value
        if value is MISSING:
            del self.cell.cell_contents

    def holds(self, value: Any) -> bool:
        return same(self.get(), value)


class Global:
    def __init__(self, label: str, namespace: dict[str, Any]) -> None:
        self.label, self.namespace = label, namespace

    def get(self) -> Any:
        return self.namespace.get(self.label, MISSING)

    def set(self, value: Any) -> None:
        self.namespace[self.label] = value

    def holds(self, value: Any) -> bool:
        return same(self.get(), value)


class Contents:
    """What is in a list, a set or a dict, which may be the attributes of an object."""

    def __init__(self, label: str, container: Any) -> None:
        self.label, self.container, self.keyed = label, container, isinstance(container, dict)

    def get(self) -> Any:
        return dict(self.container.items()) if self.keyed else list(self.container)

    def set(self, value: Any) -> None:
        container = self.container
        container.clear()
        (container.update if isinstance(container, dict | set) else container.extend)(value)

    def holds(self, value: Any) -> bool:
        now = self.container
        if len(now) != len(value):
            return False
        if self.keyed and now:
            if now.keys() != value.keys():
                return False
            now, value = now.values(), value.values()
        return all(map(operator.is_, now, value)) or all(map(same, now, value))


Slot = Name | Global | Contents


def _has_state(thing: Any) -> bool:
    """Users' own objects, layers and plain namespaces do. The insides of a library's objects are its own business."""
    kind = type(thing)
    if isinstance(thing, Tensor | type | types.ModuleType) or not isinstance(getattr(thing, "__dict__", None), dict):
        return False
    modules = (str(base.__module__) for base in kind.__mro__)
    return kind.__name__.endswith("Namespace") or any(not is_library(m) or m.startswith("paddle.nn") for m in modules)


class Snapshot:
    """`before` has the value of every slot that can be reached from the roots."""

    def __init__(self, *roots: Any) -> None:
        self.before: dict[Slot, Any] = {}
        self._seen: dict[Any, Any] = {}
        self.add(*roots)

    def add(self, *roots: Any) -> None:
        pending = [("", root) for root in roots]
        while pending:
            label, thing = pending.pop()
            if type(thing) not in SCALARS and self._is_new(id(thing), thing):
                pending += self._enter(label, thing)

    def watch(self, slot: Slot) -> Any:
        value = self.before[slot] = slot.get()
        return value

    def _is_new(self, key: Any, thing: Any) -> bool:
        new = key not in self._seen
        self._seen[key] = thing  # Keeps the id taken.
        return new

    def _enter(self, label: str, thing: Any) -> Iterable[tuple[str, Any]]:
        if isinstance(thing, types.MethodType):
            return [("self", thing.__self__), (label, thing.__func__)]
        if isinstance(thing, types.FunctionType):
            return [(slot.label, self.watch(slot)) for slot in self._slots_of(thing)]
        found = [(label, vars(thing))] if _has_state(thing) else []
        if isinstance(thing, list | dict | set | collections.deque):
            self.watch(Contents(label, thing))
        if isinstance(thing, dict) and len(thing) <= _LARGE:
            found += [(f"{label}.{key}" if isinstance(key, str) else label, item) for key, item in thing.items()]
        elif isinstance(thing, list | tuple) and len(thing) <= _LARGE:
            found += [(label, item) for item in thing]
        return found

    def _slots_of(self, function: types.FunctionType) -> list[Slot]:
        code, namespace = function.__code__, function.__globals__
        if is_library(namespace.get("__name__")):
            return []
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        slots: list[Slot] = [Name(name, cell) for name, cell in cells if self._is_new(id(cell), cell)]
        for name in sorted({name for each in nested_code(code) for name in each.co_names}.intersection(namespace)):
            if not isinstance(namespace[name], type | types.ModuleType) and self._is_new((id(namespace), name), None):
                slots.append(Global(name, namespace))
        return slots

    def changes(self) -> dict[Slot, Any]:
        return {slot: slot.get() for slot, value in self.before.items() if not slot.holds(value)}

    def rewind(self) -> dict[Slot, Any]:
        """Put everything back, and return what the changed slots held."""
        changed = self.changes()
        for slot in changed:
            slot.set(self.before[slot])
        return changed

    def tensors(self) -> list[Tensor]:
        return [thing for thing in self._seen.values() if isinstance(thing, Tensor) and not isinstance(thing, Variable)]

    def checker(self) -> Callable[[], bool]:
        """A function that tells whether every slot still holds what it does now.

        It runs on each call of a captured function, so it first tries all containers in one pass, by identity.
        """
        names = [(slot, value) for slot, value in self.before.items() if not isinstance(slot, Contents)]
        containers = [slot.container for slot in self.before if isinstance(slot, Contents)]
        views: list[Any] = []
        for each in filter(None, containers):
            views += [each, each.values()] if isinstance(each, dict) else [each]
        lengths, items = list(map(len, containers)), list(itertools.chain(*views))

        def holds() -> bool:
            identical = list(map(len, containers)) == lengths and all(map(operator.is_, itertools.chain(*views), items))
            return all(slot.holds(value) for slot, value in (names if identical else self.before.items()))

        return holds
