"""Learning rates that a program computes from its own step counter. Eagerly these give `fluid.dygraph`'s schedules."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

import paddle
from paddle._core.initializer import Constant
from paddle._core.parameters import new_state
from paddlewheel.core import dtypes, unique_name
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import building, mode
from paddlewheel.dispatch.replay import choose_mode, enter_graph
from paddlewheel.ir import Role
from paddlewheel.ops.creation import constants, copies
from paddlewheel.values.tensor import Tensor

__all__ = [
    "autoincreased_step_counter", "cosine_decay", "exponential_decay", "inverse_time_decay", "linear_lr_warmup",
    "natural_exp_decay", "noam_decay", "piecewise_decay", "polynomial_decay",
]  # fmt: skip

Function = TypeVar("Function", bound=Callable[..., Any])


def autoincreased_step_counter(counter_name: str | None = None, begin: int = 1, step: int = 1) -> Tensor:
    """An int64 variable that is `begin` in the first run and grows by `step` in each. A name has one counter."""
    block = enter_graph().global_block()
    name = counter_name or "@STEP_COUNTER@"
    if name not in block.vars:
        counter = new_state(name, [1], dtypes.int64, Constant(begin - step))
        block._prepend_op("increment", {"X": counter}, {"Out": counter}, {"step": float(step)})
    return block.vars[name]


def _decay_step_counter(begin: int = 0) -> Tensor:
    counter = autoincreased_step_counter("@LR_DECAY_COUNTER@", begin)
    return copies.cast(counter, dtype=dtypes.float32, source=dtypes.int64)


def _schedule(eager_class: str) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def build(*args: Any, **keywords: Any) -> Any:
            if (program := choose_mode(*args, *keywords.values())) is None:
                return getattr(paddle.fluid.dygraph, eager_class)(**inspect.getcallargs(function, *args, **keywords))
            with program.role(Role.LRSched):
                return function(*args, **keywords)

        return cast(Function, build)

    return decorate


def _constant(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else constants.full(shape=[1], value=value)


def _kept(rate: Tensor, name: str) -> Tensor:
    """Scripts fetch these rates by name, and checkpoints hold them."""
    name = unique_name.generate(name) if mode.main_program().global_block().has_var(name) else name
    return copies.assign(rate, out=new_state(name, [1], rate.dtype, Constant()))


def _periods(decay_steps: int, staircase: bool) -> Tensor:
    periods: Tensor = _decay_step_counter() / _constant(decay_steps)
    return periods.floor() if staircase else periods


@_schedule("ExponentialDecay")
def exponential_decay(learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False) -> Any:
    """`learning_rate * decay_rate ** (step / decay_steps)`. With `staircase` the quotient is rounded down."""
    return _constant(decay_rate) ** _periods(decay_steps, staircase) * learning_rate


@_schedule("NaturalExpDecay")
def natural_exp_decay(learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False) -> Any:
    """`learning_rate * exp(-decay_rate * step / decay_steps)`. With `staircase` the quotient is rounded down."""
    return (_periods(decay_steps, staircase) * -decay_rate).exp() * learning_rate


@_schedule("InverseTimeDecay")
def inverse_time_decay(learning_rate: float, decay_steps: int, decay_rate: float, staircase: bool = False) -> Any:
    """`learning_rate / (1 + decay_rate * step / decay_steps)`. With `staircase` the quotient is rounded down."""
    return _constant(learning_rate) / (_periods(decay_steps, staircase) * decay_rate + 1)


@_schedule("PolynomialDecay")
def polynomial_decay(
    learning_rate: float, decay_steps: int, end_learning_rate: float = 0.0001, power: float = 1.0, cycle: bool = False
) -> Any:
    """Fall to `end_learning_rate` in `decay_steps`. With `cycle`, the goal then moves to each next multiple of that."""
    step, span = _decay_step_counter(), _constant(decay_steps)
    if cycle:
        span = span * (step / span).ceil().maximum(_constant(1))
    return (1 - step.minimum(span) / span) ** power * (learning_rate - end_learning_rate) + end_learning_rate


def piecewise_decay(boundaries: Sequence[int], values: Sequence[float]) -> Any:
    """`values[i]` until the step reaches `boundaries[i]`, and the last value from then on."""
    if len(values) != len(boundaries) + 1:
        raise InvalidArgument(f"{len(boundaries)} boundaries need {len(boundaries) + 1} values, but got {len(values)}.")
    if (program := choose_mode()) is None:
        return paddle.fluid.dygraph.PiecewiseDecay(boundaries, values, 0)
    with program.role(Role.LRSched):
        step = autoincreased_step_counter("@LR_DECAY_COUNTER@", 0)
        passed = building.constant(np.array([*boundaries, math.inf], "float64")) <= step.astype("float64")
        stage = passed.astype("int64").sum(0, keepdim=True)
        return _kept(building.constant(np.array(values, "float32")).gather(stage), "learning_rate")


@_schedule("NoamDecay")
def noam_decay(d_model: int, warmup_steps: int, learning_rate: float = 1.0) -> Any:
    """`learning_rate * d_model ** -0.5 * min(step ** -0.5, step * warmup_steps ** -1.5)`, with steps from 1."""
    step = _decay_step_counter(1)
    return (step**-0.5).minimum(step * warmup_steps**-1.5) * (learning_rate * d_model**-0.5)


@_schedule("CosineDecay")
def cosine_decay(learning_rate: float, step_each_epoch: int, epochs: int) -> Any:
    """`learning_rate * (1 + cos(pi * epoch / epochs)) / 2`, which changes once an epoch."""
    return ((_periods(step_each_epoch, staircase=True) * (math.pi / epochs)).cos() + 1) * (0.5 * learning_rate)


@_schedule("LinearLrWarmup")
def linear_lr_warmup(learning_rate: float | Tensor, warmup_steps: int, start_lr: float, end_lr: float) -> Any:
    """A straight line from `start_lr` towards `end_lr` for `warmup_steps`, and then `learning_rate`."""
    step, after = _decay_step_counter(), _constant(learning_rate)
    warming = (step / _constant(warmup_steps) * (end_lr - start_lr) + start_lr).astype(after.dtype)
    return _kept(paddle.where(step < _constant(warmup_steps), warming, after), "learning_rate_warmup")
