"""Averages of the weights over training, which stand in for them during evaluation."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import paddle
from paddle._core.initializer import Constant
from paddle._core.parameters import new_state
from paddle.optimizer import restoring
from paddle.optimizer.optimizer import Optimizer, Options, Pairs, Parameters, Slot, with_gradients
from paddlewheel.checkpoint.tracking import Tracked
from paddlewheel.core import dtypes, unique_name
from paddlewheel.core.errors import BadValue, InvalidArgument
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.mode import optimizing, updating
from paddlewheel.ir import Operation, Program, Variable
from paddlewheel.ops.creation import copies
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.optimizers import averaging, gradients
from paddlewheel.values.tensor import Tensor


class _Swapping:
    """Puts `_averaged(param)` in place of each of `_averaged_parameters()`, and back."""

    _backup: Callable[[Tensor], Tensor]
    _averaged: Callable[[Tensor], Tensor]
    _averaged_parameters: Callable[[], list[Tensor]]
    apply_program: Program | None = None
    restore_program: Program | None = None

    def _swap_in(self) -> None:
        params = self._averaged_parameters()
        gradients.copy_into_(list(map(self._backup, params)), params)
        gradients.copy_into_(params, list(map(self._averaged, params)))

    def _swap_out(self) -> None:
        params = self._averaged_parameters()
        gradients.copy_into_(params, list(map(self._backup, params)))

    def _build_programs(self) -> None:
        self.apply_program, self.restore_program = Program(), Program()
        for program, build in ((self.apply_program, self._swap_in), (self.restore_program, self._swap_out)):
            for variable in mode.main_program().global_block().vars.values():
                if variable.persistable:
                    variable.copy_to(program.global_block())
            with mode.building(program):
                build()

    def _swap(self, program: Program | None, eagerly: Callable[[], None], executor: Any) -> None:
        if program is None:
            with mode.eager():
                eagerly()
        elif executor is None:
            raise InvalidArgument("These parameters belong to a program, so `executor` must be given.")
        else:
            executor.run(program)

    @contextlib.contextmanager
    def apply(self, executor: Any = None, need_restore: bool = True) -> Iterator[None]:
        """Use the averages as the weights inside the block, and afterwards too unless `need_restore`."""
        self._swap(self.apply_program, self._swap_in, executor)
        try:
            yield
        finally:
            if need_restore:
                self.restore(executor)

    def restore(self, executor: Any = None) -> None:
        """Bring back the weights from before `apply`."""
        self._swap(self.restore_program, self._swap_out, executor)


def _chosen(parameters: Iterable[Any] | None) -> list[Tensor]:
    given = mode.main_program().all_parameters() if parameters is None and mode.is_static() else parameters
    return [each for each in given or () if getattr(each, "do_model_average", None) is not False]


def _if_any(count: Tensor, value: Tensor, otherwise: Tensor) -> Tensor:
    """Before the first update there is no average, and the weights stay."""
    shaped = paddle.where(count > 0, value.reshape([-1]), otherwise.reshape([-1]))
    return shaped.reshape(otherwise.shape)


class ModelAverage(_Swapping, Optimizer):
    """The mean of the weights over a window of recent steps.

    The window is `average_window_rate` of all steps so far, within the two bounds. Eagerly, call `step` after the
    optimizer's. In static mode, making this object adds that to the current program.
    """

    type = "average_accumulates"

    def __init__(
        self,
        average_window_rate: float,
        parameters: Parameters = None,
        min_average_window: int = 10000,
        max_average_window: int = 10000,
        name: str | None = None,
    ) -> None:
        if min_average_window > max_average_window:
            raise InvalidArgument(f"The window's bounds are reversed: {min_average_window} and {max_average_window}.")
        super().__init__(0.0, parameters, name=name)
        self.average_window = average_window_rate
        self.min_average_window, self.max_average_window = min_average_window, max_average_window
        self._tracked = _chosen(self._all_parameters() or None)
        if mode.is_static():
            with optimizing(mode.main_program()):
                self._accumulate(self._tracked)
            self._build_programs()

    def _slots(self, param: Tensor, options: Options) -> Sequence[Slot]:
        counters = ("num_accumulates", "old_num_accumulates", "num_updates")
        return [*map(Slot, ("sum_1", "sum_2", "sum_3", "restore")), *(Slot(n, 0, [1], dtypes.int64) for n in counters)]

    def _accumulate(self, params: list[Tensor]) -> None:
        if params:
            columns = list(zip(*(self._state(param, {}) for param in params), strict=True))
            averaging.average_accumulates_(
                params,
                *columns[:3],
                *columns[4:],
                average_window=self.average_window,
                min_average_window=self.min_average_window,
                max_average_window=self.max_average_window,
            )

    def step(self) -> None:
        """Count in the present weights of each parameter that has a gradient."""
        params = [param for param, _ in with_gradients(self._tracked)]
        with mode.eager(), self._whole_step(params):
            self._accumulate(params)

    def minimize(
        self, loss: Tensor, startup_program: Program | None = None, parameters: Any = None, no_grad_set: Any = None
    ) -> tuple[list[Operation], Pairs]:
        """`step`. A program has the update already."""
        if self.apply_program is None:
            self.step()
        return [], []

    def _averaged_parameters(self) -> list[Tensor]:
        return [param for param in self._tracked if param in self._states]

    def _backup(self, param: Tensor) -> Tensor:
        return self._states[param][3]

    def _averaged(self, param: Tensor) -> Tensor:
        *sums, backup, recent, old, _ = self._states[param]
        count = (recent + old).astype(param.dtype)
        return _if_any(count, arithmetic.add_n(sums) / count, backup)


class ExponentialMovingAverage(_Swapping, Tracked):
    """`average = decay · average + (1 - decay) · weights`, corrected for having started at zero.

    With `thres_steps`, a tensor that counts steps, the decay is at most `(1 + steps) / (10 + steps)`. In static mode
    it covers the current program's parameters, and `update` adds to that program. Eagerly, pass `parameters` and
    call `update` after each step.
    """

    def __init__(
        self,
        decay: float = 0.999,
        thres_steps: Tensor | None = None,
        name: str | None = None,
        *,
        parameters: Iterable[Tensor] | None = None,
    ) -> None:
        if parameters is None:
            mode.require_mode("static", "An average without `parameters`", "Pass `model.parameters()`.")
        self._decay, self._thres_steps, self._params = decay, thres_steps, _chosen(parameters)
        self._decay_var = new_state("scheduled_ema_decay_rate", [1], dtypes.float32, Constant(decay))
        self._steps = new_state("@EMA_STEP_COUNTER@", [1], dtypes.int64, Constant(0))

        def state(param: Tensor, ending: str) -> Tensor:
            key = unique_name.generate(f"{name or ''}{param.name}{ending}")
            return new_state(key, param.shape, param.dtype, Constant())

        self._ema_vars = {param.name: state(param, "_ema") for param in self._params}
        self._backups = {param.name: state(param, ".ema_backup") for param in self._params}
        if isinstance(self._steps, Variable):
            self._build_programs()

    def update(self) -> None:
        """Count in the present weights."""
        with updating(()) if self.apply_program is None else optimizing(mode.main_program()):
            arithmetic.scale(self._steps, bias=1, out=self._steps)
            if self._thres_steps is not None:
                steps = self._thres_steps.astype("float32").reshape([1])
                copies.assign(((steps + 1) / (steps + 10)).clip(max=self._decay), out=self._decay_var)
            averaging.moving_average_(list(self._ema_vars.values()), self._params, self._decay_var)

    def state_dict(self) -> dict[str, Tensor]:
        """The eager averages, by their parameter's position. Those of a program are saved with it."""
        averages = {f"average@{n}": self._ema_vars[param.name] for n, param in enumerate(self._params)}
        return {**averages, "steps": self._steps, "decay": self._decay_var} if self.apply_program is None else {}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        own = self.state_dict()
        if odd := sorted(own.keys() ^ state_dict.keys()):
            raise BadValue(f"The average and the loaded state do not both have {odd[0]!r}.")
        for key, tensor in own.items():
            restoring.require_shape(state_dict[key], tensor.shape, key, tensor.name)
        with mode.eager():
            for key, tensor in own.items():
                restoring.fill(tensor, state_dict[key], key)

    def _averaged_parameters(self) -> list[Tensor]:
        return self._params

    def _backup(self, param: Tensor) -> Tensor:
        return self._backups[param.name]

    def _averaged(self, param: Tensor) -> Tensor:
        weight = (1 - self._decay_var ** self._steps.astype("float32")).astype(param.dtype)
        return _if_any(self._steps, self._ema_vars[param.name] / weight, self._backup(param))
