"""What a project says that it needs, in its requirements and its README."""

from __future__ import annotations

import dataclasses
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from paddlewheel.cli.checking.findings import Finding, Place, unreadable

PADDLE = ("paddlepaddle", "paddlepaddle-gpu")
_FILE = re.compile(r"requirements?.*\.txt", re.IGNORECASE)
_README = re.compile(r"readme.*\.(md|rst|txt)|readme", re.IGNORECASE)
_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(.+)")
_MENTION = re.compile(
    r"(?:paddle ?paddle(?:[-_]gpu)?|(?<![a-z/_-])paddle|飞桨)(?: fluid|框架| version|版本)?[ *`:\uff1a|]*"
    r"(==|>=|≥|=|>|)[ *`]*v?([123]\.\d)(?!\d)(?:\.\d+)?(\+| *或| *及| *以上| or | and (?:above|later)|)",
    re.IGNORECASE,
)
# The first releases with wheels for Python 3.11. pip would have to compile an older one, which as a rule fails.
_FIRST_WHEELS = {
    "numpy": "1.23.2", "scipy": "1.9.2", "pandas": "1.5.0", "scikit-learn": "1.1.3", "scikit-image": "0.20.0",
    "matplotlib": "3.6.0", "pillow": "9.2.0", "h5py": "3.8.0", "numba": "0.57.0", "opencv-python": "4.5.5.62",
}  # fmt: skip
# The oldest releases that Paddlewheel itself works with.
_OURS = {"numpy": "1.26", "pillow": "10", "protobuf": "4.25.8", "six": "1.16", "torch": "2.11", "tqdm": "4.64"}


@dataclasses.dataclass(frozen=True)
class Pin:
    place: Place
    name: str
    specifier: SpecifierSet

    def __str__(self) -> str:
        return f"{self.name}{self.specifier}"

    def bound(self, *operators: str) -> Version | None:
        """The version beside one of these operators."""
        for each in sorted(self.specifier, key=str):
            if each.operator in operators:
                try:
                    return Version(each.version.removesuffix(".*"))
                except InvalidVersion:
                    return None
        return None

    def is_below(self, version: str) -> bool:
        """Whether it allows only older releases."""
        if self.specifier.contains(version, prereleases=True):
            return False
        highest = self.bound("==", "===", "~=", "<=", "<")
        return highest is not None and highest <= Version(version)


class Needs:
    def __init__(self) -> None:
        self.pins: list[Pin] = []
        self.mentions: list[Pin] = []
        self.faults: list[Finding] = []
        self.files: set[Path] = set()

    def add(self, path: Path) -> None:
        """Read a file, if it has the name of a list of requirements or of a README."""
        if _FILE.fullmatch(path.name):
            self._add_requirements(path)
        elif _README.fullmatch(path.name):
            for number, line in enumerate(self._text(path).splitlines(), 1):
                for sign, version, onwards in _MENTION.findall(line):
                    specifier = f">={version}" if sign in (">=", "≥", ">") or onwards else f"=={version}"
                    self.mentions.append(Pin(Place(path, None, number), PADDLE[0], SpecifierSet(specifier)))

    def _text(self, path: Path) -> str:
        try:
            data = path.read_bytes()
        except OSError as error:
            self.faults.append(unreadable(Place(path), error))
            return ""
        # pip goes by the byte order mark too. Whatever else is not ASCII lies in a comment.
        return data.decode(json.detect_encoding(data), "replace")

    def _add_requirements(self, path: Path) -> None:
        if path.resolve() in self.files:
            return
        self.files.add(path.resolve())
        for number, line in _logical_lines(self._text(path)):
            place = Place(path, None, number)
            if included := _INCLUDE.fullmatch(line):
                if "://" not in included[1]:
                    self._add_requirements(path.parent / included[1].strip("\"'"))
            elif not re.match(r"[-./]|[\w+]+://|\S+\.(whl|zip|tar\.gz)$", line):  # Options, folders and archives.
                try:
                    wanted = Requirement(re.split(r"\s--", line)[0])
                except InvalidRequirement:
                    self.faults.append(Finding(place, "unreadable", f"pip cannot read the requirement {line!r}"))
                    continue
                if wanted.marker is None or wanted.marker.evaluate({"extra": ""}):
                    self.pins.append(Pin(place, canonicalize_name(wanted.name), wanted.specifier))

    def warnings(self) -> Iterator[Finding]:
        python = "{}.{}".format(*sys.version_info)
        for pin in self.pins:
            if pin.name in PADDLE:
                advice = "installs real Paddle, which is not needed. Leave it out"
            elif pin.name == "paddle":
                advice = "names an unrelated package that also installs the module paddle. Leave it out"
            elif pin.name == "sklearn":
                advice = "is a name that pip refuses. Install scikit-learn"
            elif pin.name in _OURS and pin.is_below(_OURS[pin.name]):
                advice = f"is too old for Paddlewheel, which needs {_OURS[pin.name]}. Install it without the pin"
            elif pin.name in _FIRST_WHEELS and pin.is_below(_FIRST_WHEELS[pin.name]):
                advice = f"is older than Python {python}. Install it without the pin"
            else:
                continue
            yield Finding(pin.place, "pin", f"{pin} {advice}", pin.name)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, and joined where a line ends in a backslash."""
    start, joined = 0, ""
    for number, line in enumerate([*text.splitlines(), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", line)
        start, joined = start or number, joined + line.removesuffix("\\")
        if not line.endswith("\\"):
            if joined.strip():
                yield start, joined.strip()
            start, joined = 0, ""
