"""Minimizing a function of one vector by quasi-Newton steps. Eager only."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable
from typing import Any

import paddle
from paddle._core.checks import one_of
from paddle.nn._arguments import with_rank
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch.mode import require_mode
from paddlewheel.values.tensor import Tensor

__all__ = ["minimize_bfgs", "minimize_lbfgs"]

Objective = Callable[[Tensor], Tensor]
_DECREASE, _CURVATURE = 1e-4, 0.9


class _Descent:
    """The present point, and the line search that moves it."""

    def __init__(
        self, objective: Objective, start: Tensor, line_search_fn: str, tries: int, step: float, dtype: str
    ) -> None:
        require_mode("eager", "minimize_bfgs or minimize_lbfgs")
        one_of(line_search_fn, ["strong_wolfe"], "line_search_fn")
        self.objective, self.tries, self.first_step, self.calls = objective, tries, step, 0
        self.position = (
            with_rank(start, (1,), "initial_position").detach().astype(one_of(dtype, ("float32", "float64"), "dtype"))
        )
        self.value, self.gradient = self._evaluate(self.position)

    def _evaluate(self, position: Tensor) -> tuple[Tensor, Tensor]:
        self.calls += 1
        leaf = position.detach()
        leaf.stop_gradient = False
        with paddle.enable_grad():
            value = self.objective(leaf)
        return value.detach(), paddle.grad(value, leaf)[0]

    def _search(self, direction: Tensor) -> None:
        """Double the step and then bisect, until the strong Wolfe conditions hold. Stay at the best point met."""
        origin, start, slope = self.position, float(self.value), float(self.gradient.dot(direction))
        low, high, step = 0.0, math.inf, self.first_step
        for _ in range(self.tries):
            position = origin + step * direction
            value, gradient = self._evaluate(position)
            lower, tilt = float(value) <= start + _DECREASE * step * slope, float(gradient.dot(direction))
            if lower and float(value) <= float(self.value):
                self.position, self.value, self.gradient = position, value, gradient
            if lower and abs(tilt) <= -_CURVATURE * slope:
                return
            low, high = (step, high) if lower and tilt < 0 else (low, step)
            step = 2 * low if high == math.inf else (low + high) / 2

    def run(
        self, times_inverse: Objective, learn: Callable[[Tensor, Tensor], None], steps: int, flat: float, still: float
    ) -> tuple[Tensor, ...]:
        converged = False
        for _ in range(steps):
            position, gradient = self.position, self.gradient
            self._search(-times_inverse(gradient))
            moved, turned = self.position - position, self.gradient - gradient
            if float(moved.dot(turned)) > 1e-30:
                learn(moved, turned)
            if converged := bool(self.gradient.abs().max() < flat or moved.abs().max() < still):
                break
        return paddle.to_tensor([converged]), paddle.to_tensor([self.calls]), self.position, self.value, self.gradient


def _checked(estimate: Tensor) -> Tensor:
    if not paddle.allclose(estimate, estimate.T) or paddle.linalg.eigvalsh(estimate).min() <= 0:
        raise InvalidArgument("`initial_inverse_hessian_estimate` must be symmetric and positive definite.")
    return estimate


def minimize_bfgs(
    objective_func: Objective,
    initial_position: Tensor,
    max_iters: int = 50,
    tolerance_grad: float = 1e-07,
    tolerance_change: float = 1e-09,
    initial_inverse_hessian_estimate: Any = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: str = "float32",
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Whether it converged, the number of calls, the position, value and gradient there, and the inverse Hessian."""
    descent = _Descent(
        objective_func, initial_position, line_search_fn, max_line_search_iters, initial_step_length, dtype
    )
    identity = paddle.eye(len(initial_position), dtype=dtype)
    inverse = identity if initial_inverse_hessian_estimate is None else _checked(initial_inverse_hessian_estimate)

    def learn(moved: Tensor, turned: Tensor) -> None:
        nonlocal inverse
        scaled = moved / moved.dot(turned)
        projection = identity - scaled.outer(turned)
        inverse = projection @ inverse @ projection.T + scaled.outer(moved)

    found = descent.run(lambda gradient: inverse @ gradient, learn, max_iters, tolerance_grad, tolerance_change)
    return *found, inverse


def minimize_lbfgs(
    objective_func: Objective,
    initial_position: Tensor,
    history_size: int = 100,
    max_iters: int = 50,
    tolerance_grad: float = 1e-08,
    tolerance_change: float = 1e-08,
    initial_inverse_hessian_estimate: Any = None,
    line_search_fn: str = "strong_wolfe",
    max_line_search_iters: int = 50,
    initial_step_length: float = 1.0,
    dtype: str = "float32",
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """As `minimize_bfgs`, but it keeps only the last `history_size` steps, and gives no inverse Hessian."""
    descent = _Descent(
        objective_func, initial_position, line_search_fn, max_line_search_iters, initial_step_length, dtype
    )
    first = None if initial_inverse_hessian_estimate is None else _checked(initial_inverse_hessian_estimate)
    history: collections.deque[tuple[Tensor, Tensor]] = collections.deque(maxlen=history_size)

    def times_inverse(vector: Tensor) -> Tensor:
        shares = []
        for moved, turned in reversed(history):
            shares.append(moved.dot(vector) / moved.dot(turned))
            vector = vector - shares[-1] * turned
        vector = vector if first is None else first @ vector
        for moved, turned in history:
            vector = vector + (shares.pop() - turned.dot(vector) / moved.dot(turned)) * moved
        return vector

    return descent.run(times_inverse, lambda *pair: history.append(pair), max_iters, tolerance_grad, tolerance_change)
