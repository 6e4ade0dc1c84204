"""Text from files, on its way to a terminal."""

from __future__ import annotations


def printable(line: str) -> str:
    """With control characters spelled out. A terminal would act on them."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
