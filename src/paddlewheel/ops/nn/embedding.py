"""Looking up rows by id, and one-hot rows."""

from __future__ import annotations

from typing import Any

import torch
import torch.distributed as dist
from torch.nn import functional

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import InvalidArgument, OutOfRange, WrongType
from paddlewheel.dispatch import op
from paddlewheel.ir import Builder, Edge, Graph, Operation
from paddlewheel.ops.loss.per_row import require_classes
from paddlewheel.ops.math import summation
from paddlewheel.ops.rules import check_rank
from paddlewheel.schema import ALWAYS_FLOAT32, Dynamic, Legacy, Pir, Spec
from paddlewheel.values import gradients


def _as_ids(ids: torch.Tensor) -> torch.Tensor:
    if ids.is_floating_point():
        raise WrongType(f"Ids must be integers, but their type is {str(ids.dtype)[6:]}.")
    return ids if ids.dtype is torch.int64 else ids.long()


def _check_range(ids: torch.Tensor, count: int) -> None:
    outside = ids[(ids < 0) | (ids >= count)]
    if outside.numel():
        raise OutOfRange(f"Ids must be from 0 to {count - 1}, but one is {outside[0].item()}.")


def _rows(
    ids: torch.Tensor, w: torch.Tensor, padding_idx: int, sparse: bool, by_frequency: bool = False
) -> torch.Tensor:
    ids = _as_ids(ids)
    sparse = sparse and w.is_leaf and not by_frequency  # The ops that may have computed a table take dense gradients.
    if sparse and w.requires_grad and dist.is_available() and dist.is_initialized():
        gradients.store_densely(w)
    try:
        rows = torch.embedding(w, ids, -1, by_frequency, sparse)
    except IndexError:
        _check_range(ids, len(w))
        raise
    if rows.requires_grad and sparse and ids.numel() == 1:  # PyTorch reads a lone row with a stride of 0 as zeros.
        rows.register_hook(lambda grad: None if grad is None else grad.clone(memory_format=torch.contiguous_format))
    if rows.requires_grad and not sparse and summation.can_drift(w) and summation.has_many_repeats(ids):
        used, places = ids.unique(return_inverse=True)  # So that autograd adds the repeats up in float64.
        rows = torch.embedding(torch.embedding(w, used).double(), places, -1, by_frequency).to(w.dtype)
    return rows if padding_idx < 0 else rows.masked_fill_((ids == padding_idx).unsqueeze(-1), 0)


def _row_spec(shape: tuple[int, ...], ids: Spec, w: Spec) -> Spec:
    check_rank(w.shape, 2, "The table")
    if not ids.dtype.is_integer:
        raise WrongType(f"Ids must be integers, but their type is {ids.dtype.label}.")
    return w.shaped((*shape, w.shape[1]))


@op(
    legacy=Legacy("lookup_table_v2", named="embedding"),
    pir=Pir(lacks="scale_grad_by_freq", wide="padding_idx", is_sparse="sparse"),
    infer=lambda ids, w: _row_spec(ids.shape, ids, w),
    lod="ids",
    precision=ALWAYS_FLOAT32,
)
def embedding(
    ids: torch.Tensor,
    w: torch.Tensor,
    *,
    padding_idx: int = -1,
    is_sparse: bool = False,
    scale_grad_by_freq: bool = False,
) -> torch.Tensor:
    """The row of `padding_idx` reads as zeros. With `is_sparse`, autograd keeps only the rows of the gradient."""
    return _rows(ids, w, padding_idx, is_sparse, scale_grad_by_freq)


def _as_embedding(b: Builder, operation: Operation) -> None:
    ids = b.call("squeeze2", b.held(operation, "Ids"), axes=[-1])
    inputs = {"Ids": ids, "W": b.held(operation, "W")}
    b.spell("lookup_table_v2", inputs, operation.output_slots, operation.attributes)


@op(
    legacy=Legacy("lookup_table", named="embedding"),
    pir=_as_embedding,
    infer=lambda ids, w: _row_spec(ids.shape[:-1], ids, w),
    lod="ids",
    precision=ALWAYS_FLOAT32,
)
def lookup_table(ids: torch.Tensor, w: torch.Tensor, *, padding_idx: int = -1, is_sparse: bool = False) -> torch.Tensor:
    """The form of 1.x, whose ids have a last axis of size 1."""
    if ids.shape[-1:] != (1,):
        raise InvalidArgument(f"The last axis of the ids must have size 1, but their shape is {list(ids.shape)}.")
    return _rows(ids.squeeze(-1), w, padding_idx, is_sparse)


@lookup_table.gradient
@embedding.gradient_when(lambda attrs: not attrs["scale_grad_by_freq"])
def _(ids: torch.Tensor, w_shape: torch.Size, out_grad: torch.Tensor, *, padding_idx: int) -> tuple[None, torch.Tensor]:
    grad = summation.add_at_(out_grad.new_zeros(w_shape), 0, _as_ids(ids).reshape(-1), out_grad.reshape(-1, w_shape[1]))
    if padding_idx >= 0:
        grad[padding_idx] = 0
    return None, grad


@embedding.onnx(ignores="is_sparse scale_grad_by_freq")
@lookup_table.onnx(ignores="is_sparse scale_grad_by_freq")
def _(g: Graph, ids: Any, table: Edge, *, operation: Operation, padding_idx: int) -> Any:
    ids = g.cast(ids, dtypes.int64)
    ids = g.Squeeze(ids, g.vector([-1])) if operation.type == "lookup_table" else ids
    if padding_idx < 0:
        return g.Gather(table, ids)
    is_padding = g.Unsqueeze(g.Equal(ids, g.scalar(padding_idx)), g.vector([-1]))
    return g.Where(is_padding, g.scalar(0, table.dtype), g.Gather(table, ids))


@op(writes={"w": "WOut"})
def embedding_renorm_(ids: torch.Tensor, w: torch.Tensor, *, max_norm: float, norm_type: float) -> None:
    """Shrink the rows of these ids to at most `max_norm`."""
    _check_range(ids, len(w))
    torch.embedding_renorm_(w.detach(), _as_ids(ids).contiguous(), max_norm, norm_type)


@op(
    legacy=Legacy("one_hot_v2", depth=Dynamic("depth", tensor="depth_tensor")),
    pir=Pir(operands="x depth", lacks="dtype allow_out_of_range"),
    infer=lambda x, *, depth, dtype: Spec((*x.shape, depth), dtype),
    differentiable=False,
)
def one_hot(
    x: torch.Tensor, *, depth: int = -1, dtype: DType = dtypes.float32, allow_out_of_range: bool = False
) -> torch.Tensor:
    """A `depth` of -1 is one more than the largest id."""
    ids = _as_ids(x)
    depth = int(ids.max()) + 1 if depth == -1 else depth
    if not allow_out_of_range:
        _check_range(ids, depth)
        return ids.new_zeros((*ids.shape, depth), dtype=dtype.torch).scatter_(-1, ids.unsqueeze(-1), 1)
    return (ids.unsqueeze(-1) == torch.arange(depth, device=x.device)).to(dtype.torch)


@one_hot.onnx(dynamic="depth", ignores="allow_out_of_range")
def _(g: Graph, x: Edge, *, depth: Any, dtype: DType) -> Any:
    """An id that is out of range gives zeros. ONNX's `OneHot` would count a negative one from the end."""
    ids = g.cast(x, dtypes.int64)
    count = g.Add(g.ReduceMax(ids, keepdims=0), g.scalar(1)) if depth == -1 else g.scalar(depth)
    return g.cast(g.Equal(g.Unsqueeze(ids, g.vector([-1])), g.Range(g.scalar(0), count, g.scalar(1))), dtype)


@op(
    legacy=Legacy("one_hot", depth=Dynamic("depth", "depth_tensor")),
    infer=lambda x, *, depth, dtype: Spec((*x.shape[:-1], depth), dtype),
    differentiable=False,
)
def one_hot_column(
    x: torch.Tensor, *, depth: int = -1, dtype: DType = dtypes.float32, allow_out_of_range: bool = False
) -> torch.Tensor:
    """The last axis of `x` has the size one, and the classes replace it."""
    if x.shape[-1] != 1:
        raise InvalidArgument(f"The last size of the labels must be 1, but their shape is {list(x.shape)}.")
    if not allow_out_of_range:
        require_classes(x, depth)
    return (x == torch.arange(depth, device=x.device)).to(dtype.torch)


@op(legacy="lookup_table_dequant", pir=Pir("lookup_table_dequant", wide="padding_idx"), differentiable=False, lod="ids")
def quantized_lookup(w: torch.Tensor, ids: torch.Tensor, *, padding_idx: int = -1) -> torch.Tensor:
    """A row of `w` is its least and greatest value, and then four one-byte steps between them in each float."""
    rows = functional.embedding(ids.squeeze(-1), w)
    low, high, steps = rows[..., :1], rows[..., 1:2], rows[..., 2:].contiguous().view(torch.uint8)
    return (low + steps * ((high - low) / 256)).masked_fill(ids == padding_idx, 0)


@quantized_lookup.infer
def _(w: Spec, ids: Spec) -> Spec:
    return w.shaped((*ids.shape[:-1], 4 * (w.shape[1] - 2)))
