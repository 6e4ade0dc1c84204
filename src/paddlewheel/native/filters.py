"""Laying a filter out within a plan, since in training it changes from one call to the next.

A filter is [outputs, channels, height, width] without gaps. Its taps are numbered row by row.
"""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np

from paddlewheel.native import elementwise, functions, gemm, target, winograd
from paddlewheel.native.language import Floats, Int, Vector, Words, as_long_as, fma, least, loop, variable, when
from paddlewheel.native.planning import DOUBT, Array, Kernel, Plan, Task
from paddlewheel.native.transposing import ABSENT, Offsets, evenly, transpose

Taps = tuple[int, ...]
_TASK = 1 << 10  # Floats of each tap.


@functools.lru_cache(maxsize=1024)
def _by_tap(channels: int, taps: int, chosen: Taps, pitch: int, panels: int = 1) -> Offsets:
    """For each channel and tap, where its row is in [panels, chosen taps, channels, pitch]."""
    rows = np.full((panels, channels, taps), ABSENT)
    rows[..., chosen] = np.arange(panels * len(chosen) * channels).reshape(panels, -1, channels).swapaxes(1, 2) * pitch
    return Offsets.of(rows.reshape(panels, -1))


def packed(plan: Plan, weight: Array, chosen: Taps) -> int:
    """The address of these taps, laid out as by `gemm.pack`."""
    outputs, channels, height, width = weight.shape
    panels, taps = gemm.panels(outputs, padded=True), height * width
    out = plan.empty((panels.count, len(chosen), channels, panels.width)).address
    rows = evenly(outputs, channels * taps, target.CURRENT.lanes)
    columns = _by_tap(channels, taps, chosen, panels.width, panels.count)
    transpose(plan, weight.address, rows, out, columns, panels.width)
    return out


def _starts(sets: tuple[Taps, ...], size: int) -> list[int]:
    return [0, *itertools.accumulate(len(chosen) * size for chosen in sets)]


@functools.lru_cache(maxsize=1024)
def _by_set(taps: int, sets: tuple[Taps, ...], pitch: int, panels: int) -> Offsets:
    """For each tap, where it is in [sets, panels, taps of the set, pitch]."""
    places = np.full((panels, taps), ABSENT)
    for start, chosen in zip(_starts(sets, panels * pitch), sets, strict=False):
        places[:, chosen] = start + np.arange(panels * len(chosen)).reshape(panels, -1) * pitch
    return Offsets.of(places)


def packed_backwards(plan: Plan, weight: Array, sets: tuple[Taps, ...]) -> list[int]:
    """The same for each set of taps, with the outputs and the channels exchanged."""
    outputs, channels, height, width = weight.shape
    panels, taps = gemm.panels(channels, padded=True), height * width
    *starts, size = _starts(sets, panels.count * outputs * panels.width)
    out = plan.empty((size,)).address
    if taps > 1:
        rows = evenly(channels, taps, target.CURRENT.lanes)
        columns = _by_set(taps, sets, outputs * panels.width, panels.count)
        transpose(plan, weight.address, rows, out, columns, panels.width, outputs, (channels * taps, panels.width))
        return [out + 4 * start for start in starts]
    whole, rest = divmod(channels, panels.width)
    for first, shape in ((0, (whole, outputs, panels.width)), (whole * panels.width, (1, outputs, rest))):
        if all(shape):
            source = Array(weight.address + 4 * first, shape, (panels.width, channels, 1))
            place = Array(out + 4 * first * outputs, shape, (outputs * panels.width, panels.width, 1))
            elementwise.evaluate_into(plan, elementwise.COPY, [source], [place])
    return [out] * len(sets)


def depthwise(plan: Plan, weight: Array, sets: tuple[Taps, ...]) -> list[int]:
    """For each set, the address of [taps, outputs]."""
    outputs, _, height, width = weight.shape
    if (taps := height * width) == 1:
        return [weight.address] * len(sets)
    *starts, size = _starts(sets, outputs)
    out = plan.empty((size,)).address
    transpose(plan, weight.address, evenly(outputs, taps), out, _by_set(taps, sets, outputs, 1))
    return [out + 4 * start for start in starts]


def unpacked(plan: Plan, source: int, shape: tuple[int, ...], chosen: Taps) -> Array:
    """A filter of this shape from [chosen taps, channels, outputs], with zeros for the other taps."""
    (outputs, channels, height, width), out = shape, plan.empty(shape)
    rows = _by_tap(channels, height * width, chosen, outputs)
    transpose(plan, source, rows, out.address, evenly(outputs, rows.length))
    return out


def combined(factors: list[float], values: list[Vector]) -> Vector:
    (factor, value), *others = (pair for pair in zip(factors, values, strict=True) if pair[0])
    return functools.reduce(lambda total, pair: fma(pair[1], pair[0], total), others, value * factor)


@Kernel
def _transform(task: Task, x: Floats, out: Floats, size: Int) -> None:
    pieces = (size + _TASK - 1) // _TASK
    panel, first = task.number // pieces, task.number % pieces * _TASK
    for offset in loop(first, least(first + _TASK, size), target.CURRENT.lanes):
        source, place = x + (panel * 9 * size + offset), out + (panel * 36 * size + offset)
        columns = [[(source + (3 * i + j) * size).load() for i in range(3)] for j in range(3)]
        for i, down in enumerate(winograd.FILTER_MATRIX):
            row = [combined(down, column) for column in columns]
            for j, along in enumerate(winograd.FILTER_MATRIX):
                (place + (6 * i + j) * size).store(combined(along, row))


@Kernel
def _doubt_if_exact(task: Task, x: Floats, count: Int, pitch: Int, doubt: Floats) -> None:
    """`winograd.must_be_exact`, of the first output's weights. A learned filter ends the loop at its second."""
    index, total = variable(Int.of(0)), variable(Vector.of(0.0))

    def is_regular() -> Any:
        value = (x + least(index, count - 1) * pitch).broadcast()
        distance = functions.at_most(abs(value - value.round()), abs(value - x.broadcast()))
        return (index < count) & (distance <= 0).any()

    with as_long_as(is_regular):
        total += abs((x + index * pitch).broadcast())
        index += 1
    with when(index.equals(count) & (total > 0).any()):
        Words.at(doubt.address).atomic_add(1)


def transformed(plan: Plan, source: int, outputs: int, channels: int) -> int:
    """What `winograd.transform` makes, from nine packed taps."""
    panels = gemm.panels(outputs, padded=True)
    size = channels * panels.width
    out = plan.empty((panels.count, 36, size)).address
    plan.launch(_doubt_if_exact, 1, x=source, count=9 * channels, pitch=panels.width, doubt=DOUBT)
    plan.launch(_transform, panels.count * -(-size // _TASK), x=source, out=out, size=size)
    return out
