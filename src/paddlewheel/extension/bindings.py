"""Importing what a library binds with `PYBIND11_MODULE`."""

from __future__ import annotations

import ctypes
import functools
import importlib.machinery
import importlib.util
import sysconfig
from pathlib import Path
from typing import Any

import torch

from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet
from paddlewheel.extension.library import open_library

_ABI = sysconfig.get_config_var("SOABI")


def compiler_flags(name: str) -> list[str]:
    """The headers of pybind11 come with PyTorch."""
    python = sysconfig.get_path("include")
    if not Path(python, "Python.h").is_file():
        raise PreconditionNotMet(
            f"PYBIND11_MODULE needs Python.h, which is not in {python}.",
            "Install Python's headers, such as python3-dev.",
        )
    folders = python, Path(torch.__file__).with_name("include")
    macros = f'PW_PYTHON_ABI="{_ABI}"', f"PADDLE_EXTENSION_NAME={name}"
    return [*(word for each in folders for word in ("-isystem", str(each))), *(f"-D{each}" for each in macros)]


@functools.cache
def load(path: Path, module_name: str) -> dict[str, Any]:
    """The members of the module in a library that has been connected, or none if it binds nothing."""
    library, name = open_library(path), module_name.rpartition(".")[2]
    if not hasattr(library, "pw_bind"):
        return {}
    library.pw_bind.restype = ctypes.c_char_p
    if (built_for := library.pw_bind().decode()) != _ABI:
        raise InvalidArgument(f"{path} binds functions for {built_for}, but this is {_ABI}.", "Build it again.")
    if not hasattr(library, f"PyInit_{name}"):
        raise InvalidArgument(
            f"The extension is called {name!r}, but its sources have no PYBIND11_MODULE({name}, ...).",
            hint="Give the two the same name.",
        )
    loader = importlib.machinery.ExtensionFileLoader(module_name, str(path))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(module_name, loader, origin=str(path)))
    loader.exec_module(module)
    system = ("__name__", "__file__", "__package__", "__loader__", "__spec__")
    return {key: value for key, value in vars(module).items() if key not in system}
