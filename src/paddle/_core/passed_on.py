"""The modules and names of Paddle that no file here has, served from the catalog.

A name gives our implementation of the object that it is in Paddle. If there is none, a statement gets a `Refusal`, so
that the script stops only if it uses the name. A probe, such as `hasattr` or an import inside `try`, finds nothing.
"""

from __future__ import annotations

import contextlib
import dis
import functools
import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

from paddle._core import catalog
from paddle._core.paths import SUCCESSORS
from paddle._core.unsupported import Refusal, reason_for

ABSENT: Any = object()
_STAR = {"IMPORT_STAR", "CALL_INTRINSIC_1"}
_STATEMENTS = {"IMPORT_FROM", "LOAD_ATTR", "LOAD_METHOD"}


def served_releases(path: str) -> set[str]:
    """A script sees the names of its own release, and from 2.6 on also those of `fluid` in any."""
    release = ".".join(map(str, sys.modules["paddle._core.dialect"].current.version[:2]))
    is_fluid = f"{path}.".startswith("paddle.fluid.")
    return set(catalog.RELEASES.values()) if is_fluid and release >= "2.6" else {release}


def has_module(path: str) -> bool:
    return not served_releases(path).isdisjoint(catalog.releases(path))


@functools.cache
def implementation(source: str, name: str) -> Any:
    """Ours for what Paddle defines there, or `ABSENT`."""
    is_paddles = source.partition(".")[0] == "paddle"

    def places() -> Iterator[tuple[str, str]]:
        yield source, name
        if is_paddles:
            yield from catalog.exporters(source, name)
        if source in SUCCESSORS:
            yield SUCCESSORS[source], name

    for module, alias in places():
        with contextlib.suppress(AttributeError, ImportError):
            if not is_paddles:
                return pkgutil.resolve_name(f"{module}.{alias}".rstrip("."))
            if not isinstance(found := getattr(importlib.import_module(module), alias), ModuleType):
                return found
    return ABSENT


def value_of(entries: list[catalog.Entry]) -> Any:
    for each in entries:
        if each.name == "" and each.source.startswith("paddle"):  # Whether it imports depends on the release.
            with contextlib.suppress(ImportError):
                return importlib.import_module(each.source)
        elif (found := implementation(each.source, each.name)) is not ABSENT:
            return found
    return _refusal(entries[0].source, entries[0].name)


@functools.cache
def _refusal(source: str, name: str) -> Refusal:
    path = f"{source}.{name}".rstrip(".")
    return Refusal(path, reason_for(path))


def _is_ours(frame: FrameType) -> bool:
    """Our own code never leans on the catalog, so `import paddle` does not read it."""
    return str(frame.f_globals.get("__name__")).partition(".")[0] in ("paddle", "paddlewheel")


def _instruction(frame: FrameType) -> str:
    code, offset = frame.f_code.co_code, frame.f_lasti
    while dis.opname[code[offset]] == "CACHE":
        offset -= 2
    return dis.opname[code[offset]]


def _is_probe(frame: FrameType) -> bool:
    instruction = _instruction(frame)
    if instruction not in _STATEMENTS:
        return instruction not in _STAR
    bytecode = dis.Bytecode(frame.f_code)
    handlers = [each.target for each in bytecode.exception_entries if each.start <= frame.f_lasti < each.end]  # type: ignore[attr-defined]
    # An `except` starts by dropping the error or by naming a class. A `with` and the clean-up of a handler do neither.
    starts = ([dis.opname[each] for each in frame.f_code.co_code[at : at + 4 : 2]] for at in handlers)
    return any(first == "PUSH_EXC_INFO" and second != "WITH_EXCEPT_START" for first, second in starts)


class Attributes:
    """A module's `__getattr__`: first the one that it had, and then what Paddle has under any of its paths."""

    def __init__(self, module: ModuleType) -> None:
        self.module, self.paths = module, [module.__name__]
        self.own: Callable[[str], Any] | None = vars(module).get("__getattr__")

    def entries(self, name: str) -> list[catalog.Entry]:
        return [
            entry
            for path in self.paths
            for entry in catalog.names(path).get(name, ())
            if not served_releases(path).isdisjoint(entry.releases)
        ]

    def __call__(self, name: str) -> Any:
        try:
            if self.own is not None:
                return self.own(name)
            raise AttributeError(f"module {self.module.__name__!r} has no attribute {name!r}")
        except AttributeError:
            frame = sys._getframe().f_back
            if frame is None or _is_ours(frame) or (found := self._passed_on(name, frame)) is ABSENT:
                raise
        return found

    def _passed_on(self, name: str, frame: FrameType) -> Any:
        if name == "__path__":
            return [] if any(map(catalog.is_package, self.paths)) else ABSENT
        if name == "__all__":
            if _instruction(frame) in _STAR:
                return [*(each for each in vars(self.module) if not each.startswith("_")), *self.starred()]
            return ABSENT if _is_probe(frame) else self.starred() or ABSENT
        if name.startswith("__"):
            return ABSENT
        if entries := self.entries(name):
            found = value_of(entries)
            return ABSENT if isinstance(found, Refusal) and _is_probe(frame) else found
        for path in (f"{each}.{name}" for each in self.paths):
            if has_module(path) and (path in sys.modules or not _is_probe(frame)):
                return importlib.import_module(path)
        return ABSENT

    def starred(self) -> list[str]:
        listed = (name for path in self.paths for name in catalog.names(path))
        return [name for name in listed if any(each.is_starred for each in self.entries(name))]


class _Exports(list[str]):
    """A module's own `__all__`. A script's star import, which counts until an `IndexError`, goes on into Paddle's."""

    def __init__(self, names: list[str], attributes: Attributes) -> None:
        super().__init__(names)
        self._attributes, self._more = attributes, list[str]()

    def __getitem__(self, index: Any) -> Any:
        if type(index) is int and index >= len(self) and _instruction(frame := sys._getframe(1)) in _STAR:
            if index == len(self):
                self._more = [] if _is_ours(frame) else self._attributes.starred()
            return self._more[index - len(self)]
        return super().__getitem__(index)


def serve(module: ModuleType, *paths: str) -> Attributes:
    """Have a module pass on the names that Paddle has under its own path and under these."""
    attributes = vars(module).get("__getattr__")
    if not isinstance(attributes, Attributes):
        attributes = vars(module)["__getattr__"] = Attributes(module)
        if "__all__" in vars(module):
            vars(module)["__all__"] = _Exports(module.__all__, attributes)
    attributes.paths += [path for path in paths if path not in attributes.paths]
    return attributes
