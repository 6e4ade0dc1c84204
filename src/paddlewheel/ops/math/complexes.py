"""Between complex numbers and their two parts."""

from __future__ import annotations

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.rules import agreed, broadcast_shapes
from paddlewheel.schema import VIEW, Spec


def _part(x: Spec) -> Spec:
    return Spec(x.shape, dtypes.FROM_TORCH[x.dtype.torch.to_real()])


def _whole(dtype: dtypes.DType) -> dtypes.DType:
    return dtypes.promote(dtype, dtypes.complex64)


@op(legacy="real", pir=True, infer=_part, aliasing=VIEW)
def real(x: torch.Tensor) -> torch.Tensor:
    return x.real


@op(legacy="imag", pir=True, infer=_part, aliasing=VIEW)
def imag(x: torch.Tensor) -> torch.Tensor:
    return x.imag.resolve_neg() if x.is_complex() else torch.zeros_like(x)


@op(
    name="complex",
    legacy="complex",
    pir=True,
    infer=lambda x, y: Spec(broadcast_shapes(x.shape, y.shape), _whole(x.dtype)),
)
def complex_(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.complex(x, y)


@op(legacy="as_complex", pir=True, aliasing=VIEW)
def as_complex(x: torch.Tensor) -> torch.Tensor:
    if x.shape[-1:] != (2,):
        raise InvalidArgument(
            f"The last axis must hold a real and an imaginary part, but the shape is {list(x.shape)}."
        )
    aligned = x.is_contiguous() and x.storage_offset() % 2 == 0
    return torch.view_as_complex(x if aligned else x.clone(memory_format=torch.contiguous_format))


@as_complex.infer
def _(x: Spec) -> Spec:
    agreed(x.shape[-1], 2, "The size of the last axis and the number of parts")
    return Spec(x.shape[:-1], _whole(x.dtype))


@op(legacy="as_real", pir=True, infer=lambda x: _part(x.shaped((*x.shape, 2))), aliasing=VIEW)
def as_real(x: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(x.resolve_conj())
