"""Enumerations that print as those of Paddle's C++ library do."""

from __future__ import annotations

import enum


class NamedEnum(enum.IntEnum):
    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"
