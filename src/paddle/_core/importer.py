"""Namespaces that import their members on first use, and the finder that serves the paths that are no file."""

from __future__ import annotations

import functools
import importlib
import os
import pkgutil
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from paddle._core import catalog, passed_on
from paddle._core.missing import missing
from paddle._core.paths import ALIASES, SUBMODULES, TWINS
from paddlewheel.core import moved

_ALIASES = {
    f"{package}.{name}": (package + target).rstrip(".") if target.startswith(".") else target
    for package, targets in ALIASES.items()
    for target, names in targets.items()
    for name in names.split()
}


def lazy(package: str, sources: Mapping[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`. It finds submodules, and the names that `sources` lists for each module."""
    homes = {name: module for module, names in sources.items() for name in names.split()}

    def find(name: str) -> Any:
        namespace = sys.modules[package]
        if name in homes:
            value = getattr(importlib.import_module(homes[name]), name)
        elif _has_submodule(namespace, name):
            value = importlib.import_module(f"{package}.{name}")
        else:
            raise missing(package, name)
        setattr(namespace, name, value)
        return value

    return find


def answer_for_each_other(modules: list[ModuleType], members: Mapping[str, Any]) -> None:
    def find(module: str, name: str) -> Any:
        if name not in members:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return members[name]

    for each in modules:
        attributes = passed_on.serve(each)
        attributes.own = attributes.own or functools.partial(find, each.__name__)


def make_callable(module: str, function: Callable[..., Any]) -> None:
    """Let a package also be called, as `paddle.tensor(...)` and `paddle.device(...)` are since 3.x."""
    sys.modules[module].__class__ = type("_CallableModule", (ModuleType,), {"__call__": staticmethod(function)})


def _has_submodule(package: ModuleType, name: str) -> bool:
    if "__path__" not in vars(package) or not name.isidentifier() or name.startswith("__"):
        return False
    return _exists(f"{package.__name__}.{name}")


def _is_file(name: str) -> bool:
    parent = importlib.import_module(name.rpartition(".")[0])
    return PathFinder.find_spec(name, vars(parent).get("__path__", [])) is not None


def _exists(name: str) -> bool:
    return _is_file(name) or _target(name) is not None


def _target(name: str) -> str | None:
    if name in _ALIASES:
        return _ALIASES[name]
    parent, _, last = name.rpartition(".")
    true_parent = sys.modules[parent].__name__ if isinstance(sys.modules.get(parent), ModuleType) else parent
    if true_parent != parent:
        return f"{true_parent}.{last}" if _exists(f"{true_parent}.{last}") else None
    if parent in TWINS and not _is_file(name):
        twin = f"{TWINS[parent]}.{last}"
        return twin if twin in _ALIASES or _is_file(twin) else None
    return None


class _Loader(SourceFileLoader):
    """In Paddle every submodule is an attribute of its package, whether or not the script imported it."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if self.is_package(self.name):
            vars(module).setdefault("__getattr__", lazy(self.name, {}))
        if not self.name.startswith(("paddle._core", "paddle._methods")):
            passed_on.serve(module)
        for name in SUBMODULES.get(self.name, "").split():
            sys.modules[f"{self.name}.{name}"] = module
            vars(module).setdefault(name, module)
            passed_on.serve(module, f"{self.name}.{name}")


class _CatalogLoader:
    """Makes a module that only passes names on. It does not hide a function of its name, as `spawn` would."""

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        passed_on.serve(module)
        parent = sys.modules[module.__name__.rpartition(".")[0]]
        if isinstance(parent, ModuleType):
            kind = type(parent)

            def assign(package: ModuleType, name: str, value: Any) -> None:  # Until Python tries to bind the module.
                kind.__setattr__(package, *(("__class__", kind) if value is module else (name, value)))

            parent.__class__ = type(kind.__name__, (kind,), {"__setattr__": assign})


class _Importer:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("paddle."):
            return None
        if (found := _target(name)) or name in moved.HOMES:
            return ModuleSpec(name, self, loader_state=found)  # type: ignore[arg-type]
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.origin)
        if spec is None and passed_on.has_module(name):
            return ModuleSpec(name, _CatalogLoader(), is_package=catalog.is_package(name))  # type: ignore[arg-type]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        target = module.__spec__.loader_state
        if target is None:  # A path that only stored data names.
            for home in moved.HOMES[module.__name__].split():
                vars(module).update(vars(importlib.import_module(home)) | vars(module))
            return
        found = sys.modules[module.__name__] = pkgutil.resolve_name(target if ":" in target else f"{target}:")
        if isinstance(found, ModuleType):
            passed_on.serve(found, module.__name__)
        module.__getattr__ = functools.partial(getattr, found)  # Another thread may have been handed the placeholder.


def import_in_turn() -> None:
    """Give all our modules one import lock, where Python has one for each.

    Two threads that enter the same packages from different sides would otherwise each wait for the other, and Python
    settles that by giving one of them a module that is half made.
    """
    bootstrap: Any = importlib._bootstrap  # type: ignore[attr-defined]
    lock_of = bootstrap._get_module_lock
    ours = lock_of("paddle")
    bootstrap._get_module_lock = lambda name: ours if name.startswith(("paddle.", "paddlewheel.")) else lock_of(name)
    # A child could never finish another thread's import, so a fork waits for it. The hook that is registered last runs
    # first, and this one must run before those that take a lock which an import may need, such as that of `logging`.
    if hasattr(os, "register_at_fork"):
        afresh = functools.partial(ours.__init__, "paddle")
        os.register_at_fork(before=ours.acquire, after_in_parent=ours.release, after_in_child=afresh)


sys.meta_path.insert(0, _Importer())
