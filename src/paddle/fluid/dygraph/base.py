"""Entering and leaving eager mode, as 1.x did."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import paddle
from paddle._core import dialect, modes
from paddle._core.parameters import noting_parameters
from paddle.amp.casting import current_policy
from paddle.base.core import AmpLevel
from paddle.base.layer_helper import LayerHelperBase
from paddle.nn.layer.last_mode import last_mode
from paddlewheel.capture.session import Session
from paddlewheel.core import places, unique_name
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import of_type
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.mode import require_mode
from paddlewheel.ir import Program
from paddlewheel.values.convert import from_numpy
from paddlewheel.values.handles import LoDTensor
from paddlewheel.values.tensor import Tensor, wrap

__all__ = [
    "BackwardStrategy", "Tracer", "disable_dygraph", "disable_imperative", "enable_dygraph", "enable_imperative",
    "enabled", "grad", "guard", "no_grad", "no_grad_", "to_variable",
]  # fmt: skip

in_declarative_mode = in_to_static_mode = mode.is_capturing


def _to_static_mode_guard_(is_to_static: bool = True) -> contextlib.AbstractContextManager[Any]:
    """Inside, eager layers add to the default program, and their parameters become its own. Pruning tools trace so."""
    if not is_to_static:
        return contextlib.nullcontext()
    session = Session(whole=True)
    session.program = mode.main_program()
    return mode.building(session.program, adopt=session.adopt)


@dataclass
class BackwardStrategy:
    """A hint. Gradients are always summed in the same order."""

    sort_sum_gradient: bool = False


class Tracer:
    """The switches of eager mode, on the object where libraries look for them."""

    @property
    def _train_mode(self) -> bool:
        return last_mode.training

    @_train_mode.setter
    def _train_mode(self, training: bool) -> None:
        last_mode.training = training

    @property
    def _has_grad(self) -> bool:
        return bool(paddle.is_grad_enabled())

    @_has_grad.setter
    def _has_grad(self, enabled: bool) -> None:
        paddle.set_grad_enabled(enabled)

    @property
    def _expected_place(self) -> places.Place:
        return places.as_place(None)

    @property
    def _amp_level(self) -> AmpLevel:
        return AmpLevel[policy.level] if (policy := current_policy()) else AmpLevel.O0

    @property
    def _amp_dtype(self) -> str:
        return policy.half.label if (policy := current_policy()) else "float32"

    def _get_amp_op_list(self) -> tuple[set[str], set[str]]:
        return (set(policy.white), set(policy.black)) if (policy := current_policy()) else (set(), set())

    def train_mode(self) -> None:
        last_mode.training = True

    def eval_mode(self) -> None:
        last_mode.training = False

    def trace_op(
        self, type: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any], attrs: Any, stop_gradient: bool = False
    ) -> None:
        """Run an op by its type and slots."""
        LayerHelperBase(type, type).append_op(type, inputs, outputs, attrs, stop_gradient)


def _dygraph_tracer() -> Tracer | None:
    return Tracer() if enabled() else None


@contextlib.contextmanager
def _eager_as_1_x(for_process: bool) -> Iterator[None]:
    recording = paddle.enable_grad() if dialect.current.eval_stops_gradients else contextlib.nullcontext()
    with (
        mode.dygraph_guard(for_process),
        last_mode.restarted(for_process),
        recording,
        mode.retaining_gradients(),
        noting_parameters(),
    ):
        yield


@contextlib.contextmanager
def _eager_on(place: Any) -> Iterator[None]:
    before = places.as_place(None)
    places.set_current(places.as_place(place))
    try:
        with mode.switched(False), _eager_as_1_x(for_process=True):
            yield
    finally:
        places.set_current(before)


@contextlib.contextmanager
def guard(place: Any = None) -> Iterator[None]:
    """Compute at once inside the block, on `place`. Every result keeps its gradient, and names restart.

    In the main thread that holds for the process, and in any other for that thread alone.
    """
    if threading.current_thread() is threading.main_thread():
        with _eager_on(place), mode.program_guard(Program(), Program()), unique_name.guard():
            yield
        return
    with mode.program_guard(Program(), Program()), unique_name.guard(), places.on(places.as_place(place)):
        mode.set_static(False)  # The program guard has given this thread a mode of its own.
        with _eager_as_1_x(for_process=False):
            yield


_enabled = contextlib.ExitStack()


def enable_dygraph(place: Any = None) -> None:
    """Compute at once from now on."""
    _enabled.close()
    _enabled.enter_context(_eager_on(place))


def disable_dygraph() -> None:
    """Build programs from now on."""
    _enabled.close()
    mode.set_static(True)


enable_imperative, disable_imperative = enable_dygraph, disable_dygraph


def enabled() -> bool:
    """Whether calls compute at once."""
    return modes.in_dynamic_mode()


def to_variable(
    value: Any, name: str | None = None, zero_copy: bool | None = None, dtype: DTypeLike | None = None
) -> Tensor:
    """A tensor with the values of an array or a list. With `zero_copy`, the default in 1.8, it shares the memory."""
    if isinstance(value, Tensor):
        return value
    of_type(value, np.ndarray | np.generic | list | tuple | LoDTensor, "an array, a list or a tensor", "value")
    require_mode("eager", "to_variable", "Call it inside fluid.dygraph.guard().", captured=True)
    array = np.atleast_1d(np.asarray(value))
    if dtype is None and (dialect.current.to_variable_shares if zero_copy is None else zero_copy):
        tensor = wrap(from_numpy(array).to(places.device()))
    else:
        tensor = Tensor(array, dtype=dtype or array.dtype)
    if name is not None or dialect.current.to_variable_shares:
        tensor.name = name or unique_name.generate("generated_var")
    return tensor


def no_grad(func: Callable[..., Any] | None = None) -> Any:
    """Record no gradients inside a `with` block, or inside the decorated function."""
    return paddle.no_grad() if func is None else paddle.no_grad()(func)


no_grad_ = no_grad


def switch_to_static_graph(func: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function add to the default program, whatever the mode of its caller."""

    @functools.wraps(func)
    def building(*args: Any, **keywords: Any) -> Any:
        with mode.building(mode.main_program()):
            return func(*args, **keywords)

    return building


def _switch_tracer_mode_guard_(is_train: bool = True) -> Any:
    return paddle.set_grad_enabled(is_train)


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Any = None,
    backward_strategy: BackwardStrategy | None = None,
) -> list[Tensor | None]:
    """The gradients of `outputs` for `inputs`. `backward_strategy` is a hint."""
    return paddle.grad(
        outputs, inputs, grad_outputs, retain_graph, create_graph, only_inputs, allow_unused, no_grad_vars
    )
