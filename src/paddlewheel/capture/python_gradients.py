"""The places in an exported model whose gradient was written in Python, which no file holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from paddlewheel.capture.errors import NeedsAutograd
from paddlewheel.core.errors import Unimplemented
from paddlewheel.dispatch import mode
from paddlewheel.ir import Program, Variable
from paddlewheel.schema.spare_attributes import PYTHON_GRADIENT
from paddlewheel.values import functions
from paddlewheel.values.tensor import Tensor, wrap


def apply(call: Any, inputs: list[Tensor], name: str) -> Any:
    """Run a function whose gradient is written in Python. A program can hold only its forward computation."""
    if not mode.is_static():
        return functions.record(call, inputs)
    if torch.is_grad_enabled() and not all(each.stop_gradient for each in inputs):
        hint = "To export the forward computation alone, do so under paddle.no_grad()."
        raise NeedsAutograd(f"A program cannot hold the Python gradient of {name}.", hint=hint)
    return call.run()


def mark(variable: Variable, what: str) -> Variable:
    """Note that the gradient of `variable` passed through `what`."""
    if variable.op is not None:
        variable.op.attributes["op_namescope"] = f"{PYTHON_GRADIENT}{what}/"
    return variable


class _Refusal(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, what: str, result: torch.Tensor, *earlier: torch.Tensor) -> torch.Tensor:
        context.what = what
        return result.clone()

    @staticmethod
    def backward(context: Any, grad: torch.Tensor) -> Any:
        raise Unimplemented(
            f"The model was saved without the Python gradient of {context.what}, which this backward pass needs.",
            hint="Train the original layer, or set stop_gradient on all that comes before it.",
        )


class PythonGradients:
    """The marks of a loaded program. It is false if there are none."""

    def __init__(self, program: Program, fetches: Sequence[str]) -> None:
        self._marks: list[tuple[str, set[str], set[int]]] = []  # Each with what it needs, and the fetches that need it.
        operations = [
            each
            for each in program.all_operations()
            if str(each.attributes.get("op_namescope")).startswith(PYTHON_GRADIENT)
        ]
        for operation in operations:
            made = set(operation.writes())
            users = {position for position, name in enumerate(fetches) if made & _ancestors(program, {name})}
            what = operation.attributes["op_namescope"].removeprefix(PYTHON_GRADIENT).rstrip("/")
            self._marks.append((what, _ancestors(program, made), users))

    def __bool__(self) -> bool:
        return bool(self._marks)

    def refusing(self, outputs: Sequence[Any], inputs: Mapping[str, Tensor]) -> list[Any]:
        """The outputs, such that a backward pass raises if it would have to go through a mark."""
        outputs = list(outputs)
        for what, needed, users in self._marks if torch.is_grad_enabled() and not mode.is_static() else ():
            earlier = [inputs[name]._torch for name in needed & inputs.keys() if inputs[name]._torch.requires_grad]
            for position in users if earlier else ():
                if isinstance(outputs[position], Tensor):
                    outputs[position] = wrap(_Refusal.apply(what, outputs[position]._torch, *earlier))
        return outputs


def _ancestors(program: Program, names: set[str]) -> set[str]:
    found, count = set(names), 0
    operations = list(program.all_operations())[::-1]
    while count != (count := len(found)):
        for operation in operations:
            if not found.isdisjoint(operation.writes()):
                found.update(operation.reads())
    return found
