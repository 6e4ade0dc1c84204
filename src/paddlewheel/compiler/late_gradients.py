"""The gradient of an op whose parameters were updated after it ran, as by the first of two `minimize` calls.

Paddle's gradient kernels read each variable when they run. So they see the new weights, and the old activations.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from paddlewheel.compiler import glue, graph
from paddlewheel.compiler.graph import Node, Value
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir.binding import flatten, map_operand
from paddlewheel.schema import RANDOM, VIEW, Op
from paddlewheel.values.nested import split_lod


def _grouped(flat: Sequence[Any], sizes: Sequence[int | None]) -> list[Any]:
    items = iter(flat)
    return [next(items) if size is None else [next(items) for _ in range(size)] for size in sizes]


def _replayed(inputs: list[Any], news: list[Any], seeds: list[Any], computed: list[Any], *, plan: Any) -> Any:
    return plan(inputs, news, seeds, computed)


replayed = Op(_replayed, name="late_gradient", aliasing=VIEW)


def _replay(node: Node, updated: Sequence[int], wanted: tuple[bool, ...]) -> tuple[Callable[..., Any], list[Value]]:
    """A function that tapes the op with the old weights, puts the new ones in their memory, and runs the tape back."""
    op, attrs = node.op, dict(node.attrs)
    computed = {name: value for name, value in attrs.items() if type(value) is Value}
    sizes = [len(arg) if isinstance(arg, list) else None for arg in node.args.values()]
    lengths = [len(each) if isinstance(each, list) else None for each in node.results]
    names = [name for name, arg in node.args.items() for _ in flatten([arg])]
    private = {*updated, *(position for position, name in enumerate(names) if name in op.writes)}

    def run(inputs: list[Any], news: list[Any], seeds: list[Any], values: list[Any]) -> Any:
        own = [glue.copy.kernel(x) if position in private else x for position, x in enumerate(inputs)]
        leaves = [glue.track.kernel(x) if want else x for x, want in zip(own, wanted, strict=True)]
        with torch.enable_grad():
            made = op.kernel(*_grouped(leaves, sizes), **attrs | dict(zip(computed, values, strict=True)))
        for position, new in zip(updated, news, strict=True):
            split_lod(own[position])[0].data.copy_(split_lod(new)[0])
        results = [
            each
            for result, length in zip(made if len(lengths) > 1 else [made], lengths, strict=True)
            for each in ([result] if length is None else result[:length])
        ]
        return glue.replay.kernel(results, leaves, seeds, wanted=wanted, again=False)

    return run, list(computed.values())


def _refuse(what: str, *operands: Any) -> Any:
    raise Unimplemented(
        f"{what} is needed after an optimizer has changed its weights, and cannot be computed then.",
        hint="Give each `minimize` a program of its own, or take all gradients before the first `apply_gradients`.",
    )


def _needs_only_inputs(op: Op) -> bool:
    rule = op.gradient_rule
    return rule is not None and not op.writes and not {"out", "saved"} & set(rule.__code__.co_varnames)


def gradient_node(forward: Node, updated: Mapping[int, Value], seeds: list[Any], grads: list[Any], order: int) -> Node:
    """`updated` has the new values by their position among the inputs."""
    op = forward.op
    inputs, computed = forward.inputs(), list[Value]()
    plan: Callable[..., Any]
    if forward.forward is not None or op is replayed:
        plan = functools.partial(_refuse, "A gradient of a gradient")
    elif op.effects & RANDOM and forward.attrs.get("dropout_prob", 1):
        plan = functools.partial(_refuse, f"The gradient of the random op {op.name}")
    elif _needs_only_inputs(op):
        # Nothing reads the results of this twin, so only its gradient rule runs.
        sizes = [len(arg) if isinstance(arg, list) else None for arg in forward.args.values()]
        args = _grouped([updated.get(position, value) for position, value in enumerate(inputs)], sizes)
        results = [map_operand(lambda old: Value(old.spec, old.name), each) for each in forward.results]
        twin = Node(op, dict(zip(forward.args, args, strict=True)), dict(forward.attrs), results, order, forward.origin)
        return graph.gradient_node(twin.adopt(), seeds, grads, order)
    else:
        plan, computed = _replay(forward, list(updated), tuple(grad is not None for grad in grads))
    operands = {"inputs": inputs, "news": list(updated.values()), "seeds": seeds, "computed": computed}
    return Node(replayed, operands, {"plan": plan}, [grads], order, forward.origin).adopt()
