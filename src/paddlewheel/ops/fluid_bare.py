"""Ops that programs of 1.x can hold, and that no function here writes."""

from __future__ import annotations

import math

import torch
from torch.nn import functional

from paddlewheel.core import dtypes, places, randomness
from paddlewheel.core.dtypes import DType
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.arithmetic import aligned
from paddlewheel.ops.rules import same
from paddlewheel.schema import RANDOM, Legacy, Spec


@op(legacy="minus", infer=same)
def minus(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return x - y


@op(legacy="fill", infer=lambda *, shape, dtype: Spec(shape, dtype), differentiable=False)
def fill_with_values(
    *, value: tuple[float, ...], shape: tuple[int, ...], dtype: DType = dtypes.float32
) -> torch.Tensor:
    return torch.tensor(value, dtype=torch.float64).to(places.device(), dtype.torch).reshape(shape)


@op(legacy="equal_reduce", infer=lambda x, y: Spec((1,), dtypes.bool_), differentiable=False, lod=False)
def all_equal_broadcast(x: torch.Tensor, y: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    """Operands that do not broadcast are unequal."""
    x, y = aligned(x, y, axis)
    fits = all(a == b or 1 in (a, b) for a, b in zip(reversed(x.shape), reversed(y.shape), strict=False))
    return (x == y).all().reshape(1) if fits else x.new_zeros(1, dtype=torch.bool)


@op(legacy="seed", infer=lambda: Spec((1,), dtypes.int32), effects=RANDOM, differentiable=False)
def dropout_seed(*, seed: int = 0) -> torch.Tensor:
    """What makes a recomputed dropout draw its first mask again. A `seed` of 0 is drawn anew on each run."""
    out = torch.full([1], seed, dtype=torch.int32, device=places.device())
    return out if seed else out.random_(1, 2**31 - 1, generator=randomness.generator(out.device, 0))


@op(legacy="conv_shift", infer=same)
def circular_correlation(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Each row of `x` with its own filter, which is centred and wraps around."""
    size, taps = x.shape[1], y.shape[1]
    columns = torch.arange(size, device=x.device)[:, None] + torch.arange(taps, device=x.device) - (taps - 1) // 2
    return (x[:, columns % size] * y[:, None]).sum(2)


@op(
    legacy="spp",
    infer=lambda x, *, pyramid_height: x.shaped((x.shape[0], x.shape[1] * ((4**pyramid_height - 1) // 3))),
)
def pyramid_pool(x: torch.Tensor, *, pyramid_height: int, pooling_type: str = "max") -> torch.Tensor:
    """Pool each image to 1, 2, 4, ... bins a side, and flatten them into one row."""
    if pooling_type not in ("max", "avg"):
        raise InvalidArgument(f"`pooling_type` must be 'max' or 'avg', but it is {pooling_type!r}.")
    levels = []
    for bins in (2**level for level in range(pyramid_height)):
        window = [math.ceil(size / bins) for size in x.shape[2:]]
        top, left = ((each * bins - size + 1) // 2 for each, size in zip(window, x.shape[2:], strict=True))
        margins = (left, window[1] * bins - x.shape[3] - left, top, window[0] * bins - x.shape[2] - top)
        if pooling_type == "max":
            pooled = functional.max_pool2d(functional.pad(x, margins, value=-math.inf), window)
        else:
            sums, inside = (
                functional.avg_pool2d(functional.pad(each, margins), window) for each in (x, torch.ones_like(x))
            )
            pooled = sums / inside
        levels.append(pooled.flatten(1))
    return torch.cat(levels, 1)


@op(legacy=Legacy("tdm_child", out=["Child", "LeafMask"]), differentiable=False)
def tree_children(
    x: torch.Tensor, tree_info: torch.Tensor, *, child_nums: int = 1, dtype: DType = dtypes.int32
) -> tuple[torch.Tensor, torch.Tensor]:
    """A row of `tree_info` holds a node's item (0 unless it is a leaf), layer, parent and children. Node 0 pads."""
    children = tree_info[x.long(), 3 : 3 + child_nums] * (x != 0)[..., None]
    return children.to(dtype.torch), (tree_info[children.long(), 0] != 0).to(dtype.torch)


@tree_children.infer
def _(x: Spec, tree_info: Spec, *, child_nums: int, dtype: DType) -> tuple[Spec, Spec]:
    return (Spec((*x.shape, child_nums), dtype),) * 2


@op(legacy="lookup_table_dequant", differentiable=False, lod="ids")
def quantized_lookup(w: torch.Tensor, ids: torch.Tensor, *, padding_idx: int = -1) -> torch.Tensor:
    """A row of `w` is its least and greatest value, and then four one-byte steps between them in each float."""
    rows = functional.embedding(ids.squeeze(-1), w)
    low, high, steps = rows[..., :1], rows[..., 1:2], rows[..., 2:].contiguous().view(torch.uint8)
    return (low + steps * ((high - low) / 256)).masked_fill(ids == padding_idx, 0)


@quantized_lookup.infer
def _(w: Spec, ids: Spec) -> Spec:
    return w.shaped((*ids.shape[:-1], 4 * (w.shape[1] - 2)))
