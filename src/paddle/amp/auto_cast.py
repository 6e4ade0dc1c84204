"""The module of this name, through which libraries ask whether mixed precision is on."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from paddle.amp.casting import amp_guard, auto_cast, get_autocast_dtype, is_autocast_enabled
from paddle.amp.decorating import decorate

__all__ = ["amp_global_state", "amp_guard", "amp_state", "auto_cast", "decorate"]


def amp_global_state() -> Any:
    """The settings in force; `amp_dtype` names the type that ops are cast to."""
    return SimpleNamespace(amp_dtype=get_autocast_dtype().label if is_autocast_enabled() else "float32")


def amp_state() -> Any:
    """The settings in force inside `auto_cast`, and None outside."""
    return amp_global_state() if is_autocast_enabled() else None
