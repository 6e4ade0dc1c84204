"""What capturing raises, and how it finds the user's line."""

from __future__ import annotations

import linecache
import traceback

from paddlewheel.capture.sources import is_library
from paddlewheel.core.errors import EnforceNotMet, Unimplemented


class CaptureError(EnforceNotMet, RuntimeError):
    """A function does something that a program cannot hold."""


class NeedsAutograd(CaptureError, Unimplemented):
    """A function takes part in the backward pass with Python code. Running it eagerly loses nothing but speed."""


def users_line(error: BaseException) -> str:
    """The last line of the user's own code that the error passed through."""
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not is_library(frame.f_globals.get("__name__")):
            file = frame.f_code.co_filename
            text = linecache.getline(file, number).strip()
            return f"{file}:{number}" + (f" (`{text}`)" if text else "")
    return "its return"
