"""A stretch of a training graph that runs on our own kernels, in one call.

Unlike a region of a served model it has no constant weights, and may hold views and gradients. For each new
combination of input shapes it goes through its nodes once, with an `Array` for each tensor, and so writes a plan.
"""

from __future__ import annotations

import collections
import copy
import functools
import itertools
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from paddlewheel.compiler import codegen
from paddlewheel.compiler.graph import Graph, Node, Value
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ir.binding import map_operand, only_named
from paddlewheel.native import elementwise, memory, target, team
from paddlewheel.native.fusing import Fuser, Pending
from paddlewheel.native.planning import Array, Executable, Plan, Unsuited
from paddlewheel.schema import VIEW, Op

Writer = Callable[..., Any]

_MOST_PLANS = 256
_LEAST_SHARED = 1 << 18  # Elements in the largest value. Below, a second thread costs more than it brings.
_PLAIN_DATA = (torch.Size, float, type(None))


class _Prepared(NamedTuple):
    """`picks` find the outputs among the plan's inputs, what it draws, its results, and then `shapes`."""

    run: Executable
    reads: list[tuple[int, torch.dtype]]
    draws: list[Callable[[], torch.Tensor]]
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
        twin = collections.defaultdict[Value, Value](Value).__getitem__
        self._inputs, self._outputs, self._least = list(map(twin, inputs)), list(map(twin, outputs)), least
        self._types = [None if each in data else torch.bool if each in truths else torch.float32 for each in inputs]
        self._truths = [position for position, each in enumerate(outputs) if each in truths]
        self._writers: dict[Node, Writer] = {}
        for node, writer in writers.items():
            args = {name: map_operand(twin, arg) for name, arg in node.args.items()}
            results = [map_operand(twin, each) for each in node.results]
            self._writers[Node(node.op, args, node.attrs, results, origin=node.origin)] = writer
        self._plans: dict[Any, _Prepared | None] = {}
        weakref.finalize(self, memory.release_idle)  # The arenas may have grown for this program alone.

    def _function(self, first: list[Value], nodes: Iterable[Node]) -> Callable[..., Any]:
        graph = Graph([*first, *self._inputs], self._outputs, uses=collections.Counter(self._outputs))
        return codegen.generate(graph, list(nodes))

    @functools.cached_property
    def _plain(self) -> Callable[..., Any]:
        return self._function([], self._writers)

    @functools.cached_property
    def _writing(self) -> Callable[..., Any]:
        """The same calls with writers for kernels. It too drops each value at its last use, as a `Fuser` needs."""
        fuser, nodes = Value(), []
        for node, writer in self._writers.items():
            (op := copy.copy(node.op)).kernel = writer
            nodes.append(Node(op, {"fuser": fuser, **node.args}, only_named(writer, node.attrs), node.results))
        return self._function([fuser], nodes)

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
            tensors += [draw() for draw in prepared.draws]
            made = prepared.run(tensors)
            assert made is not None  # No kernel of a writer has doubts.
            found = [*tensors, *made, *prepared.shapes]
            outputs: list[Any] = [found[pick] for pick in prepared.picks]
            for position in self._truths:
                outputs[position] = outputs[position].bool()
            return outputs
        return list(self._plain(*given))

    def _prepare(self, given: list[Any]) -> _Prepared | None:
        reads = []
        for at, (each, dtype) in enumerate(zip(given, self._types, strict=True)):
            if type(each) is torch.Tensor:
                reads.append((at, each.dtype))
                if each.dtype is not (dtype or torch.float32):
                    return None
            elif dtype:
                return None
        counts = [given[at].numel() for at, _ in reads]
        if sum(counts) < self._least or not team.available():
            return None
        try:
            return self._write(given, reads, max(counts, default=0))
        except (Unsuited, InvalidArgument):
            return None

    def _write(self, given: list[Any], reads: list[tuple[int, torch.dtype]], largest: int) -> _Prepared:
        fuser, values = Fuser(plan := Plan(careful=False)), list(given)
        inputs = plan.inputs([given[at] if dtype is torch.float32 else given[at].float() for at, dtype in reads])
        for (at, _), array in zip(reads, inputs, strict=True):
            values[at] = array
        found = [fuser.array(each) if type(each) is Pending else each for each in self._writing(fuser, *values)]
        places: dict[Any, int] = dict(zip([*inputs, *fuser.draws], itertools.count()))
        outputs: list[Array] = []
        taken = {each.address for each in fuser.draws}
        for array in found:
            if type(array) is Array and array not in places:
                own = array if array.address not in taken and plan.is_whole(array) else elementwise.copied(plan, array)
                places[array] = len(places)
                outputs.append(own)
                taken.add(own.address)
        shapes = [torch.Size(each) for each in found if type(each) is not Array]
        after = iter(range(len(places), len(places) + len(shapes)))
        picks = [places[each] if type(each) is Array else next(after) for each in found]
        if max(plan.largest(), largest) < _LEAST_SHARED:
            plan.threads = 1
        run = plan.finish(len(reads), outputs, list(fuser.draws))
        return _Prepared(run, reads, list(fuser.draws.values()), picks, shapes)


def _run(given: list[Any], *, stretch: Stretch) -> list[Any]:
    return stretch(given)


native_stretch = Op(_run, name="native_stretch", aliasing=VIEW)
