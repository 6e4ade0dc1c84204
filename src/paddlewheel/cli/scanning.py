"""What Python source uses of `paddle`, found without running it."""

from __future__ import annotations

import ast
import json
import re
import textwrap
import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

_GUARDS = ("ImportError", "ModuleNotFoundError", "AttributeError")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_MAGIC = re.compile(r"^(\s*)(?:[\w, ]+=\s*)?(?:!(?!=)|%[A-Za-z]).*", re.MULTILINE)


class Use(NamedTuple):
    """`kind` is "name" for a dotted name, "op" for an operator type, or "idiom". A guarded use may be absent."""

    kind: str
    text: str
    line: int
    guarded: bool


def cells(path: Path) -> Iterator[tuple[int | None, str]]:
    """A script's source, or each code cell of a notebook with its number, without IPython's own commands."""
    if path.suffix != ".ipynb":
        with tokenize.open(path) as file:
            yield None, file.read()
        return
    notebook = json.loads(path.read_bytes())
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        raise ValueError("a notebook must have a list of cells")
    for number, cell in enumerate(notebook["cells"], 1):
        if cell["cell_type"] == "code":
            source = textwrap.dedent("".join(cell["source"]))  # As IPython does.
            if re.match(r"\s*%%(time|capture|writefile)", source):
                yield number, re.sub("%%.*", "", source, count=1)
            elif not source.lstrip().startswith("%%"):
                yield number, source


def parse(source: str, is_cell: bool) -> ast.AST:
    try:
        return ast.parse(source)
    except SyntaxError:
        if not is_cell:
            raise
        return ast.parse(_MAGIC.sub(r"\1pass", source))


def _is_paddles(module: str | None) -> bool:
    return (module or "").partition(".")[0] == "paddle"


class Scanner(ast.NodeVisitor):
    """`aliases` lasts from one cell of a notebook to the next."""

    def __init__(self) -> None:
        self.aliases: dict[str, str] = {}
        self._uses: list[Use] = []
        self._guarded = False

    def scan(self, tree: ast.AST) -> list[Use]:
        self._uses = []
        self._later: list[tuple[Any, bool]] = []
        self.visit(tree)
        for function in self._later:  # A function sees the imports that come after it, too.
            self._enter(*function)
        return self._uses

    def _note(self, kind: str, text: str, node: Any) -> None:
        self._uses.append(Use(kind, text, node.lineno, self._guarded))

    def visit(self, node: ast.AST) -> None:
        if isinstance(node, _SCOPES):
            self._later.append((node, self._guarded))
        else:
            super().visit(node)

    def _enter(self, function: Any, is_guarded: bool) -> None:
        outer, later, guarded = self.aliases, self._later, self._guarded
        parameters = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
        self.aliases, self._later = {name: path for name, path in outer.items() if name not in parameters}, []
        self._guarded = is_guarded
        self.generic_visit(function)
        for inner in self._later:
            self._enter(*inner)
        self.aliases, self._later, self._guarded = outer, later, guarded

    def visit_Import(self, node: ast.Import) -> None:
        for each in node.names:
            self.aliases.pop(each.asname or each.name, None)
            if _is_paddles(each.name):
                self.aliases[each.asname or "paddle"] = each.name if each.asname else "paddle"
                self._note("name", each.name, node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        for each in node.names:
            self.aliases.pop(each.asname or each.name, None)
            if _is_paddles(node.module) and not node.level:
                self.aliases[each.asname or each.name] = path = f"{node.module}.{each.name}".removesuffix(".*")
                self._note("name", path, each)

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        path = self._path(node.value)
        for target in node.targets:
            self.visit(target)
            if path and isinstance(target, ast.Name):
                self.aliases[target.id] = path

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self.aliases.pop(node.id, None)

    def _path(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Attribute):
            return (start := self._path(node.value)) and f"{start}.{node.attr}"
        return self.aliases.get(node.id) if isinstance(node, ast.Name) else None

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if isinstance(node.ctx, ast.Load) and (path := self._path(node)):
            self._note("name", path, node)
        else:
            self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        if getattr(node.func, "attr", None) == "append_op":
            for given in (*node.args[:1], *(each.value for each in node.keywords if each.arg == "type")):
                if isinstance(given, ast.Constant) and isinstance(given.value, str):
                    self._note("op", given.value, given)
        self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        if isinstance(node.value, ast.Call) and re.search(r"(loss|cost|acc)\w*\.numpy\(\)\[0\]$", ast.unparse(node)):
            self._note("idiom", ast.unparse(node), node)
        self.generic_visit(node)

    def _visit_all(self, nodes: list[Any], guarded: bool) -> None:
        before, self._guarded = self._guarded, self._guarded or guarded
        for node in nodes:
            self.visit(node)
        self._guarded = before

    def visit_Try(self, node: ast.Try) -> None:
        caught = " ".join(ast.unparse(each.type) if each.type else _GUARDS[0] for each in node.handlers)
        imports = all(isinstance(each, ast.Import | ast.ImportFrom) for each in node.body)
        self._visit_all(node.body, any(name in caught for name in _GUARDS) or (imports and "Exception" in caught))
        self._visit_all([*node.handlers, *node.orelse, *node.finalbody], False)

    def visit_If(self, node: ast.If) -> None:
        self._visit_all([node.test, *node.body], "hasattr(" in ast.unparse(node.test))
        self._visit_all(node.orelse, False)
