"""What a dotted name of Paddle's is here, whichever release is chosen."""

from __future__ import annotations

import contextlib
import importlib
import sys
from types import ModuleType
from typing import Any, Literal, NamedTuple

from paddle._core import catalog, dialect, passed_on
from paddle._core.missing import OUT_OF_SCOPE, paddle_names
from paddle._core.passed_on import ABSENT
from paddle._core.unsupported import NOT_IMPLEMENTED, Refusal, only_refuses
from paddlewheel.ir import Program


class Status(NamedTuple):
    """`refuses` can be imported and raises when it is used. A `gap` is Paddle's too, but asking for it raises."""

    kind: Literal["works", "refuses", "gap", "never"]
    name: str  # As far as the name could be followed, with the part that failed.
    releases: list[str]  # Those of real Paddle that have it, where that is known.
    reason: str = ""
    only_as: tuple[str, ...] = ()  # If it is found only with a release chosen: under which.


def _releases(name: str) -> list[str]:
    module, _, last = name.rpartition(".")
    found = {*catalog.releases(name), *(known.releases if (known := paddle_names().get(name)) else ())}
    return sorted(found.union(*(each.releases for each in catalog.names(module).get(last, ()))))


def _member(owner: Any, path: str, name: str) -> Any:
    with contextlib.suppress(AttributeError):
        return getattr(owner, name)
    if owner is Program:  # Some of its members are set by the constructor.
        return vars(Program()).get(name, ABSENT)
    if isinstance(owner, ModuleType) and "__getattr__" in vars(owner):
        if name == "__all__":
            return passed_on.serve(owner).starred() or ABSENT
        if entries := passed_on.serve(owner).entries(name):
            return passed_on.value_of(entries)
        for parent in (path, owner.__name__):
            with contextlib.suppress(ImportError):
                return importlib.import_module(f"{parent}.{name}")
    return ABSENT


def _followed(dotted: str) -> Status:
    owner, path = sys.modules["paddle"], "paddle"
    for part in dotted.split(".")[1:]:
        name = f"{path}.{part}"
        found = _member(owner, path, part)
        if not isinstance(owner, ModuleType) and _releases(path) and (found is ABSENT or catalog.releases(name)):
            with contextlib.suppress(ImportError):  # A module that a function of the same name hides.
                found = _member(importlib.import_module(path), path, part)
        if found is ABSENT:
            scope = known.scope if (known := paddle_names().get(name)) else ""
            why = f"Paddlewheel leaves out {OUT_OF_SCOPE[scope]}." if scope in OUT_OF_SCOPE else NOT_IMPLEMENTED
            return Status("gap", name, _releases(name), why) if _releases(name) else Status("never", name, [])
        if isinstance(found, Refusal):
            return Status("refuses", name, _releases(name), str(found.__doc__))
        owner, path = found, name
    if only_refuses(owner):
        return Status("refuses", path, _releases(path), (owner.__doc__ or NOT_IMPLEMENTED).partition("\n")[0])
    return Status("works", path, _releases(path))


def status(dotted: str) -> Status:
    with dialect.switched(dialect.DEFAULT):
        found = _followed(dotted)
        # A module that was imported under another release stays, so the catalog decides.
        parts = dotted.split(".")
        paths = (".".join(parts[:end]) for end in range(2, len(parts) + 1))
        is_old_entry = found.kind != "works" and dotted.startswith("paddle._C_ops.")
        if found.kind != "gap" and not is_old_entry and not any(map(_is_of_other_release, paths)):
            return found
    others = {}
    for release in ["2.4"] if is_old_entry else found.releases:
        with dialect.switched(dialect.RELEASES[release]):
            others[release] = _followed(dotted)
    served = tuple(release for release, each in others.items() if each.kind in ("works", "refuses"))
    return others[served[-1]]._replace(only_as=served) if served else found


def _is_of_other_release(path: str) -> bool:
    spec = getattr(sys.modules.get(path), "__spec__", None)
    return spec is not None and spec.origin is None and not passed_on.has_module(path)
