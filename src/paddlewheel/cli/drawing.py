"""A model's graph as a picture. Data flows downwards; hovering over an operation shows it in full."""

from __future__ import annotations

import collections
import html
from collections.abc import Iterator

from paddlewheel.formats.model import Model
from paddlewheel.ir import Block, Operation

_WIDTH, _HEIGHT, _COLUMN, _ROW = 170, 36, 190, 60
_STYLE = """text { font: 12px sans-serif; text-anchor: middle; fill: #1c2330 } .shape { font-size: 10px; fill: #556 }
rect { fill: #e8eefb; stroke: #5673b5 } .end rect { fill: #e4f4e4; stroke: #4a8f4a }
.lacking rect { fill: #fde3e1; stroke: #c0392b } path { fill: none; stroke: #8892a6 }"""


def _escaped(text: object, limit: int = 2000) -> str:
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return html.escape(shown if len(shown) <= limit else shown[: limit - 1] + "…")


def _sources(block: Block) -> dict[Operation, list[Operation]]:
    writers: dict[str, Operation] = {}
    found = {}
    for operation in block.operations:
        found[operation] = list(dict.fromkeys(writers[name] for name in operation.reads() if name in writers))
        writers.update(dict.fromkeys(operation.writes(), operation))
    return found


def _cells(sources: dict[Operation, list[Operation]]) -> dict[Operation, tuple[int, int]]:
    """A column and a row for each operation: below what it reads, and for a constant just above its reader."""
    rows: dict[Operation, int] = {}
    readers = collections.defaultdict(list)
    for operation, before in sources.items():
        rows[operation] = max((rows[each] + 1 for each in before), default=0)
        for each in before:
            readers[each].append(operation)
    constants = [each for each, before in sources.items() if not before and each.type != "feed" and readers[each]]
    rows.update({each: min(rows[reader] for reader in readers[each]) - 1 for each in constants})
    cells: dict[Operation, tuple[int, int]] = {}
    taken: set[tuple[int, int]] = set()
    for operation in dict.fromkeys([*(each for each in sources if sources[each] or each.type == "feed"), *sources]):
        column = min((cells[each][0] for each in sources[operation] if each in cells), default=0)
        while (column, rows[operation]) in taken:
            column += 1
        cells[operation] = column, rows[operation]
        taken.add(cells[operation])
    return cells


def _box(operation: Operation, x: int, y: int, lacking: bool) -> str:
    names = operation.input("X") if operation.type == "fetch" else list(operation.writes())
    shown = [each for each in map(operation.block.find, names) if each is not None and not each.persistable]
    main = max(shown, key=lambda each: (each.shape[:1] != [0], each.ndim), default=None)
    is_end = operation.type in ("feed", "fetch")
    label = names[0] if is_end and names else operation.type
    label += "" if operation.sub_block is None else f" (block {operation.sub_block.idx})"
    return (
        f'<g class="{"lacking" if lacking else "end" if is_end else ""}" transform="translate({x} {y})">'
        f'<title>{_escaped(operation)}</title><rect x="{-_WIDTH // 2}" width="{_WIDTH}" height="{_HEIGHT}" rx="5"/>'
        f'<text y="15">{_escaped(label, 26)}</text>'
        f'<text y="29" class="shape">{_escaped("" if main is None else list(main.shape), 32)}</text></g>'
    )


def _arrows(sources: dict[Operation, list[Operation]], at: dict[Operation, tuple[int, int]]) -> Iterator[str]:
    for operation, before in sources.items():
        for each in before:
            (x1, y1), (x2, y2) = at[each], at[operation]
            bow = _COLUMN * 3 // 4 if y2 - y1 > _ROW and x1 == x2 else 0  # Around the boxes between.
            y1 += _HEIGHT
            yield f'<path d="M{x1} {y1} C{x1 + bow} {y1 + 16} {x2 + bow} {y2 - 16} {x2} {y2}"/>'


def svg(model: Model) -> str:
    parts, top, right, lacking = [], 0, _COLUMN, model.unsupported()
    for block in model.program.blocks:
        sources = _sources(block)
        at = {
            operation: (_COLUMN // 2 + column * _COLUMN, top + 30 + row * _ROW)
            for operation, (column, row) in _cells(sources).items()
        }
        parts += [f'<text x="{_COLUMN // 2}" y="{top + 20}">block {block.idx}</text>', *_arrows(sources, at)]
        parts += [_box(operation, x, y, operation.type in lacking) for operation, (x, y) in at.items()]
        right = max([right, *(x + _COLUMN for x, _ in at.values())])
        top = max([top, *(y for _, y in at.values())]) + _ROW
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{right}" height="{top}" style="background: white">'
    return "\n".join([opening, f"<style>{_STYLE}</style>", *parts, "</svg>\n"])


def page(picture: str, description: str) -> str:
    """A page that needs no other file."""
    head = '<!doctype html>\n<meta charset="utf-8">\n<title>Model</title>'
    return f"{head}\n<pre>{html.escape(description)}</pre>\n{picture}"
