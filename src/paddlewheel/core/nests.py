"""Nests: lists, tuples, named tuples and dicts of leaves, to any depth. Dicts are read in the order of their keys."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from paddlewheel.core.errors import InvalidArgument


def is_nest(value: Any) -> bool:
    return isinstance(value, list | tuple | dict)


def as_list(value: Any) -> list[Any]:
    """The items of an argument that may be a list or tuple, one item, or None."""
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _keys(mapping: dict[Any, Any]) -> list[Any]:
    return sorted(mapping, key=lambda key: (type(key).__name__, key))


def _children(nest: Any) -> Iterable[Any]:
    return [nest[key] for key in _keys(nest)] if isinstance(nest, dict) else nest


def flatten(nest: Any) -> list[Any]:
    return [leaf for child in _children(nest) for leaf in flatten(child)] if is_nest(nest) else [nest]


def _refilled(nest: Any, leaves: Iterator[Any]) -> Any:
    if not is_nest(nest):
        return next(leaves)
    children = [_refilled(child, leaves) for child in _children(nest)]
    if isinstance(nest, dict):
        twin = nest.copy()
        twin.update(zip(_keys(nest), children, strict=True))
        return twin
    return type(nest)(*children) if hasattr(nest, "_fields") else type(nest)(children)


def pack(structure: Any, leaves: Iterable[Any]) -> Any:
    """A nest like `structure` that holds `leaves`."""
    given, room = list(leaves), len(flatten(structure))
    if len(given) != room:
        raise InvalidArgument(f"The structure has room for {room} values, but got {len(given)}.")
    return _refilled(structure, iter(given))


def same_structure(first: Any, second: Any) -> bool:
    """Whether two nests differ only in their leaves, and in lists that stand for tuples."""
    if not is_nest(first) or not is_nest(second):
        return is_nest(first) == is_nest(second)
    if isinstance(first, dict) != isinstance(second, dict) or len(first) != len(second):
        return False
    if isinstance(first, dict) and first.keys() != second.keys():
        return False
    return all(map(same_structure, _children(first), _children(second)))


def outline(nest: Any) -> str:
    """The structure as text, for an error message."""
    return repr(pack(nest, [leaf if leaf is None else "*" for leaf in flatten(nest)])).replace("'*'", "*")


def map_leaves(function: Callable[..., Any], *nests: Any) -> Any:
    """Apply `function` to the corresponding leaves of nests with one structure."""
    for other in nests[1:]:
        if not same_structure(nests[0], other):
            raise InvalidArgument(f"Expected the structure {outline(nests[0])}, but got {outline(other)}.")
    return pack(nests[0], map(function, *map(flatten, nests)))
