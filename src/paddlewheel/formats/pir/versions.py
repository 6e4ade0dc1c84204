"""Writing a program in the oldest version of PIR's JSON that holds it. Paddle reads none that is newer than its own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

Json = Any
OLDEST, NEWEST = 1, 4  # Those of Paddle 3.0 and 3.3.

_NEW_OPERATIONS = ("interp_antialias", "median", "trunc_divide")
# Attributes that had 32 bits in the oldest version. Paddle widens them when it reads such a file.
_WIDENED = {
    **{f"{method}_interp": ("scale",) for method in ("nearest", "linear", "bilinear", "trilinear", "bicubic")},
    "expand_as": ("target_shape",),
    "group_norm": ("epsilon",),
    "kthvalue": ("k",),
    "leaky_relu": ("negative_slope",),
    "logit": ("eps",),
    "pad3d": ("pad_value",),
    "pool2d": ("strides", "paddings"),
    "pool3d": ("kernel_size", "strides", "paddings"),
    "softplus": ("beta", "threshold"),
}
# Attributes that it lacks, and the value that Paddle then gives them.
_ADDED = {"repeat_interleave": {"output_size": -1}, "repeat_interleave_with_tensor_index": {"output_size": -1}}
_NARROW = {"0.a_i64": "0.a_i32", "0.a_f64": "0.a_f32"}


def _operations(holder: Json) -> Iterator[Json]:
    for block in (each for region in holder.get("regions", ()) for each in region["blocks"]):
        for node in block["ops"]:
            if node["#"].startswith("1."):
                yield node
            yield from _operations(node)


def _widened_numbers(node: Json) -> Iterator[Json]:
    for each in node["A"]:
        if each["N"] in _WIDENED.get(node["#"][2:], ()):
            yield from each["AT"]["D"] if each["AT"]["#"] == "0.a_array" else [each["AT"]]


def _fits(number: Json, node: Json) -> bool:
    """Rounding a float matters only to an operation on float64."""
    value = number.get("D", 0)
    if number["#"] == "0.a_i64":
        return bool(-(2**31) <= value < 2**31)
    if abs(value) > np.finfo("float32").max:
        return False
    return bool(node["O"][0]["TT"]["D"][0]["#"] != "0.t_f64" or float(np.float32(value)) == value)


def _needs_newest(node: Json) -> bool:
    added = _ADDED.get(node["#"][2:], {})
    return (
        node["#"][2:] in _NEW_OPERATIONS
        or any(each["AT"]["D"] != added[each["N"]] for each in node["A"] if each["N"] in added)
        or not all(_fits(number, node) for number in _widened_numbers(node))
    )


def make_oldest(program: Json) -> int:
    """Edit a program of the newest version into the oldest, if that holds it. Gives the version that it then has."""
    nodes = list(_operations(program))
    if any(map(_needs_newest, nodes)):
        return NEWEST
    for node in nodes:
        for number in _widened_numbers(node):
            number["#"] = _NARROW.get(number["#"], number["#"])
        node["A"] = [each for each in node["A"] if each["N"] not in _ADDED.get(node["#"][2:], ())]
    return OLDEST
