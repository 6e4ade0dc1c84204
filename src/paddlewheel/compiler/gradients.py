"""Turning gradient nodes into kernel calls: an op's explicit rule where it has one, and a tape otherwise."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from paddlewheel.compiler import glue
from paddlewheel.compiler.graph import Graph, Node, Value, make
from paddlewheel.core.dtypes import Kind
from paddlewheel.ir.binding import flatten, map_operand, only_named
from paddlewheel.schema import VIEW, Op


def expand(graph: Graph) -> None:
    for node in graph.schedule():
        if node.forward is None and node.backward:
            for gradient in _descendants(node):
                if not gradient.backward:
                    gradient.results = [[grad if graph.uses[grad] else None for grad in gradient.results[0]]]
            if not graph.differentiable and _rule_covers(node):
                _apply_rule(node)
            else:
                _tape(graph, node)


def _descendants(node: Node) -> Iterator[Node]:
    for gradient in node.backward:
        yield gradient
        yield from _descendants(gradient)


@functools.cache
def _as_op(function: Any, name: str) -> Op:
    return Op(function, name=name, aliasing=VIEW)  # A rule may hand back the very gradient that it was given.


def _by_input(node: Node, flat: list[Any]) -> list[Any]:
    items = iter(flat)
    return [[next(items) for _ in arg] if isinstance(arg, list) else next(items) for arg in node.args.values()]


def _rule_covers(node: Node) -> bool:
    op = node.op
    if op.gradient_rule is None:
        return False
    rule = _as_op(op.gradient_rule, op.name + "_grad")
    for name, arg in node.args.items():
        arrays = (each.spec and each.spec.kind is Kind.LOD_TENSOR_ARRAY for each in filter(None, flatten([arg])))
        if any(arrays) and any(port.name == f"{name}_shape" for port in rule.inputs):
            return False
    # Rules are written for real operands of one type. Autograd conjugates and casts where others need it.
    types = {value.spec.dtype for value in filter(None, node.inputs()) if value.spec and value.spec.dtype.is_inexact}
    if len(types) > 1 or any(dtype.is_complex for dtype in types):
        return False
    if op.gradient_applies is not None and not (node.has_static_attrs() and op.gradient_applies(node.attrs)):
        return False
    count = len(list(flatten(node.results[:1])))
    for gradient in node.backward:
        seeds, beyond = gradient.args["seeds"], flatten(_by_input(node, gradient.results[0])[len(rule.results) :])
        is_seeded = any(seed is not None and seed.constant is not None for seed in seeds[:count])
        if gradient.backward or not is_seeded or any(seeds[count:]) or any(beyond):
            return False
    return True


def _apply_rule(node: Node) -> None:
    op = node.op
    rule = _as_op(op.gradient_rule, op.name + "_grad")
    known = {**node.args, "out": node.results[0]}
    if op.saving_kernel is not None:
        saving = Op(op.saving_kernel, name=op.name, aliasing=op.aliasing, effects=op.effects)
        known["saved"] = Value(producer=node)
        node.op, node.results = saving, [*node.results, known["saved"]]
    for port in rule.inputs:
        if port.name not in known and port.name != "out_grad":
            source = known[port.name.removesuffix("_shape")]
            known[port.name] = map_operand(lambda each: make(glue.shape_of, node, each).adopt().out, source)
    for gradient in node.backward:
        grads = _by_input(node, gradient.results[0])
        wanted = tuple(any(flatten([grad])) for grad in grads)
        first, seeds = node.results[0], gradient.args["seeds"]
        known["out_grad"] = seeds[: len(first)] if isinstance(first, list) else seeds[0]
        args = [known[port.name] for port in rule.inputs]
        attrs = only_named(rule.kernel, {**node.attrs, "wanted": wanted})
        results = [grad if want else None for grad, want in zip(grads, wanted, strict=True)][: len(rule.results)]
        call = make(rule, gradient, *args, results=results, **attrs).adopt()
        call.views = gradient.args["seeds"]
        if "saved" in known:
            read = (arg for name, arg in node.args.items() if name not in node.written)
            call.keeps = list(filter(None, flatten(read)))


def _wanted(node: Node) -> set[int]:
    """The positions among the node's inputs for which a gradient of any order is taken."""
    return {i for gradient in _descendants(node) for i, grad in enumerate(gradient.results[0]) if grad is not None}


def _tracked(node: Node, values: list[Any], first: int) -> list[Any]:
    wanted = _wanted(node)
    return [
        make(glue.track, node, value).adopt().out if value is not None and position in wanted else value
        for position, value in enumerate(values, first)
    ]


def _taped_results(graph: Graph, node: Node, results: list[Any]) -> list[Any]:
    """Stand-ins for `results` that carry the tape. The originals become their detached forms."""
    if graph.differentiable:
        return results

    def stand_in(value: Value) -> Value:
        taped = Value(value.spec, value.name)
        make(glue.detach, node, taped, results=[value]).adopt()
        return taped

    return [map_operand(stand_in, result) for result in results]


def _tape(graph: Graph, node: Node) -> None:
    leaves = _tracked(node, node.inputs(), 0)
    node.args = dict(zip(node.args, _by_input(node, leaves), strict=True))
    node.results = _taped_results(graph, node, node.results)
    _replay(graph, node, list(flatten(node.adopt().results)), leaves)


def _replay(graph: Graph, node: Node, results: list[Any], leaves: list[Any]) -> None:
    for gradient in node.backward:
        seeds = _tracked(gradient, gradient.args["seeds"], len(leaves))
        (grads,) = _taped_results(graph, gradient, gradient.results) if gradient.backward else gradient.results
        wanted = tuple(grad is not None for grad in grads)
        again = graph.differentiable or bool(gradient.backward)
        call = make(glue.replay, gradient, results, leaves, seeds, results=[grads], wanted=wanted, again=again)
        call.adopt().views = seeds
        _replay(graph, gradient, grads, [*leaves, *seeds])
