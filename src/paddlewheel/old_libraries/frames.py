"""Habits of pandas and scikit-learn."""

from __future__ import annotations

from typing import Any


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


def squared(function: Any, *args: Any, squared: bool, **keywords: Any) -> Any:
    from sklearn.metrics import root_mean_squared_error

    return (function if squared else root_mean_squared_error)(*args, **keywords)


def sparse(function: Any, *args: Any, sparse: bool, **keywords: Any) -> None:
    function(*args, sparse_output=sparse, **keywords)


def iterations(function: Any, *args: Any, n_iter: int, **keywords: Any) -> None:
    function(*args, max_iter=n_iter, **keywords)
