"""Habits of pandas and scikit-learn."""

from __future__ import annotations

import re
from typing import Any

_FREQUENCIES = {
    "H": "h",
    "BH": "bh",
    "T": "min",
    "t": "min",
    "S": "s",
    "L": "ms",
    "U": "us",
    "N": "ns",
    "M": "ME",
    "m": "ME",
    "BM": "BME",
    "SM": "SME",
    "Q": "QE",
    "BQ": "BQE",
    "A": "YE",
    "Y": "YE",
    "AS": "YS",
}


def as_matrix(self: Any, columns: Any = None) -> Any:
    return (self if columns is None else self.reindex(columns=columns)).to_numpy()


def append_rows(
    self: Any, other: Any, ignore_index: bool = False, verify_integrity: bool = False, sort: bool = False
) -> Any:
    import pandas  # type: ignore[import-untyped]

    if isinstance(other, dict | pandas.Series):
        if not ignore_index and getattr(other, "name", None) is None:
            raise TypeError("A row without a name can only be appended with ignore_index=True.")
        other = pandas.DataFrame([other]).rename_axis(self.index.name)
    elif isinstance(other, list) and other and not isinstance(other[0], pandas.DataFrame):
        other = pandas.DataFrame(other)
    parts = [self, *other] if isinstance(other, list | tuple) else [self, other]
    return pandas.concat(parts, ignore_index=ignore_index, verify_integrity=verify_integrity, sort=bool(sort))


def append_values(self: Any, to_append: Any, ignore_index: bool = False, verify_integrity: bool = False) -> Any:
    import pandas

    parts = [self, *to_append] if isinstance(to_append, list | tuple) else [self, to_append]
    return pandas.concat(parts, ignore_index=ignore_index, verify_integrity=verify_integrity)


def bad_lines(function: Any, *args: Any, error_bad_lines: bool = True, warn_bad_lines: bool = True, **rest: Any) -> Any:
    return function(*args, on_bad_lines="error" if error_bad_lines else "warn" if warn_bad_lines else "skip", **rest)


def text_as_objects(function: Any, arg1: Any, arg2: Any) -> Any:
    """Before pandas 3, a column of text had NumPy's type `object`."""
    return function(*(object if type(each).__name__ == "StringDtype" else each for each in (arg1, arg2)))


def any_date_format(function: Any, *args: Any, infer_datetime_format: bool, **keywords: Any) -> Any:
    return function(*args, **keywords)


def fill_by_method(function: Any, self: Any, *args: Any, method: str | None = None, **keywords: Any) -> Any:
    if method is None:
        return function(self, *args, **keywords)
    names = {"ffill": "ffill", "pad": "ffill", "bfill": "bfill", "backfill": "bfill"}
    if method not in names or args or keywords.pop("value", None) is not None:
        raise ValueError(f"fillna takes a value or one of the methods {list(names)}, but `method` is {method!r}.")
    return getattr(self, names[method])(**keywords)


def _frequency(value: Any) -> Any:
    if not isinstance(value, str) or not re.fullmatch(r"-?([\d.]*[A-Za-z]++)+(-[A-Z]{3})?", value):
        return value
    return re.sub("[A-Za-z]+", lambda unit: _FREQUENCIES.get(unit[0], unit[0]), value)


def old_frequencies(function: Any, *args: Any, **keywords: Any) -> Any:
    renamed = {key: _frequency(keywords[key]) for key in ("freq", "rule") if key in keywords}
    return function(*(args if renamed else map(_frequency, args)), **keywords | renamed)


def squared(function: Any, *args: Any, squared: bool, **keywords: Any) -> Any:
    from sklearn.metrics import root_mean_squared_error

    return (function if squared else root_mean_squared_error)(*args, **keywords)


def sparse(function: Any, *args: Any, sparse: bool, **keywords: Any) -> None:
    function(*args, sparse_output=sparse, **keywords)


def iterations(function: Any, *args: Any, n_iter: int, **keywords: Any) -> None:
    function(*args, max_iter=n_iter, **keywords)
