"""`paddlewheel inspect`."""

from __future__ import annotations

import argparse
import collections
import json
from typing import Any

from paddlewheel.cli import drawing
from paddlewheel.cli.terminal import printable
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.formats import atomic, variables
from paddlewheel.formats.model import Model, read_model_files
from paddlewheel.ir import Variable
from paddlewheel.ir.block import MARKERS


def _described(variable: Variable) -> dict[str, Any]:
    levels = {"lod_level": variable.lod_level} if variable.lod_level else {}
    return {"name": variable.name, "dtype": variable.dtype.label, "shape": list(variable.shape), **levels}


def writer_of(model: Model) -> str:
    if model.format == "json":
        return f"PIR version {model.version}"
    release = f"{model.version // 1_000_000}.{model.version // 1000 % 1000}.{model.version % 1000}"
    return f"Paddle {release}" if model.version else "an unnumbered build of Paddle"


def summary(model: Model) -> dict[str, Any]:
    block, stored = model.program.global_block(), variables.stored_variables(model.program)
    counts = collections.Counter(each.type for each in model.program.all_operations() if each.type not in MARKERS)
    return {
        "file": model.origin,
        "format": model.format,
        "writer": writer_of(model),
        "inputs": [_described(block.var(name)) for name in model.feed_names],
        "outputs": [_described(block.var(name)) for name in model.fetch_names],
        "parameters": list(map(_described, stored)),
        "parameter_values": sum(max(each.spec.numel, 0) for each in stored),
        "parameter_bytes": sum(max(each.spec.numel, 0) * each.dtype.itemsize for each in stored),
        "ops": dict(counts.most_common()),
        "unsupported": model.unsupported(),
    }


def _values(model: Model) -> list[dict[str, Any]]:
    block = model.program.global_block()
    made = ((each.type, block.var(name)) for each in block.operations for name in each.writes() if name in block.vars)
    return [
        {**_described(variable), "op": type_}
        for type_, variable in made
        if not variable.persistable and variable.type is Kind.LOD_TENSOR and variable.spec.shape[:1] != (0,)
    ]


def _text(facts: dict[str, Any]) -> str:
    def counted(counts: dict[str, int]) -> list[str]:
        return [f"{count:>5} {type_}" for type_, count in counts.items()]

    def tensors(items: list[dict[str, Any]]) -> list[str]:
        return [f"{each['name']}  {each['dtype']} {each['shape']}" for each in items]

    size = f"{facts['parameter_values']:,} values, {facts['parameter_bytes'] / 2**20:.1f} MiB"
    rows = {
        "file": [facts["file"]],
        "format": [f"{facts['format']}, from {facts['writer']}"],
        "inputs": tensors(facts["inputs"]),
        "outputs": tensors(facts["outputs"]),
        "parameters": [f"{len(facts['parameters'])} tensors, {size}"],
        "ops": counted(facts["ops"]),
        "unsupported": counted(facts["unsupported"]),
    }
    if "values" in facts:
        rows["values"] = [f"{line}  from {each['op']}" for each in facts["values"] for line in tensors([each])]
    lines = (
        (label if not index else "", line)
        for label, each in rows.items()
        for index, line in enumerate(each or ["none"])
    )
    return "\n".join(f"{label:<13}{printable(line)}" for label, line in lines)


def main(options: argparse.Namespace) -> int:
    if options.graph and not options.graph.lower().endswith((".svg", ".html")):
        raise InvalidArgument(f"--graph takes a file that ends in .svg or .html, but got {options.graph!r}.")
    model = read_model_files(options.model, options.params, check_ops=False)
    facts = summary(model) | ({"values": _values(model)} if options.values else {})
    if options.graph:
        picture = drawing.svg(model)
        with atomic.writing(options.graph) as file:
            file.write(
                (picture if options.graph.lower().endswith(".svg") else drawing.page(picture, _text(facts))).encode()
            )
    print(json.dumps(facts, indent=2) if options.json else _text(facts))
    return 0
