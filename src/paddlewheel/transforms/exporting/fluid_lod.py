"""Operators that need a LoD in 1.8, where ours also take counts or plain rows.

A variable that is declared without a LoD may have one when the program runs, which a rule must not lose.
"""

from __future__ import annotations

import functools
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.ir import Variable
from paddlewheel.transforms.exporting.fluid import amendment
from paddlewheel.transforms.exporting.rules import (
    add,
    cast,
    counting,
    eq,
    flat,
    number,
    ops,
    part,
    reshaped,
    size,
    unsqueezed,
)  # fmt: skip


def _offsets(counts: Variable) -> Any:
    return ops.concat([number(0, dtypes.int32), ops.cumsum(cast(flat(counts), dtypes.int32), axis=0)], axis=0)


def _counts_of(x: Variable, rois: Variable, counts: Variable | None) -> Any:
    """The regions of each image, or None if their LoD tells."""
    is_alone = counts is None and not rois.lod_level and x.spec.shape[0] == 1
    return number(size(rois, 0), dtypes.int32) if is_alone else counts


def _with_offsets(op: Any, x: Variable, rois: Variable, counts: Any, offsets: Variable | None, **attrs: Any) -> Any:
    """The counts stay, for later releases, which read only those."""
    if offsets is not None or (counts := _counts_of(x, rois, counts)) is None:
        return None
    return op(x, rois, counts, cast(_offsets(counts), dtypes.int64), **attrs)


def _with_lod_of(rois: Variable, x: Variable) -> Any:
    """`x` with the LoD of `rois`, or with none if they have none: unstacking drops it, and a sum passes it on."""
    zeros = ops.full_like(ops.sum(rois, axis=[1], keepdim=True), value=0, dtype=x.dtype)
    return add(reshaped(zeros, [0, *[1] * (x.ndim - 1)]), ops.unstack(ops.stack([x]), num=1)[0])


def _with_lod(op: Any, x: Variable, rois: Variable, *given: Any, **attrs: Any) -> Any:
    if (counts := _counts_of(x, rois, given[0] if given else None)) is None:
        return None
    found = op(x, ops.lod_reset(rois, _offsets(counts)), *given, **attrs)
    return tuple(_with_lod_of(rois, each) for each in (found if isinstance(found, tuple) else [found]))


for _op in (ops.roi_pool, ops.roi_align):
    amendment(_op)(functools.partial(_with_offsets, _op))
for _op in (ops.psroi_pool, ops.roi_perspective_transform):
    amendment(_op)(functools.partial(_with_lod, _op))


@amendment(ops.collect_fpn_proposals)
def _(rois: list[Variable], scores: list[Variable], counts: list[Variable] | None, *, post_nms_top_n: int) -> Any:
    """1.8 reads the LoD of the scores too, and gives no counts."""
    if not counts:
        return None
    offsets = list(map(_offsets, counts))
    rois, scores = (list(map(ops.lod_reset, each, offsets)) for each in (rois, scores))
    found = ops.collect_fpn_proposals(rois, scores, counts, post_nms_top_n=post_nms_top_n)[0]
    ones = ops.lod_reset(ops.full_like(part(found, 1, 0, 1), value=1), found)
    return found, flat(ops.sequence_pool(ones, pooltype="SUM"))


@amendment(ops.filter_by_instag)
def _(ins: Variable, tags: Variable, wanted: Variable, **attrs: Any) -> Any:
    """1.8 reads the first level of the tags' LoD, so one that is appended counts only if there is no other."""
    has_one_column = all(each == 1 for each in tags.spec.shape[1:])
    if tags.lod_level and has_one_column and wanted.dtype is dtypes.int64:
        return None
    tags, wanted = cast(tags, dtypes.int64), cast(wanted, dtypes.int64)
    if not tags.lod_level:
        singles = counting(add(number(size(tags, 0), dtypes.int32), 1))
        tags = ops.lod_reset(tags, cast(singles, dtypes.int32), append=True)
    if not has_one_column:  # 1.8 takes the offsets of rows for those of elements.
        hits = cast(eq(reshaped(tags, [0, -1, 1]), reshaped(wanted, [1, 1, -1])), dtypes.int64)
        tags, wanted = ops.lod_reset(unsqueezed(ops.max(hits, axis=[1, 2]), 1), tags), number(1, dtypes.int64)
    return ops.filter_by_instag(ins, tags, wanted, **attrs)


def _in_one_type(op: Any, x: Variable, row: Variable, column: Variable, *others: Variable, **attrs: Any) -> Any:
    """Only the LoD of `row` and `column` is read, but 1.8 wants one type of all inputs."""
    if x.dtype is row.dtype is column.dtype:
        return None
    return op(x, cast(row, x.dtype), cast(column, x.dtype), *others, **attrs)


for _op in (ops.var_conv_2d, ops.sequence_topk_avg_pooling):
    amendment(_op)(functools.partial(_in_one_type, _op))
