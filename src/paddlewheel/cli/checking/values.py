"""What a check knows of a script's values: names of libraries, the project's own definitions, and plain constants."""

from __future__ import annotations

import ast
import dataclasses
import operator
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

from packaging.version import Version

from paddlewheel.cli.checking.findings import Findings
from paddlewheel.cli.checking.sources import Part

UNKNOWN: Any = type("Unknown", (), {})()
_LONGEST = 2000


@dataclasses.dataclass(frozen=True)
class Outside:
    """The dotted name of something in `paddle` or in another library."""

    name: str


@dataclasses.dataclass(eq=False)
class Scope:
    names: dict[str, Any] = dataclasses.field(default_factory=dict)
    outer: Scope | None = None


@dataclasses.dataclass(eq=False)
class Module(Scope):
    """One of the project's. `findings` are those that importing it raises."""

    name: str = ""
    file: Path | None = None
    folders: tuple[Path, ...] = ()
    findings: Findings = dataclasses.field(default_factory=dict)
    stars: list[str] = dataclasses.field(default_factory=list)  # Libraries that it took every name from.
    rebound: frozenset[str] = frozenset()  # Names that a function may change at any time.
    makes_names: bool = False  # With `setattr`, `globals()` and the like.
    is_open: bool = False  # Whether it may have names that its statements do not show, for that or another reason.
    is_loaded: bool = False


@dataclasses.dataclass(eq=False)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    module: Module
    part: Part
    defaults: dict[str, Any]
    calls: dict[Any, tuple[Any, Findings]] = dataclasses.field(default_factory=dict)

    def has_decorator(self, *names: str) -> bool:
        return any(getattr(each, "id", None) in names for each in getattr(self.node, "decorator_list", ()))


@dataclasses.dataclass(eq=False)
class Class:
    names: dict[str, Any]
    bases: list[Any]

    def member(self, name: str) -> Any:
        if name in self.names:
            return self.names[name]
        inherited = (base.member(name) for base in self.bases if isinstance(base, Class))
        return next((member for member in inherited if member is not UNKNOWN), UNKNOWN)


@dataclasses.dataclass(eq=False)
class Instance:
    kind: Class
    parts: dict[str, Any] = dataclasses.field(default_factory=dict)  # Attributes that are instances too.


@dataclasses.dataclass(frozen=True)
class Method:
    function: Function
    owner: Any


class Items(tuple[Any, ...]):
    """A list that nothing has had the chance to change."""


def is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(is_constant, value))
    return value is None or isinstance(value, str | int | float | slice | PurePath | Version)


def truth(value: Any) -> bool | None:
    return bool(value) if is_constant(value) else None


def computed(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result of one of the harmless functions below, if its arguments are known and it is small."""
    if not is_constant(arguments):
        return UNKNOWN
    try:
        result = function(*arguments)
    except (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError):
        return UNKNOWN
    result = Items(result) if isinstance(result, list) else result
    size = len(result) if isinstance(result, str | tuple) else result.bit_length() if isinstance(result, int) else 0
    return result if size <= _LONGEST and is_constant(result) else UNKNOWN


def _times(left: Any, right: Any) -> Any:
    return left * right if all(abs(each) < 100 for each in (left, right) if isinstance(each, int)) else UNKNOWN


def _modulo(left: Any, right: Any) -> Any:
    return UNKNOWN if isinstance(left, str) and re.search(r"%[^sd]", left) else left % right


def _format(text: str, *arguments: Any) -> Any:
    return UNKNOWN if re.search(r"\{[^}]", text) else text.format(*arguments)


_OF_PATHS = "basename dirname expanduser join normpath split splitext"
_OF_TEXT = "endswith join lower replace rsplit rstrip split startswith strip"
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: _times, ast.Div: operator.truediv, ast.Mod: _modulo,
    ast.Not: operator.not_, ast.USub: operator.neg, ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt,
    ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge, ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
    ast.Is: lambda left, right: left is right if right is None or isinstance(right, bool) else UNKNOWN,
    ast.IsNot: lambda left, right: left is not right if right is None or isinstance(right, bool) else UNKNOWN,
}  # fmt: skip
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"os.path.{name}": getattr(os.path, name) for name in _OF_PATHS.split()},
    **dict.fromkeys(["packaging.version.Version", "packaging.version.parse", "pkg_resources.parse_version"], Version),
    **dict.fromkeys(["distutils.version.LooseVersion", "distutils.version.StrictVersion"], Version),
    **{f"builtins.{each.__name__}": each for each in (bool, float, int, len, str)},
    "os.fspath": os.fspath,
    "pathlib.Path": Path,
}
METHODS: dict[str, Callable[..., Any]] = {
    **{name: getattr(str, name) for name in _OF_TEXT.split()},
    "format": _format,
    "joinpath": Path.joinpath,
    "as_posix": Path.as_posix,
}
FACTS: dict[str, Any] = {
    "os.curdir": os.curdir, "os.name": os.name, "os.pardir": os.pardir, "os.path.pardir": os.pardir,
    "os.path.sep": os.sep, "os.sep": os.sep, "six.PY2": False, "six.PY3": True, "sys.platform": sys.platform,
    "sys.version": sys.version, "typing.TYPE_CHECKING": False,
    "sys.version_info.major": sys.version_info.major, "sys.version_info.minor": sys.version_info.minor,
}  # fmt: skip


def plain(value: Any) -> Any:
    """`sys.version_info` is a name while its fields are read, and a tuple when it is compared or indexed."""
    return tuple(sys.version_info) if value == Outside("sys.version_info") else value


def attribute_of(value: Any, name: str) -> Any:
    if isinstance(value, PurePath) and name in ("parent", "name", "stem"):
        return getattr(value, name)
    return tuple(value.parents) if isinstance(value, PurePath) and name == "parents" else UNKNOWN
