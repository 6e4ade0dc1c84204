"""Comparing and encoding features."""

from __future__ import annotations

import itertools

import torch

from paddlewheel.dispatch import op
from paddlewheel.ops.loss.per_row import per_row
from paddlewheel.ops.math import summation
from paddlewheel.ops.rules import same, sum_to
from paddlewheel.schema import MAY_ALIAS, Legacy
from paddlewheel.values.nested import Ragged


@op(legacy=Legacy("cos_sim", out=["Out", "XNorm", "YNorm"]), infer=lambda x, y: (per_row(x), per_row(x), per_row(y)))
def cos_sim(x: torch.Tensor, y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    x, y = x.flatten(1), y.flatten(1)
    x_norm, y_norm = (summation.norm(each, 2, (1,), True) for each in (x, y))
    return (x * y).sum(1, keepdim=True) / (x_norm * y_norm), x_norm, y_norm


@cos_sim.gradient
def _(x: torch.Tensor, y: torch.Tensor, out: torch.Tensor, out_grad: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    def of(own: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
        rows, others = own.flatten(1), other.flatten(1)
        length, other_length = (summation.norm(each, 2, (1,), True) for each in (rows, others))
        return sum_to((others / other_length - rows / length * out) * (out_grad / length), rows.shape).reshape(
            own.shape
        )

    return of(x, y), of(y, x)


@op(
    legacy=Legacy("cvm", out="Y", cvm="CVM"),
    pir=True,
    infer=lambda x, cvm, *, use_cvm: x.shaped((x.shape[0], x.shape[1] - 2 * (not use_cvm))),
    aliasing=MAY_ALIAS,
)
def cvm(x: torch.Tensor, cvm: torch.Tensor, *, use_cvm: bool = True) -> torch.Tensor:
    """The first two columns count shows and clicks. They become a log count and a log rate, or are dropped."""
    if not use_cvm:
        return x[:, 2:]
    shows, clicks = x[:, :2].detach().log1p().split(1, 1)
    return torch.cat([shows, clicks - shows, x[:, 2:]], 1)


@op(legacy="add_position_encoding", pir=True, infer=same)
def add_position_encoding(x: Ragged, *, alpha: float = 1.0, beta: float = 1.0) -> torch.Tensor:
    """Sines fill the first half of the last axis and cosines the second."""
    data, half = x.data, x.data.shape[-1] // 2
    if x.lod:
        starts = torch.tensor(x.lod[-1], device=data.device)
        positions = torch.arange(len(data), device=data.device) - starts[:-1].repeat_interleave(starts.diff())
    else:
        positions = torch.arange(data.shape[1], device=data.device)
    exponents = torch.linspace(0, 1, half, dtype=torch.float64, device=data.device) if half > 1 else 1
    angles = positions.double().unsqueeze(1) / 10000**exponents
    return alpha * data + beta * torch.cat([angles.sin(), angles.cos()], 1).to(data.dtype)


@op(legacy="fsp", infer=lambda x, y: x.shaped((*x.shape[:2], y.shape[1])))
def fsp(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return x.flatten(2) @ y.flatten(2).mT / (x.shape[2] * x.shape[3])


@op(legacy="similarity_focus", infer=same, differentiable=False)
def similarity_focus(x: torch.Tensor, *, axis: int, indexes: tuple[int, ...]) -> torch.Tensor:
    """Mark, in each chosen plane, the largest element, then the largest outside its row and column, and so on."""
    planes = x.movedim(axis, 1)
    marked = torch.zeros_like(planes[:, :1])
    samples = torch.arange(len(x), device=x.device)
    for index in indexes:
        left = planes[:, index].clone()
        for _step in range(min(left.shape[1:])):
            rows, columns = torch.unravel_index(left.flatten(1).argmax(1), left.shape[1:])
            marked[samples, 0, rows, columns] = 1
            left[samples, rows] = left[samples, :, columns] = -torch.inf
    return marked.expand_as(planes).movedim(1, axis).contiguous()


@op(legacy="tree_conv", infer=lambda nodes, edges, filter: nodes.shaped((*nodes.shape[:2], *filter.shape[2:])))
def tree_conv(
    nodes_vector: torch.Tensor, edge_set: torch.Tensor, filter: torch.Tensor, *, max_depth: int = 2
) -> torch.Tensor:
    """Edges go from parent to child, and number the nodes from 1. A zero ends the list."""
    windows = nodes_vector.new_tensor(
        [_windows(edges, nodes_vector.shape[1], max_depth) for edges in edge_set.long().tolist()]
    )
    return torch.einsum("bnmw,bmf,fwok->bnok", windows, nodes_vector, filter)


def _windows(edges: list[list[int]], count: int, max_depth: int) -> list[list[list[float]]]:
    """How far each node below each root counts as left, as right and as top (Mou et al., 2016)."""
    children: dict[int, list[int]] = {}
    for parent, child in itertools.takewhile(all, edges):
        children.setdefault(parent - 1, []).append(child - 1)
    shares = [[[0.0] * 3 for _ in range(count)] for _ in range(count)]
    for root in range(min(count, sum(map(len, children.values())) + 1)):
        level = [(root, 0.5)]
        for depth in range(max_depth):
            top = 1 - depth / max_depth
            for node, position in level:
                left = (1 - top) * position
                shares[root][node] = [left, (1 - top) * (1 - left), top]
            families = [children.get(node, []) for node, _ in level]
            level = [
                (child, index / (len(family) - 1) if len(family) > 1 else 0.5)
                for family in families
                for index, child in enumerate(family)
            ]
    return shares


@op(legacy="conv_shift", infer=same)
def circular_correlation(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Each row of `x` with its own filter, which is centred and wraps around."""
    size, taps = x.shape[1], y.shape[1]
    columns = torch.arange(size, device=x.device)[:, None] + torch.arange(taps, device=x.device) - (taps - 1) // 2
    return (x[:, columns % size] * y[:, None]).sum(2)
