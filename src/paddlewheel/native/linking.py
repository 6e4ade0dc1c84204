"""Giving each address in a plan its final place. That touches every word, so it is a routine and not Python."""

from __future__ import annotations

import array
import ctypes
import functools
from collections.abc import Sequence
from typing import Any

from paddlewheel.native import jit, team
from paddlewheel.native.language import Int, Words, as_long_as, either, loop, most, variable, when, where

# An address in a plan is a slot times this, plus an offset in bytes. Slot 0 starts at null, and slot 1 is the arena.
SLOT = 1 << 48
LINE = 64


def _join_parts(words: Words, parts: Words, length: Int) -> None:
    at = variable(Int.of(0))
    with as_long_as(lambda: at < length):
        part = parts + at
        operands, shift = part[2], part[3]
        for position in loop(part[0], part[1]):
            word = words[position]
            with when(word >= 2 * SLOT):
                for is_operand in either(word // SLOT < operands + 2):
                    words[position] = part[word // SLOT + 2] + word % SLOT if is_operand else word + shift
        at += operands + 4


def _place(slot: Int, step: Int, sizes: Words, places: Words, last: Words, following: Words) -> None:
    """At the lowest offset that is free. From slot 0, `following` goes through those in use in the order of memory."""
    start, before = variable(Int.of(SLOT + LINE)), variable(Int.of(0))

    def is_passed() -> Any:
        other = following[before]
        return (other > 0) & ((last[other] < step) | (places[other] < start + sizes[slot]))

    with as_long_as(is_passed):
        other = following[before]
        is_free = last[other] < step
        following[before] = where(is_free, following[other], other)
        start.set(where(is_free, start, (places[other] + sizes[other] + (LINE - 1)) & -LINE))
        before.set(where(is_free, before, other))
    places[slot], following[slot], following[before] = start, following[before], slot


@jit.Routine
def _link(
    table: Words, parts: Words, length: Int, sizes: Words, slots: Int, outside: Words, count: Int, zeros: Words
) -> None:
    places, last, following, top = zeros, zeros + slots, zeros + 2 * slots, variable(Int.of(SLOT + LINE))
    _join_parts(table + team.HEADER, parts, length)
    for number in loop(0, count):
        places[outside[number]] = (number + 2) * SLOT
    for is_placing in (False, True):
        words = variable(table + team.HEADER)
        for step in loop(0, table[team.STEPS]):
            for position in loop(team.STEP_HEADER, words[2]):
                word = words[position]
                with when(word >= 2 * SLOT):
                    slot = word // SLOT
                    if is_placing:
                        with when(places[slot].equals(0)):
                            _place(slot, step, sizes, places, last, following)
                            top.set(most(top, places[slot] + sizes[slot]))
                        words[position] = places[slot] + word % SLOT
                    else:
                        last[slot] = step
            words += words[2]
    table[team.ARENA_BYTES] = (top + (LINE - 1 - SLOT)) & -LINE


@functools.cache
def _callable(address: int) -> Any:
    return ctypes.PYFUNCTYPE(*[ctypes.c_int64] * 9)(address)


def link(table: array.array[int], parts: Sequence[int], sizes: Sequence[int], outside: Sequence[int]) -> None:
    """Rewrite the table's addresses, and enter the size of its arena.

    The slots `outside` become 2, 3 and so on. Each other one, of `sizes` bytes, gets an offset in the arena that is
    free from its first step to its last. A part is a run of words that was written with slots of its own. For each,
    `parts` has its start and end among the steps' words, its number of operands, what to add to its other addresses,
    and the address of each operand.
    """
    given = [array.array("q", each) for each in (parts, sizes, outside)]
    zeros = array.array("q", bytes(3 * 8 * len(sizes)))
    pairs = [word for each in given for word in each.buffer_info()]
    _callable(_link.address())(table.buffer_info()[0], *pairs, zeros.buffer_info()[0])
