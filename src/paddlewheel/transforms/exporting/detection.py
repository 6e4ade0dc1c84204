"""Detection operators that need a LoD in Paddle, leave a result out, or count otherwise."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.ir import Variable
from paddlewheel.transforms.exporting.rules import (
    add,
    cast,
    counting,
    div,
    least,
    lt,
    mul,
    ne,
    number,
    ops,
    part,
    reshaped,
    rule,
    size,
    sizes,
    sub,
    unsqueezed,
)  # fmt: skip
from paddlewheel.transforms.exporting.sequences import as_one_sequence, is_dense
from paddlewheel.transforms.exporting.targets import ANY, FLUID, LATER, MODERN


@rule(ops.box_clip, always=ANY)
def _(boxes: Variable, im_info: Variable) -> Any:
    """Without a LoD, the first axis is that of the images."""
    if not is_dense(boxes):
        return None
    info = reshaped(im_info, [-1, 1, 3])
    height, width = (ops.floor(add(div(part(info, 2, at, at + 1), part(info, 2, 2, 3)), 0.5)) for at in (0, 1))
    limits = cast(sub(ops.concat([width, height] * 2, axis=2), 1), boxes.dtype)
    return reshaped(ops.relu(least(reshaped(boxes, [size(boxes, 0), -1, 4]), limits)), sizes(boxes))


@rule(ops.deformable_psroi_pooling, always=FLUID | MODERN)
def _(x: Variable, rois: Variable, trans: Variable, **attrs: Any) -> Any:
    return ops.deformable_psroi_pooling(x, as_one_sequence(rois), trans, **attrs) if is_dense(rois) else None


@rule(ops.distribute_fpn_proposals, always=FLUID)
def _(rois: Variable, counts: Variable | None, **attrs: Any) -> Any:
    if counts is not None or not is_dense(rois):
        return None
    return ops.distribute_fpn_proposals(as_one_sequence(rois), None, **attrs)


@rule(ops.distribute_fpn_proposals, always=LATER)
def _(rois: Variable, counts: Variable | None, **attrs: Any) -> Any:
    if counts is not None or not is_dense(rois):
        return None
    return ops.distribute_fpn_proposals(rois, number(size(rois, 0), dtypes.int32), **attrs)


@rule(ops.generate_proposals, always=LATER)
def _(*inputs: Variable, **attrs: Any) -> Any:
    """Only 1.8 gives the end of each image's proposals."""
    if not attrs["scaled"]:
        return None
    rois, chances, counts, _ = ops.generate_proposals(*inputs, **attrs)
    return rois, chances, counts, ops.cumsum(cast(counts, dtypes.int64), axis=0)


@rule(ops.mine_hard_examples, always=FLUID | MODERN)
def _(cls_loss: Variable, loc_loss: Variable | None, matches: Variable, distances: Variable, **attrs: Any) -> Any:
    if matches.dtype is dtypes.int32:
        return None
    return ops.mine_hard_examples(cls_loss, loc_loss, cast(matches, dtypes.int32), distances, **attrs)


@rule(ops.detection_map, always=FLUID | MODERN)
def _(*inputs: Any, background_label: int, **attrs: Any) -> Any:
    """Paddle leaves out the classes whose number of objects equals `background_label`, and not that class.

    So one operation gathers the state. Another adds nothing to it, and averages with -1 for the numbers to leave out.
    """

    def row(*values: float) -> Any:
        table = ops.assign_value(values=np.array([values], "float32"), shape=[1, len(values)], dtype=dtypes.float32)
        return ops.lod_reset(cast(table, inputs[0].dtype), None, target_lod=[0, 1])

    classes = attrs["class_num"]
    _, counts, right, wrong = ops.detection_map(*inputs, background_label=-1, **attrs)
    kept = ops.logical_and(lt(0, counts), unsqueezed(ne(counting(classes), background_label), 1))
    marked = sub(mul(add(counts, 1), cast(kept, counts.dtype)), 1)
    nothing, settings = row(classes, 1, 0, 0, 1, 1), {**attrs, "evaluate_difficult": False, "background_label": -1}
    mean = ops.detection_map(nothing, nothing, number(1, dtypes.int32), marked, right, wrong, **settings)[0]
    return mean, counts, right, wrong
