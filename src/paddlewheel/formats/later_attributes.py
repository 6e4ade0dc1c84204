"""Attributes that change a result and that Paddle 2.6, for which a `.pdmodel` is written, does not know.

It would pass over them without a word. So an operation that sets one is stored under a type that Paddle refuses.
"""

from __future__ import annotations

from paddlewheel.ir import Operation
from paddlewheel.schema.spelling import Attrs

_MARK = "pw_later_"
_METHODS = ("nearest", "linear", "bilinear", "trilinear", "bicubic")
_AS_IN_2_6: dict[str, Attrs] = {
    "cumprod": {"exclusive": False, "reverse": False},
    "histogram": {"density": False},
    "kldiv_loss": {"log_target": False},
    "max_pool2d_with_index": {"ceil_mode": False},
    "max_pool3d_with_index": {"ceil_mode": False},
    "nanmedian": {"mode": "avg"},
    "round": {"half_to_even": False},
    "thresholded_relu": {"value": 0},
    "truncated_gaussian_random": {"a": None, "b": None},
    **{f"{method}_interp{suffix}": {"antialias": False} for method in _METHODS for suffix in ("", "_v2")},
}


def stored_type(operation: Operation) -> str:
    implied = _AS_IN_2_6.get(operation.type, {})
    differs = any(operation.attributes.get(name) not in (None, value) for name, value in implied.items())
    return _MARK * differs + operation.type


def plain_type(stored: str) -> str:
    return stored.removeprefix(_MARK)
