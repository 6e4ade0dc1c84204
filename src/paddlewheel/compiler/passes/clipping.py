"""Clipping by the joint norm inside the update, which spares a pass over all gradients."""

from __future__ import annotations

import math
from typing import Any

import torch

from paddlewheel.compiler.graph import Graph, Node, make
from paddlewheel.compiler.rewriting import rewrite
from paddlewheel.ops.optimizers import adam, sgd
from paddlewheel.ops.optimizers.common import Scaled, Tensors
from paddlewheel.ops.optimizers.gradients import limit_joint_norm
from paddlewheel.schema import VIEW, Op


def _limited(grad: Tensors, squares: torch.Tensor, *, max_norm: float) -> Any:
    if not squares.is_cpu or any(each.is_sparse for each in grad) or not (total := squares.item()) > max_norm**2:
        return limit_joint_norm.kernel(grad, squares, max_norm=max_norm)
    return Scaled(grad, max_norm / math.sqrt(total))


limited = Op(_limited, name="limited", aliasing=VIEW)


@rewrite(sgd.sgd_, sgd.momentum_, adam.adam_, adam.adamw_)
def clip_in_update(graph: Graph, node: Node) -> None:
    grads = node.args["grad"]
    limit = graph.sole_source(grads[0], limit_joint_norm) if isinstance(grads, list) and grads else None
    if limit is None or node.attrs.get("sparse_rows"):
        return
    if all(graph.sole_source(each, limit_joint_norm) is limit for each in grads):
        limit.settle()
        sources = dict(zip(limit.results[0], limit.args["grad"], strict=True))
        given = [sources[each] for each in grads]
        node.args["grad"] = make(limited, node, given, limit.args["squares"], **limit.attrs).adopt().out
