"""The 1.x ops that match pairs of texts. Each pair has a stack of matrices of its own size, as one column."""

from __future__ import annotations

import torch
from torch.nn import functional

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.schema import UNKNOWN, Legacy, Spec
from paddlewheel.values.nested import Ragged, lengths_of, offsets_of


@op(
    legacy=Legacy("match_matrix_tensor", out=["Out", "Tmp"]),
    infer=lambda x, y, w: (x.shaped((UNKNOWN, 1)), Spec((UNKNOWN, 1), x.dtype, 0)),
    lod="x",
)
def match_matrix_tensor(x: Ragged, y: Ragged, w: torch.Tensor, *, dim_t: int = 1) -> tuple[Ragged, torch.Tensor]:
    if not x.lod or not y.lod or len(x.lod[0]) != len(y.lod[0]):
        raise InvalidArgument("Both inputs need a LoD, with as many sequences in one as in the other.")
    projected = torch.einsum("nh,htk->ntk", x.data, w)
    pairs = zip(projected.split(lengths_of(x.lod[0])), y.data.split(lengths_of(y.lod[0])), strict=True)
    scores = [torch.einsum("ntk,mk->tnm", left, right).reshape(-1, 1) for left, right in pairs]
    return Ragged(torch.cat(scores), (offsets_of(map(len, scores)),)), projected.reshape(-1, 1)


def _stacks(x: Ragged, row: Ragged, col: Ragged, channels: int) -> list[torch.Tensor]:
    """Each pair's matrices. The lengths of its sequences in `row` and `col` are their height and width."""
    if not row.lod or not col.lod or len(row.lod[0]) != len(col.lod[0]):
        raise InvalidArgument("`row` and `col` each need a LoD, with as many sequences in one as in the other.")
    shapes = [(channels, *sides) for sides in zip(lengths_of(row.lod[0]), lengths_of(col.lod[0]), strict=True)]
    counts = [channels * height * width for _, height, width in shapes]
    if sum(counts) != x.data.numel():
        raise InvalidArgument(f"Matrices of the shapes {shapes} need {sum(counts)} values, but got {x.data.numel()}.")
    return [part.reshape(shape) for part, shape in zip(x.data.reshape(-1).split(counts), shapes, strict=True)]


@op(
    legacy=Legacy(
        "var_conv_2d",
        unused=["Col"],
        input_channel="InputChannel",
        output_channel="OutputChannel",
        kernel_h="KernelH",
        kernel_w="KernelW",
        stride_h="StrideH",
        stride_w="StrideW",
        row="ROW",
        col="COLUMN",
    ),
    infer=lambda x, row, col, w: x.shaped((UNKNOWN, 1)),
    lod="x",
)
def var_conv_2d(
    x: Ragged,
    row: Ragged,
    col: Ragged,
    w: torch.Tensor,
    *,
    input_channel: int = 1,
    output_channel: int = 1,
    kernel_h: int = 1,
    kernel_w: int = 1,
    stride_h: int = 1,
    stride_w: int = 1,
) -> Ragged:
    filters = w.reshape(output_channel, input_channel, kernel_h, kernel_w)
    padding = [kernel_w // 2, (kernel_w - 1) // 2, kernel_h // 2, (kernel_h - 1) // 2]
    results = [
        functional.conv2d(functional.pad(each, padding), filters, None, (stride_h, stride_w)) if each.numel() else each
        for each in _stacks(x, row, col, input_channel)
    ]
    results = [each.reshape(-1, 1) for each in results]
    return Ragged(torch.cat(results), (offsets_of(map(len, results)),))


@op(
    legacy=Legacy("sequence_topk_avg_pooling", unused=["pos"], row="ROW", col="COLUMN"),
    infer=lambda x, row, col, *, topks, channel_num: x.shaped((row.shape[0], channel_num * len(topks))),
    lod="row",
)
def sequence_topk_avg_pooling(
    x: Ragged, row: Ragged, col: Ragged, *, topks: tuple[int, ...], channel_num: int
) -> Ragged:
    """A row with fewer than `k` values counts as filled up with zeros."""
    results = []
    for each in _stacks(x, row, col, channel_num):
        largest = each.topk(min(max(topks), each.shape[2])).values
        means = torch.stack([largest[..., :k].sum(2) / k for k in topks], 2)
        results.append(means.transpose(0, 1).flatten(1))
    return Ragged(torch.cat(results), row.lod)
