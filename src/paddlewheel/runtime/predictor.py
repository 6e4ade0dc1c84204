"""Serving a saved model: compiled once, with its weights as constants, for inputs of any shape."""

from __future__ import annotations

import collections
import contextlib
import threading
import time
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from paddlewheel.backend import process
from paddlewheel.compiler import Options, compile_program
from paddlewheel.compiler.codegen import located
from paddlewheel.compiler.lowering import Watcher
from paddlewheel.compiler.passes.inference import INFERENCE
from paddlewheel.compiler.region import native_region
from paddlewheel.compiler.rewriting import Pass
from paddlewheel.core import dtypes, interrupts, places
from paddlewheel.core.errors import InvalidArgument, NotFound, PreconditionNotMet
from paddlewheel.core.forking import BARRED
from paddlewheel.dispatch.eager import KERNEL_FAILURES
from paddlewheel.formats import export
from paddlewheel.formats.model import Model
from paddlewheel.ir import Program, Variable, binding
from paddlewheel.ir.block import is_gradient_type
from paddlewheel.schema import registry
from paddlewheel.values.nested import map_tensors, split_lod


class Server:
    """What all ways of running a model share: its inputs and outputs, and the checks of a feed."""

    tolerance = 0.0  # How far its outputs may rightly be from the model's own, where that is more than rounding.

    def __init__(self, model: Model, place: places.Place) -> None:
        self.program, self.place = model.program, place
        self.input_names, self.output_names = model.feed_names, model.fetch_names
        self.variables = model.program.global_block().vars
        operations = (each for each in self.program.all_operations() if each.type != "feed")
        self.needed = {name for each in operations for name in each.reads()}.intersection(self.input_names)

    def input(self, name: str) -> Variable:
        if name not in self.input_names:
            raise NotFound(f"The model has no input named {name!r}; its inputs are {self.input_names}.")
        return self.variables[name]

    def checked(self, feeds: Mapping[str, Any]) -> list[Any]:
        """The values in the order of the inputs. As in Paddle, sizes may differ from the saved ones."""
        if missing := [name for name in self.input_names if name in self.needed and feeds.get(name) is None]:
            raise PreconditionNotMet(f"The inputs {missing} have no data.", hint="Set each with copy_from_cpu.")
        for name in self.needed:
            variable, data = self.variables[name], split_lod(feeds[name])[0]
            ranks = {variable.ndim, data.ndim}
            if data.dtype is not variable.dtype.torch or (len(ranks) > 1 and variable.ndim and ranks != {0, 1}):
                raise InvalidArgument(
                    f"The input {name!r} must be {variable.dtype.label} of shape {list(variable.shape)}, "
                    f"but it is {dtypes.FROM_TORCH[data.dtype].label} of shape {list(data.shape)}."
                )
        return [feeds.get(name) for name in self.input_names]

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        """The outputs, which share memory with nothing. Any number of threads may call this at once."""
        raise NotImplementedError


def changed_names(program: Program) -> set[str]:
    """The variables that a run writes. A batch norm names its statistics as results even where it only reads them."""
    names: set[str] = set()
    for operation in program.all_operations():
        op, idle = registry.find(operation.type), []
        if op is not None and op.writes and not op.written(binding.bind(operation).attrs):
            idle = [name for slot in op.writes.values() for name in operation.output(slot) if name in operation.reads()]
        names.update(name for name in operation.writes() if name not in idle)
    return names


class CompiledModel(Server):
    """`threads` is the most that a run uses. It never uses more than the process does, which after a fork is one."""

    def __init__(
        self,
        model: Model,
        place: places.Place,
        passes: Sequence[Pass] = INFERENCE,
        threads: int | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        super().__init__(model, place)
        self.threads = threads
        program = export.without_markers(model.program)
        values = {name: map_tensors(lambda t: t.to(place.device), each) for name, each in model.parameters.items()}
        self._taped = any(is_gradient_type(each.type) for each in program.all_operations())
        written = changed_names(program)
        self._state = {name: value for name, value in values.items() if name in written}
        constants = {name: value for name, value in values.items() if name not in written}
        self._ragged = {name: self.variables[name].lod_level > 0 for name in self.input_names}
        self._lock = threading.Lock()
        with BARRED.lock, places.on(place):
            options = Options(() if self._taped else tuple(passes), watcher=watcher)
            self.plan = compile_program(program, self._ragged, self.output_names, options, constants)
        if unknown := [name for name in self.plan.loads if name not in self._state]:
            raise InvalidArgument(f"{model.origin} reads {unknown}, which are neither its inputs nor its parameters.")
        self.function = self.plan.function

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        plan = self.plan
        values = [
            value if ragged else split_lod(value)[0]
            for value, ragged in zip(self.checked(feeds), self._ragged.values(), strict=True)
        ]
        with BARRED.lock, places.on(self.place), torch.set_grad_enabled(self._taped), _at_most(self.threads):
            try:
                results = self._step(values) if self._state else self.function(*values)
            except KERNEL_FAILURES as error:
                raise located(error) from None
        return [
            map_tensors(lambda tensor: tensor.detach().clone(), value) if shared or self._taped else value
            for value, shared in zip(results, plan.shared, strict=False)
        ]

    def _step(self, values: list[Any]) -> tuple[Any, ...]:
        plan = self.plan
        with self._lock, interrupts.Held():
            results = self.function(*values, *map(self._state.get, plan.loads))
            self._state.update(zip(plan.stores, results[len(plan.shared) :], strict=True))
        return results

    def share_state(self, other: CompiledModel) -> None:
        """Where the model changes its own variables, go on from the values that `other` has, and together with it."""
        self._state, self._lock = other._state, other._lock

    def profile(self) -> Profile:
        """Time each kernel from now on."""
        profile, function = Profile(), self.plan.function
        namespace = {
            name: profile.timed(name.rpartition("_")[0], thing)
            if callable(thing) and not name.startswith(("constant_", "__"))
            else thing
            for name, thing in function.__globals__.items()
        }
        self.function = types.FunctionType(function.__code__, namespace)
        return profile


class Profile:
    """Calls and seconds, by kernel."""

    def __init__(self) -> None:
        self.calls: collections.Counter[str] = collections.Counter()
        self.seconds: dict[str, float] = collections.defaultdict(float)

    def timed(self, name: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **attrs: Any) -> Any:
            if kernel is native_region.kernel:
                result, parts = attrs["region"].timed(*args)
            else:
                start = time.perf_counter()
                result = kernel(*args, **attrs)
                if torch.cuda.is_initialized():
                    torch.cuda.synchronize()
                parts = [(name, time.perf_counter() - start)]
            for part, seconds in parts:
                self.seconds[part] += seconds
                self.calls[part] += 1
            return result

        return call

    def table(self, runs: int = 1) -> str:
        total = sum(self.seconds.values()) or 1.0
        rows = [
            f"{name:<44}{self.calls[name] // runs:>8}{seconds * 1000 / runs:>12.3f}{seconds / total:>8.1%}"
            for name, seconds in sorted(self.seconds.items(), key=lambda item: -item[1])
        ]
        return "\n".join([f"{'kernel':<44}{'calls':>8}{'ms':>12}{'share':>8}", *rows])


@contextlib.contextmanager
def _at_most(threads: int | None) -> Iterator[None]:
    before = process.thread_count()
    if not threads or threads >= before:
        yield
        return
    process.set_thread_count(threads)
    try:
        yield
    finally:
        process.set_thread_count(before)
