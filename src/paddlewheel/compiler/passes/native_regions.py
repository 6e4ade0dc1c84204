"""For models whose weights never change: each run of nodes that our own kernels cover becomes one call.

Elementwise nodes join into formulas, and a formula that follows a layer runs on that layer's blocks.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from paddlewheel.compiler.graph import Graph, Node, Value, make
from paddlewheel.compiler.passes.inference_folding import affine, constant
from paddlewheel.compiler.passes.native_layers import LAYERS
from paddlewheel.compiler.region import Layer, Operand, Region, Step, native_region
from paddlewheel.compiler.rewriting import graph_pass
from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ir.binding import only_named
from paddlewheel.native import elementwise, team
from paddlewheel.native.elementwise import Formula, Term
from paddlewheel.native.language import Vector, fma
from paddlewheel.ops.linalg.matmul import fc
from paddlewheel.ops.math.reduction import mean
from paddlewheel.ops.nn.activation import softmax
from paddlewheel.ops.shape.joining import concat

_MOST_TERMS = (elementwise.MOST_OPERANDS - 2) // 2  # Each brings at most two more.
_LEAST_WEIGHTS = 1 << 12
_LEAST_ELEMENTS = 1 << 14  # Alone, a formula on fewer is not worth compiling.


class _Elementwise(NamedTuple):
    function: Callable[..., Vector]
    operands: list[Operand]
    attrs: dict[str, Any]


def _is_float32(value: Value) -> bool:
    if (fixed := constant(value)) is not None:
        return fixed.dtype is torch.float32 and fixed.is_cpu and fixed.numel() > 0
    spec = value.spec
    is_dense = spec is not None and spec.kind is dtypes.Kind.LOD_TENSOR and not value.is_constant
    return is_dense and spec is not None and spec.dtype is dtypes.float32 and spec.numel != 0


def _shape(value: Value) -> tuple[int, ...]:
    return value.spec.shape if value.spec is not None else tuple(value.constant.shape)


def _as_elementwise(node: Node) -> _Elementwise | None:
    operands = [Operand(value) for value in node.operands()]
    if node.op is affine:
        terms = {name: each for name in ("factor", "shift") if (each := node.attrs[name]) is not None}
        function = fma if len(terms) == 2 else Vector.__mul__ if "factor" in terms else Vector.__add__
        return _Elementwise(function, [*operands, *(Operand(Value(constant=each)) for each in terms.values())], {})
    if node.op.formula is None:
        return None
    ranks, axis = [len(_shape(each.value)) for each in operands], node.attrs.get("axis", -1)
    if axis != -1 and min(ranks) != max(ranks):
        if not 0 <= axis <= max(ranks) - min(ranks):
            return None
        shorter = ranks.index(min(ranks))
        operands[shorter] = operands[shorter]._replace(ones=max(ranks) - min(ranks) - axis)
    return _Elementwise(node.op.formula, operands, only_named(node.op.formula, node.attrs))


def _grow(graph: Graph, last: Node, terms: dict[Node, _Elementwise], layers: dict[Node, Layer]) -> Step:
    """The step that ends in `last`, with all that only it reads and that has its shape. Those leave the tables."""
    members = {last: terms.pop(last)}

    def private_sources() -> list[Node]:
        reads = collections.Counter(each.value for term in members.values() for each in term.operands if not each.ones)
        alike = (value for value, count in reads.items() if count == graph.uses[value])
        return [value.producer for value in alike if value.producer and _shape(value) == _shape(last.out)]

    while len(members) < _MOST_TERMS and (found := [node for node in private_sources() if node in terms]):
        members[found[0]] = terms.pop(found[0])
    leading = [node for node in private_sources() if node in layers and layers[node].has_epilogue]
    source = max(leading, key=lambda node: node.order, default=None)
    nodes = list(members)[::-1]  # Each was added after all of its readers.
    made = [Operand(node.out) for node in nodes]
    first = [Operand(source.out)] if source else []
    others = dict.fromkeys(each for node in nodes for each in members[node].operands if each not in (*first, *made))
    numbers = {each: number for number, each in enumerate((*first, *others, *made))}
    formula = Formula(
        tuple(
            Term(function, tuple(numbers[each] for each in operands), tuple(attrs.items()))
            for function, operands, attrs in map(members.__getitem__, nodes)
        )
    )
    return Step([source, *nodes] if source else nodes, layers.pop(source) if source else None, formula, list(others))


def _steps(graph: Graph, nodes: Sequence[Node]) -> dict[Node, Step]:
    """By the last node of each."""
    terms: dict[Node, _Elementwise] = {}
    layers: dict[Node, Layer] = {}
    for node in nodes:
        is_known = node.op in LAYERS or node.op.formula is not None or node.op is affine
        if not (is_known and node.has_static_attrs() and all(map(_is_float32, (*node.operands(), node.out)))):
            continue
        if node.op not in LAYERS:
            if term := _as_elementwise(node):
                terms[node] = term
            continue
        try:
            layer = LAYERS[node.op](node)
        except InvalidArgument:  # The run raises it, with the operation's place.
            continue
        if layer is not None:
            layers[node] = layer
            for weight in layer.unpack:
                if graph.uses[weight] == 1:
                    weight.constant = None  # The next weight is packed into this one's memory.
    steps = {node: _grow(graph, node, terms, layers) for node in reversed(nodes) if node in terms}
    return steps | {node: Step([node], layer) for node, layer in layers.items()}


def _is_worthwhile(steps: Sequence[Step]) -> bool:
    """PyTorch runs one elementwise op or one copy as fast, and any number of them on a few elements."""
    nodes = [node for step in steps for node in step.nodes]
    if any(step.layer and step.nodes[0].op is not concat for step in steps):
        return True
    return len(nodes) > 1 and any(not 0 <= node.out.spec.numel < _LEAST_ELEMENTS for node in nodes if node.out.spec)


def _replace(graph: Graph, steps: Sequence[Step]) -> None:
    nodes = [node for step in steps for node in step.nodes]
    inside, made = collections.Counter(each for node in nodes for each in node.operands()), {node.out for node in nodes}
    reads = dict.fromkeys(value for step in steps for value in step.reads())
    inputs = [value for value in reads if value not in made and not value.is_constant]
    outputs = [node.out for node in nodes if graph.uses[node.out] > inside[node.out]]
    region = Region(steps, inputs, outputs)
    graph.replace(nodes, [make(native_region, nodes[-1], inputs, results=[outputs], region=region)])


def _is_tiny(nodes: Sequence[Node]) -> bool:
    """Whether its only layers are a few small dense ones, which never repay loading LLVM."""
    layers = [node for node in nodes if node.op in LAYERS and node.op not in (concat, softmax, mean)]
    weights = [constant(node.args["weight"]) if node.op is fc else None for node in layers]
    return bool(weights) and sum(_LEAST_WEIGHTS if each is None else each.numel() for each in weights) < _LEAST_WEIGHTS


@graph_pass
def native_regions(graph: Graph) -> None:
    nodes = graph.schedule()
    if graph.differentiable or places.device().type != "cpu" or _is_tiny(nodes) or not team.available():
        return
    steps = _steps(graph, nodes)
    covered = {node for step in steps.values() for node in step.nodes}
    runs: list[list[Step]] = [[]]
    pending: set[Value] = set()  # What the latest run makes. A node that reads none of it can go first.
    for node in nodes:
        if node in steps:
            runs[-1].append(steps[node])
            pending.add(node.out)
        elif node not in covered and not pending.isdisjoint(node.operands()):
            runs.append([])
            pending = set()
    for run in filter(_is_worthwhile, runs):
        _replace(graph, run)
