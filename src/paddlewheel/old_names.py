"""Names that Python, NumPy and Pillow had in the time of an old Paddle release, and that its scripts use."""

from __future__ import annotations

import collections
import collections.abc
import time
from typing import Any

import numpy

_ABSTRACT = """Callable Container Hashable Iterable Iterator Mapping MutableMapping MutableSequence MutableSet Sequence
    Set Sized"""
_NUMPY_1 = {
    "float_": "float64", "complex_": "complex128", "string_": "bytes_", "unicode_": "str_", "Inf": "inf", "NaN": "nan",
    "Infinity": "inf", "infty": "inf", "NAN": "nan", "product": "prod", "cumproduct": "cumprod", "alltrue": "all",
    "sometrue": "any", "round_": "round", "mat": "asmatrix", "row_stack": "vstack",
}  # fmt: skip
_BUILT_IN = {"int": int, "float": float, "bool": bool, "complex": complex, "object": object, "str": str, "long": int}


def _supply(module: Any, names: dict[str, Any]) -> None:
    for name, value in names.items():
        vars(module).setdefault(name, value)


def restore_numpy_1() -> None:
    """Put back what NumPy 2 dropped. Nothing is replaced."""
    _supply(numpy, {old: getattr(numpy, new) for old, new in _NUMPY_1.items()})


def restore_python_3_7() -> None:
    """Put back what Python, NumPy and Pillow have dropped since its time."""
    _supply(numpy, {**_BUILT_IN, "unicode": str, "asscalar": lambda array: array.item()})
    _supply(collections, {name: getattr(collections.abc, name) for name in _ABSTRACT.split()})
    _supply(time, {"clock": time.process_time})
    from PIL import Image

    filters = Image.Resampling
    _supply(Image, {"ANTIALIAS": filters.LANCZOS, "CUBIC": filters.BICUBIC, "LINEAR": filters.BILINEAR})
