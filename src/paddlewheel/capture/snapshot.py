"""The Python state that a piece of code can reach: noting it, seeing what changed, and putting it back."""

from __future__ import annotations

import collections
import dis
import functools
import operator
import types
from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np

from paddlewheel.capture.errors import CaptureError
from paddlewheel.capture.sources import is_library, nested_code
from paddlewheel.values.tensor import Tensor

MISSING: Any = type("Missing", (), {"__repr__": lambda self: "no value"})()
SCALARS = (bool, int, float, complex, str, bytes, type(None))
CONTAINERS = (list, dict, set, collections.deque)
_LARGE = 2000  # A container of more items is data, and is not searched for what a branch may change.
_WITH_STATE = ("paddle", "argparse", "collections", "configparser", "types", "scipy")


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
    """A variable of a module."""

    def __init__(self, label: str, namespace: dict[str, Any]) -> None:
        self.label, self.namespace = label, namespace

    def get(self) -> Any:
        return self.namespace.get(self.label, MISSING)

    def set(self, value: Any) -> None:
        self.namespace[self.label] = value
        if value is MISSING:
            del self.namespace[self.label]

    def holds(self, value: Any) -> bool:
        return same(self.get(), value)


class Field:
    """An attribute that is in no `__dict__`, such as one of `__slots__`."""

    def __init__(self, label: str, owner: Any, name: str) -> None:
        self.label, self.owner, self.name = label, owner, name

    def get(self) -> Any:
        return getattr(self.owner, self.name, MISSING)

    def set(self, value: Any) -> None:
        if value is MISSING:
            object.__delattr__(self.owner, self.name)
        else:
            object.__setattr__(self.owner, self.name, value)

    def holds(self, value: Any) -> bool:
        return same(self.get(), value)


class Contents:
    """What is in a list, a set or a dict, which may be the attributes of an `owner`."""

    def __init__(self, label: str, container: Any, owner: Any = None) -> None:
        self.label, self.container, self.owner = label, container, owner
        self.keyed = isinstance(container, Mapping)

    def get(self) -> Any:
        return dict(list(self.container.items())) if self.keyed else list(self.container)

    def set(self, value: Any) -> None:
        container = self.container
        if self.owner is None:
            container.clear()
            (container.update if isinstance(container, dict | set) else container.extend)(value)
        else:
            for key in differing(self.get(), value):
                self.put(key, value.get(key, MISSING))

    def put(self, key: Any, item: Any) -> None:
        if isinstance(self.owner, type):
            type.__delattr__(self.owner, key) if item is MISSING else type.__setattr__(self.owner, key, item)
        elif item is MISSING:
            self.container.pop(key, None)
        else:
            self.container[key] = item

    def holds(self, value: Any) -> bool:
        now = self.get()
        if len(now) != len(value):
            return False
        if self.keyed:
            now, value = [*now, *now.values()], [*value, *value.values()]
        return all(map(operator.is_, now, value)) or all(map(same, now, value))


class Elements:
    """The numbers in a NumPy array."""

    def __init__(self, label: str, array: np.ndarray[Any, Any]) -> None:
        self.label, self.array = label, array

    def get(self) -> Any:
        return self.array.copy()

    def set(self, value: Any) -> None:
        if not isinstance(value, np.ndarray):
            raise CaptureError(f"The NumPy array `{self.label}` is changed in a branch or loop on a tensor.")
        self.array[...] = value

    def holds(self, value: Any) -> bool:
        return self.array.shape == value.shape and self.array.tobytes() == value.tobytes()


Slot = Name | Global | Field | Contents | Elements


def differing(first: Mapping[Any, Any], second: Mapping[Any, Any]) -> list[Any]:
    return [key for key in {**first, **second} if not same(first.get(key, MISSING), second.get(key, MISSING))]


@functools.lru_cache(maxsize=1024)
def has_instances_with_state(kind: type) -> bool:
    modules = [str(base.__module__) for base in kind.__mro__]
    if issubclass(kind, Tensor | type | types.ModuleType) or modules[0].startswith("paddle.jit.dy2static"):
        return False
    return any(not is_library(module) or module.partition(".")[0] in _WITH_STATE for module in modules)


def has_state(thing: Any) -> bool:
    """Users' own objects, Paddle's and plain namespaces do. The insides of other libraries' are their own business."""
    kind: type = type(thing)
    return has_instances_with_state(kind)


def attributes(label: str, thing: Any) -> list[Contents | Field]:
    """Where an object keeps its attributes."""
    own = getattr(thing, "__dict__", None) if type(thing).__dictoffset__ else None
    members = (each for kind in type(thing).__mro__ if "__slots__" in vars(kind) for each in vars(kind).values())
    names = [each.__name__ for each in members if isinstance(each, types.MemberDescriptorType)]
    fields = [Field(f"{label}.{name}", thing, name) for name in names]
    return [Contents(label, own, thing), *fields] if isinstance(own, dict) else [*fields]


@functools.lru_cache(maxsize=4096)
def globals_of(code: types.CodeType) -> dict[str, bool]:
    """The global names in a piece of code, each with whether it is assigned."""
    found: dict[str, bool] = {}
    for step in dis.get_instructions(code):
        if step.opname.endswith("_GLOBAL"):
            found[step.argval] = found.get(step.argval, False) or step.opname != "LOAD_GLOBAL"
    return found


class Snapshot:
    """`before` has the value of every slot that can be reached from the roots, but for those with an id in `beyond`."""

    def __init__(self, *roots: Any, beyond: Container[Any] = ()) -> None:
        self.before: dict[Slot, Any] = {}
        self.seen: dict[Any, Any] = {}
        self._beyond = beyond
        self.add(*roots)

    def add(self, *roots: Any) -> None:
        self._follow(("", root) for root in roots)

    def _follow(self, found: Iterable[tuple[str, Any]]) -> None:
        pending = list(found)
        while pending:
            label, thing = pending.pop()
            if type(thing) not in SCALARS and self._is_new(id(thing), thing):
                pending += self._enter(label, thing)

    def watch(self, slot: Slot) -> Any:
        value = self.before[slot] = slot.get()
        return value

    def _is_new(self, key: Any, thing: Any) -> bool:
        new = key not in self.seen and key not in self._beyond
        self.seen[key] = thing  # Keeps the id taken.
        return new

    def _enter(self, label: str, thing: Any) -> Iterable[tuple[str, Any]]:
        if isinstance(thing, types.MethodType):
            return [("self", thing.__self__), (label, thing.__func__)]
        if isinstance(thing, types.FunctionType):
            if is_library(thing.__globals__.get("__name__")):
                return []
            used = (self._globals(code, thing.__globals__) for code in nested_code(thing.__code__))
            return [*self._cells(thing), *(item for items in used for item in items)]
        if isinstance(thing, np.ndarray) and thing.size <= _LARGE:
            self.watch(Elements(label, thing))
        found = self._items(label, thing, _LARGE)
        for slot in attributes(label, thing) if has_state(thing) else ():
            value = self.watch(slot)
            is_table = isinstance(slot, Contents)
            found += [(f"{label}.{key}", item) for key, item in value.items()] if is_table else [(slot.label, value)]
        return found

    def _items(self, label: str, thing: Any, most: int) -> list[tuple[str, Any]]:
        if not isinstance(thing, (*CONTAINERS, tuple, frozenset)):
            return []
        items = self.watch(Contents(label, thing)) if isinstance(thing, CONTAINERS) else thing
        if len(items) > most:
            return []
        return [(label, item) for item in ([*items, *items.values()] if isinstance(items, dict) else items)]

    def _cells(self, function: types.FunctionType) -> list[tuple[str, Any]]:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        return [(name, self.watch(Name(name, cell))) for name, cell in cells if self._is_new(id(cell), cell)]

    def _globals(self, code: types.CodeType, namespace: dict[str, Any]) -> list[tuple[str, Any]]:
        names = [name for name, is_assigned in globals_of(code).items() if is_assigned or name in namespace]
        new = [name for name in names if self._is_new((id(namespace), name), namespace)]
        return [(name, self.watch(Global(name, namespace))) for name in new]

    def rewind(self) -> dict[Slot, Any]:
        """Put everything back, and return what the changed slots held."""
        changed = {slot: slot.get() for slot, value in self.before.items() if not slot.holds(value)}
        for slot in changed:
            slot.set(self.before[slot])
        return changed
