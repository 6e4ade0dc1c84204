"""Building operators at the moment when a script needs them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from paddle._core.importer import lazy
from paddle.utils.cpp_extension.extension_utils import as_paths, as_words, get_build_directory, load_operators
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.extension import bindings, building

__getattr__ = lazy(
    __name__,
    {
        "paddle.utils.cpp_extension.packaging": "BuildExtension CppExtension CUDAExtension setup",
        "paddle.utils.cpp_extension.extension_utils": "CUDA_HOME IS_WINDOWS",
    },
)


def load(
    name: str,
    sources: Sequence[Any],
    extra_cxx_cflags: Sequence[str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[Any] | None = None,
    extra_library_paths: Any = None,
    build_directory: Any = None,
    verbose: bool = False,
) -> ModuleType:
    """Compile `sources`, unless that has been done, and return a module with their operators and what they bind.

    Without a GPU, `.cu` files are skipped. Until 3.0 `build_directory` came seventh, and it still may.
    """
    if isinstance(extra_library_paths, str | Path) or isinstance(build_directory, bool):
        extra_library_paths, build_directory, verbose = None, extra_library_paths, bool(build_directory or verbose)
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
        raise InvalidArgument(f"`name` must be a module's name, such as 'my_ops', but it is {name!r}.")
    folders = as_paths("extra_library_paths", extra_library_paths)
    recipe = building.Recipe(
        as_paths("sources", [sources] if isinstance(sources, str | Path) else sources),
        as_words("extra_cxx_cflags", extra_cxx_cflags),
        as_words("extra_cuda_cflags", extra_cuda_cflags),
        [
            *(f"{flag}{each}" for each in folders for flag in ("-L", "-Wl,-rpath,")),
            *as_words("extra_ldflags", extra_ldflags),
        ],
        as_paths("extra_include_paths", extra_include_paths),
        name.rpartition(".")[2],
    )
    library = building.build(name, recipe, Path(build_directory or get_build_directory(verbose)).resolve(), verbose)
    module = ModuleType(name)
    vars(module).update(load_operators(library), __file__=str(library))
    # pybind11 keeps modules by name, so each build gets a name of its own.
    vars(module).update(bindings.load(library, f"{library.parent.name}{library.stem.removeprefix(name)}.{name}"))
    return module
