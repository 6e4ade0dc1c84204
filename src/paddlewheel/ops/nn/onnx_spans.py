"""Windows in ONNX that differ in size, or that follow from sizes known only at run time."""

from __future__ import annotations

from collections.abc import Sequence

from paddlewheel.core import dtypes
from paddlewheel.ir import Edge, Graph, Wire

Spans = list[tuple[Wire, Wire]]
"""For each axis after the channels, where the windows start and where they end."""


def adaptive(g: Graph, x: Edge, counts: Sequence[int | Wire]) -> Spans:
    spans = []
    for axis, count in enumerate(counts, 2):
        edges = g.arange(count + 1) * x.size(axis)
        spans.append((edges[:-1] / count, (edges[1:] + (count - 1)) / count))
    return spans


def same_padding(g: Graph, x: Edge, window: Sequence[int], strides: Sequence[int]) -> tuple[Wire, Wire]:
    """Before and after each axis, as `windows.padding_pairs` has it."""
    sizes = g.Shape(x, start=2)
    total = ((sizes - 1) / strides * strides + window - sizes).at_least(0)
    return total / 2, total - total / 2


def _cells(g: Graph, starts: Wire, ends: Wire) -> tuple[Wire, Wire]:
    """The cells of each window, with its last repeated to make all equally long, and which are no repeats."""
    cells = starts[:, None] + g.arange((ends - starts).max())
    return cells.at_most(ends[:, None] - 1), cells < ends[:, None]


def pooled(g: Graph, x: Wire, spans: Spans, kind: str) -> Wire:
    for axis, (starts, ends) in enumerate(spans, 2):
        (cells, is_own), after = _cells(g, starts, ends), (..., *[None] * (len(spans) + 1 - axis))
        x = x.take(cells, axis)
        if kind == "max":
            x = x.max(axis + 1)
        else:
            x = g.Where(is_own[after], x, 0).sum(axis + 1) / (ends - starts).to(x.dtype)[after]
    return x


def positions_of_maxima(g: Graph, x: Wire, spans: Spans) -> Wire:
    """In each flattened image. Of equal elements, the first counts."""
    sizes = g.Shape(x, start=2)
    positions = g.Expand(g.arange(g.ReduceProd(sizes)).shaped(sizes), g.Shape(x))
    for axis, span in reversed(list(enumerate(spans, 2))):
        cells = _cells(g, *span)[0].at_least(0)
        windows = [each.take(cells, axis) for each in (x, positions)]
        best = g.ArgMax(windows[0], axis=axis + 1)
        x, positions = (g.Squeeze(g.GatherElements(each, best, axis=axis + 1), [axis + 1]) for each in windows)
    return positions.to(dtypes.int32)
