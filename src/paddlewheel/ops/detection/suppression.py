"""Greedy non-maximum suppression of boxes or polygons. It is a loop over few elements, which NumPy runs faster."""

from __future__ import annotations

import itertools

import numpy as np

from paddlewheel.values.convert import Array

_BLOCK = 32  # Boxes that are settled among themselves before they are compared with all the others.


def _area(points: list[complex]) -> float:
    return sum((a.conjugate() * b).imag for a, b in itertools.pairwise(points + points[:1])) / 2


def _cut(points: list[complex], start: complex, end: complex) -> list[complex]:
    """The part of a convex polygon to the left of a line."""
    kept = []
    for a, b in itertools.pairwise(points + points[:1]):
        side_a, side_b = (((end - start).conjugate() * (each - start)).imag for each in (a, b))
        if side_a >= 0:
            kept.append(a)
        if side_a * side_b < 0:
            kept.append(a + (b - a) * side_a / (side_a - side_b))
    return kept


def _polygon_overlap(first: Array, second: Array) -> float:
    """A polygon is a signed sum of the triangles around one corner, so it need not be convex."""
    polygons = [(each[::2] + 1j * each[1::2]).tolist() for each in (first, second)]
    fans = [[[points[0], *edge] for edge in itertools.pairwise(points[1:])] for points in polygons]
    shared = 0.0
    for piece, window in itertools.product(*fans):
        turn = int(np.sign(_area(window)))
        for start, end in itertools.pairwise([*window, window[0]][:: turn or 1]):
            piece = _cut(piece, start, end)
        shared += turn * _area(piece)
    return abs(shared) / (sum(abs(_area(points)) for points in polygons) - abs(shared)) if shared else 0.0


def _box_area(boxes: Array, pixel: int) -> Array:
    width, height = boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]
    return np.where((width < 0) | (height < 0), 0, (width + pixel) * (height + pixel))


def overlap(one: Array, others: Array, pixel: int) -> Array:
    """Intersection over union. `one` broadcasts against `others` if they are boxes."""
    if one.shape[-1] != 4:
        return np.array([_polygon_overlap(one, each) for each in others])
    width = np.minimum(one[..., 2], others[..., 2]) - np.maximum(one[..., 0], others[..., 0])
    height = np.minimum(one[..., 3], others[..., 3]) - np.maximum(one[..., 1], others[..., 1])
    shared = (width + pixel) * (height + pixel) * (np.minimum(width, height) >= 0)
    union = _box_area(one, pixel) + _box_area(others, pixel) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0)


def best(scores: Array, above: float = -np.inf, most: int = -1) -> Array:
    """The positions of the highest scores, in descending order and stable. A negative `most` is no limit."""
    passed = np.flatnonzero(scores > above)
    return passed[np.argsort(-scores[passed], kind="stable")][: most if most >= 0 else None]


def survivors(boxes: Array, order: Array, threshold: float, eta: float, pixel: int, most: int = -1) -> Array:
    """Those of `order` that overlap no earlier survivor by more than `threshold`, which `eta` lowers towards 0.5."""
    kept: list[int] = []
    worst, size = np.zeros(len(order), boxes.dtype), _BLOCK if boxes.shape[-1] == 4 else 1
    while len(order) and len(kept) != most:
        block, own, chosen = boxes[order[:size]], worst[:size], []
        among = overlap(block[:, None], block, pixel) if size > 1 else np.zeros((1, 1))
        for position in range(len(block)):
            if (not kept or own[position] <= threshold) and len(kept) != most:
                kept.append(order[position])
                chosen.append(position)
                own = np.maximum(own, among[position])
                threshold *= eta if eta < 1 and threshold > 0.5 else 1
        order, worst = order[size:], worst[size:]
        rest = np.asfortranarray(boxes[order])  # Each coordinate is then read in one run.
        against = overlap(block[chosen, None], rest, pixel).max(0) if size > 1 else overlap(block[0], rest, pixel)
        worst = np.maximum(worst, against)
        order, worst = order[worst <= threshold], worst[worst <= threshold]
    return np.array(kept, np.int64)
