"""What a check finds, and where."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

_PLACES_SHOWN = 3


def shown(path: Path | str) -> str:
    """A path as the user would type it."""
    whole, here = Path(os.path.abspath(path)), Path.cwd()
    return str(whole.relative_to(here) if whole.is_relative_to(here) else whole)


class Place(NamedTuple):
    file: Path
    cell: int | None = None
    line: int | None = None

    def __str__(self) -> str:
        return shown(self.file) + (f", cell {self.cell}" if self.cell else "") + (f":{self.line}" if self.line else "")


@dataclasses.dataclass(frozen=True)
class Finding:
    """`subject` is the name, module or operator that it is about, and `error` what running that line would raise."""

    place: Place
    kind: str
    message: str
    subject: str = ""
    error: type[BaseException] = RuntimeError

    def as_json(self) -> dict[str, object]:
        file, cell, line = self.place
        return {"file": shown(file), "cell": cell, "line": line, "kind": self.kind, "message": self.message}


# For each finding, whether every run gets there.
Findings = dict[Finding, bool]


def unreadable(place: Place, error: Exception) -> Finding:
    reason = getattr(error, "msg", None) or getattr(error, "strerror", None) or str(error)
    if isinstance(error, SyntaxError | json.JSONDecodeError):
        place = place._replace(line=error.lineno)
    if isinstance(error, json.JSONDecodeError):
        reason = f"it is not JSON: {reason}"
    return Finding(place, "unreadable", f"cannot be read: {reason}", error=SyntaxError)


def merge(into: Findings, findings: Mapping[Finding, bool], certain: bool = True) -> None:
    for finding, is_certain in findings.items():
        into[finding] = into.get(finding, False) or (certain and is_certain)


def grouped(findings: list[Finding]) -> Iterator[str]:
    """A line for each message, at its first place, and one for its other places."""
    places: dict[str, list[Place]] = {}
    for finding in findings:
        places.setdefault(finding.message, []).append(finding.place)
    for message, (first, *others) in places.items():
        yield f"  {first}: {message}"
        if others:
            rest = len(others) - _PLACES_SHOWN
            yield f"    also {', '.join(map(str, others[:_PLACES_SHOWN]))}" + (f" and {rest} more" if rest > 0 else "")
