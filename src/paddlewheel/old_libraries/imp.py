"""The functions of `imp` that scripts used to load a model or a configuration by its path."""

from __future__ import annotations

import importlib.util
import sys
from importlib import reload
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

__all__ = ["load_source", "new_module", "reload"]

new_module = ModuleType


def load_source(name: str, pathname: str, file: Any = None) -> ModuleType:
    """Run a file of any suffix as the module `name`, in the one that exists if there is one."""
    loader = SourceFileLoader(name, pathname)
    spec: Any = importlib.util.spec_from_loader(name, loader)
    is_new = name not in sys.modules
    module = sys.modules.setdefault(name, importlib.util.module_from_spec(spec))
    module.__file__ = pathname
    try:
        exec(loader.source_to_code(file.read() if file else loader.get_data(pathname), pathname), vars(module))
    except BaseException:
        if is_new:
            del sys.modules[name]
        raise
    return module
