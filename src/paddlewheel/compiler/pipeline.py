"""Compiling a program for one set of feeds and fetches."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from paddlewheel.compiler import codegen, gradients, replication, scans, storage
from paddlewheel.compiler.graph import Graph, Value
from paddlewheel.compiler.lowering import Lowering, Watcher, makes_lod, require_known_types
from paddlewheel.compiler.passes import TRAINING, native_training, sparse_tables
from paddlewheel.compiler.rewriting import Pass
from paddlewheel.ir import Program
from paddlewheel.schema import RANDOM, registry


@dataclass(frozen=True)
class Options:
    """With `differentiable`, the function is fit to run under autograd, and its inputs may require gradients.

    With several `places` it takes all feeds for each place in turn, and returns all fetches likewise. The gradient of
    each place's loss then starts at `loss_scale`. A `watcher` is shown the inputs and outputs of each operation.
    """

    passes: tuple[Pass, ...] = TRAINING
    differentiable: bool = False
    places: int = 1
    loss_scale: float = 1.0
    watcher: Watcher | None = None


@dataclass(frozen=True)
class Plan:
    """`function` takes the values of `feeds` and then `loads`, and returns the fetches and then the values of `stores`.

    It may change a load in place if its name is also a store. `shared` tells which fetches may lie in the memory of an
    input, a constant or another result, and so must be copied before anyone else gets them.
    """

    function: Callable[..., tuple[Any, ...]]
    feeds: tuple[str, ...]
    loads: tuple[str, ...]
    stores: tuple[str, ...]
    shared: tuple[bool, ...]
    is_random: bool

    @property
    def source(self) -> str:
        return str(vars(self.function)["source"])


def compile_program(
    program: Program,
    feeds: Mapping[str, bool],
    fetches: Sequence[str],
    options: Options | None = None,
    constants: Mapping[str, Any] | None = None,
) -> Plan:
    """`feeds` says of each fed variable whether it has a LoD. `constants` are variables to treat as never changing."""
    chosen = options or Options()
    require_known_types(program)
    block = program.global_block()
    ragged = any(feeds.values()) or makes_lod(program)

    def compile_body(body: Graph) -> Callable[..., Any]:
        optimize(body, chosen)
        return finish(body, ())

    lowering = Lowering(block, ragged, chosen.differentiable, compile_body, chosen.watcher)
    places = [lowering, *(lowering.twin() for _ in range(chosen.places - 1))]
    for place in places:
        for name, has_lod in feeds.items():
            place.add_input(name, has_lod)
        for name, constant in (constants or {}).items():
            place.add_constant(name, constant)
    fixed = [place.names[name].value for place in places for name in constants or ()]
    if len(places) == 1:
        lowering.lower()
    else:
        replication.lower_in_step(places, chosen.loss_scale, feeds)
    graph = lowering.graph
    stores = tuple(name for name in lowering.written if name in block.vars and block.vars[name].persistable)
    fetched = [place.output(name) for place in places for name in fetches]
    graph.outputs = [*fetched, *map(lowering.output, stores)]
    optimize(graph, chosen)

    graph.schedule()
    taken: set[Value] = set()
    for position in range(len(fetched), len(graph.outputs)):  # Each variable of the scope has memory of its own.
        value = graph.outputs[position]
        if value in taken or not storage.is_fresh(value):
            graph.outputs[position] = storage.copied(value, float("inf"))
        taken.add(value)
    shared = tuple(
        graph.outputs.count(value) > 1 or not storage.is_fresh(value) for value in graph.outputs[: len(fetched)]
    )
    loads = {name: value for name, value in lowering.loads.items() if graph.uses[value]}
    graph.inputs += loads.values()
    function = finish(graph, {loads[name] for name in stores if name in loads})
    graph.dissolve()
    for value in fixed:  # Nodes that were dead from the start hold these too.
        value.constant = None
    ops = (registry.find(operation.type) for operation in program.all_operations())
    return Plan(function, tuple(feeds), tuple(loads), stores, shared, any(op and op.effects & RANDOM for op in ops))


def optimize(graph: Graph, options: Options) -> None:
    def simplify(part: Graph) -> None:
        for each in (sparse_tables.name_lazy_rows, *options.passes):
            each.run(part)

    simplify(graph)
    if options.passes:
        scans.expand(graph, simplify, finish)
    gradients.expand(graph)


def finish(graph: Graph, expendable: Collection[Value]) -> Callable[..., tuple[Any, ...]]:
    if graph.has_stretches:
        native_training.form_stretches(graph)
    return codegen.generate(graph, storage.protect(graph, expendable))
