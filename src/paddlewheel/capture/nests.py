"""Arguments and results that are nests of tuples, lists, dicts and dataclasses."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

from paddlewheel.capture.lists import is_dynamic
from paddlewheel.values.tensor import Tensor


def children(value: Any) -> dict[Any, Any] | None:
    """The items of a nest by key, or None for a leaf. Those of a dict are sorted, as in Paddle's saved models."""
    if isinstance(value, Tensor):  # By far the most common case.
        return None
    if isinstance(value, dict):
        return {
            key: value[key] for key in sorted(value, key=lambda key: (0, key) if type(key) is int else (1, str(key)))
        }
    if isinstance(value, list | tuple):
        return None if is_dynamic(value) else dict(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def rebuilt(like: Any, items: dict[Any, Any]) -> Any:
    """A nest of the same kind as `like`, with these children."""
    if isinstance(like, list | tuple):
        return like._make(items.values()) if hasattr(like, "_make") else type(like)(items.values())
    twin = copy.copy(like)
    for key, item in items.items():
        if isinstance(like, dict):
            twin[key] = item
        else:
            object.__setattr__(twin, key, item)
    return twin


def map_leaves(function: Callable[[Any], Any], value: Any, only: type = object) -> Any:
    items = children(value)
    if items is None:
        return function(value) if isinstance(value, only) else value
    return rebuilt(value, {key: map_leaves(function, item, only) for key, item in items.items()})


def leaves(value: Any) -> list[Any]:
    items = children(value)
    return [value] if items is None else [leaf for item in items.values() for leaf in leaves(item)]
