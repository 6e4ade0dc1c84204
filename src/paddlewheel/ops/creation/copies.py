"""Copies and casts of a tensor, and its sizes as a tensor."""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.dispatch import detached_op, op
from paddlewheel.ir import Builder, Variable
from paddlewheel.schema import MAY_ALIAS, MIXED, Exact, Legacy, Onnx, Pir, Spec, composite


@op(
    legacy=[Legacy("assign"), Legacy("share_data"), Legacy("memcpy")],
    pir=[Pir("assign_array", when=lambda draft: draft.result.kind is Kind.LOD_TENSOR_ARRAY), Pir()],
    onnx=Onnx(lambda g, x: x, arrays=True, exact=Exact(integers=True)),
    infer=lambda x: x,
    aliasing=MAY_ALIAS,
    precision=MIXED,
)
def assign(x: torch.Tensor) -> torch.Tensor:
    """In a program values never change, so a copy is the value itself, whatever its kind."""
    return x


@assign.gradient
def _(out_grad: torch.Tensor) -> torch.Tensor:
    return out_grad


@op(
    legacy=[Legacy(each, dtype="out_dtype", source="in_dtype") for each in ("cast", "transfer_dtype")],
    pir=Pir(ignores="source", read=lambda draft: draft.attrs.update(in_dtype=draft.inputs["X"].dtype.value)),
    onnx=Onnx(lambda g, x, *, dtype: g.cast(x, dtype), ignores="source", exact=Exact(integers=True)),
    infer=lambda x, *, dtype: Spec(x.shape, dtype),
    aliasing=MAY_ALIAS,
    precision=MIXED,
)
def cast(x: torch.Tensor, *, dtype: DType, source: DType | None = None) -> torch.Tensor:
    """`source` is the type of `x`, which Paddle's files state as well."""
    if x.dtype is dtype.torch:
        return x
    return (x.real if x.is_complex() and not dtype.is_complex and dtype is not dtypes.bool_ else x).to(dtype.torch)


@detached_op(
    legacy="shape",
    pir=[Pir(), Pir("shape64")],
    onnx=Onnx(lambda g, x: g.cast(g.Shape(x), dtypes.int32), exact=Exact(integers=True)),
    infer=lambda input: Spec((input.ndim,), dtypes.int32),
)
def shape(input: torch.Tensor) -> torch.Tensor:
    return torch.tensor(input.shape, dtype=torch.int32, device=input.device)


@detached_op(legacy=Legacy("size", x="Input"), pir=True, infer=lambda x: Spec((), dtypes.int64))
def numel(x: torch.Tensor) -> torch.Tensor:
    return torch.tensor(x.numel(), device=x.device)


numel.onnx(lambda g, x, *, operation: g.as_declared(g.Size(x), operation))


@composite("share_data", "memcpy", "memcpy_d2h", "memcpy_h2d", "shadow_feed", "copy_to")
def _(b: Builder, x: Variable, **placement: Any) -> Variable:
    return b.call("assign", x)
