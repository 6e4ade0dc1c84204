"""Namespaces that import their members on first use, and modules that have several paths."""

from __future__ import annotations

import importlib
import importlib.machinery
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

# 2.6 renamed `fluid` to `base`. A module that exists under only one of the two answers to both.
_TWINS = {"paddle.fluid.": "paddle.base.", "paddle.base.": "paddle.fluid."}
_ALIASES = {
    "paddle.base.unique_name": "paddlewheel.core.unique_name",
    "paddle.base.layer_helper_base": "paddle.base.layer_helper",
    "paddle.fluid.annotations": "paddle.fluid.wrapped_decorator",
    "paddle.base.libpaddle": "paddle.base.core",
    "paddle.fluid.core_avx": "paddle.base.core",
    "paddle.fluid.data_feed_desc": "paddle.fluid.dataset",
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
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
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


def _is_file(name: str) -> bool:
    parent = importlib.import_module(name.rpartition(".")[0])
    return importlib.machinery.PathFinder.find_spec(name, vars(parent).get("__path__", [])) is not None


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


class _AliasImporter:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        found = _target(name) if name.startswith("paddle.") else None
        # type: ignore[arg-type]
        return None if found is None else importlib.machinery.ModuleSpec(name, self, loader_state=found)

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


sys.meta_path.insert(0, _AliasImporter())
