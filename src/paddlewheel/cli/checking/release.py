"""Which release of Paddle a project was written for."""

from __future__ import annotations

import datetime
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from paddlewheel import old_libraries
from paddlewheel.cli.checking.requirements import PADDLE, Needs, Pin
from paddlewheel.cli.checking.tracing import Trace, status

LATEST = "3.3"
_FLUID = re.compile(r"paddle\.fluid\b")
_IMPORTS_PADDLE = re.compile(rb"^[ \t]*(import|from) paddle\b", re.MULTILINE)
_IMPORTS_FLUID = re.compile(rb"^[ \t]*((import|from) paddle\.|from paddle import )fluid\b", re.MULTILINE)
_SAMPLE = 2000  # Files.
# What fewer than one file in so many does, and no script is sure to run, says nothing of the project.
_STRAY = 10
# The month in which the first preview of a later release came out.
_NEWEST_UNTIL = {"2.4": datetime.date(2023, 5, 1), "2.6": datetime.date(2024, 6, 1)}


class Verdict(NamedTuple):
    release: str
    reason: str

    @property
    def generation(self) -> str:
        if self is NO_SIGN:
            return "unknown"
        return "2.x or 3.x" if self.reason.endswith(_NOTHING_OLDER) else f"{self.release[0]}.x"


NO_SIGN = Verdict(LATEST, "nothing in it tells")
_NOTHING_OLDER = ", and nothing asks for an old release"


def release_of(version: Version) -> str:
    return "1.8" if version.major < 2 else LATEST if version.major > 2 else "2.4" if version.minor <= 4 else "2.6"


def _dated(last_commit: datetime.date | None) -> Verdict | None:
    fitting = (release for release, end in _NEWEST_UNTIL.items() if last_commit and last_commit < end)
    return Verdict(release, f"its last commit is from {last_commit}") if (release := next(fitting, None)) else None


def fluid_in(root: Path) -> str | None:
    """A reason to take a project for 1.x: most of its files that import Paddle import `fluid`."""
    files = sorted(path for path in itertools.islice(root.rglob("*.py"), _SAMPLE) if path.is_file())
    texts = {path: path.read_bytes() for path in files if os.access(path, os.R_OK)}
    users = [path for path, text in texts.items() if _IMPORTS_PADDLE.search(text)]
    old = [path for path in users if _IMPORTS_FLUID.search(texts[path])]
    return f"{len(old)} of the project's {len(users)} Paddle files import fluid" if 2 * len(old) > len(users) else None


def infer(
    trace: Trace, needs: Needs, is_folder: bool, last_commit: datetime.date | None = None, fluid: str | None = None
) -> Verdict:
    """The release of the strongest sign of age, but none older than the code or the requirements can do with."""
    dated = _dated(last_commit)
    code = _generations_in_use(trace, is_folder, dated.release if dated else LATEST)
    floors = [Verdict(sign, reason) for sign, reason in code.items() if sign not in ("fluid", "1.8")]
    floor = max([*floors, *_lowest_versions(trace, needs)], key=lambda each: each.release, default=None)
    age = next(_signs_of_age(trace, needs, code.get("fluid", fluid), dated), None)
    if age and floor and floor.release > age.release:
        return Verdict(floor.release, f"{age.reason}, but {floor.reason}")
    if floor and not age:
        return floor if floor.release == LATEST else Verdict(LATEST, floor.reason + _NOTHING_OLDER)
    return age or NO_SIGN


def _generations_in_use(trace: Trace, is_folder: bool, newest: str) -> dict[str, str]:
    """For `fluid` and for each release, a place that uses a name which came with it."""
    signs: dict[str, dict[Path, str]] = {}
    certain = set()
    for (name, file), place in trace.uses.items():
        if "_C_ops." in name:  # The catalog has these only for the releases that could be installed.
            continue
        sign = "fluid" if _FLUID.match(name) else min(status(name).releases, default="1.8")
        signs.setdefault(sign, {}).setdefault(file, f"{place} has {name}")
        if name in trace.surely_used and not is_folder:
            certain.add(sign)
    total = len({file for files in signs.values() for file in files})
    counted = certain | {sign for sign, files in signs.items() if len(files) * _STRAY >= total}
    if "fluid" not in counted and not is_folder:
        counted = set(signs) - {"fluid"}
    # A name that Paddle did not have yet was a slip, in code that nobody ran.
    counted -= {sign for sign in signs if sign != "fluid" and sign > newest} - certain
    return {sign: next(iter(files.values())) for sign, files in signs.items() if sign in counted}


def _asked(pin: Pin, version: Version) -> Verdict:
    return Verdict(release_of(version), f"{pin.place} asks for {pin}")


def _lowest_versions(trace: Trace, needs: Needs) -> Iterator[Verdict]:
    pins = [pin for pin in needs.pins if pin.name in PADDLE]
    lowest = [_asked(pin, version) for pin in pins or needs.mentions if (version := pin.bound(">=", ">"))]
    yield from sorted(lowest)[:1]  # A README may name one for each of its features.
    for place, text in trace.lowest_versions:
        try:
            yield Verdict(release_of(Version(text)), f"{place} requires Paddle {text}")
        except InvalidVersion:
            continue


def _signs_of_age(trace: Trace, needs: Needs, fluid: str | None, dated: Verdict | None) -> Iterator[Verdict]:
    """Strongest first."""
    for pin in needs.pins:
        if pin.name in PADDLE and (version := pin.bound("==", "===", "~=", "<=")):
            yield _asked(pin, version)
        elif pin.name in PADDLE:
            allowed = (each for each in ("2.6", "2.4", "1.8") if not pin.is_below(each))
            if pin.is_below("3.0") and (release := next(allowed, "1.8")):
                yield _asked(pin, Version(release))
    # A README also names releases in its news, so the newest counts, and 1.x only beside `fluid`.
    named = [_asked(pin, version) for pin in needs.mentions if (version := pin.bound("=="))]
    if named and (fluid or max(named).release != "1.8") and not (fluid and max(named).release > "2.4"):
        yield max(named)
    if fluid:
        yield Verdict("1.8", fluid)
    for place, text in trace.idioms:
        yield Verdict("2.4", f"{place} has {text}")
    yield from sorted(each for each in (*_old_names(trace), dated) if each and each.release != LATEST)
    for pin in needs.pins:
        if pin.name == "numpy" and pin.is_below("2"):
            yield _asked(pin, Version("2.6"))


def _old_names(trace: Trace) -> Iterator[Verdict]:
    for finding, certain in trace.findings.items():
        if finding.kind == "habit":
            habit = old_libraries.find(finding.subject)
            last = habit.until if habit else max(status(finding.subject).only_as)
            # In code that may never run it dates the project, but is no reason to give up 0-d tensors.
            yield Verdict(last if certain else max(last, "2.6"), f"{finding.place} has {finding.subject}")
