"""Which objects a checkpoint looks into, and how their members are listed and replaced."""

from __future__ import annotations

import argparse
import collections
import contextlib
import functools
import importlib
import sys
import types
from collections.abc import Iterable
from typing import Any

from paddlewheel.checkpoint import bytecode
from paddlewheel.checkpoint.tracking import Tracked
from paddlewheel.core import moved
from paddlewheel.values.tensor import Parameter

SEQUENCES = (list, tuple, collections.deque)
_MACHINERY = (
    "paddle.base.compiler", "paddle.base.data_feeder", "paddle.base.executor", "paddle.base.incubate",
    "paddle.base.layer_helper", "paddle.base.reader", "paddle.inference", "paddle.jit", "paddle.profiler",
)  # fmt: skip
_PARTS = {types.MethodType: ("__self__", "__func__"), functools.partial: ("func", "args", "keywords")}
_OF_FUNCTIONS = ("__dict__", "__defaults__", "__kwdefaults__")


@functools.cache
def is_scripts_own(module: str) -> bool:
    """Whether a module is part of the user's project, and not installed."""
    package = module.partition(".")[0]
    if package in ("paddle", "paddlewheel") or package in sys.stdlib_module_names:
        return False
    files = (getattr(sys.modules.get(name), "__file__", None) or "" for name in (module, package))
    return module == "__main__" or not any("site-packages" in each or "dist-packages" in each for each in files)


@functools.cache
def is_for_paddle(module: str) -> bool:
    """Whether a module is the user's, the API's, or one that imports the API, as those of model libraries do."""
    if module.partition(".")[0] in ("paddle", "paddlewheel"):
        return module.startswith("paddle.") and not module.startswith(_MACHINERY)
    imported = list(getattr(sys.modules.get(module), "__dict__", {}).values())
    names = (each.__name__ for each in imported if type(each) is types.ModuleType)
    return is_scripts_own(module) or any(name.partition(".")[0] == "paddle" for name in names)


def is_looked_into(kind: type) -> bool:
    """The objects of other libraries, such as files, loggers and progress bars, hold no training state."""
    if issubclass(kind, Tracked) or kind in (types.SimpleNamespace, argparse.Namespace):
        return True
    return is_for_paddle(str(kind.__module__))


def _slots(kind: type) -> list[str]:
    fields = (item for base in kind.__mro__ if "__slots__" in vars(base) for item in vars(base).items())
    return [name for name, field in fields if type(field) is types.MemberDescriptorType]


def is_wrapper(value: Any) -> bool:
    """Whether this is what a library's decorator, such as `to_static`, has made of a function."""
    return callable(value) and not is_looked_into(type(value)) and "__wrapped__" in getattr(value, "__dict__", ())


def _is_captured_method(value: Any, owner: Any) -> bool:
    """Without it, the method of the class gives the same results."""
    is_captured = str(type(value).__module__).startswith("paddle.jit.dy2static")
    return is_captured and getattr(value, "class_instance", None) is owner


def attributes(value: Any) -> dict[Any, Any]:
    """Without those that the class lists in `_unsaved`, which mean nothing to another process."""
    unsaved = getattr(type(value), "_unsaved", ())
    held = getattr(value, "__dict__", {}).items()
    found = {name: each for name, each in held if name not in unsaved and not _is_captured_method(each, value)}
    return found | {name: getattr(value, name) for name in _slots(type(value)) if hasattr(value, name)}


def _cells(function: types.FunctionType) -> dict[str, types.CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _outer_variables(function: types.FunctionType) -> dict[str, Any]:
    code, cells, found = function.__code__, _cells(function), {}
    for name in sorted(bytecode.used(code) - {*code.co_varnames, *code.co_cellvars}):
        if name in cells and cells[name] != types.CellType():
            found[name] = cells[name].cell_contents
        elif name not in cells and name in function.__globals__:
            found[name] = function.__globals__[name]
    return found


def is_plain_key(key: Any) -> bool:
    return type(key) in (str, int, float, bool, bytes, types.NoneType) or (
        type(key) is tuple and all(map(is_plain_key, key))
    )


def names_of(keys: Iterable[Any]) -> list[Any]:
    """A key that is an object, such as a parameter, goes by its position."""
    return [key if is_plain_key(key) else ("#", index) for index, key in enumerate(keys)]


def columns(mapping: dict[Any, Any]) -> tuple[list[Any], list[Any]]:
    """The keys and the values, whatever a subclass makes of them. An OrderedDict has an order of its own."""
    if not isinstance(mapping, collections.OrderedDict):
        return list(dict.keys(mapping)), list(dict.values(mapping))
    keys = list(collections.OrderedDict.keys(mapping))
    return keys, [dict.__getitem__(mapping, key) for key in keys]


def members(value: Any) -> dict[Any, Any]:
    """What an object holds. The script's own modules and classes count, and functions hold what they use."""
    kind = type(value)
    if isinstance(value, dict):
        keys, values = columns(value)
        return dict(zip(names_of(keys), values, strict=True))
    if isinstance(value, SEQUENCES):
        return dict(enumerate(value))
    if kind in _PARTS:
        return {name: getattr(value, name) for name in _PARTS[kind]}
    if kind is types.FunctionType and is_scripts_own(str(value.__globals__.get("__name__"))):
        return _outer_variables(value) | {name: getattr(value, name) for name in _OF_FUNCTIONS}
    if kind is types.FunctionType or is_wrapper(value):
        return {"__wrapped__": vars(value).get("__wrapped__")}
    if kind is types.ModuleType:
        is_own = "__file__" in vars(value) and is_scripts_own(value.__name__)
        return {name: each for name, each in vars(value).items() if is_own and not name.startswith("__")}
    if isinstance(value, type):
        if not is_scripts_own(str(value.__module__)):
            return {}
        own = {name: getattr(each, "__func__", each) if type(each) is staticmethod else each
               for name, each in vars(value).items()}  # fmt: skip
        found = {name: each for name, each in own.items() if callable(each) or not name.startswith("__")}
        return {**found, "__bases__": value.__bases__}
    if isinstance(value, Parameter):
        return {name: each for name, each in vars(value).items() if not name.startswith("_")}
    return attributes(value) | ({"__class__": kind} if is_scripts_own(str(kind.__module__)) else {})


def put(holder: Any, name: Any, value: Any) -> Any:
    """Replace a member, and give the holder, which is a new one if it is a tuple."""
    if isinstance(holder, dict):
        holder[name if name in holder else dict(zip(names_of(holder), holder, strict=True)).get(name, name)] = value
    elif isinstance(holder, tuple):
        return getattr(holder, "_make", tuple)([*holder[:name], value, *holder[name + 1 :]])
    elif isinstance(holder, SEQUENCES):
        holder[name] = value  # type: ignore[index]
    elif type(holder) is types.FunctionType:
        if name in (*_OF_FUNCTIONS, "__wrapped__"):
            setattr(holder, name, value)
        elif name in _cells(holder):
            _cells(holder)[name].cell_contents = value
        else:
            holder.__globals__[name] = value
    elif name in ("__class__", "__bases__") or type(holder) in _PARTS:
        pass
    elif isinstance(holder, type):
        setattr(holder, name, value)
    elif name in _slots(type(holder)):
        object.__setattr__(holder, name, value)
    else:
        vars(holder)[name] = value
    return holder


def name_of(kind: type) -> tuple[str, str]:
    return moved.first_path(str(kind.__module__)), kind.__qualname__


def class_named(name: tuple[str, str]) -> type | None:
    """Only the API is imported. Of several of one name, as a notebook makes, the newest is meant."""
    if name[0].startswith("paddle.") and "__main__" not in name[0]:
        with contextlib.suppress(ImportError):
            getattr(importlib.import_module(name[0]), name[1], None)  # A former path loads a class when it is asked.
    waiting, seen, found = [object], set(), None
    while waiting:
        if (kind := waiting.pop()) not in seen:
            seen.add(kind)
            found = kind if kind.__qualname__ == name[1] and name_of(kind) == name and found is None else found
            waiting += type.__subclasses__(kind)
    return found if found is not None and is_looked_into(found) else None
