"""One batch of training, evaluation or prediction: eagerly, or as programs where the network was built in one."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import paddle
from paddle.base.executor import Executor
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.core.nests import as_list
from paddlewheel.dispatch import mode
from paddlewheel.ir import Program, Variable
from paddlewheel.runtime.scope import global_scope
from paddlewheel.transforms import pruning
from paddlewheel.values.tensor import Tensor


@dataclass
class Outcome:
    """`states` has, for each metric, what its `compute` gave."""

    outputs: list[Any] = field(default_factory=list)
    losses: list[Any] = field(default_factory=list)
    states: list[list[Any]] = field(default_factory=list)

    def mapped(self, function: Callable[[Any], Any]) -> Outcome:
        outputs, losses, *states = ([*map(function, part)] for part in (self.outputs, self.losses, *self.states))
        return Outcome(outputs, losses, states)


class Steps:
    """What the two ways share. `casting` gives the context in which the forward pass runs."""

    def __init__(self, network: Any, optimizer: Any, loss: Any, metrics: Sequence[Any]) -> None:
        self.network, self.optimizer, self.loss, self.metrics = network, optimizer, loss, metrics
        self.casting: Callable[[], Any] = contextlib.nullcontext

    def reset(self) -> None:
        for metric in self.metrics:
            metric.reset()

    def score(self, outcome: Outcome) -> list[Any]:
        """Count a batch in each metric, and return what they make of that batch."""
        return [metric.update(*state) for metric, state in zip(self.metrics, outcome.states, strict=True)]

    def scores(self) -> dict[str, Any]:
        """The metrics since the last `reset`."""
        pairs = (zip(as_list(each.name()), as_list(each.accumulate()), strict=True) for each in self.metrics)
        return dict(itertools.chain(*pairs))

    def _outputs(self, phase: str, inputs: Sequence[Tensor]) -> list[Any]:
        return as_list(self.network(*inputs))

    def _switch(self, phase: str) -> None:
        if hasattr(self.network, "train"):
            (self.network.train if phase == "train" else self.network.eval)()

    def _forward(self, phase: str, inputs: Sequence[Tensor], labels: Sequence[Tensor]) -> Outcome:
        self._switch(phase)
        with self.casting():
            outputs = self._outputs(phase, inputs)
            if phase == "predict":
                return Outcome(outputs)
            losses = [] if self.loss is None else as_list(self.loss(*outputs, *labels))
        return Outcome([], losses, [as_list(metric.compute(*outputs, *labels)) for metric in self.metrics])


def _total(losses: list[Tensor]) -> Tensor:
    return sum(losses[1:], losses[0])


def _array(value: Any) -> Any:
    widened = isinstance(value, Tensor) and value.dtype is paddle.bfloat16
    return np.asarray(value.astype("float32") if widened else value)


class EagerSteps(Steps):
    scaler: Any = None

    def run(self, phase: str, inputs: list[Any], labels: list[Any], update: bool = True) -> Outcome:
        with mode.eager(), paddle.set_grad_enabled(phase == "train"):
            given = ([x if isinstance(x, Tensor) else paddle.to_tensor(x) for x in part] for part in (inputs, labels))
            outcome = self._forward(phase, *given)
            if phase == "train":
                self._objective(outcome.losses).backward()
                if update:
                    self.update()
            return outcome.mapped(_array)

    def _objective(self, losses: list[Tensor]) -> Any:
        return _total(losses) if self.scaler is None else self.scaler.scale(_total(losses))

    def update(self) -> None:
        if self.scaler is None:
            self.optimizer.step()
        else:
            self.scaler.step(self.optimizer)
            self.scaler.update()
        self.optimizer.clear_grad()

    def weights(self) -> Mapping[str, Any]:
        return self.network.state_dict()

    def optimizer_state(self) -> Mapping[str, Any]:
        return self.optimizer.state_dict()

    def set_weights(self, state: Mapping[str, Any]) -> None:
        self.network.set_state_dict(state)

    def set_optimizer_state(self, state: Mapping[str, Any]) -> None:
        self.optimizer.set_state_dict(state)


class ProgramSteps(Steps):
    """Builds a program for each phase from a copy of the default one, which holds the network's parameters."""

    def build(self, input_specs: Sequence[Any], label_specs: Sequence[Any], place: Any = None) -> None:
        self.programs: dict[str, Program] = {}
        self.feeds: dict[str, list[Variable]] = {}
        self.fetches: dict[str, Outcome] = {}
        self.executor, self.startup = Executor(place), mode.startup_program()
        for phase in ("train", "eval", "predict")[self.optimizer is None :]:
            self.programs[phase] = program = mode.main_program().clone()
            with mode.building(program):
                inputs, labels = _declared(input_specs, "input"), _declared(label_specs, "label")
                self.feeds[phase] = inputs if phase == "predict" else inputs + labels
                self.fetches[phase] = self._forward(phase, inputs, labels)
                if phase == "train":
                    self.optimizer.minimize(_total(self.fetches[phase].losses))
        # What has a value already, because it was loaded or trained, keeps it.
        missing = [name for name in self.startup.global_block().vars if global_scope().read(name) is None]
        wanted = [name for name in missing if self.startup.global_block().vars[name].persistable]
        self.executor.run(pruning.pruned(self.startup, self.startup.global_block().vars.keys() - missing, wanted))

    def run(self, phase: str, inputs: list[Any], labels: list[Any], update: bool = True) -> Outcome:
        names = [variable.name for variable in self.feeds[phase]]
        if not update or len(inputs + labels) != len(names):
            problem = f"takes {names}, but got {len(inputs + labels)} arrays" if update else "updates on every step"
            raise InvalidArgument(f"The program for {phase!r} {problem}.")
        wanted: list[Variable] = []
        positions = self.fetches[phase].mapped(lambda variable: wanted.append(variable) or len(wanted) - 1)  # type: ignore[func-returns-value]
        values = self.executor.run(self.programs[phase], dict(zip(names, inputs + labels, strict=True)), wanted)
        return positions.mapped(values.__getitem__)

    def _optimizer_variables(self) -> dict[str, Variable]:
        own = {variable.name for variable in self.network.state_dict().values()}
        return {v.name: v for v in self.programs["train"].list_vars() if v.persistable and v.name not in own}

    def weights(self) -> Mapping[str, Any]:
        return {key: _value(each) for key, each in self.network.state_dict().items()}

    def optimizer_state(self) -> Mapping[str, Any]:
        return {
            key: _value(each) for key, each in {**self.optimizer.state_dict(), **self._optimizer_variables()}.items()
        }

    def set_weights(self, state: Mapping[str, Any]) -> None:
        _write(self.network.state_dict(), state)

    def set_optimizer_state(self, state: Mapping[str, Any]) -> None:
        _write(self._optimizer_variables(), state)
        self.optimizer.set_state_dict(state)


def _declared(specs: Sequence[Any], kind: str) -> list[Variable]:
    return [paddle.static.data(spec.name or f"{kind}{n}", spec.shape, spec.dtype) for n, spec in enumerate(specs)]


def _value(item: Any) -> Any:
    return np.array(global_scope().var(item.name).get_tensor()) if isinstance(item, Variable) else item


def _write(variables: Mapping[str, Variable], state: Mapping[str, Any]) -> None:
    for key in variables.keys() & state.keys():
        global_scope().var(variables[key].name).get_tensor().set(np.asarray(state[key]))
