"""A dense layer and the LSTM over sequences that it feeds, as one kernel.

Rows are then put in the order of time while they are narrow, and not once they have four gates.
"""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.backend import blas
from paddlewheel.compiler import glue
from paddlewheel.compiler.graph import Graph, Node, gradient_node, make
from paddlewheel.compiler.rewriting import rewrite
from paddlewheel.ops.linalg.matmul import fc
from paddlewheel.ops.sequence import recurrent
from paddlewheel.ops.sequence.lod import levels, steps_at
from paddlewheel.schema import Op
from paddlewheel.values.nested import Ragged, as_ragged


def _projected_lstm(
    x: torch.Tensor,
    projection: torch.Tensor,
    shift: torch.Tensor | None,
    lod: Any,
    weight: torch.Tensor,
    bias: torch.Tensor,
    h0: torch.Tensor | None,
    c0: torch.Tensor | None,
    *,
    use_peepholes: bool,
    is_reverse: bool,
) -> tuple[Ragged, Ragged]:
    gates = as_ragged(fc.kernel(x, projection, shift), lod)
    return recurrent.lstm.kernel(gates, weight, bias, h0, c0, use_peepholes=use_peepholes, is_reverse=is_reverse)


projected_lstm = Op(_projected_lstm, name="projected_lstm")


@projected_lstm.saving
def _(
    x: torch.Tensor,
    projection: torch.Tensor,
    shift: torch.Tensor | None,
    lod: Any,
    weight: torch.Tensor,
    bias: torch.Tensor,
    h0: torch.Tensor | None,
    c0: torch.Tensor | None,
    *,
    use_peepholes: bool,
    is_reverse: bool,
) -> tuple[Ragged, Ragged, Any]:
    steps = steps_at(levels(as_ragged(x, lod), "input")[-1], is_reverse)
    own, peepholes = recurrent.bias_and_peepholes(bias, len(weight), use_peepholes)
    rows = steps.by_time(x)
    gates = blas.product(rows, projection, own if shift is None else own + shift)
    hidden, cells, trace = recurrent.lstm_in_time(gates, steps, lod, weight, peepholes, h0, c0)
    return hidden, cells, (trace, rows)


@projected_lstm.gradient
def _(
    projection: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor,
    saved: Any,
    out_grad: torch.Tensor,
    *,
    use_peepholes: bool,
    wanted: tuple[bool, ...],
) -> tuple[Any, Any, Any, None, Any, Any, Any, Any]:
    trace, rows = saved
    gates, *others = recurrent.lstm_gradients_in_time(weight, bias, trace, out_grad, use_peepholes, wanted[6:])
    x_grad = trace.steps.by_sequence(blas.product(gates, projection.T)) if wanted[0] else None
    shift_grad = others[1].reshape(-1)[: gates.shape[1]].clone()
    projection_grad = blas.product(rows.T, gates) if wanted[1] else None
    return x_grad, projection_grad, shift_grad, None, others[0], others[1], others[2], others[3]


@rewrite(recurrent.lstm)
def fuse_projected_lstm(graph: Graph, node: Node) -> None:
    joining = graph.sole_source(node.args["input"], glue.as_ragged)
    dense = joining and graph.sole_source(joining.args["data"], fc)
    if joining is None or dense is None or not recurrent.is_usual(node.attrs):
        return
    if dense.attrs["activation"] or dense.attrs["padding_weights"]:
        return
    x, _, shift = dense.args.values()
    if x.spec is None or x.spec.ndim != 2 or (shift is not None and (shift.spec is None or shift.spec.ndim != 1)):
        return
    if len(node.backward) != 1 or len(dense.backward) != 1 or node.backward[0].backward or dense.backward[0].backward:
        return
    (later,), (earlier,) = node.backward, dense.backward
    passed, *grads = later.results[0]
    if earlier.args["seeds"] != [passed] or graph.uses[passed] != 1:
        return
    args = *dense.args.values(), joining.args["lod"], *list(node.args.values())[1:]
    settings = {name: node.attrs[name] for name in projected_lstm.attributes}
    fused = make(projected_lstm, node, *args, results=node.results, **settings).adopt()
    fused.backward = [gradient_node(fused, later.args["seeds"], [*earlier.results[0], None, *grads], later.order)]
