"""ONNX rules for pooling.

ONNX's `ceil_mode` drops a last window that Paddle keeps, and its runtimes disagree over windows that overhang. So the
overhang is always spelled as padding.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats.onnx_export.graph import Edge, Graph
from paddlewheel.formats.onnx_export.layers import channels_first
from paddlewheel.ops.nn import windows

Ints = Sequence[int]


@channels_first("pool2d pool3d", "data_format")
def _(
    g: Graph,
    x: Edge,
    *,
    pooling_type: str,
    ksize: Ints,
    strides: Ints,
    paddings: Ints,
    padding_algorithm: str,
    global_pooling: bool,
    adaptive: bool,
    exclusive: bool,
    ceil_mode: bool,
    whole_windows: bool,
) -> Any:
    kind, sizes = "MaxPool" if pooling_type == "max" else "AveragePool", x.shape[2:]
    if global_pooling or (adaptive and set(ksize) == {1}):
        return g.node(f"Global{kind}", x)
    if adaptive:
        if any(size < 0 or size % out for size, out in zip(sizes, ksize, strict=True)):
            raise Unimplemented(f"Adaptive pooling to {list(ksize)} needs fixed sizes that are multiples of those.")
        window = [size // out for size, out in zip(sizes, ksize, strict=True)]
        return g.node(kind, x, kernel_shape=window, strides=window)
    settings: dict[str, Any] = {"kernel_shape": ksize, "strides": strides}
    counts_padding = kind == "AveragePool" and not exclusive
    if padding_algorithm == "SAME" and any(size < 0 and step > 1 for size, step in zip(sizes, strides, strict=True)):
        if counts_padding or any(step > window for step, window in zip(strides, ksize, strict=True)):
            raise Unimplemented("This pooling with the padding 'SAME' needs fixed sizes.")
        return g.node(kind, x, auto_pad="SAME_UPPER", **settings)
    pairs = windows.padding_pairs(paddings, padding_algorithm, [max(size, 1) for size in sizes], ksize, strides)
    before, after = (np.array(side) for side in zip(*pairs, strict=True))
    spans, steps = np.array(ksize) - before - after, np.array(strides)  # The least size that holds a whole window.
    is_open = np.array(sizes) < 0
    room = np.array(sizes) - spans
    overhang = np.where(is_open, (steps - 1) * ceil_mode, np.where(ceil_mode | (room < 0), -room % steps, 0))
    may_be_short = not ceil_mode and any(is_open & (spans > 1) & (steps > 1))
    whole = after + overhang
    if all(np.maximum(before, whole) < ksize) and not (counts_padding and (may_be_short or any(whole > before))):
        counting = {"count_include_pad": 1} if counts_padding else {}
        return g.node(kind, x, pads=[*before.tolist(), *whole.tolist()], **settings, **counting)
    ends = g.vector(whole)
    if may_be_short:  # A window that overhangs by less than a stride still gives one output.
        lacking = g.Max(g.Sub(g.vector(spans), g.Shape(x, start=2)), g.vector([0]))
        ends = g.Add(ends, g.Mul(lacking, g.vector(is_open)))
    return _padded_pool(g, x, kind, before, ends, counts_padding, whole_windows, settings)


def _padded_pool(
    g: Graph, x: Edge, kind: str, before: Any, after: Any, counts_padding: bool, whole_windows: bool, settings: Any
) -> Any:
    """For windows that ONNX's own padding cannot express."""

    def padded(value: Any, first: Any, last: Any, filler: float) -> Any:
        widths = g.Concat(g.vector([0, 0, *first]), g.vector([0, 0]), last, axis=0)
        return g.Pad(value, widths, g.scalar(filler, x.dtype))

    if kind == "MaxPool":
        return g.MaxPool(padded(x, before, after, np.finfo(x.dtype.numpy).min), **settings)
    if counts_padding and whole_windows:
        return g.AveragePool(padded(x, before, after, 0), **settings)
    counted = g.Expand(g.scalar(1, x.dtype), g.Concat(g.vector([1, 1]), g.Shape(x, start=2), axis=0))
    if counts_padding:  # After the input, Paddle counts as much of it as there is before.
        counted = padded(padded(counted, before, g.vector(before), 1), 0 * before, g.Sub(after, g.vector(before)), 0)
    else:
        counted = padded(counted, before, after, 0)
    return g.Div(g.AveragePool(padded(x, before, after, 0), **settings), g.AveragePool(counted, **settings))
