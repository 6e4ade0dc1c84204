"""Running sums, products and extremes along an axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.dispatch import CallableOp, op
from paddlewheel.ir import Edge, Graph
from paddlewheel.ops.rules import as_axis, same
from paddlewheel.schema import FLOAT32, Legacy, Pir, Spec

Scan = Callable[[torch.Tensor, int], torch.Tensor]


def _scanned(scan: Scan, start: float, x: torch.Tensor, axis: int, exclusive: bool, reverse: bool) -> torch.Tensor:
    out = scan(x.flip(axis) if reverse else x, axis)
    if exclusive and not x.ndim:
        return torch.full_like(x, start)
    if exclusive and x.shape[axis]:
        out = torch.cat([torch.full_like(out.narrow(axis, 0, 1), start), out.narrow(axis, 0, x.shape[axis] - 1)], axis)
    return out.flip(axis) if reverse else out


def _summing(scan: Scan, start: float, name: str, **settings: Any) -> CallableOp:
    def kernel(
        x: torch.Tensor, *, axis: int = -1, flatten: bool = False, exclusive: bool = False, reverse: bool = False
    ) -> torch.Tensor:
        return _scanned(scan, start, x.reshape(-1) if flatten else x, 0 if flatten else axis, exclusive, reverse)

    rule = lambda x, *, flatten: x.shaped((x.numel,) if flatten else x.shape)  # noqa: E731
    return op(name=name, legacy=name, infer=rule, **settings)(kernel)


cumsum = _summing(
    lambda x, axis: torch.cumsum(x, axis, dtype=x.dtype), 0, "cumsum", pir=Pir(operands="x axis"), precision=FLOAT32
)


@cumsum.onnx
def _(g: Graph, x: Edge, *, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Any:
    source = g.reshaped(x, [-1]) if flatten else x
    return g.CumSum(source, g.scalar(0 if flatten else axis), exclusive=int(exclusive), reverse=int(reverse))


logcumsumexp = _summing(torch.logcumsumexp, -torch.inf, "logcumsumexp", pir=True)


def _along(x: Spec, *, dim: int) -> Spec:
    as_axis(dim, x.ndim)
    return same(x)


@op(legacy=Legacy("cumprod", later="exclusive reverse"), pir=True, infer=_along, precision=FLOAT32)
def cumprod(x: torch.Tensor, *, dim: int = -1, exclusive: bool = False, reverse: bool = False) -> torch.Tensor:
    return _scanned(lambda x, axis: torch.cumprod(x, axis, dtype=x.dtype), 1, x, dim, exclusive, reverse)


def _extreme(scan: Callable[..., tuple[torch.Tensor, torch.Tensor]], name: str) -> CallableOp:
    def kernel(x: torch.Tensor, *, axis: int = -1, dtype: DType = dtypes.int64) -> tuple[torch.Tensor, torch.Tensor]:
        values, indices = scan(x, axis)
        return values, indices.to(dtype.torch)

    spelling = Legacy(name, x="x", out=("out", "indices"))
    return op(name=name, legacy=spelling, pir=True, infer=lambda x, *, dtype: (same(x), Spec(x.shape, dtype)))(kernel)


cummax, cummin = _extreme(torch.cummax, "cummax"), _extreme(torch.cummin, "cummin")
