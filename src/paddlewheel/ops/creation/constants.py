"""Tensors of given values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes, places
from paddlewheel.core.dtypes import DType
from paddlewheel.dispatch import detached_op, op
from paddlewheel.ir import Edge, Graph
from paddlewheel.ops.rules import same, with_size
from paddlewheel.schema import UNKNOWN, Draft, Dynamic, Exact, Legacy, Number, Onnx, Pir, Spec
from paddlewheel.schema.pir import INT_ARRAY, SCALARS
from paddlewheel.schema.spelling import Attrs, as_longs, is_tensor
from paddlewheel.values.convert import from_numpy
from paddlewheel.values.nested import Ragged

SHAPE = Dynamic("shape", tensor="ShapeTensor", items="ShapeTensorList")


def declared(*, shape: tuple[int, ...], dtype: DType) -> Spec:
    return Spec(shape, dtype)


def _read_exact_value(attrs: Attrs) -> None:
    """`value` is a 32-bit float in a file, so Paddle also keeps the number as text."""
    if text := attrs.get("str_value"):
        attrs["value"] = int(text) if text.lstrip("-").isdigit() else complex(text) if "j" in text else float(text)


def _write_exact_value(attrs: Attrs) -> None:
    value = attrs["value"]
    if not isinstance(value, complex):
        attrs.update(value=float(value), str_value=repr(int(value) if isinstance(value, bool) else value))


def _representable(value: Number, dtype: torch.dtype) -> Any:
    """PyTorch refuses a fill value that overflows its type, where Paddle rounds it to infinity."""
    if dtype.is_floating_point and isinstance(value, int | float) and abs(value) > 6e4:
        return torch.tensor(value, dtype=torch.float64).to(dtype).item()
    return value


def as_stored(value: Any, dtype: dtypes.DType) -> Any:
    if dtype is dtypes.float32:
        with np.errstate(over="ignore"):
            return float(np.float32(value))
    if dtype.is_inexact or not math.isfinite(value):
        return value
    return bool(value) if dtype is dtypes.bool_ else min(int(value), 2**63 - 1)


def _read_full(draft: Draft) -> None:
    attrs = draft.attrs
    if not isinstance(attrs["value"], complex) and attrs["dtype"] != dtypes.float32.value:
        attrs["value"] = as_stored(attrs["value"], dtypes.as_dtype(attrs["dtype"]))


def _write_full(draft: Draft) -> None:
    if (text := draft.attrs.pop("str_value", None)) and not is_tensor(draft.attrs["value"]):
        draft.attrs["value"] = float(text)


def _has_tensors(draft: Draft) -> bool:
    return any(map(is_tensor, draft.attrs.values()))


@op(
    legacy=Legacy(
        "fill_constant",
        shape=SHAPE,
        value=Dynamic("value", tensor="ValueTensor"),
        extra={"force_cpu": False},
        read=_read_exact_value,
        write=_write_exact_value,
    ),
    pir=[
        Pir("full_with_tensor", operands="value shape", when=_has_tensors, write=_write_full),
        Pir(placed=True, wide="value", types={"shape": INT_ARRAY}, read=_read_full, write=_write_full),
    ],
    infer=declared,
    differentiable=False,
)
def full(*, shape: tuple[int, ...] = (), value: Number = 0.0, dtype: DType = dtypes.float32) -> torch.Tensor:
    return torch.full(shape, _representable(value, dtype.torch), dtype=dtype.torch, device=places.device())


@full.onnx(dynamic="shape value", exact=Exact(integers=True))
def _(g: Graph, *, shape: Any, value: Any, dtype: DType) -> Any:
    if isinstance(shape, tuple) and all(size == 1 for size in shape) and not isinstance(value, Edge):
        return g.constant(np.full(shape, value), dtype)
    return g.Expand(g.scalar(value, dtype), g.vector(shape))


def _write_float_value(attrs: Attrs) -> None:
    if isinstance(attrs["value"], int) and float(np.float32(attrs["value"])) == attrs["value"]:
        attrs["value"] = float(attrs["value"])


@op(
    legacy=[
        Legacy("fill_any_like", write=_write_float_value),
        *(Legacy(old, fixed={"value": 0}) for old in ("fill_zeros_like", "fill_zeros_like2")),
    ],
    pir=Pir(operands="x value", placed=True, defaults={"dtype": -1}),
    onnx=Onnx(lambda g, x, *, value, dtype: g.Expand(g.scalar(value, dtype or x.dtype), g.Shape(x)), dynamic="value"),
    infer=lambda x, *, dtype: Spec(x.shape, dtype or x.dtype),
    differentiable=False,
)
def full_like(x: torch.Tensor, *, value: Number = 0.0, dtype: DType | None = None) -> torch.Tensor:
    chosen = x.dtype if dtype is None else dtype.torch
    return torch.full(x.shape, _representable(value, chosen), dtype=chosen, device=x.device)


_VALUE_LISTS = {"bool": "bool_values", "int32": "int32_values", "int64": "int64_values", "float64": "fp64_values"}


def read_values(attrs: Attrs) -> None:
    lists = (attrs.get(f"{kind}values", ()) for kind in ("", "fp32_", "fp64_", "fp16_", "int32_", "int64_", "bool_"))
    attrs["values"] = next((each for each in lists if len(each)), [])


def _write_values(attrs: Attrs) -> None:
    """The values stay an array in memory. Only the types that 1.x knew have an attribute of their own."""
    values = np.asarray(attrs.pop("values")).reshape(-1)
    label = dtypes.as_dtype(attrs["dtype"]).label
    attrs[_VALUE_LISTS.get(label, "fp32_values" if label == "float32" else "values")] = values


def _name_values(draft: Draft) -> None:
    draft.attrs["values"] = draft.attrs.pop(next(key for key in draft.attrs if key.endswith("values")))


@op(
    legacy=Legacy("assign_value", read=read_values, write=_write_values),
    pir=Pir(placed=True, types={"values": SCALARS}, write=_name_values),
    infer=declared,
    differentiable=False,
)
def assign_value(*, values: Any, shape: tuple[int, ...], dtype: DType) -> torch.Tensor:
    return from_numpy(np.array(values)).to(places.device(), dtype.torch).reshape(shape)


assign_value.onnx(
    lambda g, *, values, shape, dtype: g.constant(np.reshape(values, shape), dtype), exact=Exact(integers=True)
)


@op(
    legacy=Legacy("empty", shape=SHAPE, write=as_longs("shape")),
    pir=Pir(operands="shape", placed=True),
    infer=declared,
    differentiable=False,
)
def empty(*, shape: tuple[int, ...] = (), dtype: DType = dtypes.float32) -> torch.Tensor:
    """Zeros, so that results repeat."""
    return torch.zeros(shape, dtype=dtype.torch, device=places.device())


def _read_fill(attrs: Attrs) -> None:
    attrs.setdefault("value", attrs.get("value_float", 0.0))


@op(legacy=Legacy("fill_any", read=_read_fill, write=_write_float_value), pir=Pir(operands="x value"), infer=same)
def fill(x: torch.Tensor, *, value: Number = 0.0) -> torch.Tensor:
    """Unlike `full_like`, it passes a gradient of zeros back."""
    return x.clone().fill_(full_like.kernel(x.new_empty(()), value=value))


@op(legacy="fill", infer=declared, differentiable=False)
def fill_with_values(
    *, value: tuple[float, ...], shape: tuple[int, ...], dtype: DType = dtypes.float32
) -> torch.Tensor:
    return torch.tensor(value, dtype=torch.float64).to(places.device(), dtype.torch).reshape(shape)


def batch_shape(like: Sequence[int], shape: Sequence[int], source: int, target: int) -> tuple[int, ...]:
    return with_size(shape, target, like[source])


def like_batch(input: Spec, *, shape: tuple[int, ...], dtype: DType, input_dim_idx: int, output_dim_idx: int) -> Spec:
    return Spec(batch_shape(input.shape, shape, input_dim_idx, output_dim_idx), dtype, 0)


_FULL = full.spellings[0]


@detached_op(
    legacy=Legacy("fill_constant_batch_size_like", extra=_FULL.extra, read=_FULL.read, write=_FULL.write),
    pir=Pir(placed=True, wide="value", write=_write_full),
)
def full_batch_size_like(
    input: Ragged,
    *,
    shape: tuple[int, ...],
    value: Number = 0.0,
    dtype: DType = dtypes.float32,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
) -> torch.Tensor:
    """The batch size of a tensor with a LoD is its number of sequences."""
    like = (len(input.lod[-1]) - 1,) if input.lod and not input_dim_idx else input.data.shape
    shape = batch_shape(like, shape, input_dim_idx, output_dim_idx)
    return full.kernel(shape=shape, value=value, dtype=dtype)


@full_batch_size_like.infer
def _(input: Spec, *, shape: tuple[int, ...], dtype: DType, input_dim_idx: int, output_dim_idx: int) -> Spec:
    like = (UNKNOWN,) if input.lod_level and not input_dim_idx else input.shape
    return Spec(batch_shape(like, shape, input_dim_idx, output_dim_idx), dtype, 0)


@full_batch_size_like.onnx
def _(g: Graph, x: Edge, *, shape: Any, value: Any, dtype: DType, input_dim_idx: int, output_dim_idx: int) -> Any:
    sizes = list(shape)
    sizes[output_dim_idx] = g.size(x, input_dim_idx)
    return g.Expand(g.scalar(value, dtype), g.vector(sizes))
