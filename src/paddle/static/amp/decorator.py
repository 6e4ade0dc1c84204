"""The optimizer that converts a program to mixed precision."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import paddle
from paddle._core.initializer import Constant
from paddle._core.parameters import new_state
from paddle.amp import amp_lists as lists
from paddle.amp.casting import Policy, half_type
from paddle.optimizer.optimizer import Optimizer, Pairs
from paddle.optimizer.wrappers import Wrapper
from paddlewheel.core import dtypes, unique_name
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.mode import updating
from paddlewheel.ir import Operation, Program
from paddlewheel.ops.optimizers import gradients
from paddlewheel.transforms.mixed_precision import insert_casts
from paddlewheel.values.tensor import Tensor

__all__ = ["AutoMixedPrecisionLists", "CustomOpLists", "decorate", "fp16_guard"]

_GUARDED = "op_in_fp16_guard"


class AutoMixedPrecisionLists:
    """Changes to the lists of ops. An op that reads or writes one of `custom_black_varnames` stays in float32."""

    def __init__(
        self,
        custom_white_list: Iterable[str] | None = None,
        custom_black_list: Iterable[str] | None = None,
        custom_black_varnames: Iterable[str] | None = None,
        dtype: str = "float16",
    ) -> None:
        self.white_list, self.black_list = map(set, lists.customized("O1", custom_white_list, custom_black_list))
        self._given = set(custom_white_list or ()), set(custom_black_list or ())
        self.black_varnames, self.amp_dtype = set(custom_black_varnames or ()), dtype

    def _for_level(self, level: str) -> tuple[set[str], set[str]]:
        """The lists at this level, with whatever a script has changed in `white_list` and `black_list` since."""
        before, lists_now = lists.customized("O1", *self._given), (set(self.white_list), set(self.black_list))
        white, black = (
            (set(own) - (set(then) - now)) | (now - set(then))
            for own, then, now in zip(lists.customized(level, *self._given), before, lists_now, strict=True)
        )
        return white, black - (lists_now[0] - set(before[0]))


CustomOpLists = AutoMixedPrecisionLists


@contextlib.contextmanager
def fp16_guard() -> Iterator[None]:
    """Mark the ops that may be cast, for a `decorate` with `use_fp16_guard`."""
    with mode.main_program().marking(**{_GUARDED: True}):
        yield


class OptimizerWithMixedPrecision(Wrapper):
    """Casts the program's ops, scales its loss, and skips each update whose gradients overflowed."""

    def __init__(
        self,
        optimizer: Optimizer,
        policy: Policy | None,
        wide: set[str],
        guarded: bool,
        scale: float,
        adapting: dict[str, Any] | None,
    ) -> None:
        super().__init__(optimizer)
        self._policy, self._wide, self._guarded = policy, wide, guarded
        self._initial_scale, self._adapting = scale, adapting
        self._loss_scaling: Tensor | None = None
        self._scaled_loss: Tensor | None = None

    def get_loss_scaling(self) -> Tensor | None:
        """The variable that holds the scale, once `minimize` has been called."""
        return self._loss_scaling

    def get_scaled_loss(self) -> Tensor | None:
        return self._scaled_loss

    def amp_init(
        self, place: Any, scope: Any = None, test_program: Program | None = None, use_fp16_test: bool = False
    ) -> None:
        """Cast `test_program` too, if `use_fp16_test`. Parameters need no conversion: they are their own masters."""
        if use_fp16_test and test_program is not None:
            self._cast(test_program)

    def _stays_wide(self, operation: Operation) -> bool:
        unmarked = self._guarded and _GUARDED not in operation.attributes
        return unmarked or not self._wide.isdisjoint([*operation.reads(), *operation.writes()])

    def _cast(self, program: Program) -> None:
        if self._policy is not None:
            insert_casts(program, self._policy.half, self._policy.type_for, self._stays_wide)

    def backward(
        self,
        loss: Any,
        startup_program: Program | None = None,
        parameter_list: Iterable[Any] | None = None,
        no_grad_set: Iterable[Any] | None = None,
        callbacks: Sequence[Any] | None = None,
        *,
        parameters: Iterable[Any] | None = None,
    ) -> Pairs:
        self._cast(loss.block.program)
        with mode.building(loss.block.program, startup_program):
            name = unique_name.generate("loss_scaling")
            self._loss_scaling = new_state(name, [1], dtypes.float32, Constant(self._initial_scale))
            self._scaled_loss = loss.astype("float32") * self._loss_scaling
        return super().backward(
            self._scaled_loss, startup_program, parameter_list or parameters, no_grad_set, callbacks
        )

    def apply_gradients(self, params_grads: Pairs) -> list[Operation]:
        params = [param for param, _ in params_grads]
        with updating(params):
            grads, found = gradients.check_finite_and_unscale([g for _, g in params_grads], self._loss_scaling)
            if self._adapting is not None:
                names = (unique_name.generate(f"num_{kind}_steps") for kind in ("good", "bad"))
                counters = [new_state(name, [1], dtypes.int32, Constant(0)) for name in names]
                gradients.adapt_loss_scale_(found, self._loss_scaling, *counters, **self._adapting)

            def update() -> None:
                self.inner_optimizer.apply_gradients(list(zip(params, grads, strict=True)))

            paddle.static.nn.cond(found.logical_not(), update)
        return []


def decorate(
    optimizer: Optimizer,
    amp_lists: AutoMixedPrecisionLists | None = None,
    init_loss_scaling: float = 2**15,
    incr_every_n_steps: int = 1000,
    decr_every_n_nan_or_inf: int = 2,
    incr_ratio: float = 2.0,
    decr_ratio: float = 0.8,
    use_dynamic_loss_scaling: bool | None = None,
    use_pure_fp16: bool = False,
    use_fp16_guard: bool | None = None,
    use_bf16: bool = False,
    *,
    level: str = "O1",
    dtype: str = "float16",
    master_weight: bool | None = None,
    master_grad: bool = False,
    use_amp_guard: bool = False,
    use_promote: bool = False,
) -> OptimizerWithMixedPrecision:
    """An optimizer whose `minimize` also converts the program's first block to mixed precision.

    Weights and gradients stay in float32 at every level, so `master_weight` and `master_grad` are hints. With
    `use_pure_fp16`, only ops under `fp16_guard` are cast unless `use_fp16_guard` is False.
    """
    guarded = use_amp_guard or (use_pure_fp16 and use_fp16_guard is not False)
    level, dtype = "O2" if use_pure_fp16 else level.upper(), "bfloat16" if use_bf16 else dtype
    chosen, half = amp_lists or AutoMixedPrecisionLists(), half_type(level, dtype)
    policy = None if half is None else Policy(level, half, *chosen._for_level(level), use_promote)
    adapting = {
        "incr_every_n_steps": incr_every_n_steps,
        "decr_every_n_nan_or_inf": decr_every_n_nan_or_inf,
        "incr_ratio": incr_ratio,
        "decr_ratio": decr_ratio,
    }
    dynamic = dtype == "float16" if use_dynamic_loss_scaling is None else use_dynamic_loss_scaling
    scaling = init_loss_scaling, adapting if dynamic else None
    return OptimizerWithMixedPrecision(optimizer, policy, chosen.black_varnames, guarded, *scaling)


OptimizerWithMixedPrecison = OptimizerWithMixedPrecision  # As Paddle spelled it up to 1.6.
