"""Sparing Python's garbage collector the objects that an import makes, nearly all of which last."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """No collection runs in the block, and what it made then counts as old. The collector's settings stay."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # Thawing would undo a script's own `gc.freeze`.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
