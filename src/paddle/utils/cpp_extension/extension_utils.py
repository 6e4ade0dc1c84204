"""Loading built libraries, and the helpers that build scripts import."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import paddle
from paddlewheel.core.errors import WrongType
from paddlewheel.dispatch import eager, mode
from paddlewheel.extension import bindings, building, operators
from paddlewheel.ir.binding import map_operand
from paddlewheel.schema import registry

OS_NAME = sys.platform
IS_WINDOWS = OS_NAME.startswith("win")


def find_cuda_home() -> str | None:
    """The folder of the CUDA toolkit, or None."""
    home = building.cuda_home()
    return None if home is None else str(home)


CUDA_HOME = find_cuda_home()


def find_paddle_includes(use_cuda: bool = False) -> list[str]:
    return [str(building.INCLUDE), *([os.path.join(CUDA_HOME, "include")] if use_cuda and CUDA_HOME else [])]


def _get_all_paddle_includes_from_include_root(include_root: Any) -> list[str]:
    return [str(include_root)]


def get_build_directory(verbose: bool = False) -> str:
    """Where `load` keeps what it builds: `PADDLE_EXTENSION_DIR`, or else a folder in the user's cache."""
    folder = os.environ.get("PADDLE_EXTENSION_DIR") or os.path.expanduser("~/.cache/paddle_extensions")
    os.makedirs(folder, exist_ok=True)
    if verbose:
        print(f"Custom operators are built in {folder}")
    return folder


def run_cmd(command: str, verbose: bool = False) -> int:
    """Run the caller's own shell command, and raise if it fails. Its output shows only with `verbose`."""
    done = subprocess.run(command, shell=True, capture_output=not verbose, text=True, errors="replace")
    if done.returncode:
        raise building.BuildError(
            f"This command failed with status {done.returncode}:\n{command}\n\n{done.stderr or ''}"
        )
    return 0


def as_words(name: str, value: Any) -> list[str]:
    if value is not None and not isinstance(value, list | tuple):
        raise WrongType(f"`{name}` must be a list, but got {value!r}.")
    return [os.fspath(item) for item in value or ()]


def as_paths(name: str, value: Any) -> list[Path]:
    return [Path(item).absolute() for item in as_words(name, value)]


def _builtin(name: str, arguments: list[Any]) -> Any:
    function = getattr(paddle, name, None) or getattr(paddle.nn.functional, name)
    with mode.eager():
        return map_operand(eager.unwrap, function(*map(eager.rewrap, arguments)))


def load_operators(library: Any) -> dict[str, Callable[..., Any]]:
    """Register the operators of a built library, and return a function for each."""
    return operators.load(Path(library), _builtin)


def load_op_meta_info_and_register_op(lib_filename: Any) -> list[str]:
    """Register the operators of a built library, so that models which hold them can be loaded. Returns their names."""
    return list(load_operators(lib_filename))


def load_package(namespace: dict[str, Any]) -> None:
    """Fill an installed package with what its libraries define. Such packages call this, so it keeps its name."""
    for library in sorted(Path(namespace["__file__"]).parent.glob("_operators*.so")):
        namespace.update(load_operators(library))
        namespace.update(bindings.load(library.resolve(), namespace["__name__"]))


def parse_op_info(op_name: str) -> tuple[list[str], list[str], list[str]]:
    """The names of an operator's inputs, attributes and outputs."""
    op, spelling = registry.lookup(op_name)
    attributes = [spelling.attribute(name).attr or name for name in op.attributes]
    return [spelling.slot(port.name) for port in op.inputs], attributes, list(spelling.out)
