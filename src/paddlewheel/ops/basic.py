"""The ops that the engine itself builds programs from: constants, copies, casts and sums of gradients."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes, places
from paddlewheel.core.dtypes import DType
from paddlewheel.dispatch import op
from paddlewheel.ops.rules import agreed, same
from paddlewheel.schema import MAY_ALIAS, Dynamic, Legacy, Number, Spec
from paddlewheel.schema.spelling import Attrs
from paddlewheel.values.convert import from_numpy
from paddlewheel.values.nested import TensorArray

SHAPE = Dynamic("shape", tensor="ShapeTensor", items="ShapeTensorList")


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


@op(
    legacy=Legacy(
        "fill_constant",
        shape=SHAPE,
        value=Dynamic("value", tensor="ValueTensor"),
        extra={"force_cpu": False},
        read=_read_exact_value,
        write=_write_exact_value,
    ),
    infer=lambda *, shape, dtype: Spec(shape, dtype),
    differentiable=False,
)
def full(*, shape: tuple[int, ...] = (), value: Number = 0.0, dtype: DType = dtypes.float32) -> torch.Tensor:
    return torch.full(shape, _representable(value, dtype.torch), dtype=dtype.torch, device=places.device())


def _write_float_value(attrs: Attrs) -> None:
    if isinstance(attrs["value"], int) and float(np.float32(attrs["value"])) == attrs["value"]:
        attrs["value"] = float(attrs["value"])


@op(
    legacy=[
        Legacy("fill_any_like", write=_write_float_value),
        *(Legacy(old, fixed={"value": 0}) for old in ("fill_zeros_like", "fill_zeros_like2")),
    ],
    infer=lambda x, *, dtype: Spec(x.shape, dtype or x.dtype),
    differentiable=False,
)
def full_like(x: torch.Tensor, *, value: Number = 0.0, dtype: DType | None = None) -> torch.Tensor:
    chosen = x.dtype if dtype is None else dtype.torch
    return torch.full(x.shape, _representable(value, chosen), dtype=chosen, device=x.device)


_VALUE_LISTS = {"bool": "bool_values", "int32": "int32_values", "int64": "int64_values", "float64": "fp64_values"}


def _read_values(attrs: Attrs) -> None:
    lists = (attrs.get(key, ()) for key in ("values", "fp32_values", *_VALUE_LISTS.values()))
    attrs["values"] = next((each for each in lists if len(each)), [])


def _write_values(attrs: Attrs) -> None:
    """The values stay an array in memory. Only the types that 1.x knew have an attribute of their own."""
    values = np.asarray(attrs.pop("values")).reshape(-1)
    label = dtypes.as_dtype(attrs["dtype"]).label
    attrs[_VALUE_LISTS.get(label, "fp32_values" if label == "float32" else "values")] = values


@op(
    legacy=Legacy("assign_value", read=_read_values, write=_write_values),
    infer=lambda *, shape, dtype: Spec(shape, dtype),
    differentiable=False,
)
def assign_value(*, values: Any, shape: tuple[int, ...], dtype: DType) -> torch.Tensor:
    return from_numpy(np.array(values)).to(places.device(), dtype.torch).reshape(shape)


@op(legacy=[Legacy("assign"), Legacy("share_data"), Legacy("memcpy")], infer=lambda x: x, aliasing=MAY_ALIAS)
def assign(x: torch.Tensor) -> torch.Tensor:
    """In a program values never change, so a copy is the value itself, whatever its kind."""
    return x


@assign.gradient
def _(out_grad: torch.Tensor) -> torch.Tensor:
    return out_grad


@op(
    legacy=[Legacy(each, dtype="out_dtype", source="in_dtype") for each in ("cast", "transfer_dtype")],
    infer=lambda x, *, dtype: Spec(x.shape, dtype),
    aliasing=MAY_ALIAS,
)
def cast(x: torch.Tensor, *, dtype: DType, source: DType | None = None) -> torch.Tensor:
    """`source` is the type of `x`, which Paddle's files state as well."""
    return (x.real if x.is_complex() and not dtype.is_complex and dtype is not dtypes.bool_ else x).to(dtype.torch)


@op(legacy="shape", infer=lambda input: Spec((input.ndim,), dtypes.int32), differentiable=False, lod=False)
def shape(input: torch.Tensor) -> torch.Tensor:
    return torch.tensor(input.shape, dtype=torch.int32, device=input.device)


def _add(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, TensorArray):
        return TensorArray(_add(*pair) for pair in itertools.zip_longest(first, second))
    return first + second


@op(legacy="sum", aliasing=MAY_ALIAS)
def add_n(x: list[torch.Tensor]) -> torch.Tensor:
    """Also sums gradients, among which are tensor arrays and the None of a branch that was not taken."""
    total = x[0]
    for each in x[1:]:
        total = _add(total, each)
    return total


@add_n.infer
def _(x: list[Spec]) -> Spec:
    for other in x[1:]:
        if x[0].kind is dtypes.Kind.LOD_TENSOR and other.ndim == x[0].ndim:
            for sizes in zip(x[0].shape, other.shape, strict=True):
                agreed(*sizes, "The sizes of tensors to be summed")
    return x[0]


@add_n.gradient
def _(x_shape: list[torch.Size], out_grad: torch.Tensor) -> list[torch.Tensor]:
    return [out_grad.sum_to_size(shape) for shape in x_shape]


@op(legacy=Legacy("scale", scale=Dynamic("scale", tensor="ScaleTensor")), infer=same)
def scale(x: torch.Tensor, *, scale: float = 1.0, bias: float = 0.0, bias_after_scale: bool = True) -> torch.Tensor:
    """The result keeps the type of `x`, so for integers the factor and the bias are first cut to whole numbers."""
    if not (x.is_floating_point() or x.is_complex()):
        scale, bias = int(scale), int(bias)
        return (x * scale + bias if bias_after_scale else (x + bias) * scale).to(x.dtype)
    if not bias:
        return x * scale
    if scale == 1:
        return x + bias
    return (x * scale).add_(bias) if bias_after_scale else (x + bias).mul_(scale)


@scale.gradient
def _(out_grad: torch.Tensor, *, scale: float) -> torch.Tensor:
    return out_grad if scale == 1 else out_grad * scale
