"""What capturing raises, and how it finds the user's line."""

from __future__ import annotations

import linecache
import traceback

from paddlewheel.capture.sources import is_library
from paddlewheel.core.errors import EnforceNotMet, Unimplemented


class CaptureError(EnforceNotMet, RuntimeError):
    """A function does something that a program cannot hold."""


class Unrepeatable(CaptureError):
    """A program would not give the function's result on every call, so it runs eagerly even with `full_graph`."""


class ChangesState(Unrepeatable):
    """A function changes Python's state. One that fills a cache may well leave it alone the next time."""


class Draws(Unrepeatable):
    """A function takes random numbers from Python or NumPy."""


class NeedsAutograd(Unrepeatable, Unimplemented):
    """A function takes part in the backward pass with Python code."""


class LostWrite(Unrepeatable, Unimplemented):
    """A function writes to memory that two tensors share, which a program's variables never do."""


class SourceEdited(CaptureError):
    """A function needs rewriting, but its file no longer holds the code that was imported."""


class Abandoned(BaseException):
    """Unwinds a function whose capture is given up, past any `except Exception` of its own."""


def users_line(error: BaseException) -> str:
    """The last line of the user's own code that the error passed through."""
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not is_library(frame.f_globals.get("__name__")):
            file = frame.f_code.co_filename
            text = linecache.getline(file, number).strip()
            return f"{file}:{number}" + (f" (`{text}`)" if text else "")
    return "its return"
