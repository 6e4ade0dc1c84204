"""File systems and recomputation. Each is imported when it is first used."""

import importlib
from typing import Any

_HOMES = {"HDFSClient": "utils.fs", "LocalFS": "utils.fs", "fs": None, "recompute": "recompute"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _HOMES[name] is None:
        return importlib.import_module(f"{__name__}.{name}")
    return getattr(importlib.import_module(f"paddle.distributed.fleet.{_HOMES[name]}"), name)
