"""Parsed scripts and notebooks."""

from __future__ import annotations

import ast
import dataclasses
import re
import symtable
import tokenize
from pathlib import Path

from paddlewheel.cli.checking import notebooks
from paddlewheel.cli.checking.findings import Finding, Place, unreadable

_PYTHON_2 = re.compile(r"""\b(print|exec) +[^\s(=]|\bexcept +[\w.]+ *, *\w+ *:|\braise +\w+ *,|\dL\b|<>|`|\bur['"]""")
_PYTHON_2_ERRORS = ("leading zeros", "cannot be parenthesized", "inconsistent use of tabs", "import * only")
_INNER_STAR = re.compile(r"^[ \t]+from \S+ import +\*", re.MULTILINE)


@dataclasses.dataclass
class Part:
    """A script, or one cell of a notebook."""

    cell: int | None
    text: str
    body: list[ast.stmt]

    def __post_init__(self) -> None:
        self.lines = self.text.split("\n")

    def text_of(self, node: ast.expr | ast.stmt) -> str:
        """The whole lines that a node lies on."""
        return "\n".join(self.lines[node.lineno - 1 : node.end_lineno])


@dataclasses.dataclass
class Source:
    parts: list[Part] = dataclasses.field(default_factory=list)
    faults: list[Finding] = dataclasses.field(default_factory=list)


def read(path: Path) -> Source:
    source = Source()
    try:
        texts: list[tuple[int | None, str]]
        if path.suffix.lower() == ".ipynb":
            texts = list(notebooks.cells(path))
        else:
            with tokenize.open(path) as file:
                texts = [(None, file.read())]
    except UnicodeDecodeError as error:
        reason = f"it is not {error.encoding} text. Save it as UTF-8, or declare its encoding"
        return Source([], [unreadable(Place(path), ValueError(reason))])
    except (OSError, SyntaxError, ValueError, TypeError, RecursionError) as error:
        return Source([], [unreadable(Place(path), error)])
    for cell, text in texts:
        try:
            tree = ast.parse(text)
            if cell is None and _INNER_STAR.search(text):
                symtable.symtable(text, path.name, "exec")  # The parser lets it pass inside a function.
            source.parts.append(Part(cell, text, tree.body))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            fault = unreadable(Place(path, cell), error)
            line = text.split("\n")[(fault.place.line or 1) - 1 :][:1]
            if _PYTHON_2.search("".join(line)) or any(words in fault.message for words in _PYTHON_2_ERRORS):
                fault = dataclasses.replace(fault, message=f"this is Python 2, which {fault.message}")
            source.faults.append(fault)
    return source
