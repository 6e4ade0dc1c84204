"""`jit.load`: a saved model as a layer."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import paddle
from paddle._core import dialect
from paddle.framework.io import graph_format
from paddle.nn import Layer
from paddle.optimizer.restoring import OTHER_NAME
from paddle.static.input_spec import InputSpec
from paddlewheel.capture import nests
from paddlewheel.capture.calling import ProgramFunction
from paddlewheel.capture.python_gradients import PythonGradients
from paddlewheel.capture.runtime import LEFT_ALONE
from paddlewheel.core import places, unique_name
from paddlewheel.core.errors import InvalidArgument, of_type, one_of
from paddlewheel.dispatch import eager, mode
from paddlewheel.formats import export
from paddlewheel.formats.model import Model, read_methods
from paddlewheel.formats.source import BadFile
from paddlewheel.ir import Program, Variable
from paddlewheel.values.nested import map_tensors
from paddlewheel.values.tensor import Tensor, as_parameter

INFER_MODEL_SUFFIX, INFER_PARAMS_SUFFIX, INFER_PARAMS_INFO_SUFFIX = ".pdmodel", ".pdiparams", ".pdiparams.info"


def _deliberate_stops(program: Program) -> set[str]:
    """The variables at which the model's author stopped gradients.

    Paddle also marks those whose inputs just happened to need none, and all of them in an export under `no_grad`.
    """
    stops: set[str] = set()
    weighted: list[Variable] = []
    for operation in program.all_operations():
        inputs = map(operation.block.var_recursive, operation.reads())
        live = [each for each in inputs if each.dtype.is_inexact and not each.stop_gradient]
        results = [each for each in operation.results() if not each.persistable]
        if live:
            stops.update(each.name for each in results if each.stop_gradient)
        if any(each.persistable for each in live):
            weighted += results
    return set() if weighted and all(each.stop_gradient for each in weighted) else stops


class _Method:
    """One saved program, in its two modes."""

    def __init__(self, model: Model, state: Mapping[str, Tensor]) -> None:
        self.program, self.state = model.program, state
        self.feeds, self.fetches = model.feed_names, model.fetch_names
        self._read = {name for operation in self.program.all_operations() for name in operation.reads()}
        self._python_gradients = PythonGradients(self.program, self.fetches)
        self._functions: dict[tuple[bool, int], ProgramFunction] = {}

    def function(self, training: bool, given: int) -> ProgramFunction:
        if (training, given) not in self._functions:
            program = export.without_markers(self.program)
            deliberate = _deliberate_stops(program)
            for variable in program.list_vars():
                variable.stops_gradient = variable.name in deliberate or None
            program.set_is_test_attr(not training)
            self._functions[training, given] = ProgramFunction(program, self.feeds[:given], self.fetches, self.state)
        return self._functions[training, given]

    def __call__(self, training: bool, inputs: Sequence[Any]) -> Any:
        given = [paddle.to_tensor(each) if isinstance(each, np.ndarray) else each for each in nests.leaves(inputs)]
        if len(given) > len(self.feeds) or not self._read.isdisjoint(self.feeds[len(given) :]):
            raise InvalidArgument(f"The model takes the inputs {self.feeds}, but got {len(given)} values.")
        for name, value in zip(self.feeds, given, strict=False):
            of_type(value, Tensor, "a tensor or an array", name)
            declared = self.program.global_block().var(name)
            if value.dtype is not declared.dtype:
                raise InvalidArgument(f"The input {name!r} must be {declared.dtype.label}, but is {value.dtype.label}.")
        outputs = self.function(training, len(given))(given)
        if self._python_gradients:
            outputs = self._python_gradients.refusing(
                outputs, {**self.state, **dict(zip(self.feeds, given, strict=False))}
            )
        return outputs[0] if len(outputs) == 1 else outputs

    def specs(self, names: Sequence[str]) -> list[InputSpec]:
        return [InputSpec.from_tensor(self.program.global_block().var(name)) for name in names]


class TranslatedLayer(Layer):
    """A saved model that runs, trains and nests like the layer it came from. `paddle.jit.load` makes one.

    `programs` has a model for each method, and `persistable_vars` the tensors of each by variable name.
    """

    def __init__(self, programs: Mapping[str, Model], persistable_vars: Mapping[str, Mapping[str, Tensor]]) -> None:
        super().__init__()
        self._methods = {name: _Method(model, persistable_vars[name]) for name, model in programs.items()}
        known: set[int] = set()
        for method, state in persistable_vars.items():
            if method != "forward":
                vars(self)[method] = functools.partial(self._run, method)
            for tensor in state.values():
                if id(tensor) not in known:
                    known.add(id(tensor))
                    is_parameter = hasattr(tensor, "optimize_attr")
                    members = self._parameters if is_parameter else self._buffers
                    members[f"{'param' if is_parameter else 'buffer'}_{len(members)}"] = tensor
        self.training = False

    def _method(self, name: str) -> _Method:
        return self._methods[one_of(name, self._methods, "method_name")]

    def _run(self, name: str, *inputs: Any) -> Any:
        return self._method(name)(self.training, inputs)

    def forward(self, *inputs: Any) -> Any:
        """One output as it is, or several in a list."""
        return self._run("forward", *inputs)

    setattr(_run, LEFT_ALONE, True)

    def program(self, method_name: str = "forward") -> Program:
        """The saved program of a method."""
        return self._method(method_name).program

    def _input_spec(self, method_name: str = "forward") -> list[InputSpec]:
        return self._method(method_name).specs(self._method(method_name).feeds)

    def _output_spec(self, method_name: str = "forward") -> list[InputSpec]:
        return self._method(method_name).specs(self._method(method_name).fetches)


def _statistics(program: Program) -> set[str]:
    norms = (operation for operation in program.all_operations() if operation.type.endswith("batch_norm"))
    return {name for operation in norms for name in (*operation.input("Mean"), *operation.input("Variance"))}


def _new_names(saved: str, prefix: str) -> tuple[str, str]:
    """A loaded parameter's name, and the other one under which optimizer state may know it.

    Paddle adds a counter, which before 3.0 replaces the one that the name had. With no release chosen, the saved name
    stays whole behind a prefix.
    """
    counted = unique_name.generate(re.sub(r"_\d+$", "", saved) if dialect.current.replaces_counter else saved)
    return (counted, f"{prefix}.{saved}") if dialect.current.is_chosen else (f"{prefix}.{saved}", counted)


def _state(model: Model, shared: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    if model.info and (missing := sorted(model.parameters.keys() - model.info.keys())):
        raise BadFile(f"The .info file of {model.origin} belongs to another model: it lacks {missing[:5]}.")
    statistics, state = _statistics(model.program), {}
    for name, value in model.parameters.items():
        info, variable = model.info.get(name, {}), model.program.global_block().var(name)
        key = info.get("structured_name", name)
        if key not in shared:
            tensor = eager.rewrap(map_tensors(lambda data: data.to(places.device()), value))
            (tensor.name, other), tensor.persistable = _new_names(name, prefix), True
            if "trainable" in info or (not info and tensor.dtype.is_inexact):
                tensor = as_parameter(tensor, tensor.name)
                tensor.trainable = info.get("trainable", name not in statistics and not variable.stops_gradient)
            vars(tensor)[OTHER_NAME], shared[key] = other, tensor
        state[name] = shared[key]
    return state


def _can_name_method(name: str) -> bool:
    return name.isidentifier() and not hasattr(TranslatedLayer, name)


def load(path: Any, **configs: Any) -> TranslatedLayer:
    """Load what `jit.save` or either `save_inference_model` wrote, as a layer in evaluation mode.

    `path` is a prefix, a folder or one of the model's files. In a folder from Paddle 1.x, `model_filename` and
    `params_filename` name files that do not have the usual names.
    """
    for key, value in configs.items():
        if key not in ("model_filename", "params_filename") or value == "":
            raise InvalidArgument(f"jit.load takes a model_filename and a params_filename, but got {key}={value!r}.")
    models = read_methods(path, _can_name_method, preferred=graph_format(), **configs)
    shared: dict[str, Tensor] = {}
    with mode.eager():
        name = unique_name.generate("loaded")
        return TranslatedLayer(models, {method: _state(model, shared, name) for method, model in models.items()})
