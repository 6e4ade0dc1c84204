"""One capture of a function, for one kind of call."""

from __future__ import annotations

import types
from collections.abc import Callable, Sequence
from typing import Any

from paddle.jit.dy2static import runtime
from paddle.jit.dy2static.signature import Arguments, Signature
from paddle.static.input_spec import InputSpec
from paddlewheel.capture import nests
from paddlewheel.capture.calling import ProgramFunction
from paddlewheel.capture.session import Session
from paddlewheel.dispatch import eager
from paddlewheel.formats import atomic, export, program_desc, variables
from paddlewheel.formats.model import Model
from paddlewheel.ir import Program, Variable
from paddlewheel.values.tensor import Tensor


class ConcreteProgram:
    """`inputs` are the arguments, with variables in them, and `outputs` the tensors in the result."""

    def __init__(
        self, function: Callable[..., Any], signature: Signature, arguments: Arguments, session: Session
    ) -> None:
        self.session = session
        self.function, self.arguments = function, arguments
        self.main_program, self.startup_program = session.program, Program()
        self.feeds: list[Variable] = []
        given = {name: self._declare(name, value) for name, value in arguments.items()}
        owner = [function.__self__] if isinstance(function, types.MethodType) else []
        self.inputs = (*owner, *given.values())

        def call(*args: Any, **kwargs: Any) -> Any:
            return runtime.callee(function)(*args, **kwargs)

        self.result = session.run(call, *signature.unbind(given), function)
        self.outputs = [leaf for leaf in nests.leaves(self.result) if isinstance(leaf, Tensor)]
        self.parameters = list(session.state.values())
        fetches = [each.name for each in self.outputs if isinstance(each, Variable)]
        self._run = ProgramFunction(session.program, [each.name for each in self.feeds], fetches, session.state)

    def _declare(self, name: str, value: Any) -> Any:
        """As in Paddle, an input without a name gets that of its parameter and its position, or its key."""
        if (items := nests.children(value)) is not None:
            names = {key: key if isinstance(key, str) else f"{name}_{key}" for key in items}
            return nests.rebuilt(value, {key: self._declare(names[key], item) for key, item in items.items()})
        if not isinstance(value, InputSpec):
            return value
        block, free = self.main_program.global_block(), self.session.free_name(value.name or name)
        made = Variable(block, name=free, shape=value.shape, dtype=value.dtype, is_data=True, need_check_feed=True)
        made.inherits_stop = value.stop_gradient
        self.feeds.append(made)
        return made

    def as_model(self, feed: Sequence[int] | None, fetch: Sequence[int] | None) -> Model:
        """With the inputs and the outputs at these positions, or all of them."""
        feeds, fetches = (
            [each[index].name for index in (range(len(each)) if chosen is None else chosen)]
            for each, chosen in ((self.feeds, feed), (self.outputs, fetch))
        )
        program = export.inference_program(self.main_program, feeds, fetches, scale_outputs=True)
        return Model.of(program, lambda name: eager.unwrap(self.session.state[name].detach()))

    def save_folder(self, folder: Any, feed: Sequence[int] | None, fetch: Sequence[int] | None) -> None:
        """As Paddle 1.x did: `__model__`, and a file for each parameter."""
        model = self.as_model(feed, fetch)
        with atomic.saving(folder) as transaction:
            transaction.write("__model__", program_desc.dumps(model.program, program_desc.FLUID_VERSION))
            variables.stage(transaction, model.parameters, None)

    def __call__(self, tensors: Sequence[Tensor]) -> Any:
        values = iter(self._run(tensors))

        def filled(leaf: Any) -> Any:
            if not isinstance(leaf, Variable):
                return leaf
            if isinstance(value := next(values), Tensor):
                value.name = leaf.name  # By which `output_spec` of `save` knows it.
            return value

        return nests.map_leaves(filled, self.result)
