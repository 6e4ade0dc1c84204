"""Tensors as text."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from paddle._core.public import public
from paddlewheel.core import dtypes
from paddlewheel.core.errors import WrongType
from paddlewheel.values import memory
from paddlewheel.values.tensor import Parameter, Tensor

__all__ = ["set_printoptions"]


@dataclass
class PrintOptions:
    precision: int = 8
    threshold: int = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool = False


DEFAULT_PRINT_OPTIONS = PrintOptions()


@public(method=False)
def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sci_mode: bool | None = None,
    linewidth: int | None = None,
) -> None:
    """Set how tensors print. One with more than `threshold` elements shows `edgeitems` at each end of each axis."""
    given = {
        "precision": precision, "threshold": threshold, "edgeitems": edgeitems, "sci_mode": sci_mode,
        "linewidth": linewidth,
    }  # fmt: skip
    for name, value in given.items():
        if value is not None:
            if not isinstance(value, int):
                raise WrongType(f"`{name}` must be an integer or a bool, but got {value!r}.")
            setattr(DEFAULT_PRINT_OPTIONS, name, value)


def _number(value: Any) -> str:
    digits, scientific = DEFAULT_PRINT_OPTIONS.precision, DEFAULT_PRINT_OPTIONS.sci_mode
    style = f".{digits}{'e' if scientific else 'f'}"
    if isinstance(value, complex):
        return f"({value.real:{style}}{value.imag:+{style}}j)"
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}." if (value.is_integer() or math.isinf(value)) and not scientific else format(value, style)


def _lines(cells: Any, gaps: list[int | None], indent: int, width: int) -> str:
    """`gaps` says for each axis where elements were left out."""
    rows = list(cells) if cells.ndim == 1 else [_lines(row, gaps[1:], indent + 1, width) for row in cells]
    if gaps[0] is not None:
        rows.insert(gaps[0], "...")
    if cells.ndim == 1:
        count = max(1, (DEFAULT_PRINT_OPTIONS.linewidth - indent) // (width + 2))
        rows = [", ".join(rows[start : start + count]) for start in range(0, len(rows), count)]
    return "[" + ("," + "\n" * max(cells.ndim - 1, 1) + " " * (indent + 1)).join(rows) + "]"


def _values(tensor: Tensor, indent: int) -> str:
    if tensor.dtype.is_floating_point and tensor.dtype.itemsize < 4:
        tensor = memory.copied(tensor, dtypes.float32, "cpu", True)
    array, edge = tensor.numpy(), DEFAULT_PRINT_OPTIONS.edgeitems
    if not array.size or not array.ndim:
        return _number(array.item()) if array.size else "[]"
    long = array.size > DEFAULT_PRINT_OPTIONS.threshold
    gaps = [edge if long and size > 2 * edge else None for size in array.shape]
    for axis, gap in enumerate(gaps):
        if gap is not None:
            array = array.take([*range(edge), *range(-edge, 0)], axis)
    texts = [_number(value) for value in array.reshape(-1).tolist()]
    width = max(map(len, texts), default=0)
    signed = any(text.startswith("-") for text in texts)
    cells = [(" " + text if signed and not text.startswith("-") else text).ljust(width) for text in texts]
    return _lines(np.array(cells, object).reshape(array.shape), gaps, indent, width)


def to_string(var: Tensor, prefix: str = "Tensor") -> str:
    """What `print` shows."""
    indent = len(prefix) + 1
    facts = f"shape={var.shape}, dtype={var.dtype.label}, place={var.place}, stop_gradient={var.stop_gradient}"
    text = f"{prefix}({facts},\n{' ' * indent}{_values(var, indent)})"
    return f"Parameter containing:\n{text}" if isinstance(var, Parameter) else text


tensor_to_string = to_string
