"""The gradient of a `recurrent` loop without a tape: its body is compiled as a step forward and a step back.

What is the same in every step is computed once, before the loop. The weight of a dense layer gets its gradient from
one product over all steps.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from paddlewheel.compiler import cutting, glue, gradients
from paddlewheel.compiler.graph import Graph, Node, Value, gradient_node, make
from paddlewheel.compiler.passes import native_forms
from paddlewheel.compiler.passes.native_training import suits_panels, train_on_own_kernels
from paddlewheel.core import dtypes
from paddlewheel.ir.binding import flatten, map_operand
from paddlewheel.ops.linalg.matmul import fc
from paddlewheel.ops.math.arithmetic import add_n
from paddlewheel.ops.sequence import loops
from paddlewheel.schema import IO, RANDOM, VIEW, Op

Function = Callable[..., tuple[Any, ...]]
Finish = Callable[[Graph, Collection[Value]], Function]


Panels = dict[Value, tuple[Value, Value]]  # For a weight, the inputs that hold its panels and those of its transpose.
_dense_rule: Any = fc.gradient_rule


class _Dense(NamedTuple):
    """A layer of the body, by the positions of its weight and bias among the body's inputs."""

    weight: int
    bias: int | None
    row_axes: int


class _Halves(NamedTuple):
    """`forward` returns the outputs and then what `backward` needs.

    `backward` takes that in a list, and a seed for each of the `seeded` outputs. It returns a gradient for each of the
    `reached` inputs, and then the input and the seed of each of the `layers`.
    """

    forward: Function
    backward: Function
    outputs: int
    seeded: list[int]
    reached: list[int]
    layers: list[_Dense]


def _carries_gradient(value: Value) -> bool:
    return value.spec is None or value.spec.dtype.is_inexact


def _active(nodes: Sequence[Node], sources: Collection[Value]) -> set[Value]:
    active = set(sources)
    for node in nodes:
        if node.op.differentiable and node.op not in (glue.detach, glue.attribute) and active & set(node.inputs()):
            active.update(filter(_carries_gradient, node.products()))
    return active


def _is_dense(node: Node) -> bool:
    if node.op is not fc or not node.has_static_attrs():
        return False
    return bool(node.attrs["row_axes"]) and not (node.attrs["padding_weights"] or node.attrs["activation"])


def _halve(
    graph: Graph,
    wanted: Collection[Value],
    seeded: Collection[int],
    packed: Panels,
    fixed: Collection[Value],
    finish: Finish,
) -> _Halves:
    """`fixed` has the inputs that are the same in every step."""
    nodes = graph.schedule()
    active, orders = _active(nodes, wanted), itertools.count(int(max((node.order for node in nodes), default=0)) + 1)
    parts: dict[Value, list[Value]] = collections.defaultdict(list)
    seeds = {at: Value(graph.outputs[at].spec) for at in seeded if graph.outputs[at] in active}
    for at, seed in seeds.items():
        parts[graph.outputs[at]].append(seed)

    def total(value: Value | None) -> Value | None:
        if value is None or len(found := parts.get(value, [])) < 2:
            return None if value is None or not found else found[0]
        return Node(add_n, {"x": found}, {}, [Value(value.spec)], next(orders)).adopt().out

    positions: dict[Any, int] = {each: at for at, each in enumerate(graph.inputs)}
    layers, products_of = list[_Dense](), list[Any]()
    for node in reversed(nodes):
        given = list(map(total, flatten(node.results)))
        if not any(given):
            continue
        grads = [Value(each.spec) if each is not None and each in active else None for each in node.inputs()]
        x, weight, bias, *_ = (*node.inputs(), None, None)
        is_dense = _is_dense(node) and weight in fixed and (bias is None or bias in fixed)
        if is_dense and (grads[1] or grads[2]):
            layers.append(_Dense(positions[weight], positions.get(bias), node.attrs["row_axes"]))
            products_of += x, given[0]
            grads[1:] = None, None
        if is_dense and weight in packed:
            (ahead, back), shape = packed[weight], make(glue.shape_of, node, x).adopt().out
            make(
                native_forms.dense, node, x, weight, bias, ahead, results=node.results, row_axes=node.attrs["row_axes"]
            ).adopt()
            make(native_forms.dense_back, node, shape, weight, back, given[0], results=grads[:1]).adopt().order = next(
                orders
            )
        else:
            gradient_node(node, given, grads, next(orders))
        for source, grad in zip(node.inputs(), grads, strict=True):
            if source is not None and grad is not None:
                parts[source].append(grad)
    found = {at: grad for at, each in enumerate(graph.inputs) if each in wanted and (grad := total(each))}
    results = graph.outputs
    graph.outputs = [*results, *found.values(), *products_of]
    if graph.has_stretches:
        train_on_own_kernels.run(graph)
    gradients.expand(graph)
    functions = cutting.cut(graph, len(results), list(seeds.values()), finish)
    return _Halves(*functions, len(results), list(seeds), list(found), layers)


def _summed(first: torch.Tensor | None, second: torch.Tensor) -> torch.Tensor:
    return second if first is None else first + second


@dataclass(frozen=True)
class _Scan:
    """`before` takes the loop's parameters. `step` takes what that gives, a slice of each input, and the states.

    It returns its outputs, of which those in `stacked` are needed, and then the new states.
    """

    before: _Halves
    step: _Halves
    stacked: tuple[bool, ...]
    reverse: bool

    def forward(self, parameters: list[Any], inputs: list[Any], states: list[Any]) -> tuple[list[Any], Any]:
        order, prepared = slice(None, None, -1 if self.reverse else 1), self.before.forward(*parameters)
        fixed, count, found, current = prepared[: self.before.outputs], len(self.stacked), [], states
        for slices in loops.steps_of(inputs)[order]:
            found.append(results := self.step.forward(*fixed, *slices, *current))
            current = list(results[count : self.step.outputs])
        outputs = [
            torch.stack([row[at] for row in found[order]]) if want else None for at, want in enumerate(self.stacked)
        ]
        return outputs, (parameters, inputs, states, prepared, found)

    def backward(self, saved: Any, seeds: list[Any], wanted: tuple[bool, ...]) -> list[Any]:
        parameters, inputs, states, prepared, found = saved
        step, count, first_input = self.step, len(self.stacked), self.before.outputs
        first_state, order = first_input + len(inputs), slice(None, None, -1 if self.reverse else 1)
        columns = {
            at: seeds[at].reshape(len(found), *found[0][at].shape).unbind()[order]
            for at in step.seeded
            if at < count and seeds[at] is not None
        }
        grads: dict[int, Any] = {}  # By input of the step.
        slices, layers = collections.defaultdict[int, list[Any]](list), []

        def state_seed(at: int, output: torch.Tensor) -> torch.Tensor:
            grad = grads.get(at - count + first_state) if at >= count else None
            return torch.zeros_like(output) if grad is None else grad

        while found:
            row = found.pop()
            given = (columns[at][len(found)] if at in columns else state_seed(at, row[at]) for at in step.seeded)
            results = step.backward(list(row[step.outputs :]), *given)
            layers.append(results[len(step.reached) :])
            for at, grad in zip(step.reached, results, strict=False):
                if first_input <= at < first_state:
                    slices[at].append(grad)
                else:
                    grads[at] = grad if at >= first_state else _summed(grads.get(at), grad)
        for number, (weight, bias, row_axes) in enumerate(step.layers):
            x, seed = (torch.cat([row[2 * number + side] for row in layers]) for side in (0, 1))
            shape = None if bias is None else prepared[bias].shape
            made = _dense_rule(x, prepared[weight], shape, seed, row_axes=row_axes, wanted=(False, True, True))
            for position, grad in zip((weight, bias), made[1:], strict=True):
                if position is not None:
                    grads[position] = _summed(grads.get(position), grad)
        outer = self.before.backward(list(prepared[first_input:]), *(grads[at] for at in self.before.seeded))
        totals = [
            *map(dict(zip(self.before.reached, outer, strict=True)).get, range(len(parameters))),
            *(torch.stack(slices[at][::-1][order]) if at in slices else None for at in range(first_input, first_state)),
            *(grads.get(first_state + at) for at in range(len(states))),
        ]
        sources = zip(totals, (*parameters, *inputs, *states), wanted, strict=True)
        return [
            (torch.zeros_like(source) if grad is None else grad) if want else None for grad, source, want in sources
        ]


def _forward(parameters: list[Any], inputs: list[Any], states: list[Any], *, scan: _Scan) -> tuple[list[Any], Any]:
    return scan.forward(parameters, inputs, states)


def _backward(saved: Any, seeds: list[Any], *, scan: _Scan, wanted: tuple[bool, ...]) -> list[Any]:
    return scan.backward(saved, seeds, wanted)


scan_forward = Op(_forward, name="recurrent", aliasing=VIEW, effects=RANDOM)
scan_backward = Op(_backward, name="recurrent_grad", aliasing=VIEW)


def _is_straight(nodes: Sequence[Node], inputs: Sequence[Value]) -> bool:
    values = (*inputs, *(each for node in nodes for each in node.products()))
    is_dense = all(each.spec is None or each.spec.kind is dtypes.Kind.LOD_TENSOR for each in values)
    return is_dense and not any(n.written or n.forward or n.op.body_attribute or n.op.effects & IO for n in nodes)


def _scan(
    outer: Graph, loop: Node, body: Graph, wanted: Sequence[bool], seeded: Sequence[int], finish: Finish
) -> _Scan:
    block, (captured, sliced, _) = loop.attrs["sub_block"], map(len, loop.args.values())
    slices = [body.inputs[block.inputs.index(name)] for name in block.slots["inputs"]]
    parameters, states = (
        [Value() if each in slices else each for each in body.inputs[:captured]],
        body.inputs[captured:],
    )
    invariant, early, late = set(parameters), list[Node](), list[Node]()
    for node in body.schedule():
        is_early = not node.op.effects and all(each in invariant or each.is_constant for each in node.operands())
        (early if is_early else late).append(node)
        invariant.update(node.products() if is_early else ())
    twins: dict[Value, Value] = {}

    def entering(value: Any) -> Any:
        return twins.setdefault(value, Value(value.spec)) if type(value) is Value and value in invariant else value

    for node in late:
        node.args = {name: map_operand(entering, arg) for name, arg in node.args.items()}
        node.attrs = {name: entering(value) for name, value in node.attrs.items()}
    outputs = list(map(entering, body.outputs))
    sources = {twin: value for value, twin in twins.items()}
    packed: Panels = {}
    for node in filter(_is_dense, late if outer.has_stretches else ()):
        if (weight := node.args["weight"]) in sources and weight not in packed and suits_panels(weight):
            packed[weight] = Value(), Value()
            for twin, turned in zip(packed[weight], (False, True), strict=True):
                sources[twin] = make(native_forms.panels_of, node, sources[weight], turned=turned).adopt().out
    asked = [each for each, want in zip(parameters, wanted, strict=False) if want]
    active, count = _active(early, asked), len(loop.results[0])
    step = _halve(
        Graph([*sources, *slices, *states], outputs, has_stretches=outer.has_stretches),
        {
            *(twin for twin, value in sources.items() if value in active),
            *(each for each, want in zip(slices, wanted[captured : captured + sliced], strict=True) if want),
            *filter(_carries_gradient, states),
        },
        [*seeded, *range(count, len(outputs))],
        packed,
        sources,
        finish,
    )
    reached = {*step.reached, *(at for layer in step.layers for at in layer[:2] if at is not None)}
    before = Graph(parameters, list(sources.values()), has_stretches=outer.has_stretches)
    halves = _halve(before, asked, sorted(at for at in reached if at < len(sources)), {}, (), finish)
    return _Scan(halves, step, tuple(bool(outer.uses[each]) for each in loop.results[0]), loop.attrs["reverse"])


def expand(graph: Graph, simplify: Callable[[Graph], None], finish: Finish) -> None:
    """Other loops keep their tape: with a LoD, a nested block, a write to an outer variable or a second derivative."""
    for loop in graph.nodes_of([loops.recurrent]):
        block = loop.attrs["sub_block"]
        if graph.differentiable or block.lower is None or len(loop.backward) != 1 or loop.backward[0].backward:
            continue
        gradient = loop.backward[0]
        grads = [grad if graph.uses[grad] else None for grad in gradient.results[0]]
        sources = (source for source, grad in zip(loop.inputs(), grads, strict=True) if source and grad)
        if not loop.results[0] or not set(block.outputs[: len(loop.results[0])]).isdisjoint(block.inputs):
            continue
        if not (loop.has_static_attrs() and all(map(_carries_gradient, sources))):
            continue
        simplify(body := block.lower())
        if not _is_straight([*body.schedule(), *body.effects], body.inputs):
            continue
        seeds, wanted = gradient.args["seeds"], tuple(grad is not None for grad in grads)
        seeded = [at for at, seed in enumerate(seeds) if seed is not None and seed.constant is not None]
        scan, saved = _scan(graph, loop, body, wanted, seeded, finish), Value()
        make(scan_forward, loop, *loop.args.values(), results=[loop.results[0], saved], scan=scan).adopt()
        call = make(scan_backward, gradient, saved, seeds, results=[grads], scan=scan, wanted=wanted).adopt()
        call.views = seeds
