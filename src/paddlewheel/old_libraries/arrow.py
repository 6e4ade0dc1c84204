"""The serialization of Python objects that PyArrow had, over `pickle`. It does not read what PyArrow wrote."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow  # type: ignore[import-not-found]


class Serialized(NamedTuple):
    data: bytes

    @property
    def total_bytes(self) -> int:
        return len(self.data)

    def to_buffer(self) -> Any:
        return pyarrow.py_buffer(self.data)


class SerializationContext:
    """Pickles objects, with the functions that `set_pickle` chose."""

    def __init__(self) -> None:
        self._dumps: Callable[[Any], bytes] = pickle.dumps
        self._loads: Callable[[bytes], Any] = pickle.loads

    def set_pickle(self, serializer: Callable[[Any], bytes], deserializer: Callable[[bytes], Any]) -> None:
        self._dumps, self._loads = serializer, deserializer

    def register_type(
        self,
        type_: type,
        type_id: str,
        pickle: bool = False,
        custom_serializer: Any = None,
        custom_deserializer: Any = None,
    ) -> None:
        """Functions for `object` were the last resort for what Arrow could not hold, and pickling needs none."""
        if type_ is not object and (custom_serializer or custom_deserializer):
            raise NotImplementedError(
                f"A {type_.__name__} is pickled. Give it a `__reduce__` in place of a serializer."
            )

    def serialize(self, obj: Any) -> Serialized:
        return Serialized(self._dumps(obj))

    def deserialize(self, what: Any) -> Any:
        return self._loads(bytes(what))


def serialize(value: Any, context: SerializationContext | None = None) -> Serialized:
    return (context or SerializationContext()).serialize(value)


def deserialize(obj: Any, context: SerializationContext | None = None) -> Any:
    return (context or SerializationContext()).deserialize(obj)
