"""Updating the rows of an embedding table that were looked up, and sparing a large one a gradient of its own size."""

from __future__ import annotations

import torch

from paddlewheel.compiler.graph import Graph, Node, Value, make
from paddlewheel.compiler.rewriting import rewrite
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.nn import embedding
from paddlewheel.ops.optimizers import adam, adaptive, rows as rows_ops, sgd
from paddlewheel.schema import Op

_LEAST_ELEMENTS = 1 << 20  # In a smaller table, sorting the ids takes as long as a pass over all rows.


def _row_gradient(
    table: torch.Tensor, ids: list[torch.Tensor], grads: list[torch.Tensor], *, paddings: tuple[int, ...]
) -> torch.Tensor:
    parts = []
    for rows, grad, padding in zip(ids, grads, paddings, strict=True):
        rows, grad = rows.reshape(-1).long(), grad.reshape(-1, table.shape[1])
        parts.append((rows, grad) if padding < 0 else (rows[rows != padding], grad[rows != padding]))
    rows, values = map(torch.cat, zip(*parts, strict=True))
    return torch.sparse_coo_tensor(rows[None], values, table.shape, check_invariants=False)


row_gradient = Op(_row_gradient, name="row_gradient")


def _looked_up(grad: torch.Tensor, ids: list[torch.Tensor], *, paddings: tuple[int, ...]) -> torch.Tensor:
    rows = [each[each != padding].long() for each, padding in zip(ids, paddings, strict=True)]
    return rows_ops.on_rows(grad, rows)


looked_up = Op(_looked_up, name="looked_up")
_LOOKUPS = (embedding.embedding, embedding.lookup_table)


@rewrite(adam.adam_, adam.adamw_)
def name_lazy_rows(graph: Graph, node: Node) -> None:
    """Lazy Adam moves each row that was looked up, even if its gradient is zero. This step is not optional."""
    for position, table in enumerate(node.args["param"] if node.attrs["sparse_rows"] else ()):
        lookups = [each for each in graph.nodes_of(_LOOKUPS) if each.args["w"] is table and each.backward]
        if lookups:
            ids, paddings = [each.args["ids"] for each in lookups], tuple(each.attrs["padding_idx"] for each in lookups)
            grad = node.args["grad"][position]
            node.args["grad"][position] = make(looked_up, node, grad, ids, paddings=paddings).adopt().out


def _lookups(graph: Graph, grad: Value) -> list[Node] | None:
    """The gradient nodes of the lookups that `grad` is the sum of, unless anything else adds to it or needs it."""
    node = grad.producer
    if node is None or graph.uses[grad] != 1 or node.backward:
        return None
    if node.op is looked_up:
        return _lookups(graph, node.args["grad"])
    if node.op is arithmetic.add_n:
        found = [_lookups(graph, each) for each in node.args["x"]]
        return [each for group in found for each in group or ()] if all(found) else None
    lookup = node.forward
    if lookup is None or lookup.op not in _LOOKUPS:
        return None
    (seed,) = node.args["seeds"]
    plain = seed is not None and seed.constant is not None and not lookup.attrs.get("scale_grad_by_freq")
    return [node] if plain and lookup.has_static_attrs() else None


@rewrite(sgd.sgd_, adaptive.adagrad_, adam.adam_, adam.adamw_)
def update_rows_only(graph: Graph, node: Node) -> None:
    """These updates leave a row without a gradient as it is; Adam does in its lazy mode."""
    for position, (table, grad) in enumerate(zip(node.args["param"], node.args["grad"], strict=True)):
        if table.spec is None or table.spec.numel < _LEAST_ELEMENTS or not node.attrs.get("sparse_rows", True):
            continue
        gradients = _lookups(graph, grad) or []
        lookups = [each.forward for each in gradients if each.forward and each.forward.args["w"] is table]
        if gradients and len(lookups) == len(gradients):
            ids, seeds = [each.args["ids"] for each in lookups], [each.args["seeds"][0] for each in gradients]
            paddings = tuple(each.attrs["padding_idx"] for each in lookups)
            node.args["grad"][position] = (
                make(row_gradient, gradients[-1], table, ids, seeds, paddings=paddings).adopt().out
            )
