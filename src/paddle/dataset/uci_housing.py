"""The Boston housing data of Harrison and Rubinfeld (1978), from the UCI repository."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from paddle.dataset import common
from paddle.reader.decorator import Reader
from paddlewheel.core.errors import InvalidArgument

__all__ = ["test", "train"]

URL = "http://paddlemodels.bj.bcebos.com/uci_housing/housing.data"
MD5 = "d4accdce7a25600298819f8e28e8d593"
feature_names = "CRIM ZN INDUS CHAS NOX RM AGE DIS RAD TAX PTRATIO B LSTAT".split()  # noqa: SIM905


def _table(file: Path) -> Any:
    try:
        numbers = np.array(file.read_text("utf-8-sig").split(), float)
    except ValueError as error:
        raise InvalidArgument(f"{file} must hold only numbers and white space: {error}.") from None
    if not numbers.size or numbers.size % (len(feature_names) + 1):
        raise InvalidArgument(f"{file} must hold rows of 14 numbers, but it has {numbers.size} in all.")
    return numbers.reshape(-1, len(feature_names) + 1)


def _reader(part: int, path: str | None) -> Reader:
    table = _table(Path(common.located(path, URL, "uci_housing", MD5)))
    table[:, :-1] = ((table - table.mean(0)) / np.ptp(table, 0))[:, :-1]
    rows = np.split(table, [int(len(table) * 0.8)])[part]
    return lambda: ((row[:-1], row[-1:]) for row in rows)


def train(*, path: str | None = None) -> Reader:
    """The first 80% of the districts: 13 centred features, each divided by its range, and the median price."""
    return _reader(0, path)


def test(*, path: str | None = None) -> Reader:
    """The other districts."""
    return _reader(1, path)
