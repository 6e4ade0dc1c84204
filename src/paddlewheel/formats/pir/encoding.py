"""How PIR's JSON spells types and attributes, and the envelope around a program."""

from __future__ import annotations

import json
import math
import re
import zlib
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats.pir import versions
from paddlewheel.formats.source import MAX_RANK, Malformed
from paddlewheel.schema import Spec

Json = Any

_ELEMENTS = {
    f"0.t_{short}": dtypes.as_dtype(label)
    for short, label in {
        "bool": "bool", "i8": "int8", "ui8": "uint8", "i16": "int16", "i32": "int32", "index": "int64", "i64": "int64",
        "f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64", "c64": "complex64",
        "c128": "complex128", "f8e4m3fn": "float8_e4m3fn", "f8e5m2": "float8_e5m2",
    }.items()
}  # fmt: skip
_ELEMENT_NAMES = {dtype: name for name, dtype in _ELEMENTS.items()}
_NUMBERS = {"b": ("bool", bool), "i": ("i32", int), "l": ("i64", int), "f": ("f32", float), "d": ("f64", float)}
_NO_TYPE = "Undefined(ALL_DTYPE)"


def read_type(type_: Json) -> Any:
    """A spec, a list of them, or None for an absent value or one that is no tensor."""
    name = type_["#"].partition(".")[2]
    if name == "t_vec":
        return [read_type(each) for each in type_["D"]]
    kinds = {"t_dtensor": Kind.LOD_TENSOR, "t_dense_tensor_array": Kind.LOD_TENSOR_ARRAY,
             "t_selected_rows": Kind.SELECTED_ROWS}  # fmt: skip
    if name not in kinds:
        return None
    element, dims = type_["D"][:2]
    if len(dims) > MAX_RANK or not all(type(size) is int and size < 2**63 for size in dims):
        raise Malformed("a type has an impossible shape")
    return Spec(dims, _ELEMENTS.get(element["#"], dtypes.float32), 0, kinds[name])


def write_type(spec: Spec | list[Spec]) -> Json:
    if isinstance(spec, list):
        return {"#": "0.t_vec", "D": [write_type(each) for each in spec]}
    if spec.dtype not in _ELEMENT_NAMES or spec.kind not in (Kind.LOD_TENSOR, Kind.LOD_TENSOR_ARRAY):
        raise Unimplemented(f"PIR has no type for a {spec.dtype.label} {spec.kind.name}")
    data = [{"#": _ELEMENT_NAMES[spec.dtype]}, [int(size) for size in spec.shape], "NCHW"]
    if spec.kind is Kind.LOD_TENSOR_ARRAY:
        return {"#": "1.t_dense_tensor_array", "D": data}
    return {"#": "0.t_dtensor", "D": [*data, [], 0]}


def read_attribute(attribute: Json) -> Any:
    """The plain value. Numbers lose their width, which is all that most changes between versions were about."""
    name = attribute["#"].partition(".a_")[2]
    if "VD" in attribute:
        return float(attribute["VD"])
    data = attribute.get("D")
    if name == "array":
        return [read_attribute(each) for each in data]
    if name == "dtype":
        return -1 if data == _NO_TYPE else dtypes.as_dtype(data).value
    if name == "scalar":
        return complex(*data[1:]) if len(data) > 2 else data[1]
    if name in ("c64", "c128"):
        return complex(*data)
    return float(data) if name in ("f32", "f64") else data


def write_attribute(code: str, value: Any) -> Json:
    if code == "intarray":
        return {"#": "1.a_intarray", "D": [int(each) for each in value]}
    if len(code) == 2:
        items = value.reshape(-1).tolist() if isinstance(value, np.ndarray) else value
        items = items if isinstance(items, list | tuple) else [items]
        return {"#": "0.a_array", "D": [write_attribute(code[0], each) for each in items]}
    if code == "p":
        return {"#": "1.a_place", "D": [int(value is True), 0, ""]}
    if code == "t":
        return {"#": "1.a_dtype", "D": _NO_TYPE if value == -1 else dtypes.as_dtype(value).label}
    if code == "s":
        return {"#": "0.a_str", "D": value}
    if code == "n":
        code = "b" if isinstance(value, bool) else "l" if isinstance(value, int) else "d"
    name, kind = _NUMBERS[code]
    if not isinstance(value, int | float) or (code == "i" and not -(2**31) <= value < 2**31):
        raise Unimplemented(f"PIR cannot hold {value!r} as {name}")
    if not math.isfinite(value):
        return {"#": f"0.a_{name}", "VD": "NAN" if math.isnan(value) else "INF" if value > 0 else "-INF"}
    return {"#": f"0.a_{name}", "D": kind(value)}


def _text(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":"), sort_keys=True).encode()


def wrap(program: Json, twin: int | None) -> bytes:
    """A whole file. `twin` is the checksum of the `.pdmodel` of the same save."""
    version = versions.make_oldest(program)
    text = _text(program)
    base = {"magic": "pir", "trainable": True, "version": version, "crc32": zlib.crc32(text), "twin": twin}
    return b'{"base_code":' + _text(base) + b',"program":' + text + b"}"


def unwrap(data: bytes) -> tuple[Json, int]:
    """The program and the format's version. The checksum covers content, so a reformatted file still loads."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Malformed(f"it is cut short or damaged: {error}") from None
    base = document.get("base_code") if isinstance(document, dict) else None
    if not isinstance(base, dict) or base.get("magic") != "pir" or "program" not in document:
        raise Malformed("it is JSON, but has no `base_code` and `program`")
    if base.get("version") not in range((newest := versions.NEWEST) + 1):
        raise Malformed(f"its format has version {base.get('version')!r}, and only those up to {newest} are known")
    if "crc32" in base and base["crc32"] != zlib.crc32(_text(document["program"])):
        raise Malformed("its checksum does not match. If you edited it on purpose, delete `crc32` from `base_code`")
    return document["program"], base["version"]


def starts_program(head: bytes) -> bool:
    return b'"base_code"' in head or b'"regions"' in head


def twin_of(head: bytes) -> int | None:
    found = re.search(rb'"twin":\s*(\d+)', head)
    return int(found[1]) if found else None
