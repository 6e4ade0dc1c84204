"""Splitting a block of text into words and reading them as numbers, all at once.

NumPy's own readers want columns of one type, and take several times as long for each number.
"""

from __future__ import annotations

import contextlib
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]

_U = np.uint64
_EACH_BYTE = 0x0101010101010101
_LAST_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], _U)
_MOST_DIGITS = 24
_POWERS = 10.0 ** np.arange(_MOST_DIGITS + 1)
_MOST_HIGH, _MOST_LOW = map(_U, divmod(2**64 - 1, 10**8))


class Words:
    """The words of `text`, by number. The readers take an array of those, and also say which words were valid."""

    def __init__(self, text: bytes) -> None:
        self._text = b"".join([b" " * 8, text, b"\n"])
        self._bytes = np.frombuffer(self._text, np.uint8)
        self._eights: Array = np.ndarray(len(self._text) - 7, "<u8", self._text, strides=(1,))
        inside = (self._bytes > 32) | (self._bytes < 9)
        edges = np.flatnonzero(inside[1:] != inside[:-1])
        edges += 1
        self._starts, self._ends = edges[0::2], edges[1::2]
        self.line_ends = np.searchsorted(self._starts, np.flatnonzero(self._bytes == ord("\n")))
        self.naturals, self.is_natural = self._digits(self._starts, self._ends)

    def __getitem__(self, number: Any) -> str:
        return self._text[self._starts[number] : self._ends[number]].decode(errors="replace")

    def _digits(self, starts: Array, ends: Array) -> tuple[Array, Array]:
        """Eight digits are one 64-bit word, in which neighbours are joined: to pairs, to fours, and to one number."""
        lengths = ends - starts
        low = self._eights[ends - 8]
        low ^= _U(ord("0") * _EACH_BYTE)
        low &= _LAST_BYTES.take(lengths, mode="clip")
        others = low + _U(118 * _EACH_BYTE)  # This sets the top bit of each byte that is over 9.
        others |= low
        others &= _U(128 * _EACH_BYTE)
        valid = others == 0
        for bits, scale, kept in ((8, 10, 0x00FF00FF00FF00FF), (16, 100, 0x0000FFFF0000FFFF), (32, 10**4, 0xFFFFFFFF)):
            low *= _U((scale << bits) + 1)
            low >>= _U(bits)
            low &= _U(kept)
        if (long := np.flatnonzero(valid & (lengths > 8))).size:
            valid[long] = lengths[long] <= _MOST_DIGITS
            long = long[valid[long]]
            high, fits = self._digits(starts[long], ends[long] - 8)
            valid[long] = fits & (high + (low[long] > _MOST_LOW) <= _MOST_HIGH) & (high <= _MOST_HIGH)
            low[long] += high * _U(10**8)
        return low, valid

    def ids(self, numbers: Array) -> tuple[Array, Array]:
        """As int64. Numbers from 2**63 up keep their bits, and so become negative."""
        values, valid = self.naturals[numbers].view(np.int64), self.is_natural[numbers]
        if valid.all():
            return values, valid
        rest = np.flatnonzero(~valid)
        starts, ends = self._starts[numbers[rest]], self._ends[numbers[rest]]
        sizes, plain = self._digits(starts + 1, ends)
        values[rest] = -sizes.view(np.int64)
        valid[rest] = plain & (self._bytes[starts] == ord("-")) & (ends - starts > 1) & (sizes <= _U(2**63))
        for index in np.flatnonzero(~valid):
            with contextlib.suppress(ArithmeticError):
                number = Decimal(self[numbers[index]])
                if -(2**63) <= number < 2**64 and number == int(number):
                    values[index], valid[index] = (int(number) + 2**63) % 2**64 - 2**63, True
        return values, valid

    def floats(self, numbers: Array) -> tuple[Array, Array]:
        """As float32."""
        values, valid = self.naturals[numbers].astype(np.float64), self.is_natural[numbers]
        if not valid.all():
            rest = np.flatnonzero(~valid)
            values[rest], valid[rest] = self._decimals(self._starts[numbers[rest]], self._ends[numbers[rest]])
        for index in np.flatnonzero(~valid):  # Exponents, "nan" and the like.
            with contextlib.suppress(ValueError):
                values[index], valid[index] = float(self[numbers[index]]), True
        with np.errstate(over="ignore"):
            return values.astype(np.float32), valid

    def _decimals(self, starts: Array, ends: Array) -> tuple[Array, Array]:
        negative = self._bytes[starts] == ord("-")
        starts = starts + negative
        all_points = np.append(np.flatnonzero(self._bytes == ord(".")), len(self._bytes))
        points = np.minimum(all_points[np.searchsorted(all_points, starts)], ends)
        after = np.minimum(points + 1, ends)
        (whole, has_whole), (part, has_part) = self._digits(starts, points), self._digits(after, ends)
        sizes = whole + part / _POWERS[np.minimum(ends - after, _MOST_DIGITS)]
        return np.where(negative, -sizes, sizes), has_whole & has_part & ((points > starts) | (ends > after))
