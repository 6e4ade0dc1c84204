"""The Boston housing data of Harrison and Rubinfeld (1978), from the UCI repository."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from paddle.dataset import common
from paddle.reader.decorator import Reader

__all__ = ["test", "train"]

URL = "http://paddlemodels.bj.bcebos.com/uci_housing/housing.data"
MD5 = "d4accdce7a25600298819f8e28e8d593"
feature_names = "CRIM ZN INDUS CHAS NOX RM AGE DIS RAD TAX PTRATIO B LSTAT".split()  # noqa: SIM905


def _reader(part: int, path: str | None) -> Reader:
    table = np.fromfile(common.located(path, URL, "uci_housing", MD5), sep=" ").reshape(-1, len(feature_names) + 1)
    table[:, :-1] = ((table - table.mean(0)) / np.ptp(table, 0))[:, :-1]
    rows = np.split(table, [int(len(table) * 0.8)])[part]

    def read() -> Iterator[Any]:
        return ((row[:-1], row[-1:]) for row in rows)

    return read


def train(*, path: str | None = None) -> Reader:
    """The first 80% of the districts: 13 centred features, each divided by its range, and the median price."""
    return _reader(0, path)


def test(*, path: str | None = None) -> Reader:
    """The other districts."""
    return _reader(1, path)
