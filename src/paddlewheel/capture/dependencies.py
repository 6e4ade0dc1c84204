"""The Python state that a capture read, found from the code that ran."""

from __future__ import annotations

import array
import collections
import contextlib
import ctypes
import functools
import inspect
import mmap
import sys
import threading
import types
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from paddlewheel.capture import snapshot
from paddlewheel.capture.errors import CaptureError, Unrepeatable
from paddlewheel.capture.snapshot import CONTAINERS, MISSING, Contents, Elements, Field, Global, Slot, Snapshot
from paddlewheel.capture.sources import is_library
from paddlewheel.ir import Variable
from paddlewheel.values.tensor import Tensor

PER_CALL = "_per_call"  # The attribute in which an object names those that each call sets before it reads them.

# Beyond these sizes, comparing on each call costs more than a program saves.
_MOST_ITEMS, _MOST_BYTES = 100_000, 2**24
_WRAPPERS: dict[type, tuple[str, ...]] = {
    functools.partial: ("func", "args", "keywords"),
    functools.partialmethod: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    property: ("fget",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    types.MethodType: ("__self__", "__func__"),
    types.MethodWrapperType: ("__self__",),
}
_BUFFERS = (bytearray, memoryview, array.array, ctypes.Array, mmap.mmap)
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()), types.MappingProxyType)


@functools.lru_cache(maxsize=8192)
def names_in(code: types.CodeType) -> frozenset[str]:
    """Whatever may name an attribute in a piece of code."""
    constants = (each for item in code.co_consts for each in (item if isinstance(item, tuple | frozenset) else [item]))
    return frozenset([*code.co_names, *(each for each in constants if type(each) is str and each.isidentifier())])


def _is_layer(thing: Any) -> bool:
    return any(str(base.__module__).startswith("paddle.nn") for base in type(thing).__mro__)


def _is_generator_of_numpy(thing: Any) -> bool:
    named = (
        thing.__name__ if isinstance(thing, types.ModuleType) else type(getattr(thing, "__self__", thing)).__module__
    )
    return str(named).startswith("numpy.random")


class Dependencies(Snapshot):
    """A snapshot that follows an attribute only once code that names it runs.

    So a layer's log of losses, or a queue that other threads fill, is neither compared on each call nor put back.
    `refuse` is told of state that no guard can watch.
    """

    def __init__(self, refuse: Callable[[CaptureError], None]) -> None:
        self.names: set[str] = {"__call__", "__wrapped__"}
        self.generators = {"random"}  # The names under which NumPy's random numbers are to be had.
        self._refuse, self._reads_all = refuse, False
        self._waiting: dict[str, list[tuple[str, Any]]] = collections.defaultdict(list)
        self._tables: dict[int, Contents] = {}  # The attributes of each object, by its id.
        self._wholly_read: set[int] = set()
        self.written: dict[int, Any] = {}  # What this thread may have changed, by id and by name.
        self.written_names: set[str] = set()
        super().__init__()

    def offer(self, name: str, thing: Any) -> None:
        """Depend on `thing` if any code uses this name."""
        self._follow(self._named(name, name, thing))

    def read(self, names: Collection[str]) -> None:
        self.names.update(names)
        for name in self._waiting.keys() & names:
            self._follow(self._waiting.pop(name, ()))

    def read_whole(self, thing: Any) -> None:
        """For an object whose attributes are taken under computed names."""
        if (table := self._tables.get(id(thing))) is not None and id(thing) not in self._wholly_read:
            self._wholly_read.add(id(thing))
            self._follow((f"{table.label}.{key}", item) for key, item in self.before[table].items())

    def read_all(self) -> None:
        self._reads_all = True
        while self._waiting:
            self._follow(self._waiting.popitem()[1])

    def read_globals(self, code: types.CodeType, namespace: dict[str, Any]) -> None:
        self._follow(self._globals(code, namespace))
        self.written_names.update(name for name, is_assigned in snapshot.globals_of(code).items() if is_assigned)
        package = namespace.get("__package__")
        for name in (full for each in code.co_names for full in (each, f"{package}.{each}")):  # For `import`s in it.
            if name in sys.modules and not is_library(name):
                self._follow([(name, sys.modules[name])])

    def read_attribute(self, thing: Any, name: str, value: Any) -> None:
        """Depend on one attribute of a library's module or object, which is otherwise left alone."""
        if isinstance(thing, types.ModuleType) and name in vars(thing) and id(thing) not in self._tables:
            if self._is_new((id(vars(thing)), name), thing):
                self.watch(Global(name, vars(thing)))
                self._follow([(name, value)] if isinstance(value, list | np.ndarray) else ())
        elif id(thing) in self.seen and id(thing) not in self._tables and not callable(value):
            is_watched = isinstance(thing, (Tensor, np.ndarray, np.generic, tuple, type, *CONTAINERS))
            if not is_watched and not snapshot.has_state(thing) and self._is_new((id(thing), name), thing):
                slot = Field(name, thing, name)
                self._follow([(name, self.watch(slot))])
                if not slot.holds(value):
                    self._refuse(
                        Unrepeatable(f"It reads `{name}` of a {type(thing).__name__}, which cannot be watched.")
                    )

    def read_entry(self, mapping: Any, key: str) -> None:
        if self._is_new((id(mapping), key), mapping):
            self._follow([(key, self.watch(Global(key, mapping)))])

    def _named(self, name: Any, label: str, thing: Any) -> list[tuple[str, Any]]:
        if type(thing) in snapshot.SCALARS:
            return []
        if self._reads_all or name in self.names or isinstance(thing, Tensor) or _is_layer(thing):
            return [(label, thing)]
        self._waiting[name].append((label, thing))
        return []

    def _table(self, label: str, attributes: Mapping[str, Any], owner: Any) -> list[tuple[str, Any]]:
        table = self._tables[id(owner)] = Contents(label, attributes, owner)
        found = []
        for key, item in self.watch(table).items():
            if isinstance(item, types.FunctionType) and key.startswith("__") and isinstance(owner, type):
                self.names.add(key)  # Python calls these without naming them.
            if key not in ("__builtins__", "__spec__", "__loader__", "__annotations__", "__dataclass_fields__"):
                found += self._named(key, f"{label}.{key}", item)
        return found

    def _enter(self, label: str, thing: Any) -> Iterable[tuple[str, Any]]:
        if isinstance(thing, Tensor):
            return []
        if isinstance(thing, type):
            if is_library(thing.__module__) and not snapshot.has_instances_with_state(thing):
                return []
            return [*self._table(thing.__name__, vars(thing), thing), *((label, base) for base in thing.__bases__)]
        if isinstance(thing, types.ModuleType) and not is_library(thing.__name__):
            return self._table(thing.__name__, vars(thing), thing)
        if isinstance(thing, types.FunctionType):
            if is_library(thing.__globals__.get("__name__")):
                return [(label, vars(thing).get("__wrapped__"))]
            fields = [Field(label, thing, name) for name in ("__code__", "__defaults__", "__kwdefaults__")]
            found = [(label, self.watch(slot)) for slot in fields if slot.get() is not None]
            return [*found, *self._cells(thing), *self._table(thing.__name__, vars(thing), thing)]
        inner = inspect.unwrap(thing) if isinstance(thing, staticmethod) else thing
        if isinstance(inner, types.MethodType) and _is_generator_of_numpy(inner):  # `from numpy.random import choice`
            self.generators.add(label.rpartition(".")[2])
        if type(thing) in _WRAPPERS:
            owner = "self" if isinstance(thing, types.MethodType) else label
            return [(owner, getattr(thing, name)) for name in _WRAPPERS[type(thing)]]
        if isinstance(thing, CONTAINERS) and len(thing) > _MOST_ITEMS:
            self._refuse(Unrepeatable(f"It reads `{label}`, which is too long to compare on each call."))
            return []
        found = self._items(label, thing, _MOST_ITEMS)
        if not snapshot.has_state(thing) or isinstance(thing, _BUFFERS):
            return found or self._enter_foreign(label, thing)
        for slot in snapshot.attributes(label, thing):
            if isinstance(slot, Contents):
                found += self._table(label, slot.container, thing)
            else:
                found += self._named(slot.name, slot.label, self.watch(slot))
        return [*found, (label, type(thing))]

    def _enter_foreign(self, label: str, thing: Any) -> list[tuple[str, Any]]:
        """An object of a library's. Calls of its methods are judged when they happen."""
        if isinstance(thing, np.ndarray):
            if thing.nbytes > _MOST_BYTES:
                self._refuse(Unrepeatable(f"It reads the array `{label}`, which is too large to compare on each call."))
            else:
                self.watch(Elements(label, thing))
                return [(label, item) for item in thing.flat] if thing.dtype == object else []
        elif isinstance(thing, weakref.ref):
            return [(label, thing())]
        elif isinstance(thing, types.BuiltinMethodType) and not _is_generator_of_numpy(thing):
            return [(label, thing.__self__)]
        elif isinstance(thing, types.MappingProxyType):
            return [(label, item) for item in self.watch(Contents(label, thing)).values()]
        elif isinstance(thing, (Iterator, *_BUFFERS, *_VIEWS, *weakref.ProxyTypes)):
            # A file is judged by its use, since it may only be printed to.
            if isinstance(thing, _BUFFERS) or not hasattr(thing, "write"):
                self._refuse(Unrepeatable(f"It reads `{label}`, a {type(thing).__name__} that cannot be watched."))
        elif _is_generator_of_numpy(thing):
            self.generators.add(label.rpartition(".")[2])
        elif callable(thing):
            return [(label, getattr(thing, "__dict__", {}).get("__wrapped__"))]
        return []

    def is_read(self, slot: Contents, key: Any) -> bool:
        return slot.owner is None or self._reads_all or key in self.names or id(slot.owner) in self._wholly_read

    def tensors(self) -> list[Tensor]:
        return [thing for thing in self.seen.values() if isinstance(thing, Tensor) and not isinstance(thing, Variable)]

    def changes(self) -> Iterator[Change]:
        """One for each attribute or other slot that the capture read and that has another value now."""
        for slot, before in list(self.before.items()):
            if not isinstance(slot, Contents) or slot.owner is None:
                if not slot.holds(before):
                    yield Change(slot, MISSING, before, slot.get())
                continue
            now = slot.get()
            for key in snapshot.differing(before, now):
                if self.is_read(slot, key) and key not in ("__slotnames__", "__warningregistry__"):
                    yield Change(slot, key, before.get(key, MISSING), now.get(key, MISSING))

    def is_own(self, change: Change) -> bool:
        """Whether this thread can have made a change. One that another made must not be undone."""
        slot = change.slot
        if threading.active_count() == 1:
            return True
        changed = (getattr(slot, field, None) for field in ("container", "owner", "array"))
        names = {change.key, slot.label.rpartition(".")[2]}
        return any(id(each) in self.written for each in changed) or not names.isdisjoint(self.written_names)


class Change:
    """A slot's old and new value or, with a `key`, those of one attribute in it."""

    def __init__(self, slot: Slot, key: Any, old: Any, new: Any) -> None:
        self.slot, self.key, self.old, self.new = slot, key, old, new
        self.label = slot.label if key is MISSING else f"{slot.label}.{key}"
        self.is_scratch = isinstance(slot, Contents) and key is not MISSING and key in slot.container.get(PER_CALL, ())

    def undo(self) -> None:
        with contextlib.suppress(AttributeError):  # An attribute of a library's object may have no setter.
            if isinstance(self.slot, Contents) and self.key is not MISSING:
                self.slot.put(self.key, self.old)
            else:
                self.slot.set(self.old)
