"""The gradient of bilinear resizing, one axis after the other."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from paddlewheel.native import elementwise, images
from paddlewheel.native.language import Floats, Int, Vector, Words, fma, lanes, least, loop, variable
from paddlewheel.native.planning import CHANNELS_LAST, Array, Kernel, Plan, Planned, Task

_LEAST_TASK = 1 << 14  # Floats read.


@Kernel
def _collect(
    task: Task,
    x: Floats,
    size: Int,
    inner: Int,
    ends: Int,
    sources: Int,
    shares: Floats,
    out: Floats,
    out_size: Int,
    rows: Int,
    task_rows: Int,
) -> None:
    """From [..., size, inner] to [..., out_size, inner]. Row `i` has the terms from `ends[i]` to `ends[i + 1]`."""
    for row in loop(task.number * task_rows, least((task.number + 1) * task_rows, rows)):
        plane, span = x + row // out_size * size * inner, Words.at(ends) + row % out_size
        for offset, mask in lanes(inner, brief=True):
            total = variable(Vector.of(0.0))
            for term in loop(span[0], span[1]):
                value = (plane + (Words.at(sources)[term] * inner + offset)).load(mask)
                total.set(fma(value, (shares + term).broadcast(), total))
            (out + (row * inner + offset)).store(total, mask)


def _terms(size: int, out_size: int, corners: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each of `size` samples lay between two of `out_size` pixels. As in PyTorch, they are placed in float32."""
    steps = np.arange(size, dtype=np.float32)
    if corners:
        places = steps * np.float32((out_size - 1) / max(size - 1, 1))
    else:
        places = np.maximum((steps + 0.5) * np.float32(out_size / size) - 0.5, 0)
    low = np.minimum(np.floor(places), out_size - 1)
    pixels, share = np.concatenate([low, np.minimum(low + 1, out_size - 1)]), (places - low).clip(0, 1)
    order = pixels.argsort(kind="stable")
    ends = np.searchsorted(pixels[order], np.arange(out_size + 1))
    return ends.astype(np.int64), (order % size).astype(np.int64), np.concatenate([1 - share, share])[order]


def _along(plan: Plan, x: Array, order: Sequence[int], axis: int, out_size: int, corners: bool) -> Array:
    x = x if x.is_packed(order) else elementwise.copied(plan, x, order)
    out, size = plan.empty((*x.shape[:axis], out_size, *x.shape[axis + 1 :]), order), x.shape[axis]
    inner, terms = out.strides[axis], _terms(size, out_size, corners)
    rows, task_rows = math.prod(out.shape) // inner, max(_LEAST_TASK * out_size // (2 * size * inner), 1)
    plan.kept.append(terms)
    tables = {name: each.ctypes.data for name, each in zip(("ends", "sources", "shares"), terms, strict=True)}
    sizes = {"size": size, "inner": inner, "out_size": out_size, "rows": rows, "task_rows": task_rows}
    plan.launch(_collect, -(-rows // task_rows), None, x=x.address, out=out.address, **tables, **sizes)
    return out


@Planned
def bilinear_gradient(plan: Plan, grad: Array, *, sizes: Sequence[int], corners: bool) -> list[Array]:
    """For an image of these sizes, channels-last."""
    shorter = _along(plan, grad, CHANNELS_LAST if grad.strides[1] == 1 else range(4), 2, sizes[0], corners)
    return [images.handed_out(_along(plan, shorter, CHANNELS_LAST, 3, sizes[1], corners))]
