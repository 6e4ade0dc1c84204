"""A script's dealings with `paddle`, other libraries and its surroundings, found without running it."""

from __future__ import annotations

import ast
import functools
import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from paddle._core import dialect, status as names
from paddle._core.unsupported import NOT_IMPLEMENTED
from paddlewheel import old_libraries
from paddlewheel.cli.checking import libraries, sources, values
from paddlewheel.cli.checking.findings import Finding, Findings, Place, merge, shown
from paddlewheel.cli.checking.importing import Importing
from paddlewheel.cli.checking.values import UNKNOWN, Instance, Items, Module, Outside, computed, is_constant
from paddlewheel.core import places
from paddlewheel.schema import registry

_VERSION = ("paddle.__version__", "paddle.version.full_version")
_VERSION_PARTS = ("paddle.version.major", "paddle.version.minor", "paddle.version.patch")
_INDEXED_NUMBER = re.compile(r"(loss|cost|acc|correct)\w*\.numpy\(\)\[0\]$")
_GPU_OPTION = re.compile(r"-*(\w+\.)*((use[-_]?)?(gpu|cuda)|device)")
_VENDOR_DEVICE = re.compile("npu|xpu|mlu|ipu")
_PREPARES = re.compile(r"\b(install|make|build_ext|setup\.py|clone|unzip|tar|cp|mv|writefile)\b")
_LIBRARY_LOADERS = ("load_op_library", "ctypes.CDLL", "ctypes.cdll.LoadLibrary")
_YAML = ("yaml.load", "yaml.load_all")
_SHELLS = ("os.system", "subprocess.call", "subprocess.check_call", "subprocess.run", "subprocess.Popen")

status = functools.cache(names.status)


class Trace(Importing):
    """One walk through a script. Without a release, tests of Paddle's version go both ways."""

    def __init__(
        self,
        path: list[Path] | None,
        parsed: dict[Path, sources.Source],
        folder: Path | None = None,
        release: str | None = None,
        variables: Mapping[str, str] = {},
    ) -> None:
        super().__init__(path, parsed)
        self.folder, self.release, self.variables = folder, release, variables
        self.uses: dict[tuple[str, Path], Place] = {}  # Names of Paddle's that a file relies on without a fallback.
        self.surely_used: set[str] = set()  # Those of them that lie in no branch and no idle function.
        self.idioms: list[tuple[Place, str]] = []  # Code that needs a single number to have the shape [1].
        self.lowest_versions: list[tuple[Place, str]] = []
        self.relative_paths: set[str] = set()
        self.backend_variables: set[str] = set()
        self.warnings: dict[Finding, None] = {}
        self.reads_version = self._reads_folder = self._extends_path = False

    @property
    def reads_folder(self) -> bool:
        """Whether the modules that are found may depend on the working folder."""
        return self._reads_folder and self._extends_path

    def remaining(self, release: str) -> Findings:
        """The findings, less those that the project or this release makes good."""
        kept: Findings = {}
        for finding, certain in self.findings.items():
            parts = finding.subject.split(".")
            if any(".".join(parts[:count]) in self.added for count in range(1, len(parts) + 1)):
                continue
            if finding.kind == "habit":
                if _is_there(finding.subject, release):
                    continue
                if parts[1:] and parts[0] != "paddle":  # The installed library may be old enough.
                    certain &= libraries.why_gone(finding.subject, self.path or self.installed) is not None
            kept[finding] = certain and ".".join([*parts[:-1], "*"]) not in self.added
        return kept

    def outside(self, dotted: str, node: ast.AST, error: type[BaseException]) -> Any:
        if dotted in self.added:
            return UNKNOWN
        if dotted in values.FACTS:
            return values.FACTS[dotted]
        if dotted in _VERSION + _VERSION_PARTS:
            return self._version(dotted)
        if dotted.partition(".")[0] == "paddle":
            return self._of_paddle(dotted, node, error)
        if (habit := old_libraries.find(dotted)) and habit.is_removed:
            self.report(node, "habit", f"{dotted} is gone today, except up to --as {habit.until}", dotted, error)
        elif not habit and (message := libraries.why_gone(dotted, self.path or self.installed)):
            self.report(node, "library", message, dotted, error)
            return UNKNOWN
        return Outside(dotted)

    def _version(self, dotted: str) -> Any:
        self.reads_version = True
        if self.release is None:
            return UNKNOWN
        text = dialect.RELEASES[self.release].text
        return text if dotted in _VERSION else text.split(".")[_VERSION_PARTS.index(dotted)]

    def _of_paddle(self, dotted: str, node: ast.AST, error: type[BaseException]) -> Any:
        if not self.hedges and self.module.file:
            self.uses.setdefault((dotted, self.module.file), self.place(node))
            if not self.doubts:
                self.surely_used.add(dotted)
        kind, only_as = status(dotted).kind, status(dotted).only_as
        if only_as:
            self.report(node, "habit", f"{dotted} is there only with --as {' or '.join(only_as)}", dotted, error)
        if kind != "works":  # A name that refuses can be imported and passed around. Only a call stops the script.
            error = NotImplementedError if kind == "refuses" else error
            merge(self.findings, {Finding(self.place(node), "name", _why(dotted), dotted, error): kind != "refuses"})
        return Outside(dotted) if kind in ("works", "refuses") else UNKNOWN

    def member(self, owner: Module | Outside, name: str, node: ast.AST) -> Any:
        if isinstance(owner, Outside):
            return self.outside(f"{owner.name}.{name}", node, AttributeError)
        return owner.names[name] if name in owner.names else self.starred(owner, name)

    def starred(self, module: Module, name: str) -> Any:
        for star in reversed(module.stars):
            if star.partition(".")[0] == "paddle" and status(f"{star}.{name}").kind in ("works", "refuses"):
                return Outside(f"{star}.{name}")
        return UNKNOWN

    def unbound(self, node: ast.Name) -> Any:
        module, name = self.module, node.id
        may_exist = module.is_open or module.stars or name in module.rebound
        if name in libraries.PYTHON_2_BUILTINS and not may_exist:
            if old_libraries.find(dotted := f"builtins.{name}"):
                return self.outside(dotted, node, NameError)
            message = f"{name} is a built-in of Python 2. Python 3 has {libraries.PYTHON_2_BUILTINS[name]}"
            self.report(node, "python2", message, dotted, NameError)
        found = self.starred(module, name)
        return self.outside(found.name, node, NameError) if isinstance(found, Outside) else found

    def store_attribute(self, owner: Any, name: str, value: Any) -> None:
        if isinstance(owner, Module):
            owner.names[name] = UNKNOWN if is_constant(value) else value
        elif isinstance(owner, Instance):
            owner.parts[name] = value if isinstance(value, Instance) and not self.doubts else UNKNOWN
        elif owner == Outside("sys") and name == "path":
            self.path_is_known = False
        elif isinstance(owner, Outside):
            self.added.add(f"{owner.name}.{name}")

    def store_item(self, owner: Any, key: Any, value: Any) -> None:
        if owner == Outside("sys.modules") and isinstance(key, str):
            self.added.add(key)
        elif owner == Outside("sys.path"):
            self._extend_path(value if isinstance(value, tuple) else [value], first=True)

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Attribute) and self.value(node.target) == Outside("sys.path"):
            self._extend_path(self.value(node.value), first=False)
        else:
            super().on_AugAssign(node)

    def of_Constant(self, node: ast.Constant) -> Any:
        if isinstance(text := node.value, str) and re.fullmatch(r"(\.\.?/)*[\w-]+(/[\w.-]*)+|[\w-]+\.[a-z]{3,4}", text):
            self.relative_paths.add(text)
        return super().of_Constant(node)

    def of_Subscript(self, node: ast.Subscript) -> Any:
        if isinstance(node.value, ast.Call) and not self.hedges and _INDEXED_NUMBER.search(text := ast.unparse(node)):
            self.idioms.append((self.place(node), text))
        return super().of_Subscript(node)

    def of_Compare(self, node: ast.Compare) -> Any:
        is_set = isinstance(node.ops[0], ast.In) and getattr(node.left, "value", None) in self.variables
        return True if is_set and ast.unparse(node.comparators[0]) == "os.environ" else super().of_Compare(node)

    def _whole(self, path: Any) -> Any:
        if not isinstance(path, str | PurePath) or "\0" in str(path):
            return UNKNOWN
        if os.path.isabs(path):
            return os.path.normpath(path)
        self._reads_folder = True
        return os.path.normpath(self.folder / path) if self.folder else UNKNOWN

    def _extend_path(self, entries: Any, first: bool) -> None:
        self._extends_path = True
        for entry in map(self._whole, entries if isinstance(entries, tuple | list) else [UNKNOWN]):
            if entry is UNKNOWN:
                self.path_is_known = False
            elif self.path is not None:
                self.path.insert(0 if first else len(self.path), Path(entry))

    def call_outside(self, name: str, arguments: list[Any], node: ast.Call) -> Any:
        first, second = [*arguments, UNKNOWN, UNKNOWN][:2]
        if name in values.FUNCTIONS:
            return computed(values.FUNCTIONS[name], *arguments)
        match name:
            case "os.path.abspath":
                return self._whole(first)
            case "os.path.realpath":
                return computed(os.path.realpath, self._whole(first))
            case "os.getcwd":
                return self._whole(".")
            case "pathlib.Path.cwd":
                return computed(Path, self._whole("."))
            case "os.chdir":
                self.folder = None if (folder := self._whole(first)) is UNKNOWN else Path(folder)
            case "sys.path.append" | "site.addsitedir":
                self._extend_path([first], first=False)
            case "sys.path.insert":
                self._extend_path([second], first=first != -1)
            case "sys.path.extend":
                self._extend_path(first, first=False)
            case "os.getenv" | "os.environ.get" if isinstance(first, str):
                if first.endswith("_BACKEND") and re.search(r"""["']paddle["']""", self.part.text):
                    self.backend_variables.add(first)
                return self.variables.get(first, UNKNOWN)
            case "builtins.range" if all(isinstance(each, int) for each in arguments):
                return Items([UNKNOWN]) if computed(lambda *ends: bool(range(*ends)), *arguments) is True else UNKNOWN
            case "builtins.hasattr" if isinstance(first, Outside) and isinstance(second, str):
                dotted = f"{first.name}.{second}"
                if dotted.startswith("paddle.") and dotted not in self.added:
                    if only_as := status(dotted).only_as:
                        self.reads_version = True
                        return UNKNOWN if self.release is None else self.release in only_as
                    return status(dotted).kind in ("works", "refuses")
                self.added.add(dotted)  # The script knows that it may be absent.
            case "builtins.setattr":
                self.store_attribute(first, second if isinstance(second, str) else "*", UNKNOWN)
            case "builtins.__import__" | "importlib.import_module" if isinstance(first, str) and first:
                level = len(first) - len(first.lstrip("."))
                if level == 0 or second in (self.module.name, self.module.names.get("__package__")):
                    whole = self.absolute(first[level:], level, node)
                    module = self.import_module(whole, node) if whole else UNKNOWN
                    return UNKNOWN if name.startswith("builtins") and "." in first else module
            case _ if name in _YAML and len(arguments) == 1 and (habit := old_libraries.find(name)):
                self.report(
                    node, "habit", f"{name} needs a Loader today, except up to --as {habit.until}", name, TypeError
                )
            case _ if name in _SHELLS:
                self.path_is_known &= not _PREPARES.search(ast.unparse(node))
            case _ if name.endswith(_LIBRARY_LOADERS) and isinstance(first, str) and os.sep in first:
                if (file := self._whole(first)) is not UNKNOWN and self.path_is_known and not os.path.exists(file):
                    self.report(node, "extension", f"the library {shown(file)} is not built", "", OSError)
            case _ if name.startswith("paddle."):
                self._call_paddle(name, first, node)
        return UNKNOWN

    def _call_paddle(self, name: str, first: Any, node: ast.Call) -> None:
        last = name.rpartition(".")[2]
        if status(name).kind == "refuses":
            self.report(node.func, "name", _why(name), name, NotImplementedError)
        if last == "require_version" and isinstance(first, str):
            self.lowest_versions.append((self.place(node), first))
        if "cpp_extension" in name and last == "load":
            self.path_is_known = False  # It leaves a module to import.
        names_gpu = last == "set_device" and isinstance(first, str) and first.startswith(("gpu", "cuda"))
        if last == "set_device" and isinstance(first, str) and _VENDOR_DEVICE.match(first):
            self.report(node, "gpu", f'Paddlewheel has no device "{first}". Use set_device("cpu")', "", ValueError)
        if (last == "CUDAPlace" or names_gpu) and not places.gpu_count():
            instead = 'set_device("cpu")' if names_gpu else "CPUPlace()"
            self.report(node, "gpu", f"{last} asks for a GPU, and PyTorch sees none. Use {instead}", "", ValueError)

    def notice_call(self, node: ast.Call, arguments: list[Any], keywords: dict[str | None, Any]) -> None:
        first, called = arguments[0] if arguments else None, getattr(node.func, "attr", getattr(node.func, "id", ""))
        if called == "append_op":
            kind = keywords.get("type", first)
            if isinstance(kind, str) and registry.find(kind) is None and kind not in ("feed", "fetch"):
                self.report(node, "op", f"the operator {kind} is not available", kind, NotImplementedError)
        elif called.startswith("add_arg") and isinstance(first, str) and _GPU_OPTION.fullmatch(first):
            default = keywords.get("default", arguments[2] if len(arguments) > 2 and first[0] != "-" else None)
            if is_constant(default) and re.match("true|1$|gpu", str(default).lower()) and not places.gpu_count():
                message = f"the option --{first.lstrip('-')} is {default} by default, and PyTorch sees no GPU"
                if keywords.get("action") == "store_true":
                    message += ". The option cannot turn that off, so change its default"
                self.warnings[Finding(self.place(node), "gpu", message)] = None


def _why(dotted: str) -> str:
    """Whose fault it is that a name of Paddle's cannot be used."""
    found = status(dotted)
    if found.kind == "never":
        return f"{found.name} is in no release of Paddle that Paddlewheel knows"
    had = f" of Paddle {', '.join(found.releases)}" if found.releases else ""
    reason = "" if found.reason == NOT_IMPLEMENTED else found.reason
    return f"{found.name}{had} is missing from Paddlewheel. {reason}".rstrip(". ")


def _is_there(dotted: str, release: str) -> bool:
    """For a name that only some choices of release have."""
    if dotted.startswith("paddle."):
        return release in status(dotted).only_as
    habit = old_libraries.find(dotted)
    return (habit is not None and release <= habit.until) or (dotted not in _YAML and libraries.has(dotted))
