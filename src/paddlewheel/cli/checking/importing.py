"""Import statements, on a search path that the script may change as it goes."""

from __future__ import annotations

import ast
import contextlib
import re
import sys
from pathlib import Path
from typing import Any

from paddlewheel import old_libraries
from paddlewheel.cli.checking import libraries, modules, sources
from paddlewheel.cli.checking.evaluation import Evaluation
from paddlewheel.cli.checking.findings import Finding, merge
from paddlewheel.cli.checking.modules import Found
from paddlewheel.cli.checking.values import UNKNOWN, Module, Outside, is_constant

_REBOUND = re.compile(r"^[ \t]*(?:global|nonlocal) +([\w, ]+)", re.MULTILINE)
_MAKES_NAMES = re.compile(r"\b(globals|locals|vars|setattr|exec)\(|sys\.modules|__getattr__|__path__|__dict__|builtins")


class Importing(Evaluation):
    """`path` is None in the check of a folder, which reads each file by itself."""

    def __init__(self, path: list[Path] | None, parsed: dict[Path, sources.Source]) -> None:
        super().__init__()
        self.path, self.parsed = path, parsed
        self.installed = modules.installed_path()
        self.modules: dict[str, Any] = {}
        self.files: set[Path] = set()
        self.added: set[str] = set()  # Dotted names that the project gives to libraries, and to `sys.modules`.
        self.path_is_known = True

    def outside(self, dotted: str, node: ast.AST, error: type[BaseException]) -> Any:
        raise NotImplementedError

    def load(self, name: str, found: Found, known_as: str | None = None) -> Module:
        module = self.modules[known_as or name] = Module(name=name, file=found.file, folders=found.folders)
        package = name if found.folders else name.rpartition(".")[0]
        module.names.update(__name__=known_as or name, __package__=package or None)
        if found.file:
            self.files.add(found.file)
            if found.file not in self.parsed:
                self.parsed[found.file] = sources.read(found.file)
            source = self.parsed[found.file]
            text = "\n".join(part.text for part in source.parts)
            module.names["__file__"] = str(found.file)
            module.rebound = frozenset(re.findall(r"\w+", " ".join(_REBOUND.findall(text))))
            module.makes_names = bool(_MAKES_NAMES.search(text))
            module.is_open = module.makes_names or bool(source.faults)
            module.findings.update(dict.fromkeys(source.faults, True))
            for part in source.parts:
                state = {"findings": module.findings, "returned": [], "doubts": 0, "depth": 0}
                with self.changed(module=module, scope=module, part=part, **state):
                    self.block(part.body)
        module.is_loaded = True
        return module

    def import_module(self, dotted: str, node: ast.AST) -> Any:
        top, *rest = dotted.split(".")
        module = self._top_level(top, node)
        for name in rest:
            if isinstance(module, Outside):
                module = self.outside(f"{module.name}.{name}", node, ModuleNotFoundError)
            elif isinstance(module, Module):
                parent, module = module, self._submodule(module, name)
                if module is None:
                    is_made = parent.makes_names or f"{parent.name}.{name}" in self.added
                    module = UNKNOWN if is_made else self._lacks(parent, name, node, ModuleNotFoundError)
        return module

    def _top_level(self, name: str, node: ast.AST) -> Any:
        if name == "paddle" or name in sys.builtin_module_names or name in ("os", "site"):
            return self.outside(name, node, ModuleNotFoundError)
        if name not in self.modules:
            found = modules.find(name, self.installed if self.path is None else self.path)
            if found is None and not modules.is_served_by_a_finder(name):
                return self._not_found(name, node)
            if found is None or not self._is_the_projects(found):
                self.modules[name] = Outside(name)
            else:
                self.load(name, found)
        if isinstance(module := self.modules[name], Module):
            merge(self.findings, module.findings if module.findings is not self.findings else {})
        return module

    def _is_the_projects(self, found: Found) -> bool:
        if found.file and found.file.suffix != ".py":
            return False
        homes = [each.parent for each in found.folders or (found.file,) if each]
        return not any(home in self.installed or modules.holds_libraries(home) for home in homes)

    def _not_found(self, name: str, node: ast.AST) -> Any:
        if old_libraries.find(name):
            return self.outside(name, node, ModuleNotFoundError)
        kind, message = libraries.why_missing(name)
        if unbuilt := modules.why_not_built(name, [each for each in self.path or () if each not in self.installed]):
            kind, message = "extension", unbuilt
        finding = Finding(self.place(node), kind, message, name, ModuleNotFoundError)
        merge(self.findings, {finding: self.path_is_known or kind == "python2"})
        return UNKNOWN

    def _submodule(self, parent: Module, name: str) -> Any:
        dotted = f"{parent.name}.{name}"
        if dotted not in self.modules:
            if (found := modules.find(name, parent.folders)) is None:
                return None
            is_source = found.file is None or found.file.suffix == ".py"
            parent.names[name] = self.modules[dotted] = self.load(dotted, found) if is_source else UNKNOWN
        if isinstance(module := self.modules[dotted], Module):
            merge(self.findings, module.findings if module.findings is not self.findings else {})
        return module

    def _lacks(self, parent: Module, name: str, node: ast.AST, error: type[BaseException]) -> Any:
        dotted = f"{parent.name}.{name}"
        unbuilt = modules.why_not_built(dotted, parent.folders)
        kind, message = ("extension", unbuilt) if unbuilt else ("module", f"the project's {parent.name} has no {name}")
        merge(self.findings, {Finding(self.place(node), kind, message, dotted, error): self.path_is_known})
        return UNKNOWN

    def on_Import(self, node: ast.Import) -> None:
        for each in node.names:
            module, top = self.import_module(each.name, each), each.name.partition(".")[0]
            self.bind(each.asname or top, module if each.asname else self._top_level(top, each))

    def absolute(self, name: str, level: int, node: ast.AST) -> str | None:
        if not level:
            return name
        package = self.module.name.split(".")[: None if self.module.folders else -1]
        if level <= len(package):
            return ".".join([*package[: len(package) - level + 1], *filter(None, [name])])
        if self.path is not None:
            message = "this relative import reaches above the top package"
            self.report(node, "module", message, ".", ImportError)
        return None

    def on_ImportFrom(self, node: ast.ImportFrom) -> None:
        dotted = self.absolute(node.module or "", node.level, node)
        module = UNKNOWN if dotted is None else self.import_module(dotted, node)
        for each in node.names:
            if each.name == "*":
                self._import_all(module)
            else:
                self.bind(each.asname or each.name, self._import_name(module, each.name, each))

    def _import_name(self, module: Any, name: str, node: ast.AST) -> Any:
        if isinstance(module, Outside):
            return self.outside(f"{module.name}.{name}", node, ImportError)
        if not isinstance(module, Module):
            return UNKNOWN
        if name in module.names and module.names[name] is not self.modules.get(f"{module.name}.{name}", module):
            return module.names[name]
        with self.perhaps() if module.makes_names and module.is_loaded else contextlib.nullcontext():
            submodule = self._submodule(module, name)
        if submodule is not None:
            return submodule
        if module.is_open or module.stars or not module.is_loaded or name in module.rebound or name.startswith("__"):
            return self.starred(module, name)
        return self._lacks(module, name, node, ImportError)

    def starred(self, module: Module, name: str) -> Any:
        raise NotImplementedError

    def _import_all(self, module: Any) -> None:
        if isinstance(module, Outside):
            self.module.stars.append(module.name)
        elif not isinstance(module, Module):
            self.module.is_open = True
        else:
            listed = module.names.get("__all__")
            if not (isinstance(listed, tuple) and is_constant(listed)):
                listed = [name for name in module.names if "__all__" in module.names or not name.startswith("_")]
                self.module.stars += module.stars
            # `__all__` is often added to, and a module in a cycle is not whole yet.
            self.module.is_open |= module.is_open or not module.is_loaded or "__all__" in module.names
            for name in listed:
                if not str(name).startswith("__"):
                    found = module.names[name] if name in module.names else self._submodule(module, str(name))
                    self.bind(name, UNKNOWN if found is None and name not in module.names else found)
