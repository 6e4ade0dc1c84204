"""Paddle's modules in every release, and the names in each. tools/peer_modules.py writes `modules.tsv`.

A row has a module, the codes of its releases (with `/` for a package), and groups of names. A group starts with its
releases and the module that defines its names: `.` is the row's own, and a leading dot stands for `paddle`. `*` marks
what a star import takes, `a=b` a name that is `b` where it is defined, and `a=` that module itself.
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import NamedTuple

RELEASES = {"a": "1.8", "b": "2.4", "c": "2.6", "d": "3.3"}  # The first two stand for 1.5 to 1.8, and for 2.0 to 2.5.


class Entry(NamedTuple):
    releases: list[str]
    source: str
    name: str
    is_starred: bool


@functools.cache
def _rows() -> dict[str, str]:
    lines = Path(__file__).with_name("modules.tsv").read_text(encoding="utf-8").splitlines()
    return dict(line.split("\t", 1) for line in lines)


def _head(module: str) -> str:
    return _rows().get(module, "").partition("\t")[0]


def releases(module: str) -> list[str]:
    return [RELEASES[code] for code in _head(module).rstrip("/")]


def is_package(module: str) -> bool:
    return _head(module).endswith("/")


@functools.cache
def names(module: str) -> dict[str, list[Entry]]:
    """A name has several entries if releases define it in different places. The latest comes first."""
    found: dict[str, list[Entry]] = {}
    for group in sorted(_rows().get(module, "").split("\t")[1:], key=lambda group: max(group.split()[0]), reverse=True):
        codes, source, *words = group.split()
        source = module if source == "." else f"paddle{source}" if source.startswith(".") else source
        holds_in = [RELEASES[code] for code in codes]
        for word in words:
            name, renamed, original = word.lstrip("*").partition("=")
            found.setdefault(name, []).append(Entry(holds_in, source, original if renamed else name, word[0] == "*"))
    return found


def exporters(source: str, name: str) -> list[tuple[str, str]]:
    """The packages that pass on a definition, each with its name for it. The nearest come first."""
    packages = (module for module, row in _rows().items() if name in row and is_package(module))
    found = [
        (module, alias)
        for module in packages
        for alias, entries in names(module).items()
        if any((each.source, each.name) == (source, name) for each in entries)
    ]
    return sorted(found, key=lambda each: (not source.startswith(each[0]), each[1] != name, -len(each[0])))
