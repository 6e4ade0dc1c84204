"""`StaticFunction`, which captures a function for each kind of call and runs the programs in its place."""

from __future__ import annotations

import contextlib
import functools
import inspect
import linecache
import logging
import os
import threading
import types
import warnings
import weakref
from collections.abc import Callable, Hashable
from typing import Any

from paddle.autograd import enable_grad
from paddle.jit.dy2static.concrete_program import ConcreteProgram, with_positions
from paddle.jit.dy2static.signature import Arguments, Signature, as_specs, describe, key_of, twins_in
from paddlewheel.capture import guards, nests, runtime, sources
from paddlewheel.capture.errors import CaptureError, ChangesState, Unrepeatable, users_line
from paddlewheel.capture.session import Session
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet, of_type
from paddlewheel.dispatch import eager, mode
from paddlewheel.dispatch.in_place import keeping_writes
from paddlewheel.ir import Program
from paddlewheel.values.tensor import Tensor

LOG = logging.getLogger("paddle.jit")
MOST_PROGRAMS = 32  # For one function. After that it runs eagerly, or with `full_graph` forgets the oldest.
CALLS_PER_RETRY = 1000  # With `full_graph`, how often a function whose captures do not last gets one more.
Key = tuple[Hashable, tuple[int, ...]]  # The kind of arguments, and which of their tensors are the same.


# One thread captures at a time, since a capture may put variables into a layer until it ends.
_CAPTURING = types.SimpleNamespace(lock=threading.RLock())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_CAPTURING, "lock", threading.RLock()))


class ProgramCache(list[ConcreteProgram]):
    """A function's programs, with the methods by which scripts ask for them."""

    def concrete_programs(self) -> list[ConcreteProgram]:
        return list(self)

    def last(self) -> tuple[Hashable, tuple[ConcreteProgram, ConcreteProgram]]:
        """The one that was used last, after its key."""
        if not self:
            raise PreconditionNotMet("The function has no program until it has been called.")
        return key_of(self[-1].arguments), (self[-1], self[-1])


class StaticFunction:
    """What `to_static` makes of a function. As an attribute of a class, it binds to each instance like a method."""

    enabled = True
    last_called: Callable[[], StaticFunction | None] = type(None)  # A weak reference.

    def __init__(
        self, function: Any, input_spec: Any = None, full_graph: bool = False, is_property: bool = False
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        if (code := getattr(function, "__code__", None)) is not None:
            linecache.getlines(code.co_filename)  # Now, before anyone edits the file.
        self.dygraph_function, self.full_graph, self.is_property = function, full_graph, is_property
        self._input_spec = None if input_spec is None else as_specs(input_spec)
        self._programs: dict[Key, list[ConcreteProgram]] = {}
        self._eager: set[Key] = set()
        self._is_unsettled = False  # The last capture changed state, as a first call often does.
        self._captures = 0
        self._retries = float(MOST_PROGRAMS)  # Captures that may yet fail, or follow one for the same arguments.
        self._recent: tuple[Any, Arguments, Hashable] | None = None
        self._warned, self._training = False, True
        self.last_arguments: Arguments | None = None

    def __get__(self, instance: Any, owner: type | None = None) -> StaticFunction:
        if instance is None or isinstance(self.dygraph_function, types.MethodType):
            return self
        key, known = f"_pw_bound_{id(self)}", getattr(instance, "__dict__", {})
        bound: StaticFunction | None = known.get(key)
        if bound is None or bound.class_instance is not instance:
            bound = StaticFunction(types.MethodType(self.dygraph_function, instance), *self._settings())
            if not mode.is_capturing():
                known[key] = bound
        return bound

    def __reduce__(self) -> tuple[Any, ...]:
        function = self.dygraph_function
        if isinstance(function, types.MethodType):
            return _rebound, (type(function.__self__), function.__name__, function.__self__, *self._settings())
        return StaticFunction, (function, *self._settings())

    def _settings(self) -> tuple[Any, ...]:
        return self._input_spec, self.full_graph, self.is_property

    @property
    def class_instance(self) -> Any:
        return getattr(self.dygraph_function, "__self__", None)

    _class_instance = class_instance
    _dygraph_function = property(lambda self: self.dygraph_function)

    @functools.cached_property
    def signature(self) -> Signature:
        return Signature(self.dygraph_function)

    @functools.cached_property
    def declared(self) -> Arguments:
        return self.signature.of_specs(self._input_spec or [], complete=False)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if mode.is_static():
            with keeping_writes():
                return runtime.callee(self.dygraph_function)(*args, **kwargs)
        if not StaticFunction.enabled or self.is_property:
            return self._eagerly(args, kwargs)
        tensors, arguments, key = self._described(args, kwargs)
        self.last_arguments, StaticFunction.last_called = arguments, weakref.ref(self)
        # Mixed precision and the debugging tools act op by op as they run, so under them no program is made.
        if key in self._eager or mode.THREAD.interceptors:
            return self._eagerly(args, kwargs)
        self._retries = min(self._retries + 1 / CALLS_PER_RETRY, MOST_PROGRAMS)
        program = self._cached(key, for_calls=True) or self._for_call(key, arguments)
        if isinstance(program, str):
            result = self._eagerly(args, kwargs)  # A mistake of the function's own is raised here.
            if program and not self._warned:
                self._warned = True
                warnings.warn(f"to_static runs `{self.signature.name}` eagerly. {program}", stacklevel=2)
            return result
        if not program.can_take(tensors):
            return self._eagerly(args, kwargs)
        result = program(tensors)
        if mode.THREAD.retaining:
            eager.retained(list(nests.leaves(result)))
        return result

    def _described(self, args: Any, kwargs: Any) -> tuple[list[Tensor], Arguments, Key]:
        """The tensors, the arguments as specs, and their key. A call like the last, on tensors alone, is quick."""
        forms = not kwargs and list(map(guards.form_of, args))
        recent = self._recent  # Read once, since another thread may replace it.
        if forms and all(forms) and recent and forms == recent[0]:
            tensors = list(args)
        else:
            tensors = []
            arguments = describe(self.signature.bind(args, kwargs), self.declared, tensors)
            recent = self._recent = forms, arguments, key_of(arguments)
        return tensors, recent[1], (recent[2], twins_in(tensors) if len(tensors) > 1 else ())

    def _eagerly(self, args: Any, kwargs: Any) -> Any:
        return with_positions(self.dygraph_function(*args, **kwargs))

    def _cached(self, key: Key, for_calls: bool) -> ConcreteProgram | None:
        for program in self._programs.get(key, ()):
            session = program.session
            fits = not for_calls or session.for_calls or (self.full_graph and not session.objections)
            if fits and session.is_current():
                return program
        return None

    def _for_call(self, key: Key, arguments: Arguments) -> ConcreteProgram | str:
        """A new program, or why the function runs eagerly. That is empty if the next call will try again."""
        with _CAPTURING.lock:
            is_retry = key in self._programs or len(self._eager) >= MOST_PROGRAMS
            if self.full_graph and is_retry and self._cached(key, for_calls=True) is None:
                if self._retries < 1:
                    self._programs = {each: programs[:2] for each, programs in self._programs.items()}
                    return "What it reads changes too often. Pass such values as tensors."
                self._retries -= 1
            try:
                program = self._cached(key, for_calls=True) or self._capture(key, arguments, for_calls=True)
            except Exception as error:
                if self.full_graph and not isinstance(error, Unrepeatable):
                    raise
                if isinstance(error, ChangesState) and not self._is_unsettled:
                    self._is_unsettled = True
                    return ""
                # Where all programs for these arguments are stale, even checking them would cost each call.
                is_stale = len(self._programs.get(key, ())) > MOST_PROGRAMS // 4
                if self._captures < MOST_PROGRAMS or self.full_graph or is_stale:
                    self._eager.add(key)
                return str(error) if isinstance(error, CaptureError) else f"At {users_line(error)}: {error!r}"
            self._is_unsettled = False
            return program

    def _capture(self, key: Key, arguments: Arguments, for_calls: bool) -> ConcreteProgram:
        whole = self.full_graph or not for_calls
        if self._captures >= MOST_PROGRAMS and not whole:
            raise CaptureError(f"It has met {MOST_PROGRAMS} kinds of call. An input_spec lets one program serve many.")
        self._captures += 1
        LOG.info("Capturing %s for %s", self.signature.name, arguments)
        if LOG.isEnabledFor(logging.DEBUG):
            LOG.debug("%s", self.code)
        program = ConcreteProgram(self.dygraph_function, self.signature, arguments, Session(whole, for_calls), key[1])
        if self.full_graph and not self._training:
            program.main_program.set_is_test_attr()
        # Other threads read the table meanwhile, so it is replaced and not changed.
        others = [item for item in self._programs.items() if item[0] != key][1 - MOST_PROGRAMS :]
        self._programs = dict([*others, (key, [program, *self._programs.get(key, [])][:MOST_PROGRAMS])])
        return program

    def _whole(self, arguments: Arguments) -> ConcreteProgram:
        key = key_of(arguments), ()
        with _CAPTURING.lock:
            if (program := self._cached(key, for_calls=False)) is not None:
                return program
            with enable_grad():
                return self._cached(key, for_calls=False) or self._capture(key, arguments, for_calls=False)

    def get_concrete_program(self, *args: Any, **kwargs: Any) -> tuple[ConcreteProgram, ConcreteProgram]:
        """The capture for these tensors or specs. It is also what runs it, which Paddle returns second."""
        program = self._whole(describe(self.signature.bind(args, kwargs), self.declared, []))
        return program, program

    def arguments_for(self, input_spec: Any = None) -> Arguments:
        """What to capture with, absent a call: these specs, those of the decorator, or the last call's arguments."""
        if input_spec is not None:
            return self.signature.of_specs(as_specs(input_spec))
        with contextlib.suppress(InvalidArgument):
            if self._input_spec is not None or self.last_arguments is None:
                return self.signature.of_specs(self._input_spec or [])
        if self.last_arguments is None:
            raise InvalidArgument(
                f"Not every input of {self.signature.name}{self.signature.parameters} is known.",
                hint="Give an input_spec with an item for each, or call the function once.",
            )
        return self.last_arguments

    def concrete_program_specify_input_spec(self, input_spec: Any = None) -> ConcreteProgram:
        return self._whole(self.arguments_for(input_spec))

    concrete_program = property(concrete_program_specify_input_spec)

    @property
    def inputs(self) -> list[Tensor]:
        return list(self.concrete_program.feeds)

    @property
    def outputs(self) -> list[Tensor]:
        return list(self.concrete_program.outputs)

    @property
    def main_program(self) -> Program:
        return self.concrete_program.main_program

    @property
    def code(self) -> str:
        """The function's source as it is rewritten."""
        function = getattr(self.dygraph_function, "__func__", self.dygraph_function)
        return sources.rewritten_source(inspect.unwrap(function))

    def programs(self) -> list[ConcreteProgram]:
        return [program for programs in self._programs.values() for program in programs]

    @property
    def program_cache(self) -> ProgramCache:
        recent, oldest_first = key_of(self.last_arguments), self.programs()[::-1]
        return ProgramCache(sorted(oldest_first, key=lambda each: key_of(each.arguments) == recent))

    def get_traced_count(self) -> int:
        return len(self.programs())

    def train(self) -> None:
        self._set_training(True)

    def eval(self) -> None:
        """With `full_graph`, run a plain function's dropout and batch norm as in evaluation."""
        self._set_training(False)

    def _set_training(self, training: bool) -> None:
        if hasattr(self.class_instance, "training"):
            raise PreconditionNotMet(f"`{self.signature.name}` follows its layer. Call the layer's train() or eval().")
        if training != self._training and self.full_graph:
            self._programs.clear()
        self._training = training

    def rollback(self) -> Any:
        """Give the layer its eager method back, and its sublayers theirs. Returns that method."""
        instance = self.class_instance
        if instance is not None:
            vars(instance)[self.signature.name] = self.dygraph_function
            for layer in instance.sublayers() if hasattr(instance, "sublayers") else ():
                if isinstance(layer.forward, StaticFunction):
                    layer.forward.rollback()
        return self.dygraph_function


def _rebound(kind: type, name: str, instance: Any, *settings: Any) -> StaticFunction:
    function = getattr(kind, name)
    return StaticFunction(types.MethodType(getattr(function, "dygraph_function", function), instance), *settings)


def convert_to_static(function: Any) -> Callable[..., Any]:
    """The rewritten function, which builds ops of its control flow when it is called in static mode."""
    return sources.rewritten(getattr(function, "dygraph_function", function), runtime)


class ProgramTranslator:
    """The switch for `to_static` up to Paddle 2.4, and ways to capture a function without decorating it."""

    @classmethod
    def get_instance(cls) -> ProgramTranslator:
        return cls()

    @property
    def enable_to_static(self) -> bool:
        return StaticFunction.enabled

    enable_declarative = enable_to_static

    def enable(self, enable_to_static: bool) -> None:
        StaticFunction.enabled = of_type(enable_to_static, bool, "True or False", "enable_to_static")

    def get_output(self, dygraph_func: Any, *args: Any, **kwargs: Any) -> Any:
        with mode.eager():
            return StaticFunction(dygraph_func)(*args, **kwargs)

    def get_func(self, dygraph_func: Any) -> Any:
        return convert_to_static(dygraph_func) if StaticFunction.enabled else dygraph_func

    def get_program(self, dygraph_func: Any, *args: Any, **kwargs: Any) -> tuple[Program, Program, Any, Any]:
        """The main and startup programs, the inputs and the outputs."""
        with mode.eager():
            found = StaticFunction(dygraph_func).get_concrete_program(*args, **kwargs)[0]
        return found.main_program, found.startup_program, found.feeds, found.outputs

    def get_program_cache(self) -> ProgramCache:
        """The programs of the decorated function that was called last."""
        function = StaticFunction.last_called()
        return ProgramCache() if function is None else function.program_cache

    def save_inference_model(self, dirname: Any, feed: Any = None, fetch: Any = None) -> None:
        """Save the decorated function that was called last, with the inputs and outputs at these positions."""
        function = StaticFunction.last_called()
        if function is None:
            raise PreconditionNotMet("There is nothing to save until a decorated function has been called.")
        function.concrete_program.save_folder(dirname, feed, fetch)

    def get_code(self, dygraph_func: Any) -> str:
        return StaticFunction(dygraph_func).code
