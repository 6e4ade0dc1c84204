"""One capture of a function, for one kind of call."""

from __future__ import annotations

import collections
import types
from collections.abc import Callable, Sequence
from typing import Any

from paddle.framework.flags import global_flags
from paddle.jit.dy2static.signature import Arguments, Signature
from paddle.nn.layer.last_mode import last_mode
from paddle.static.input_spec import InputSpec
from paddlewheel.capture import nests, runtime
from paddlewheel.capture.calling import ProgramFunction
from paddlewheel.capture.session import Session
from paddlewheel.dispatch import beside, eager
from paddlewheel.formats import atomic, export
from paddlewheel.formats.model import Model, stage_folder
from paddlewheel.ir import Program, Variable
from paddlewheel.values.tensor import Tensor

POSITION = "_pw_position"
# The state of Paddle's own that a function may read, by the names under which its code knows it.
_SETTINGS = {"last_mode": last_mode, "_flags": global_flags()}


class ConcreteProgram:
    """`inputs` are the arguments, with variables in them, and `outputs` the tensors in the result."""

    def __init__(
        self,
        function: Callable[..., Any],
        signature: Signature,
        arguments: Arguments,
        session: Session,
        twins: Sequence[int] = (),
    ) -> None:
        self.session, self._twins = session, twins
        self.function, self.arguments = function, arguments
        self.main_program, self.startup_program = session.program, Program()
        self.feeds: list[Variable] = []
        given = {name: self._declare(name, value) for name, value in arguments.items()}
        owner = [function.__self__] if isinstance(function, types.MethodType) else []
        self.inputs = (*owner, *given.values())

        def call(*args: Any, **kwargs: Any) -> Any:
            return runtime.callee(function)(*args, **kwargs)

        self.result = session.run(call, *signature.unbind(given), function, _SETTINGS)
        self.outputs = [leaf for leaf in nests.leaves(self.result) if isinstance(leaf, Tensor)]
        self.parameters = list(session.state.values())
        variables = beside.variables(self.outputs)
        self._taken = self._shared(variables) if session.for_calls else {}
        fetches = [self._taken[each.name][0] if each.name in self._taken else each.name for each in variables]
        feeds = [each.name for each in self.feeds]
        if self._taken:
            fetches = [name for name in dict.fromkeys(fetches) if name not in feeds and name not in session.state]
        self._run = ProgramFunction(session.program, feeds, fetches, session.state)

    def can_take(self, tensors: Sequence[Tensor]) -> bool:
        """Whether these tensors are like the variables that stood for them, in more than their shapes and types."""
        absent = self.session.absent_labels
        return self._run.keeps_writes(tensors) and (not absent or all(map(absent.isdisjoint, map(vars, tensors))))

    def _shared(self, results: Sequence[Variable]) -> dict[str, tuple[str, Callable[[Tensor], Tensor]]]:
        """The results that share memory with an argument, a parameter or each other, which are taken after the run."""
        pairs = [self.session.views.retaking(each) for each in results]
        counts = collections.Counter(owner.name for owner, _ in pairs)
        return {
            result.name: (owner.name, take)
            for result, (owner, take) in zip(results, pairs, strict=True)
            if (owner.is_data or owner.persistable or counts[owner.name] > 1)
            and not (owner.is_data and owner.stops_gradient is not None)
        }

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
        return self.feeds[self._twins[len(self.feeds) - 1]] if self._twins else made

    def as_model(self, feed: Sequence[int] | None, fetch: Sequence[int] | None) -> Model:
        """With the inputs and the outputs at these positions, or all of them."""
        feeds, fetches = (
            [each[index].name for index in (range(len(each)) if chosen is None else chosen)]
            for each, chosen in ((self.feeds, feed), (self.outputs, fetch))
        )
        program = export.inference_program(self.main_program, feeds, fetches, scale_outputs=True)
        return Model.of(program, lambda name: eager.unwrap(beside.untracked(self.session.state[name])))

    def save_folder(self, folder: Any, feed: Sequence[int] | None, fetch: Sequence[int] | None) -> None:
        """As Paddle 1.x did: `__model__`, and a file for each parameter."""
        model = self.as_model(feed, fetch)
        with atomic.saving(folder) as transaction:
            stage_folder(transaction, model, "__model__", None)

    def __call__(self, tensors: Sequence[Tensor]) -> Any:
        if self._taken:
            return self._with_shared_results(tensors)
        values = iter(self._run(tensors))

        def filled(leaf: Variable) -> Any:
            if isinstance(value := next(values), Tensor):
                value.name = leaf.name  # By which `output_spec` of `save` knows it.
            return value

        return nests.map_leaves(filled, self.result, Variable)

    def _with_shared_results(self, tensors: Sequence[Tensor]) -> Any:
        run = self._run
        known = dict(zip([*run.feeds, *run.fetches], [*tensors, *run(tensors)], strict=True))
        made: dict[str, Any] = {}

        def filled(leaf: Variable) -> Any:
            if leaf.name not in made:
                owner, take = self._taken.get(leaf.name, (leaf.name, lambda value: value))
                made[leaf.name] = take(known[owner] if owner in known else run.state[owner])
            return made[leaf.name]

        return with_positions(nests.map_leaves(filled, self.result, Variable))


def with_positions(result: Any) -> Any:
    """Mark each tensor in a result with its position, by which `output_spec` knows it."""
    for position, leaf in enumerate(each for each in nests.leaves(result) if isinstance(each, Tensor)):
        vars(leaf)[POSITION] = position
    return result
