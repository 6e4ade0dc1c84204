"""Everything that some objects lead to, as one entry for each path. An entry is a tuple that starts with its kind:

    value      a number, string or the like            link       the path of the same object elsewhere
    member     of an enumeration                       random     the state of a random generator
    array      a NumPy array                           tensor     with its gradient and flags
    sequence   a list, tuple, deque or set             mapping    a dict
    object     its class; its attributes follow        own        what its `state_dict` gives
    order      a long list's items, by former place    emptied    a table that its owner's `state_dict` fills
    code       a function or class                     foreign    an object that is not looked into
    objects    a NumPy array of those                  iterator   one that is under way, and that nothing can save

In a survey, a digest stands in for the contents of an array or tensor.
"""

from __future__ import annotations

import array
import collections
import datetime
import decimal
import enum
import fractions
import functools
import io
import operator
import pathlib
import queue
import random
import time
import types
import weakref
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
import xxhash

from paddlewheel.checkpoint import fingerprints, members, random_state
from paddlewheel.checkpoint.tracking import Tracked
from paddlewheel.core import dtypes, overriding
from paddlewheel.ir import Variable
from paddlewheel.values import gradients
from paddlewheel.values.convert import raw_bytes
from paddlewheel.values.tensor import Parameter, Tensor, wrap

Path = tuple[Any, ...]
Entry = tuple[Any, ...]

LONG = 4096  # A longer list or dict is taken for data: it is searched only once its items have changed.
_FEW = 256  # A dict of no more names may hold settings, so each of its values is compared and saved by itself.
_DEEP = 100
_VALUES = {
    types.NoneType, bool, int, float, complex, str, bytes, range, datetime.date, datetime.datetime, datetime.timedelta,
    decimal.Decimal, fractions.Fraction, type(pathlib.Path()), dtypes.DType, np.str_, datetime.time,
    time.struct_time,
    *(np.dtype(code).type for code in "?bhilqBHILQefdFD"),
}  # fmt: skip
_CODE = (types.FunctionType, types.MethodType, functools.partial, type, types.ModuleType)
CONTAINERS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        collections.OrderedDict, collections.defaultdict, collections.Counter, collections.deque, dict, list, tuple,
        set, frozenset,
    )
}  # fmt: skip
FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (list, dict, set, int, float)}


class Items:
    """The items of a long container, equal to others only if they are the very same."""

    def __init__(self, container: Any) -> None:
        self.items = [*container, *container.values()] if isinstance(container, dict) else list(container)
        self.mark: int | None = None

    def fingerprint(self) -> int | None:
        """Of what the items hold now."""
        return fingerprints.of(self.items, _parts)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Items):
            return False
        return len(self.items) == len(other.items) and all(map(operator.is_, self.items, other.items))

    def places_in(self, former: Items) -> list[int] | None:
        places = {id(item): index for index, item in enumerate(former.items)}
        return [places[id(item)] for item in self.items] if all(id(item) in places for item in self.items) else None


class Seen(NamedTuple):
    entry: Entry
    identity: int


def label(path: Path) -> str:
    return ".".join(str(name) for name in path if name not in ("_parameters", "_buffers", "_sub_layers"))


def is_eager(value: Any) -> bool:
    return isinstance(value, Tensor) and not isinstance(value, Variable)


def restorer(value: Any) -> Callable[[Any], Any] | None:
    found = getattr(value, "set_state_dict", None) or getattr(value, "load_state_dict", None)
    return found if hasattr(value, "state_dict") else None


def is_layer(value: Any) -> bool:
    return isinstance(value, Tracked) and "_sub_layers" in vars(value)


def leaves(nest: Any) -> list[Any]:
    if not isinstance(nest, dict | list | tuple):
        return [nest]
    return [leaf for item in (nest.values() if isinstance(nest, dict) else nest) for leaf in leaves(item)]


def gradient(tensor: Tensor) -> Tensor | None:
    """The stored one: zeros that have not been made yet stay unmade."""
    with overriding.attribute(tensor, "_grad_is_zero", False):
        return gradients.get(tensor, as_rows=True)


def digest(data: Any) -> tuple[Any, ...]:
    if isinstance(data, Tensor):
        if data._torch.is_sparse:
            return digest(wrap(data._torch._indices())), digest(wrap(data._torch._values()))
        dense = data._torch.detach().as_subclass(torch.Tensor)
        if dense.is_meta:
            return (id(data),)
        return str(dense.dtype), tuple(dense.shape), *digest(raw_bytes(dense))
    if data.dtype.hasobject:
        return str(data.dtype), data.shape, fingerprints.of(data.tolist(), _parts)
    flat = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
    return str(data.dtype), data.shape, xxhash.xxh3_64_intdigest(flat.data)


def _parts(value: Any) -> list[Any]:
    """What a fingerprint takes of an object."""
    if is_eager(value) or _is_array(value):
        return [digest(value)]
    if type(value) in _VALUES:
        return [str(value)]
    if _is_generator(value):
        return [("random", *random_state.state_of(value))]
    if isinstance(value, (dict, *members.SEQUENCES)):
        return [members.members(value)]
    is_searched = not isinstance(value, _CODE) and members.is_looked_into(type(value))
    return [members.attributes(value)] if is_searched else [id(value)]


def _is_generator(value: Any) -> bool:
    return isinstance(value, random_state.GENERATORS) and not isinstance(value, random.SystemRandom)


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not isinstance(value, np.memmap)


def _numbers_in(value: Any) -> list[Any]:
    """Digests of the arrays that an object of another library holds. If they change, it has state."""
    if isinstance(value, queue.Queue):
        return [[*map(id, list(value.queue))]]
    is_table = hasattr(type(value), "__array__") and not isinstance(value, np.ndarray | torch.Tensor)
    if is_table or isinstance(value, bytearray | array.array):
        return [] if (mark := fingerprints.of(value)) is None else [mark]
    held = [value, *getattr(value, "__dict__", {}).values()]
    if isinstance(value, torch.nn.Module):
        held += value.state_dict().values()
    arrays = [each for each in held if type(each) is np.ndarray and each.dtype.kind in "biufc"]
    return list(map(digest, arrays + [wrap(each) for each in held if isinstance(each, torch.Tensor)]))


def is_weight(path: Path, value: Any) -> bool:
    """A parameter or buffer is saved even if it has not changed: the next run may initialize it otherwise."""
    return is_eager(value) and (isinstance(value, Parameter) or path[-2:-1] == ("_buffers",))


def _container_name(value: Any) -> str:
    return next(name for name, kind in CONTAINERS.items() if isinstance(value, kind))


def _is_under_way(value: Any) -> bool:
    if type(value) is types.GeneratorType:
        return value.gi_suspended
    if isinstance(value, io.IOBase):
        return False
    is_builtin = type(value).__module__ in ("builtins", "itertools") and hasattr(type(value), "__next__")
    return operator.length_hint(value, 1) > 0 if is_builtin else vars(type(value)).get("_is_pass", False)


def _emptied(value: Any, covered: Collection[int]) -> Entry | None:
    """For what holds only tensors, and is filled by the `set_state_dict` of its owner."""
    found = leaves(value) if isinstance(value, dict | Tensor) else []
    if found and all(id(each) in covered or (isinstance(each, Parameter) and each is not value) for each in found):
        is_dict = isinstance(value, dict)
        return "emptied", _container_name(value) if is_dict else None, _factory_name(value) if is_dict else None
    return None


def _factory_name(value: Any) -> str | tuple[str, str] | None:
    """The class of a defaultdict's new items, or that of a dict which has its own."""
    kind = value.default_factory if isinstance(value, collections.defaultdict) else type(value)
    if isinstance(kind, type) and members.is_scripts_own(str(kind.__module__)):
        return members.name_of(kind)
    return next((name for name, each in FACTORIES.items() if each is kind and kind is not type(value)), None)


def at(roots: Mapping[str, Any], path: Path, default: Any = None) -> Any:
    value = roots.get(path[0], default)
    for name in path[1:]:
        if value is default or (value := members.members(value).get(name, default)) is default:
            break
    return value


class Survey:
    """`seen` has the entry of each path, and `values` the object there.

    With `earlier`, an object that is still where that survey first met it keeps that path. For the roots named in
    `given`, a `state_dict` takes the place of a search.
    """

    def __init__(
        self,
        roots: Mapping[str, Any],
        earlier: Mapping[Path, Seen] | None = None,
        given: Collection[str] = (),
    ) -> None:
        self.seen: dict[Path, Seen] = {}
        self.values: dict[Path, Any] = {}
        self._roots, self._earlier, self._given = roots, earlier, given
        self._former = {
            each.identity: path
            for path, each in (earlier or {}).items()
            if each.entry[0] not in ("link", "value", "emptied", "own")
        }
        self._homes: dict[int, Path] = {}
        for name in reversed(list(given)):
            self._homes[id(roots[name])] = (name,)
        for name, value in roots.items():
            self._visit((name,), value)

    def _home(self, path: Path, value: Any) -> Path:
        if id(value) not in self._homes:
            former = self._former.get(id(value), path)
            stays = former != path and former not in self.seen and at(self._roots, former) is value
            self._homes[id(value)] = former if stays else path
        return self._homes[id(value)]

    def _note(self, path: Path, value: Any, *entry: Any) -> None:
        self.seen[path], self.values[path] = Seen(entry, id(value)), value

    def _before(self, path: Path) -> Entry:
        return self._earlier[path].entry if self._earlier and path in self._earlier else (None,)

    def _visit(self, path: Path, value: Any) -> None:
        kind = type(value)
        if kind in _VALUES:
            return self._note(path, value, "value", kind.__name__, value)
        if isinstance(value, enum.Enum) and members.is_looked_into(kind):
            return self._note(path, value, "member", members.name_of(kind), value.name)
        is_constant = kind in (tuple, frozenset) and set(map(type, value)) <= _VALUES
        if not is_constant and (home := self._home(path, value)) != path:
            return self._note(path, value, "link", home)
        if len(path) > _DEEP:
            return self._note(path, value, "foreign", kind.__name__)
        if _is_generator(value):
            return self._note(path, value, "random", *random_state.state_of(value))
        if is_eager(value):
            self._note(path, value, "tensor")
            return self._visit_members(path, value) if isinstance(value, Parameter) else None
        if _is_array(value):
            return self._note(path, value, "array", digest(value))
        if isinstance(value, tuple(CONTAINERS.values())) and not self._speaks_for_itself(path, value):
            return self._visit_container(path, value)
        if isinstance(value, _CODE) or members.is_wrapper(value):
            name = kind.__name__ if kind is types.ModuleType else getattr(value, "__qualname__", kind.__name__)
            self._note(path, value, "code", str(name))
            is_known = self._earlier is None or self._before(path) == self.seen[path].entry
            return self._visit_members(path, value) if is_known else None
        if _is_under_way(value):
            return self._note(path, value, "iterator", kind.__name__)
        if kind is weakref.WeakKeyDictionary:
            return self._note(path, value, "emptied", kind.__name__, None)
        if members.is_looked_into(kind) or (len(path) == 1 and path[0] in self._given):
            return self._visit_object(path, value)
        is_ours = str(kind.__module__).startswith(("paddle.", "paddlewheel."))
        return self._note(path, value, "foreign", kind.__name__, *([] if is_ours else _numbers_in(value)))

    def _speaks_for_itself(self, path: Path, value: Any) -> bool:
        is_given = len(path) == 1 and path[0] in self._given
        return is_given and not isinstance(value, Tracked) and restorer(value) is not None

    def _visit_members(self, path: Path, value: Any) -> None:
        for name, member in members.members(value).items():
            self._visit((*path, name), member)

    def _visit_object(self, path: Path, value: Any) -> None:
        self._note(path, value, "object", members.name_of(type(value)))
        speaks = self._speaks_for_itself(path, value)
        has_own = speaks or (isinstance(value, Tracked) and not is_layer(value) and restorer(value) is not None)
        state = value.state_dict() if has_own else None
        held = leaves(state)
        for name, member in {} if speaks else members.members(value).items():
            if has_own and (entry := _emptied(member, set(map(id, held)))):
                self._note((*path, name), member, *entry)
            else:
                self._visit((*path, name), member)
        if has_own and not any(isinstance(each, Variable) for each in held):  # Those are saved with their program.
            self._note((*path, "state_dict()"), state, "own")

    def _visit_container(self, path: Path, value: Any) -> None:
        name, is_dict = _container_name(value), isinstance(value, dict)
        kind, extra = ("mapping", _factory_name(value)) if is_dict else ("sequence", getattr(value, "maxlen", None))
        if hasattr(type(value), "_fields"):
            extra = members.name_of(type(value))
        keys, items = members.columns(value) if is_dict else (None, list(value))
        has_plain_keys = keys is None or set(map(type, keys)) <= _VALUES or all(map(members.is_plain_key, keys))
        may_be_settings = is_dict and 0 < len(items) <= _FEW and int not in map(type, (*path, *value))
        if has_plain_keys and not may_be_settings and set(map(type, items)) <= _VALUES:
            return self._note(path, value, kind, name, extra, keys, items)
        if isinstance(value, set | frozenset):
            if all(map(members.is_plain_key, items)):
                return self._note(path, value, kind, name, extra, keys, items)
            return self._note(path, value, "foreign", name, len(items))
        if len(items) > LONG:
            now, before = Items(value), self._before(path)
            if self._earlier is None:
                now.mark = now.fingerprint()
                return self._note(path, value, "order", now)
            is_kept = before[0] == "order" and (now == before[1] or (name == "list" and now.places_in(before[1])))
            if is_kept and before[1].fingerprint() == before[1].mark:
                return self._note(path, value, "order", now)
        self._note(path, value, kind, name, extra, members.names_of(keys) if keys else len(items), None)
        for index, key in enumerate(keys or ()):
            if not members.is_plain_key(key):
                self._visit((*path, ("#key", index)), key)
        return self._visit_members(path, value)
