"""A stretch of a training graph that runs on our own kernels, in one call.

Unlike a region of a served model it has no constant weights, and may hold views and gradients. For each new
combination of input shapes it goes through its nodes once, with an `Array` for each tensor, and so writes a plan.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from paddlewheel.compiler import codegen
from paddlewheel.compiler.graph import Graph, Node, Value
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ir.binding import flatten, map_operand, only_named
from paddlewheel.native import elementwise, target, team
from paddlewheel.native.fusing import Fuser, Pending
from paddlewheel.native.planning import Array, Executable, Plan, Unsuited
from paddlewheel.schema import VIEW, Op

Writer = Callable[..., Any]

_MOST_PLANS = 256
_LEAST_SHARED = 1 << 18  # Elements in the largest value. Below, a second thread costs more than it brings.
_PLAIN_DATA = (torch.Size, float, type(None))


class _Prepared(NamedTuple):
    """`picks` find the outputs among the plan's inputs, then its results, and then `shapes`."""

    run: Executable
    reads: list[tuple[int, torch.dtype]]
    picks: list[int]
    shapes: list[torch.Size]


class Stretch:
    """Inputs that the writers do not take go through the nodes' own kernels, which give the result or the error.

    So do inputs with fewer than `least` elements in all. `truths` are the bool values, which inside are 0 or 1 in
    float32. `data` are the inputs that need not be tensors.
    """

    def __init__(
        self,
        writers: Mapping[Node, Writer],
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        truths: Collection[Value],
        data: Collection[Value],
        least: int,
    ) -> None:
        # Values and nodes are copied, so that the stretch keeps nothing else of the graph alive.
        copy = collections.defaultdict[Value, Value](Value).__getitem__
        self._inputs, self._outputs, self._least = list(map(copy, inputs)), list(map(copy, outputs)), least
        self._types = [None if each in data else torch.bool if each in truths else torch.float32 for each in inputs]
        self._truths = [position for position, each in enumerate(outputs) if each in truths]
        self._steps: list[tuple[Node, Writer, dict[str, Any], list[Value]]] = []
        seen = set(self._outputs)
        for node, writer in reversed(list(writers.items())):
            args = {name: map_operand(copy, arg) for name, arg in node.args.items()}
            twin = Node(node.op, args, node.attrs, [map_operand(copy, each) for each in node.results], 0, node.origin)
            dead = [each for each in dict.fromkeys((*twin.operands(), *twin.products())) if each not in seen]
            seen.update(dead)
            self._steps.append((twin, writer, only_named(writer, node.attrs), dead))
        self._steps.reverse()
        self._plans: dict[Any, _Prepared | None] = {}

    @functools.cached_property
    def _plain(self) -> Callable[..., Any]:
        graph = Graph(self._inputs, self._outputs, uses=collections.Counter(self._outputs))
        return codegen.generate(graph, [step[0] for step in self._steps])

    def __call__(self, given: list[Any]) -> list[Any]:
        key: list[Any] = [target.CURRENT, torch.get_num_threads()]
        for each in given:
            if type(each) is torch.Tensor and each.is_cpu and not each.is_sparse:
                key += each.shape, each.stride(), each.dtype
            elif type(each) in _PLAIN_DATA:
                key.append(each)
            else:
                return list(self._plain(*given))
        try:
            prepared = self._plans[tuple(key)]
        except KeyError:
            if len(self._plans) >= _MOST_PLANS:
                self._plans = {}
            prepared = self._plans[tuple(key)] = self._prepare(given)
        if prepared is not None:
            tensors = [given[at] if dtype is torch.float32 else given[at].float() for at, dtype in prepared.reads]
            if (made := prepared.run(tensors)) is not None:
                found = [*tensors, *made, *prepared.shapes]
                outputs: list[Any] = [found[pick] for pick in prepared.picks]
                for position in self._truths:
                    outputs[position] = outputs[position].bool()
                return outputs
        return list(self._plain(*given))

    def _prepare(self, given: list[Any]) -> _Prepared | None:
        reads = [(at, each.dtype) for at, each in enumerate(given) if isinstance(each, torch.Tensor)]
        for each, dtype in zip(given, self._types, strict=True):
            if getattr(each, "dtype", None) not in ((dtype,) if dtype else (None, torch.float32)):
                return None
        if sum(given[at].numel() for at, _ in reads) < self._least or not team.available():
            return None
        try:
            return self._write(given, reads)
        except (Unsuited, InvalidArgument):
            return None

    def _write(self, given: list[Any], reads: list[tuple[int, torch.dtype]]) -> _Prepared:
        fuser, values = Fuser(plan := Plan(careful=False)), dict[Any, Any](zip(self._inputs, given, strict=True))
        places: dict[Any, int] = {}
        for at, _ in reads:
            values[self._inputs[at]] = array = plan.input(given[at].float())
            places[array] = len(places)
        for node, writer, attrs, dead in self._steps:
            made = writer(fuser, *[map_operand(values.__getitem__, arg) for arg in node.args.values()], **attrs)
            values.update(zip(flatten(node.results), flatten(made if node.op.returns_tuple else [made]), strict=False))
            del made  # A pending result that is still held would be stored.
            values.pop(None, None)
            for each in dead:
                del values[each]
        found = [
            fuser.array(each) if type(each) is Pending else each for each in map(values.__getitem__, self._outputs)
        ]
        outputs: dict[int, Array] = {}
        for array in (each for each in found if type(each) is Array and each not in places):
            is_free = plan.is_whole(array) and array.address not in outputs
            own = array if is_free else elementwise.copied(plan, array)
            outputs[own.address], places[array] = own, len(places)
        shapes = [torch.Size(each) for each in found if type(each) is not Array]
        after = iter(range(len(places), len(places) + len(shapes)))
        picks = [places[each] if type(each) is Array else next(after) for each in found]
        if max(plan.largest(), *(given[at].numel() for at, _ in reads)) < _LEAST_SHARED:
            plan.threads = 1
        return _Prepared(plan.finish(len(reads), list(outputs.values())), reads, picks, shapes)


def _run(given: list[Any], *, stretch: Stretch) -> list[Any]:
    return stretch(given)


native_stretch = Op(_run, name="native_stretch", aliasing=VIEW)
