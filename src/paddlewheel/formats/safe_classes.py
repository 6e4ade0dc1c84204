"""The classes and functions that a pickle may name, and what it may pass to each.

Most have a check that is called in their place. NumPy is given nothing that has not been checked, and no call takes
more time or memory than its arguments took in the file.
"""

from __future__ import annotations

import argparse
import array
import collections
import datetime
import decimal
import fractions
import math
import os
import pathlib
import random
import re
import time
import types
import uuid
import zoneinfo
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.formats.source import Malformed, checked_shape

ALLOW_VARIABLE = "PADDLEWHEEL_ALLOW_CLASSES"


class Safe(NamedTuple):
    """What a name stands for, and what runs where a pickle calls it, if that is something else."""

    value: Any
    call: Callable[..., Any] | None = None


def allowed_by_environment() -> list[str]:
    return os.environ.get(ALLOW_VARIABLE, "").replace(",", " ").split()


def _as_bytes(data: Any = b"") -> bytes:
    if not isinstance(data, bytes | str):  # Python 2 wrote strings.
        raise Malformed(f"expected bytes, but found a {type(data).__name__}")
    return data.encode("latin1") if isinstance(data, str) else data


def _plain_dtype(code: Any, align: Any = False, copy: Any = True) -> np.dtype[Any]:
    if not isinstance(code, str) or not re.fullmatch(r"[biufcSU]\d{1,8}", code):
        raise Malformed(
            f"it holds an array of the type {str(code)[:20]!r}, and only numbers and strings are safe. "
            "If you trust the file, allow numpy.dtype"
        )
    return np.dtype(code, copy=True)


def _reconstruct(kind: Any, shape: Any, code: Any) -> np.ndarray[Any, Any]:
    return np.empty(0, "b")


def checked_bytes(data: Any, dtype: Any, shape: tuple[int, ...]) -> bytes:
    data = _as_bytes(data)
    if not isinstance(dtype, np.dtype) or dtype.hasobject or len(data) != math.prod(shape) * dtype.itemsize:
        raise Malformed(f"an array of the shape {list(shape)} has {len(data)} bytes, which do not fit its type")
    if not dtype.itemsize and shape:
        raise Malformed("an array has elements of no size")
    return data


def _from_buffer(data: Any, dtype: Any, shape: Any, order: Any, axis_order: Any = None) -> np.ndarray[Any, Any]:
    data = checked_bytes(bytes(data) if isinstance(data, bytearray) else data, dtype, checked_shape(shape))
    elements = np.frombuffer(bytearray(data), dtype).reshape(shape, order="F" if order == "F" else "C")
    return elements if axis_order is None else elements.transpose(checked_shape(axis_order))


def _scalar(dtype: Any, data: Any) -> Any:
    data = checked_bytes(data, dtype, ())
    return np.frombuffer(data, dtype)[0] if data else dtype.type()


def _encode(text: Any, encoding: Any) -> bytes:
    if encoding not in ("latin1", "latin-1"):
        raise Malformed("it holds bytes in another encoding than latin1")
    return _as_bytes(text)


def _nested_tensor(text: Any, names: Any) -> Any:
    """Paddle stores a scope's tensor as `eval("data", {"data": array})`."""
    if not isinstance(text, str) or text != "data" or type(names) is not dict:
        raise Malformed("it asks for Python source to be evaluated, which is never done")
    return names["data"]


def _never_called(*arguments: Any) -> None:
    raise Malformed("it calls a NumPy class")


def _fraction(*parts: Any) -> fractions.Fraction:
    """Before 3.11, Python wrote it as text. An exponent there could ask for any number of digits."""
    if len(parts) == 1 and type(parts[0]) is str:
        parts = tuple(map(int, parts[0].split("/")))
    if not all(type(part) is int for part in parts):
        raise Malformed("it makes a Fraction of something else than integers")
    return fractions.Fraction(*parts)


def _mapping(kind: Any) -> Safe:
    def make(pairs: Any = ()) -> Any:
        listed = type(pairs) in (list, tuple) and all(type(pair) in (list, tuple) for pair in pairs)
        if type(pairs) is not dict and not listed:
            raise Malformed(f"it makes a {kind.__name__} of a {type(pairs).__name__}")
        return kind(dict(pairs))

    return Safe(kind, make)


def _taking(kind: Any, *allowed: type) -> Safe:
    def make(*arguments: Any) -> Any:
        if strangers := [each for each in arguments if type(each) not in allowed]:
            raise Malformed(f"it makes a {kind.__name__} of a {type(strangers[0]).__name__}")
        return kind(*arguments)

    return Safe(kind, make)


_BUILTINS = {
    **{kind.__name__: _taking(kind, int, float, bool, str) for kind in (complex, float, int, bool, str)},
    **{kind.__name__: _taking(kind, list, tuple) for kind in (list, tuple, set, frozenset)},
    **dict.fromkeys(("range", "xrange"), _taking(range, int)),
    "dict": _mapping(dict),
    "slice": Safe(slice),
    "Ellipsis": Safe(...),
    "long": _taking(int, int, str),
    "unicode": _taking(str, str),
    "bytes": Safe(bytes, _as_bytes),
    "bytearray": Safe(bytearray, lambda data=b"", encoding=None: bytearray(_as_bytes(data))),
    "eval": Safe(_nested_tensor),
}
_PATHS = {  # A path of another system can only be a pure one.
    "PurePosixPath": pathlib.PurePosixPath,
    "PureWindowsPath": pathlib.PureWindowsPath,
    "PosixPath": pathlib.PurePosixPath if os.name == "nt" else pathlib.PosixPath,
    "WindowsPath": pathlib.WindowsPath if os.name == "nt" else pathlib.PureWindowsPath,
}
_NUMPY_CORE = {
    "multiarray._reconstruct": _reconstruct,
    "multiarray.scalar": _scalar,
    "numeric._frombuffer": _from_buffer,
}
_NUMPY_CLASSES: set[type] = {np.ndarray, *(np.dtype(code).type for code in "?bhilqBHILQefdFD")}
_MOMENT = (bytes, str, datetime.timezone, zoneinfo.ZoneInfo, types.NoneType)

SAFE: dict[str, Safe] = {
    **{f"{module}.{name}": safe for module in ("builtins", "__builtin__") for name, safe in _BUILTINS.items()},
    **{f"numpy.{core}.{name}": Safe(call) for core in ("core", "_core") for name, call in _NUMPY_CORE.items()},
    **{f"numpy.{kind.__name__}": Safe(kind, _never_called) for kind in _NUMPY_CLASSES},
    **{
        f"{module}.{name}": _taking(kind, str)
        for module in ("pathlib", "pathlib._local")
        for name, kind in _PATHS.items()
    },
    "numpy.dtype": Safe(np.dtype, _plain_dtype),
    "_codecs.encode": Safe(_encode),
    "argparse.Namespace": Safe(argparse.Namespace),
    "array.array": _taking(array.array, str, list),
    "array._array_reconstructor": Safe(array._array_reconstructor),  # type: ignore[attr-defined]
    "collections.Counter": _mapping(collections.Counter),
    "collections.OrderedDict": _mapping(collections.OrderedDict),
    "collections.defaultdict": _taking(collections.defaultdict, type, types.NoneType),
    "collections.deque": _taking(collections.deque, list, tuple, int, types.NoneType),
    "datetime.date": _taking(datetime.date, bytes, str),
    "datetime.datetime": _taking(datetime.datetime, *_MOMENT),
    "datetime.time": _taking(datetime.time, *_MOMENT),
    "datetime.timedelta": _taking(datetime.timedelta, int),
    "datetime.timezone": _taking(datetime.timezone, datetime.timedelta, str),
    "decimal.Decimal": _taking(decimal.Decimal, str),
    "fractions.Fraction": Safe(fractions.Fraction, _fraction),
    "random.Random": _taking(random.Random),
    "time.struct_time": _taking(time.struct_time, tuple, dict),
    "types.SimpleNamespace": _taking(types.SimpleNamespace),
    "uuid.UUID": Safe(uuid.UUID),
    "zoneinfo.ZoneInfo": _taking(zoneinfo.ZoneInfo, str),
    "paddlewheel.core.dtypes.as_dtype": Safe(dtypes.as_dtype),
}
