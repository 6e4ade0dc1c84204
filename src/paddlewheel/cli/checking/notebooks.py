"""The code cells of a notebook, with IPython's own syntax turned into Python line for line."""

from __future__ import annotations

import ast
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

_PYTHON_CELL = re.compile(r"\s*%%(time|timeit|capture|prun|debug)\b|\s*%%(writefile|file)\b.*\.py\s*$", re.MULTILINE)
_ESCAPE = re.compile(r"(?:[\w.,\[\] ]+=\s*(?=[!%]))?[!%?/,;].*|[\w.%*\[\]'\"]+\?\??\s*")
# IPython takes these without their `%` in a cell of one line.
_BARE = re.compile(r"(?:pip|conda|cd|ls|ll|pwd|cat|cp|mv|rm|mkdir|env|run|matplotlib|load_ext)(?: +[^\s=,(].*)?")
_TIMED = re.compile(r"%time +(.+)")


def cells(path: Path) -> Iterator[tuple[int, str]]:
    notebook = json.loads(path.read_bytes())
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        raise ValueError("a notebook must have a list of cells")
    for number, cell in enumerate(notebook["cells"], 1):
        if not isinstance(cell, dict) or "cell_type" not in cell:
            raise ValueError(f"cell {number} has no cell_type")
        if cell["cell_type"] == "code":
            yield number, _python(textwrap.dedent("".join(cell.get("source", ""))))


def _python(source: str) -> str:
    if source.lstrip().startswith(">>>"):
        source = re.sub(r"(?m)^(>>>|\.\.\.) ?", "", source)
    if _PYTHON_CELL.match(source):
        source = re.sub("%%.*", "", source, count=1)
    elif source.lstrip().startswith("%%"):
        return _command(source)
    if _BARE.fullmatch(source.strip()):
        return _command("%" + source.strip())
    lines = source.split("\n")
    # Only a line that Python refuses is IPython's: `% b` may continue an expression, and a string may hold anything.
    while row := _refused_line("\n".join(lines)):
        while row > 1 and lines[row - 2].endswith("\\"):
            row -= 1
        text = lines[row - 1].strip()
        if not _ESCAPE.fullmatch(text):
            break
        indent, last = lines[row - 1].removesuffix(lines[row - 1].lstrip()), row
        while text.endswith("\\") and last < len(lines):
            text, lines[last], last = text[:-1] + lines[last].strip(), "", last + 1
        lines[row - 1] = indent + _command(text)
    return "\n".join(lines)


def _refused_line(source: str) -> int | None:
    try:
        ast.parse(source)
    except SyntaxError as error:
        return min(error.lineno or 0, source.count("\n") + 1) or None
    return None


def _command(text: str) -> str:
    """A statement with the effect that matters to a check. It is parsed, and never run."""
    if timed := _TIMED.fullmatch(text):
        return timed[1]
    if text.startswith("%cd "):
        folder = text[4:].strip(" \"'")
        return f"__import__('os').chdir({folder!r})"
    return f"__import__('os').system({text!r})"
