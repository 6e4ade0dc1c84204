"""Optimizers that drive another optimizer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import paddle
from paddle._core.initializer import Constant
from paddle._core.parameters import new_state
from paddle.base.backward import checkpointed
from paddle.optimizer import restoring
from paddle.optimizer.optimizer import BadSetting, CopyOf, Optimizer, Pairs, with_gradients
from paddlewheel.checkpoint.tracking import Tracked
from paddlewheel.core import dtypes, unique_name
from paddlewheel.core.errors import BadValue, Unimplemented
from paddlewheel.dispatch import beside, mode
from paddlewheel.dispatch.mode import updating
from paddlewheel.ir import Operation, Program, Variable
from paddlewheel.ops.creation import constants
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.optimizers import averaging, gradients
from paddlewheel.values.tensor import Tensor


class Wrapper:
    """Passes on to `inner_optimizer` whatever it does not define. A subclass overrides `apply_gradients`."""

    def __init__(self, inner_optimizer: Any) -> None:
        if not isinstance(inner_optimizer, Optimizer | Wrapper):
            raise BadSetting(f"Expected an optimizer to wrap, but got {inner_optimizer!r}.")
        self.inner_optimizer: Any = inner_optimizer

    def __getattr__(self, name: str) -> Any:
        if name == "inner_optimizer" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.inner_optimizer, name)

    def backward(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameter_list: Iterable[Any] | None = None,
        no_grad_set: Iterable[Any] | None = None,
        callbacks: Sequence[Any] | None = None,
        *,
        parameters: Iterable[Any] | None = None,
    ) -> Pairs:
        return self.inner_optimizer.backward(
            loss, startup_program, parameter_list or parameters, no_grad_set, callbacks
        )

    def apply_gradients(self, params_grads: Pairs) -> list[Operation]:
        return self.inner_optimizer.apply_gradients(params_grads)

    def step(self) -> None:
        with mode.eager():
            self.apply_gradients(with_gradients(self._all_parameters()))

    def apply_optimize(self, loss: Tensor, startup_program: Program | None, params_grads: Pairs) -> list[Operation]:
        with beside.in_mode_of(loss, startup_program):
            return self.apply_gradients(params_grads)

    def minimize(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameter_list: Iterable[Any] | None = None,
        no_grad_set: Iterable[Any] | None = None,
        *,
        parameters: Iterable[Any] | None = None,
    ) -> tuple[list[Operation], Pairs]:
        pairs = self.backward(loss, startup_program, parameter_list or parameters, no_grad_set)
        return self.apply_optimize(loss, startup_program, pairs), pairs


class Counting(Wrapper, Tracked):
    """A wrapper with a step counter and one tensor for each parameter, which are saved with the inner state."""

    type: str

    def __init__(self, inner_optimizer: Any) -> None:
        super().__init__(inner_optimizer)
        self._counter: Tensor | None = None
        self._kept: dict[Tensor, Tensor] = {}

    def _count(self) -> Tensor:
        if self._counter is None:
            self._counter = new_state(unique_name.generate(f"{self.type}_step"), [1], dtypes.int32, Constant(0))
        return self._counter

    def _new_kept(self, param: Tensor) -> Tensor:
        raise NotImplementedError

    def _keep(self, params: Iterable[Tensor]) -> list[Tensor]:
        return [self._kept[p] if p in self._kept else self._kept.setdefault(p, self._new_kept(p)) for p in params]

    def _params(self) -> list[Tensor]:
        return self._all_parameters() or list(self._kept)

    def state_dict(self) -> dict[str, Any]:
        kept = {f"{self.type}@{n}": self._kept[p] for n, p in enumerate(self._params()) if p in self._kept}
        steps = {} if self._counter is None else {f"{self.type}@steps": self._counter}
        return {**self.inner_optimizer.state_dict(), **kept, **steps}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """The state of the inner optimizer alone is taken only before the first step."""
        rest = dict(state_dict)
        own = {key: rest.pop(key) for key in state_dict if key.startswith(f"{self.type}@")}
        params = {f"{self.type}@{n}": param for n, param in enumerate(self._params())}
        needed = [key for key, param in params.items() if param in self._kept]
        steps = f"{self.type}@steps"
        if lacking := [key for key in needed + [steps] * bool(own or needed) if key not in own]:
            raise BadValue(f"The state of a {type(self).__name__} lacks {lacking}.")
        count = own.pop(steps, None)
        for key, value in own.items():
            if key not in params:
                raise BadValue(f"The state has {key!r}, but there are only {len(params)} parameters.")
            restoring.require_shape(value, params[key].shape, key, params[key].name)
        self.inner_optimizer.set_state_dict(rest)
        with mode.eager():
            if count is not None:
                restoring.fill(self._count(), count, steps)
            for key, value in own.items():
                restoring.fill(self._keep([params[key]])[0], value, key)

    set_dict = load_state_dict = set_state_dict


class LookAhead(Counting):
    """Every `k` steps, move slow weights `alpha` of the way towards the inner optimizer's, and go on from there."""

    type = "lookahead"
    _start = 1  # The step after which the slow weights are set.

    def __init__(self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5, name: str | None = None) -> None:
        if not 0 <= alpha <= 1 or not isinstance(k, int) or k < 1:
            raise BadSetting(f"`alpha` must be from 0 to 1 and `k` a positive integer, but they are {alpha} and {k}.")
        super().__init__(inner_optimizer)
        self.alpha, self.k = alpha, k

    def _new_kept(self, param: Tensor) -> Tensor:
        name = unique_name.generate(f"{param.name}_slow") if self._start else f"{param.name}@SLOW"
        return new_state(name, param.shape, param.dtype, CopyOf(param))

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Paddle saves only the slow weights, so after its files the inner optimizer and the count start anew."""
        slow, rest = restoring.by_owner(state_dict, ["slow"], (), ())
        if not slow or rest:
            super().set_state_dict(state_dict)
            return
        with mode.eager():
            for param, owner in restoring.match(slow, self._params(), ["slow"]).items():
                restoring.fill(self._keep([param])[0], slow[owner]["slow"], f"{owner}_slow")

    set_dict = load_state_dict = set_state_dict

    def _get_accumulator(self, name: str, param: Tensor) -> Tensor:
        return self._kept[param] if name == "slow" else self.inner_optimizer._get_accumulator(name, param)

    def apply_gradients(self, params_grads: Pairs) -> list[Operation]:
        params = [param for param, grad in params_grads if grad is not None]
        with updating(params):
            slow, steps = self._keep(params), self._count()
            operations = self.inner_optimizer.apply_gradients(params_grads)
            arithmetic.scale(steps, bias=1, out=steps)
            averaging.lookahead_(params, slow, steps, alpha=self.alpha, k=self.k, start=self._start)
        return operations


class LookaheadOptimizer(LookAhead):
    """`LookAhead` as in 1.x, whose slow weights start as the initial ones."""

    _start = 0

    def __init__(self, inner_optimizer: Optimizer, alpha: float = 0.5, k: int = 5) -> None:
        super().__init__(inner_optimizer, alpha, k)


class GradientMergeOptimizer(Counting):
    """Update once in `k_steps`, with the mean of those steps' gradients or, without `avg`, their sum."""

    type = "gradient_merge"

    def __init__(self, inner_optimizer: Optimizer, k_steps: int = 1, avg: bool = True) -> None:
        if not isinstance(k_steps, int) or k_steps < 1:
            raise BadSetting(f"`k_steps` must be a positive integer, but it is {k_steps!r}.")
        super().__init__(inner_optimizer)
        self.k_steps, self.avg = k_steps, avg

    def _new_kept(self, param: Tensor) -> Tensor:
        return new_state(f"{param.name}@GRAD@GradientMerge", param.shape, param.dtype, Constant())

    def apply_gradients(self, params_grads: Pairs) -> list[Operation]:
        pairs = [pair for pair in params_grads if pair[1] is not None]

        def update() -> None:
            factor = 1 / self.k_steps if self.avg else 1
            self.inner_optimizer.apply_gradients(
                [(p, arithmetic.scale(g, scale=factor)) for p, g in self._kept.items()]
            )
            gradients.copy_into_(list(self._kept.values()), list(map(constants.full_like, self._kept.values())))

        with updating([param for param, _ in pairs]):
            for total, (_, grad) in zip(self._keep(param for param, _ in pairs), pairs, strict=True):
                arithmetic.add_n([total, grad], out=total)
            steps = self._count()
            paddle.static.nn.cond(arithmetic.scale(steps, bias=1, out=steps) % self.k_steps == 0, update)
        return []


class RecomputeOptimizer(Wrapper):
    """Keeps only the checkpoints of a program's forward pass, and computes the rest again for the gradients."""

    def __init__(self, optimizer: Optimizer) -> None:
        super().__init__(optimizer)
        self._optimizer = optimizer
        self._checkpoints: Sequence[Variable | str] = ()

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> Pairs:
        if not isinstance(loss, Variable):
            raise Unimplemented("RecomputeOptimizer is for programs.", hint="Use fleet.utils.recompute.")
        with checkpointed(loss.block, self._checkpoints):
            return super().backward(loss, *args, **kwargs)

    def load(self, state_dict: Mapping[str, Any]) -> None:
        raise Unimplemented("RecomputeOptimizer has no state of its own to load.", hint="Use set_state_dict.")

    def _set_checkpoints(self, checkpoints: Sequence[Variable | str]) -> None:
        if not isinstance(checkpoints, list) or not all(isinstance(each, Variable | str) for each in checkpoints):
            raise BadSetting(f"`checkpoints` must be a list of variables or their names, but got {checkpoints!r}.")
        self._checkpoints = checkpoints


def innermost(optimizer: Any) -> Any:
    return innermost(optimizer.inner_optimizer) if isinstance(optimizer, Wrapper) else optimizer
