"""Habits of NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np

NINF = -np.inf
sctypes = {
    "int": [np.int8, np.int16, np.int32, np.int64],
    "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
    "float": [np.float16, np.float32, np.float64, np.longdouble],
    "complex": [np.complex64, np.complex128, np.clongdouble],
    "others": [bool, object, bytes, str, np.void],
}


def asscalar(a: np.ndarray) -> Any:
    return a.item()


def asfarray(a: Any, dtype: Any = np.float64) -> np.ndarray:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> np.ndarray:
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


def msort(a: Any) -> np.ndarray:
    return np.sort(a, axis=0)


def ptp(self: np.ndarray, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    return np.subtract(self.max(axis, keepdims=keepdims), self.min(axis, keepdims=keepdims), out)


def itemset(self: np.ndarray, *args: Any) -> None:
    *index, value = args
    if len(index) == 1 and not isinstance(index[0], tuple):
        self.flat[index[0]] = value
    elif index:
        self[index[0] if len(index) == 1 else tuple(index)] = value
    else:
        self.reshape(())[()] = value


def ragged(function: Any, object: Any, dtype: Any = None, *args: Any, **keywords: Any) -> np.ndarray:
    return function(object, "O" if dtype is None else dtype, *args, **keywords)


def of_ragged(function: Any, items: Any, *args: Any, **keywords: Any) -> Any:
    return function(np.array(items, object), *args, **keywords)


def save_ragged(function: Any, file: Any, arr: Any, *args: Any, **keywords: Any) -> None:
    function(file, np.array(arr, object), *args, **keywords)


def of_iterator(function: Any, arrays: Any, *args: Any, **keywords: Any) -> np.ndarray:
    return function(list(arrays), *args, **keywords)


def float_count(function: Any, start: Any, stop: Any, num: float = 50, *args: Any, **keywords: Any) -> Any:
    return function(start, stop, int(num), *args, **keywords)


def copy_if_needed(function: Any, *args: Any, **keywords: Any) -> np.ndarray:
    return function(*args, **{**keywords, "copy": None})


def from_bytes(function: Any, string: Any, dtype: Any = float, count: int = -1, sep: str = "") -> np.ndarray:
    return np.frombuffer(string.encode() if isinstance(string, str) else string, dtype, count).copy()


def new_shape(function: Any, a: Any, newshape: Any, order: str = "C") -> np.ndarray:
    return function(a, newshape, order=order)


def interpolation(function: Any, *args: Any, interpolation: str, **keywords: Any) -> Any:
    return function(*args, method=interpolation, **keywords)


def of_only_element(function: Any, array: np.ndarray) -> Any:
    return function(np.asarray(array).reshape(()) if array.size == 1 else array)
