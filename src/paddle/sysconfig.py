"""Where the files for building custom operators are."""

from __future__ import annotations

from pathlib import Path

import paddlewheel

_EXTENSION = Path(paddlewheel.__file__).parent / "extension"


def get_include() -> str:
    """The folder that holds `paddle/extension.h`."""
    return str(_EXTENSION / "include")


def get_lib() -> str:
    """A folder for the linker's search path. It holds no library, since custom operators link against none."""
    return str(_EXTENSION)
