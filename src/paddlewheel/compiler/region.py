"""A part of a graph that runs on our own kernels, in one call."""

from __future__ import annotations

import collections
import functools
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from paddlewheel.compiler import codegen
from paddlewheel.compiler.graph import Graph, Node, Value
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ir.binding import map_operand
from paddlewheel.native import elementwise, memory
from paddlewheel.native.elementwise import Epilogue, Formula
from paddlewheel.native.planning import Array, Plan, Planned, Unsuited
from paddlewheel.schema import Op


@dataclass(frozen=True)
class Layer:
    """`write` takes a plan, an epilogue and an array for each operand, and returns the result.

    A layer that has packed a weight can give it back through `unpack`, so the graph need not keep it.
    """

    operands: Sequence[Value]
    write: Callable[..., Array]
    has_epilogue: bool = False
    unpack: dict[Value, Callable[[], torch.Tensor]] = field(default_factory=dict)


class Operand(NamedTuple):
    """`ones` are axes of size 1 after its own, which Paddle's `axis` adds."""

    value: Value
    ones: int = 0


@dataclass(eq=False)
class Step:
    """A layer, a formula of `operands`, or a formula of a layer's result and then of `operands`."""

    nodes: list[Node]
    layer: Layer | None = None
    formula: Formula | None = None
    operands: list[Operand] = field(default_factory=list)

    def reads(self) -> list[Value]:
        return [*(self.layer.operands if self.layer else ()), *(each.value for each in self.operands)]


class Region:
    """Inputs that the steps do not take go through the nodes' own kernels, which give the result or the error."""

    def __init__(self, steps: Sequence[Step], inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        # Values and nodes are copied, so that the region keeps nothing else of the graph alive.
        unpack = {
            weight: each
            for step in steps
            for weight, each in (step.layer.unpack if step.layer else {}).items()
            if weight.constant is None
        }
        copies = {weight: Value(weight.spec) for weight in unpack}

        def copy(value: Value) -> Value:
            return copies.setdefault(value, Value(value.spec, constant=value.constant))

        def copy_node(node: Node) -> Node:
            args = {name: map_operand(copy, arg) for name, arg in node.args.items()}
            return Node(node.op, args, node.attrs, [copy(node.out)], origin=node.origin)

        def copy_step(step: Step) -> Step:
            layer = step.layer and replace(step.layer, operands=list(map(copy, step.layer.operands)), unpack={})
            operands = [Operand(copy(value), ones) for value, ones in step.operands]
            return Step(list(map(copy_node, step.nodes)), layer, step.formula, operands)

        self._steps = {copy_step(step): "+".join(node.op.name for node in step.nodes) for step in steps}
        self._inputs, self._outputs = list(map(copy, inputs)), list(map(copy, outputs))
        self._unpack = {copies[weight]: each for weight, each in unpack.items()}
        constants = {each: Array.of(each.constant) for each in copies.values() if each.is_constant}
        self._planned = Planned(functools.partial(_write, self._steps, self._inputs, self._outputs, constants))
        weakref.finalize(self, memory.release_idle)  # The arenas may have grown for this model alone.

    @functools.cached_property
    def _plain(self) -> Callable[..., Any]:
        graph = Graph([*self._inputs, *self._unpack], self._outputs, uses=collections.Counter(self._outputs))
        return codegen.generate(graph, [node for step in self._steps for node in step.nodes])

    def __call__(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        outputs = self._planned(*tensors)
        return list(self._plain(*tensors, *(each() for each in self._unpack.values()))) if outputs is None else outputs

    def timed(self, tensors: list[torch.Tensor]) -> tuple[list[torch.Tensor], list[tuple[str, float]]]:
        """Also gives the seconds of each step, by name."""
        run, start = self._planned.executable(tensors, False), time.perf_counter()
        if run is not None:
            ticks = np.zeros(len(run.labels) + 1, np.int64)
            if (outputs := run(tensors, ticks.ctypes.data)) is not None:
                seconds = np.diff(ticks) / (ticks[-1] - ticks[0]) * (time.perf_counter() - start)
                return outputs, list(zip(run.labels, seconds.tolist(), strict=True))
        return self(tensors), [(native_region.name, time.perf_counter() - start)]


def _write(
    steps: dict[Step, str],
    inputs: list[Value],
    outputs: list[Value],
    constants: dict[Value, Array],
    plan: Plan,
    *given: Array,
) -> list[Array]:
    arrays = dict(constants)

    def bind(value: Value, array: Array) -> None:
        if value.spec is not None and max(len(array.shape), 1) != max(value.spec.ndim, 1):
            raise Unsuited  # Axes were counted by the declared rank.
        arrays[value] = array

    for value, array in zip(inputs, given, strict=True):
        bind(value, array)
    for step, plan.label in steps.items():
        others = [_widened(arrays[value], ones) if ones else arrays[value] for value, ones in step.operands]
        if step.layer is None:
            assert step.formula is not None
            (result,) = elementwise.evaluate(plan, step.formula, others)
        else:
            epilogue, operands = Epilogue(step.formula, others), map(arrays.__getitem__, step.layer.operands)
            try:
                result = epilogue.finish(plan, step.layer.write(plan, epilogue, *operands))
            except InvalidArgument:
                raise Unsuited from None
        bind(step.nodes[-1].out, result)
    return [arrays[value] for value in outputs]


def _widened(x: Array, ones: int) -> Array:
    return Array(x.address, x.shape + (1,) * ones, x.strides + (1,) * ones)


def _run(tensors: list[torch.Tensor], *, region: Region) -> list[torch.Tensor]:
    return region(tensors)


native_region = Op(_run, name="native_region")
