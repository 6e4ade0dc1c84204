"""Writing a graph as one Python function of kernel calls.

No text from a program enters the source: it holds generated names, the names of kernels and their parameters, and
plain numbers. Everything else is passed as an object.
"""

from __future__ import annotations

import itertools
import linecache
import math
import weakref
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any

from paddlewheel.compiler.graph import Graph, Node, Value
from paddlewheel.dispatch.eager import explained
from paddlewheel.ir.binding import flatten

_serial = itertools.count()
_CALLS = "__calls__"


class _Writer:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.globals: dict[str, Any] = {}
        self.objects: dict[int, str] = {}
        self.locals: dict[Value, str] = {}

    def reference(self, thing: Any, stem: str) -> str:
        if id(thing) not in self.objects:
            name = self.objects[id(thing)] = f"{stem}_{len(self.objects)}"
            self.globals[name] = thing
        return self.objects[id(thing)]

    def literal(self, value: Any) -> str:
        if type(value) is Value:
            return self.operand(value)
        items = value if type(value) is tuple and len(value) <= 16 else (value,)
        plain = all(x is None or type(x) in (bool, int) or (type(x) is float and math.isfinite(x)) for x in items)
        return repr(value) if plain else self.reference(value, "constant")

    def operand(self, operand: Any) -> str:
        if isinstance(operand, list):
            return f"[{', '.join(map(self.operand, operand))}]"
        if operand is None:
            return "None"
        return self.literal(operand.constant) if operand.is_constant else self.locals[operand]

    def target(self, result: Any) -> str:
        if isinstance(result, list):
            return f"[{', '.join(map(self.target, result))}]"
        if result is None or not self.graph.uses[result]:
            return "_"
        return self.locals.setdefault(result, f"v{len(self.locals)}")

    def call(self, node: Node) -> tuple[str, list[str]]:
        """The statement, and the names of its tensor arguments."""
        stem = node.op.name if node.op.name.isidentifier() and node.op.name.isascii() else "kernel"
        arguments = [*map(self.operand, node.args.values())]
        arguments += [f"{name}={self.literal(value)}" for name, value in node.attrs.items()]
        statement = f"{self.reference(node.op.kernel, stem)}({', '.join(arguments)})"
        names = [self.operand(value) for value in flatten(node.args.values()) if value is not None]
        # What a kernel wrote in place keeps its name.
        for name, new in node.written.items():
            for before, after in zip(flatten([node.args[name]]), flatten([new]), strict=True):
                if after is not None:
                    self.locals[after] = self.locals[before]
        if node.results:
            targets = ", ".join(map(self.target, node.results)) + "," * (
                node.op.returns_tuple and len(node.results) < 2
            )
            statement = f"{targets} = {statement}"
        return statement, names


def generate(graph: Graph, nodes: Sequence[Node]) -> Callable[..., tuple[Any, ...]]:
    """A function from the graph's inputs to its outputs. Its `source` attribute is its text."""
    for node in nodes:
        graph.uses.update(node.operands())
    writer = _Writer(graph)
    writer.locals = {value: f"v{index}" for index, value in enumerate(graph.inputs)}
    header = f"def run({', '.join(writer.locals.values())}):"
    statements = [writer.call(node) for node in nodes]
    results = [writer.operand(value) for value in graph.outputs]
    last_use = {name: len(nodes) for name in (*results, *(f"v{index}" for index in range(len(graph.inputs))))}
    freed: list[list[str]] = [[] for _ in nodes]
    for position in reversed(range(len(nodes))):
        for name in (writer.locals[value] for value in nodes[position].operands() if not value.is_constant):
            if name not in last_use:
                last_use[name] = position
                freed[position].append(name)
    body = [
        text + (f"; del {', '.join(dead)}" if dead else "") for (text, _), dead in zip(statements, freed, strict=True)
    ]
    lines = [header, *(f"    {line}" for line in body), f"    return ({''.join(f'{each}, ' for each in results)})"]
    source = "\n".join(lines) + "\n"
    file = f"<paddlewheel program {next(_serial)}>"
    namespace = writer.globals
    namespace[_CALLS] = [(node.op.name, node.origin, names) for node, (_, names) in zip(nodes, statements, strict=True)]
    exec(compile(source, file, "exec"), namespace)
    function = namespace.pop("run")
    function.source = source
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    weakref.finalize(function, linecache.cache.pop, file, None)
    return function


def located(error: Exception) -> Exception:
    """A kernel's error, told in terms of the operation that raised it and the user's line that built it."""
    found = None
    trace: TracebackType | None = error.__traceback__
    while trace is not None:
        if _CALLS in trace.tb_frame.f_globals:
            found = trace
        trace = trace.tb_next
    if found is None:
        return error
    frame = found.tb_frame
    name, origin, arguments = frame.f_globals[_CALLS][found.tb_lineno - 2]
    values = [frame.f_locals.get(each, frame.f_globals.get(each)) for each in arguments]
    what = name if origin is None else origin.describe()
    if origin is not None and origin.built_at is not None and (line := linecache.getline(*origin.built_at).strip()):
        what += f" (`{line}`)"
    return explained(error, what, values)
