"""Cutting a program down to what a saved model holds, with its inputs and outputs marked."""

from __future__ import annotations

from collections.abc import Sequence

from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import InvalidArgument, NotFound
from paddlewheel.formats.variables import listed
from paddlewheel.ir import Program, Variable
from paddlewheel.ir.block import MARKERS
from paddlewheel.transforms import pruning

_PRIVATE_ATTRIBUTES = ("op_callstack", "op_device", "op_role_var")


def mark_feeds(program: Program, names: Sequence[str], holder: str = "feed") -> None:
    block = program.global_block()
    if missing := [name for name in names if name not in block.vars]:
        raise NotFound(f"The program has no variable named {listed(missing)} to feed.")
    if names:
        Variable(block, Kind.FEED_MINIBATCH, holder, persistable=True)
    for column, name in enumerate(names):
        block.add("feed", {"X": [holder]}, {"Out": [name]}, {"col": column}, index=0)


def mark_fetches(program: Program, names: Sequence[str], holder: str = "fetch") -> None:
    block = program.global_block()
    Variable(block, Kind.FETCH_LIST, holder, persistable=True)
    for column, name in enumerate(names):
        block.add("fetch", {"X": [name]}, {"Out": [holder]}, {"col": column})


def without_markers(program: Program) -> Program:
    twin = program.clone()
    block = twin.global_block()
    block.operations = [operation for operation in block.operations if operation.type not in MARKERS]
    twin._drop_variables(lambda variable: variable.type in (Kind.FEED_MINIBATCH, Kind.FETCH_LIST))
    return twin


def inference_program(
    program: Program,
    feed_names: Sequence[str],
    fetch_names: Sequence[str],
    *,
    scale_outputs: bool = False,
    prune: bool = True,
    for_test: bool = True,
) -> Program:
    """A copy that computes the fetches from the feeds in evaluation mode, and marks both.

    With `scale_outputs`, each output passes through a `scale` by 1 and is named as up to Paddle 2.6:
    `save_infer_model/scale_0.tmp_0`. Deployed code asks for outputs by those names.
    """
    if len(set(feed_names)) != len(feed_names):
        raise InvalidArgument(f"Each input can be listed only once, but the inputs are {list(feed_names)}.")
    twin = without_markers(program)
    if prune:
        twin = pruning.pruned(twin.clone(for_test=True) if for_test else twin, list(feed_names), list(fetch_names))
        _check_inputs(twin, feed_names)
    twin.suppliers = []
    for operation in twin.all_operations():
        for name in _PRIVATE_ATTRIBUTES:
            operation.attributes.pop(name, None)
    if scale_outputs:
        fetch_names = [_scaled(twin, name, index) for index, name in enumerate(fetch_names)]
    mark_feeds(twin, feed_names)
    mark_fetches(twin, fetch_names)
    return twin


def _check_inputs(program: Program, feed_names: Sequence[str]) -> None:
    read = {name for operation in program.all_operations() for name in operation.reads()}
    needed = [
        variable.name
        for variable in program.global_block().vars.values()
        if variable.is_data and not variable.persistable and variable.op is None and variable.name in read
    ]
    if unfed := [name for name in needed if name not in feed_names]:
        raise InvalidArgument(
            f"The outputs depend on the inputs {listed(unfed)}, but the inputs to save are {list(feed_names)}."
        )


def _scaled(program: Program, name: str, index: int) -> str:
    block = program.global_block()
    source = block.var(name)
    if source.type is not Kind.LOD_TENSOR or source.dtype.label not in ("float32", "float64", "int32", "int64"):
        return name
    count = 0
    while (new_name := f"save_infer_model/scale_{index}.tmp_{count}") in block.vars:
        count += 1
    Variable(block, name=new_name).set_spec(source.spec)
    block.add("scale", {"X": [name]}, {"Out": [new_name]}, {"scale": 1.0, "bias": 0.0, "bias_after_scale": True})
    return new_name
