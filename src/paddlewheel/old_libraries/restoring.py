"""Applying the table to each library when it is imported."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import pkgutil
import re
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import FunctionType, GetSetDescriptorType, ModuleType
from typing import Any

from paddlewheel.old_libraries.table import HABITS, Habit

# These were written for today's libraries, and may count on a call to fail.
_CURRENT = {"PIL", "matplotlib", "numpy", "paddle", "paddlewheel", "pandas", "scipy", "skimage", "sklearn", "torch"}
_IMMUTABLE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE


def _source(habit: Habit) -> Any:
    return pkgutil.resolve_name(__package__ + habit.source if habit.source.startswith(".") else habit.source)


class _Unbound(staticmethod):
    """Like the built-in function that it replaces, it is no method in a class, and is pickled by name."""

    def __reduce__(self) -> str:
        return self.__name__


def _remedy(habits: list[Habit], error: Exception) -> Any:
    habit = next((each for each in habits if re.search(each.error, str(error))), None)
    caller = sys._getframe(1).f_back
    is_current = caller and str(caller.f_globals.get("__name__")).partition(".")[0] in _CURRENT
    if habit is None or (is_current and not habit.name.endswith(("__float__", "__int__"))):  # Of a script's values.
        return None
    return _source(habit)


def _retrying(function: Any, habits: list[Habit], is_method: bool) -> Any:
    @functools.wraps(function)
    def call_or_retry(*args: Any, **keywords: Any) -> Any:  # capture/observing.py looks through this frame.
        try:
            return function(*args, **keywords)
        except Exception as error:
            if (remedy := _remedy(habits, error)) is None:
                raise
        return remedy(function, *args, **keywords)

    call = call_or_retry
    call.__module__, call.__qualname__ = habits[0].module, habits[0].name
    return call if is_method or isinstance(function, FunctionType) else _Unbound(call)


def _apply(module: ModuleType, habits: list[Habit]) -> None:
    *outer, name = habits[0].name.split(".")
    owner = functools.reduce(getattr, outer, module)
    if habits[0].is_removed:
        if name in vars(owner) and not isinstance(vars(owner)[name], GetSetDescriptorType):  # NumPy's only raise.
            return
        value = _source(habits[0])
    elif not habits[0].error:
        value = _source(habits[0])(getattr(owner, name))
    else:
        value = _retrying(getattr(owner, name), habits, isinstance(owner, type))
    if isinstance(owner, type) and owner.__flags__ & _IMMUTABLE:
        from paddlewheel.old_libraries import builtin_types

        builtin_types.set_method(owner, name, value)
    else:
        setattr(owner, name, value)


class _Then:
    """A loader that does something more once its module has run."""

    def __init__(self, loader: Any, finish: Callable[[ModuleType], None]) -> None:
        self.loader, self.finish = loader, finish

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        self.finish(module)


class _Libraries:
    """The finder that sees each library arrive, and supplies the modules that are gone."""

    def __init__(self, release: str) -> None:
        habits = [each for each in HABITS if release <= each.until]
        self.gone = {each.module: each for each in habits if not each.name}
        self.reads_old_messages = any(each.module == "google.protobuf" for each in habits)
        self.changed: dict[str, dict[str, list[Habit]]] = {}
        for each in habits:
            if each.name and each.source:
                self.changed.setdefault(each.module, {}).setdefault(each.name, []).append(each)

    def finish(self, name: str, module: ModuleType) -> None:
        for habits in self.changed[name].values():
            with contextlib.suppress(AttributeError, ImportError):  # This version lacks what would stand in.
                _apply(module, habits)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_messages = self.reads_old_messages and name.endswith("_pb2")
        if not is_messages and name not in self.changed and name not in self.gone:
            return None
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec is None:
            return importlib.util.spec_from_loader(name, self) if name in self.gone else None  # type: ignore[arg-type]
        if name in self.changed and spec.loader:
            spec.loader = _Then(spec.loader, functools.partial(self.finish, name))  # type: ignore[assignment]
        elif is_messages and spec.origin and type(spec.loader) is SourceFileLoader:
            from paddlewheel.old_libraries.messages import MessageLoader

            spec.loader = MessageLoader(name, spec.origin)
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = _source(self.gone[module.__name__])


def restore(release: str) -> None:
    """Have the libraries of this process behave as they did in the time of a release. Only the first call counts."""
    if not any(isinstance(each, _Libraries) for each in sys.meta_path):
        libraries = _Libraries(release)
        loaded = {name: sys.modules[name] for name in libraries.changed if sys.modules.get(name)}
        sys.meta_path.insert(0, libraries)
        for name, module in loaded.items():
            libraries.finish(name, module)
