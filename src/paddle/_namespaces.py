"""Namespaces that import their members on first use, and modules that have several paths."""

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

from paddle._missing import missing

# 2.6 renamed `fluid` to `base`. A module that exists under only one of the two answers to both.
_TWINS = {"paddle.fluid.": "paddle.base.", "paddle.base.": "paddle.fluid."}
_ALIASES = {
    # Modules in 1.8. They are functions since, and those stand in for them.
    "paddle.batch": "paddle.reader.decorator:batch",
    "paddle.complex": "paddle.fluid.dygraph.complex_numbers:namespace",
    "paddle.base.unique_name": "paddlewheel.core.unique_name",
    "paddle.base.layer_helper_base": "paddle.base.layer_helper",
    "paddle.fluid.annotations": "paddle.fluid.wrapped_decorator",
    "paddle.base.libpaddle": "paddle.base.core",
    "paddle.fluid.core_avx": "paddle.base.core",
    "paddle.fluid.dataloader": "paddle.io.dataloader",
    "paddle.incubate.hapi.distributed": "paddle.io",
    "paddle.incubate.layers": "paddle.fluid.contrib.layers",
    "paddle.fluid.generator": "paddle.framework.random",
    "paddle.fluid.lazy_init": "paddle.nn.initializer.lazy_init",
    "paddle.incubate.sparse": "paddle.sparse",
    "paddle.static.framework": "paddle.base.framework",
    "paddle.static.sparsity": "paddle.incubate.asp",
    "paddle.static.log_helper": "paddle.fluid.wrapped_decorator",
    "paddle.fluid.install_check": "paddle.utils.install_check",
    "paddle.fluid.log_helper": "paddle.fluid.wrapped_decorator",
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


def _has_submodule(package: ModuleType, name: str) -> bool:
    if "__path__" not in vars(package) or not name.isidentifier() or name.startswith("__"):
        return False
    return _exists(f"{package.__name__}.{name}")


def alias(path: str, target: str) -> None:
    """Make `import path` give the very module that `import target` gives."""
    _ALIASES[path] = target


def submodules(package: str, names: str) -> None:
    """Let a module stand for the submodules over which Paddle spreads its members. Call it after defining those.

    A member keeps its name, as in Paddle, where a function is called like the module that it comes from.
    """
    module = sys.modules[package]
    for name in names.split():
        sys.modules[f"{package}.{name}"] = module
        vars(module).setdefault(name, module)


def _is_file(name: str) -> bool:
    parent = importlib.import_module(name.rpartition(".")[0])
    return PathFinder.find_spec(name, vars(parent).get("__path__", [])) is not None


def _exists(name: str) -> bool:
    return _is_file(name) or _target(name) is not None


def _target(name: str) -> str | None:
    if name in _ALIASES:
        return _ALIASES[name]
    parent, _, last = name.rpartition(".")
    true_parent = sys.modules[parent].__name__ if parent in sys.modules else parent
    if true_parent != parent:
        return f"{true_parent}.{last}" if _exists(f"{true_parent}.{last}") else None
    if f"{parent}." in _TWINS and not _is_file(name):
        twin = _TWINS[f"{parent}."] + last
        return twin if twin in _ALIASES or _is_file(twin) else None
    return None


class _PackageLoader(SourceFileLoader):
    """In Paddle every submodule is an attribute of its package, whether or not the script imported it."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module).setdefault("__getattr__", lazy(module.__name__, {}))


class _Importer:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("paddle."):
            return None
        if found := _target(name):
            return ModuleSpec(name, self, loader_state=found)  # type: ignore[arg-type]
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and spec.submodule_search_locations and type(spec.loader) is SourceFileLoader:
            spec.loader = _PackageLoader(name, spec.origin)
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        target = module.__spec__.loader_state
        found = sys.modules[module.__name__] = pkgutil.resolve_name(target if ":" in target else f"{target}:")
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
