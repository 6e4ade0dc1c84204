"""The inner loop of every product: a few rows by a few vectors, summed in registers."""

from __future__ import annotations

import functools
from typing import NamedTuple

import torch

from paddlewheel.native import functions, jit, language, target
from paddlewheel.native.language import (
    Floats,
    Int,
    Mask,
    Vector,
    Words,
    as_long_as,
    either,
    fma,
    least,
    loop,
    variable,
)

# By the number of lanes and of vectors in a tile, the rows that fill the registers.
_TILE_ROWS = {16: {1: 8, 2: 8, 3: 8, 4: 6}, 8: {1: 8, 2: 6, 3: 4}}
_BEST_VECTORS = {16: (4, 3), 8: (2, 3)}
_AHEAD = 16  # Rows.
_LINE = 16  # Floats in a cache line.


@jit.Routine
def _multiply(
    table: Words,
    table_pitch: Int,
    rows: Int,
    taps: Int,
    depth: Int,
    offset: Int,
    step: Int,
    right: Floats,
    right_pitch: Int,
    tap_pitch: Int,
    ahead: Floats,
    out: Floats,
    out_pitch: Int,
    columns: Int,
    addend: Floats,
    addend_pitch: Int,
    *,
    vectors: int,
    padded: bool,
) -> None:
    """`out[row] = addend[row] + sum(left[tap, row, k] * right[tap, k] for tap in taps for k in depth)`.

    `table[tap * table_pitch + row]` points to a row of `left`, whose element `k` lies at `offset + k * step`. So the
    left factor can be an image under a window, or transposed, without a copy. The `columns` need `vectors` vectors, and
    if `right` is `padded` it can be read to the end of the last. `ahead` is the next call's `right`.
    """
    lanes, row = target.CURRENT.lanes, variable(Int.of(0))
    last = Mask.first(columns - (vectors - 1) * lanes)
    masks = [None] * (vectors - 1) + [last]
    tallest = _TILE_ROWS[lanes][vectors]
    for height in (tallest, tallest // 2, 1):
        with as_long_as(lambda: row + height <= rows):
            sums = [[variable(Vector.of(0.0)) for _ in range(vectors)] for _ in range(height)]
            part = least(row // tallest, vectors - 1) * depth * lanes  # Each of the first tiles fetches some of it.
            for tap in loop(0, taps):
                lefts = [Floats.at(table[tap * table_pitch + row + each]) + offset for each in range(height)]
                following = table + (tap * table_pitch + least(row + height, rows - height))
                rights, at = variable(right + tap * tap_pitch), variable(Int.of(0))
                for start in loop(0, depth, _LINE):
                    for line in range(lanes):
                        (ahead + (tap * tap_pitch + part + start * lanes) + line * _LINE).prefetch()
                    for each in range(height if height == tallest else 0):
                        (Floats.at(following[each]) + (offset + at)).prefetch()
                    for _ in loop(0, least(depth - start, _LINE)):
                        factors = [(rights + i * lanes).load(None if padded else mask) for i, mask in enumerate(masks)]
                        for left, totals in zip(lefts, sums, strict=True):
                            value = (left + at).broadcast()
                            for total, factor in zip(totals, factors, strict=True):
                                total.set(fma(value, factor, total))
                        rights += right_pitch
                        at += step
            # AVX2's masked store is slow.
            for whole in [False] if lanes == 16 else either(columns.equals(vectors * lanes)):
                source, place = addend + row * addend_pitch, out + row * out_pitch
                for totals in sums:
                    for index, (total, mask) in enumerate(zip(totals, masks, strict=True)):
                        mask = None if whole else mask
                        (place + index * lanes).store(total + (source + index * lanes).load(mask), mask)
                    source, place = source + addend_pitch, place + out_pitch
            row += height


@jit.Routine
def lay_out(x: Floats, down: Int, along: Int, rows: Int, columns: Int, out: Floats, pitch: Int) -> None:
    """Copy a matrix that has a stride of 1 into rows. `out` has room for whole vectors in both directions."""
    size = target.CURRENT.lanes
    for in_rows in either(along.equals(1)):
        if in_rows:
            for row in loop(0, rows):
                for column, mask in language.lanes(columns):
                    (x + ((row + _AHEAD) * down + column)).prefetch()
                    (out + (row * pitch + column)).store((x + (row * down + column)).load(mask))
            continue
        for column in loop(0, columns, size):
            for row in loop(0, rows, size):
                mask, square = Mask.first(rows - row), []
                for each in range(size):
                    square.append((x + (least(column + each, columns - 1) * along + row)).load(mask))
                    (x + ((column + size + each) * along + row)).prefetch()
                for each, value in enumerate(functions.transposed(square)):
                    (out + ((row + each) * pitch + column)).store(value)


class Panels(NamedTuple):
    """How the columns of a right factor are cut: `count` panels of `width`, of which the last may be narrower.

    `multiply` and `multiply_last` are the addresses of their routines, which take `tile_rows` rows at a time.
    """

    width: int
    count: int  # type: ignore[assignment]
    tile_rows: int
    multiply: int
    multiply_last: int


def _width(columns: int) -> int:
    """In vectors. A last panel of few vectors is slow, since it loads as much as it multiplies."""
    needed, choices = target.vectors(columns), _BEST_VECTORS[target.CURRENT.lanes]
    return needed if needed <= max(choices) else min(choices, key=lambda each: {1: 2, 2: 1}.get(needed % each, 0))


def panel_width(columns: int) -> int:
    return _width(columns) * target.CURRENT.lanes


def panels(columns: int, padded: bool) -> Panels:
    return _panels(target.CURRENT, target.vectors(columns), padded or columns % target.CURRENT.lanes == 0)


@functools.cache
def _panels(chosen: target.Target, needed: int, padded: bool) -> Panels:
    vectors, masks_cost = _width(needed * chosen.lanes), chosen is target.AVX2
    last = _multiply.address(vectors=(needed - 1) % vectors + 1, padded=padded and masks_cost)
    whole = _multiply.address(vectors=vectors, padded=masks_cost) if needed > vectors else last
    return Panels(vectors * chosen.lanes, -(-needed // vectors), _TILE_ROWS[chosen.lanes][vectors], whole, last)


def pack(weight: torch.Tensor) -> torch.Tensor:
    """From [groups, columns, taps, depth] to [groups, panels, taps, depth, width], padded with zeros."""
    width = _width(weight.shape[1]) * target.CURRENT.lanes
    whole, rest = divmod(weight.shape[1], width)
    packed = weight.new_empty(len(weight), whole + bool(rest), *weight.shape[2:], width)
    packed[:, :whole] = weight[:, : whole * width].unflatten(1, (whole, width)).movedim(2, -1)
    if rest:
        packed[:, whole, ..., :rest] = weight[:, whole * width :].movedim(1, -1)
        packed[:, whole, ..., rest:] = 0
    return packed


def unpack(packed: torch.Tensor, columns: int) -> torch.Tensor:
    return packed.movedim(-1, 2).flatten(1, 2)[:, :columns]


def blocks(count: int, largest: int, multiple: int) -> int:
    """The size of the fewest equal blocks of at most about `largest` that hold `count`."""
    return -(-count // (-(-count // largest) * multiple)) * multiple
