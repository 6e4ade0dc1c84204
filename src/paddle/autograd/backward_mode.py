"""Running the backward pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddlewheel import autodiff
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.ir import Variable
from paddlewheel.values import gradients
from paddlewheel.values.tensor import Tensor

__all__ = ["backward", "grad"]

Tensors = Tensor | Sequence[Tensor]


class _Misuse(WrongType, ValueError, AssertionError):  # type: ignore[misc]
    """Paddle checks these arguments with `assert`."""


def _tensors(what: str, value: Any, optional: bool = False) -> list[Any]:
    items = list(value) if isinstance(value, list | tuple | set) else [value]
    if not items or not all(isinstance(each, Tensor) or (optional and each is None) for each in items):
        raise _Misuse(f"`{what}` must be a tensor or a list of them, but got {value!r}.")
    return items


def _seeds(what: str, seeds: Any, outputs: Sequence[Tensor]) -> list[Any]:
    if seeds is None or (isinstance(seeds, list | tuple) and not seeds):
        return [None] * len(outputs)
    found = _tensors(what, seeds, optional=True)
    if len(found) != len(outputs):
        raise _Misuse(f"`{what}` must have an item for each of the {len(outputs)} outputs, but it has {len(found)}.")
    return found


def backward(
    tensors: Tensors,
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool = False,
    *,
    create_graph: bool = False,
    dump_backward_graph_path: None = None,
) -> None:
    """Add the gradient of the sum of `tensors`, weighted by `grad_tensors`, to the `.grad` of every leaf."""
    gradients.refuse_dump(dump_backward_graph_path)
    outputs = _tensors("tensors", tensors)
    if len(set(map(id, outputs))) < len(outputs):
        raise _Misuse("`tensors` names a tensor more than once.")
    seeds = _seeds("grad_tensors", grad_tensors, outputs)
    gradients.backward(outputs, seeds, bool(retain_graph or create_graph), create_graph)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensors | None = None,
    *,
    dump_backward_graph_path: None = None,
) -> list[Any]:
    """The gradient of the sum of `outputs` for each of `inputs`. No `.grad` changes.

    With `create_graph` the results can be differentiated in turn.
    """
    gradients.refuse_dump(dump_backward_graph_path)
    ends, starts = _tensors("outputs", outputs), _tensors("inputs", inputs)
    seeds = _seeds("grad_outputs", grad_outputs, ends)
    blocked = _tensors("no_grad_vars", no_grad_vars) if isinstance(no_grad_vars, Tensor) or no_grad_vars else []
    if not only_inputs:
        raise _Misuse("`only_inputs` must be True. To fill the `.grad` of every leaf, call backward().")
    if any(each is other for each in blocked for other in starts):
        raise InvalidArgument("A tensor is in both `inputs` and `no_grad_vars`.")
    if isinstance(ends[0], Variable):
        return list(autodiff.gradients(ends, starts, seeds, {each.name for each in blocked}))
    retain = create_graph if retain_graph is None else retain_graph
    found = gradients.grad(ends, starts, seeds, bool(retain), bool(create_graph), blocked)
    if not allow_unused:
        for position, each in enumerate(found):
            if each is None:
                cause = "has stop_gradient set" if starts[position].stop_gradient else "does not lead to the outputs"
                raise InvalidArgument(
                    f"Input {position} of paddle.grad {cause}.", hint="With allow_unused=True its gradient is None."
                )
    return found
