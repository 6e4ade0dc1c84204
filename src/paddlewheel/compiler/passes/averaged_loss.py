"""A classifier's usual loss as one kernel. In a small network its ten separate ones take a tenth of the step."""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.backend import kernels
from paddlewheel.compiler.graph import Graph, Node, Value, make
from paddlewheel.compiler.rewriting import rewrite
from paddlewheel.core import dtypes
from paddlewheel.ops.creation import copies
from paddlewheel.ops.loss.cross_entropy import softmax_then_cross_entropy, softmax_with_cross_entropy
from paddlewheel.ops.math import arithmetic, elementwise, reduction, summation, unary
from paddlewheel.ops.nn.activation import logs_of_shares
from paddlewheel.ops.shape import layout
from paddlewheel.schema import Op

_MEAN, _SUM = 1, 2  # As PyTorch numbers its reductions.


def _traced(
    logits: torch.Tensor, label: torch.Tensor, *, ignore_index: int, of_all: bool, with_softmax: bool, floored: bool
) -> tuple[torch.Tensor, torch.Tensor | None, Any]:
    logs, label = (logs_of_shares if floored else summation.log_softmax)(logits, 1), label.reshape(-1)
    total, count = kernels.nll_loss_forward(logs, label, None, _SUM, ignore_index)
    count = torch.full_like(count, len(label)) if of_all else count.clamp_min(1)
    return total / count, logs.exp() if with_softmax else None, (logs, label, count)


def _averaged_loss(
    logits: torch.Tensor, label: torch.Tensor, *, ignore_index: int, of_all: bool, with_softmax: bool, floored: bool
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """With `of_all`, rows whose label is ignored count in the average too. `floored` is as in `softmax`."""
    found = _traced(logits, label, ignore_index=ignore_index, of_all=of_all, with_softmax=with_softmax, floored=floored)
    return found[:2]


averaged_loss = Op(_averaged_loss, name="averaged_loss")
averaged_loss.saving(_traced)


@averaged_loss.gradient
def _(saved: Any, out_grad: torch.Tensor, *, ignore_index: int) -> torch.Tensor:
    logs, label, count = saved
    picked = kernels.nll_loss_backward(out_grad, logs, label, None, _MEAN, ignore_index, count)
    return kernels.log_softmax_backward(picked, logs, 1, logs.dtype)


def _is_total(node: Node | None) -> bool:
    return node is not None and not (node.attrs.get("axis") or node.attrs.get("keepdim") or node.attrs.get("dtype"))


def _counts_labels(count: Value, label: Value, ignored: int, dtype: dtypes.DType) -> bool:
    """Whether it is `max(sum(label != ignored), 1)`, in this type."""
    nodes: list[Node] = []
    for op in (unary.clip, reduction.sum, copies.cast, elementwise.not_equal):
        if (node := count.produced_by(op)) is None or not node.has_static_attrs():
            return False
        nodes.append(node)
        count = node.args["x"]
    clip, total, cast, comparison = nodes
    other = comparison.args["y"].constant
    widening = label.produced_by(layout.unsqueeze)
    same = count is label or (widening is not None and count is widening.args["x"])
    compares = same and isinstance(other, torch.Tensor) and other.tolist() in (ignored, [ignored])
    unbounded = clip.attrs["max"] is None or clip.attrs["max"] > 1e30
    return compares and cast.attrs["dtype"] is dtype and _is_total(total) and clip.attrs["min"] == 1 and unbounded


@rewrite(reduction.mean_all, reduction.mean, arithmetic.divide)
def fuse_averaged_loss(graph: Graph, node: Node) -> None:
    of_all = node.op is not arithmetic.divide
    total = node if of_all else graph.sole_source(node.args["x"], reduction.sum)
    if total is None or not _is_total(total):
        return
    losses = graph.sole_source(total.args["x"], softmax_with_cross_entropy, softmax_then_cross_entropy)
    if losses is None or losses.out is not total.args["x"] or losses.attrs.get("soft_label"):
        return
    (logits, label), ignored = losses.args.values(), losses.attrs["ignore_index"]
    if logits.spec is None or label.spec is None or (logits.spec.ndim, label.spec.dtype) != (2, dtypes.int64):
        return
    if logits.spec.dtype not in (dtypes.float32, dtypes.float64) or losses.attrs["axis"] not in (1, -1):
        return
    floored = losses.op is softmax_then_cross_entropy
    if not (floored or losses.attrs["use_softmax"]):
        return
    if of_all or _counts_labels(node.args["y"], label, ignored, logits.spec.dtype):
        softmax = losses.results[1] if graph.uses[losses.results[1]] else None
        settings = {"ignore_index": ignored, "of_all": of_all, "with_softmax": softmax is not None, "floored": floored}
        fused = make(averaged_loss, losses, logits, label, results=[node.out, softmax], **settings)
        graph.replace([losses, node] if of_all else [losses, total, node], [fused])
