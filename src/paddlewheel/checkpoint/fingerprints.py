"""Hashes of data that is too large, or too foreign, to be searched. They tell only whether it has changed."""

from __future__ import annotations

import pickle
import types
from collections.abc import Callable, Iterable
from typing import Any

import xxhash

Parts = Callable[[Any], Iterable[Any]]


class _Describing(pickle.Pickler):
    parts: Parts

    def reducer_override(self, value: Any) -> Any:
        return NotImplemented if value is list else (list, (), None, iter(self.parts(value)))


def of(value: Any, parts: Parts | None = None) -> int | None:
    """The hash of a pickle, if there is one. `parts` gives what stands for an object of no built-in type."""
    found = xxhash.xxh3_64()
    sink = types.SimpleNamespace(write=lambda data: found.update(pickle.PickleBuffer(data).raw()))
    pickler = (pickle.Pickler if parts is None else _Describing)(sink, 5)
    if parts is not None:
        pickler.parts = parts  # type: ignore[attr-defined]
    try:
        pickler.dump(value)
    except Exception:  # A library's `__reduce__` may raise anything.
        return None
    return found.intdigest()
