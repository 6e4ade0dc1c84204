"""Learning-rate schedules. Each moves on when its `step` is called, be that once a batch or once an epoch."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from paddle._core.importer import lazy
from paddlewheel.checkpoint.tracking import Tracked
from paddlewheel.core.errors import BadValue, PreconditionNotMet, WrongType
from paddlewheel.values.tensor import Tensor

__all__ = [
    "CosineAnnealingDecay", "CosineAnnealingWarmRestarts", "CyclicLR", "ExponentialDecay", "InverseTimeDecay",
    "LRScheduler", "LambdaDecay", "LinearLR", "LinearWarmup", "MultiStepDecay", "MultiplicativeDecay",
    "NaturalExpDecay", "NoamDecay", "OneCycleLR", "PiecewiseDecay", "PolynomialDecay", "ReduceOnPlateau", "StepDecay",
]  # fmt: skip

__getattr__ = lazy(
    __name__,
    {
        "paddle.fluid.layers": """autoincreased_step_counter cosine_decay exponential_decay inverse_time_decay
            linear_lr_warmup natural_exp_decay noam_decay piecewise_decay polynomial_decay"""
    },
)

NUMBER = (int, float, np.number)


def typed(name: str, value: Any, kinds: Any = NUMBER) -> Any:
    if not isinstance(value, kinds):
        expected = {int: "an integer", NUMBER: "a number", Callable: "a function"}.get(kinds, "a list")
        raise WrongType(f"`{name}` must be {expected}, but got {value!r}.")
    return value


def checked(name: str, value: Any, holds: bool, expected: str) -> Any:
    if not holds:
        raise BadValue(f"`{name}` must be {expected}, but it is {value!r}.")
    return value


def _count(name: str, value: int) -> int:
    return checked(name, value, typed(name, value, int) > 0, "positive")


def _not_negative(name: str, value: float) -> float:
    return checked(name, value, typed(name, value) >= 0, "at least 0")


def _one_of(name: str, value: str, *choices: str) -> str:
    return checked(name, value, value in choices, f"one of {choices}")


def between(start: float, end: float, fraction: float) -> float:
    return start + (end - start) * fraction


def cosine(start: float, end: float, fraction: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * fraction)) / 2


def polynomial(start: float, end: float, step: int, steps: int, power: float, cycle: bool) -> float:
    span = steps * max(math.ceil(step / steps), 1) if cycle else steps
    return (start - end) * (1 - min(step, span) / span) ** power + end


def noam(rate: float, d_model: int, warmup_steps: int, step: int) -> float:
    return rate * d_model**-0.5 * min(step**-0.5, warmup_steps**-1.5 * step) if step else 0.0


def piecewise(boundaries: Sequence[int], values: Sequence[float], step: int) -> float:
    return next((value for boundary, value in zip(boundaries, values, strict=False) if step < boundary), values[-1])


def require_keys(schedule: object, state: Mapping[str, Any], keys: Sequence[str]) -> None:
    if missing := [key for key in keys if key not in state]:
        raise PreconditionNotMet(f"The state of a {type(schedule).__name__} needs {missing}, but has {[*state]}.")


class LRScheduler(Tracked):
    """The base of schedules. A subclass defines `get_lr` from `base_lr` and `last_epoch`, the number of steps."""

    def __init__(self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False) -> None:
        self.base_lr = self.last_lr = float(_not_negative("learning_rate", learning_rate))
        self.last_epoch, self.verbose = last_epoch, verbose
        self._var_name: str | None = None
        self.step()

    def __call__(self) -> float:
        return self.last_lr

    def get_lr(self) -> float:
        raise NotImplementedError(f"{type(self).__name__} must define `get_lr`.")

    def step(self, epoch: int | None = None) -> None:
        """Move on by one, or to `epoch`."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        # A subclass whose `get_lr` builds on the last rate can have this method for jumps.
        self.last_lr = (self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr))()
        self._report()

    def _report(self) -> None:
        if self.verbose:
            print(f"Epoch {self.last_epoch}: {type(self).__name__} set learning rate to {self.last_lr}.")

    def state_keys(self) -> None:
        """Set `keys` to the names of the attributes that are saved."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        self.state_keys()
        state = {key: vars(self)[key] for key in self.keys if key in vars(self)}
        return {key: float(value) if isinstance(value, Tensor) else value for key, value in state.items()}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.state_keys()
        require_keys(self, state_dict, self.keys)
        vars(self).update({key: state_dict[key] for key in self.keys})

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.set_state_dict(state_dict)


class NoamDecay(LRScheduler):
    """Rise linearly for `warmup_steps`, then fall as the inverse root of the step, all over `sqrt(d_model)`."""

    def __init__(
        self, d_model: int, warmup_steps: int, learning_rate: float = 1.0, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.d_model, self.warmup_steps = checked("d_model", d_model, d_model > 0, "positive"), warmup_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return noam(self.base_lr, self.d_model, self.warmup_steps, self.last_epoch)


class PiecewiseDecay(LRScheduler):
    """`values[i]` until step `boundaries[i]`, and the last value from then on."""

    def __init__(
        self, boundaries: Sequence[int], values: Sequence[float], last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.boundaries = checked("boundaries", boundaries, len(boundaries) > 0, "a list of steps")
        self.values = checked("values", values, len(values) > len(boundaries), "longer than `boundaries`")
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        return piecewise(self.boundaries, self.values, self.last_epoch)


class _ByGamma(LRScheduler):
    def __init__(self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False) -> None:
        self.gamma = _not_negative("gamma", gamma)
        super().__init__(learning_rate, last_epoch, verbose)


class NaturalExpDecay(_ByGamma):
    """`learning_rate · exp(-gamma · step)`."""

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(_ByGamma):
    """`learning_rate / (1 + gamma · step)`."""

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class ExponentialDecay(_ByGamma):
    """`learning_rate · gamma ** step`."""

    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


class PolynomialDecay(LRScheduler):
    """Fall to `end_lr` over `decay_steps`. With `cycle`, that span grows by `decay_steps` whenever it is used up."""

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.decay_steps, self.end_lr, self.cycle = _count("decay_steps", decay_steps), end_lr, cycle
        self.power = checked("power", power, power > 0, "positive")
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return polynomial(self.base_lr, self.end_lr, self.last_epoch, self.decay_steps, self.power, self.cycle)


class LinearWarmup(LRScheduler):
    """Go from `start_lr` to `end_lr` in `warmup_steps`, then give `learning_rate`, a number or a schedule."""

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not isinstance(learning_rate, LRScheduler):
            typed("learning_rate", learning_rate)
        self.learning_rate, self.warmup_steps = learning_rate, _not_negative("warmup_steps", warmup_steps)
        self.start_lr, self.end_lr = start_lr, checked("end_lr", end_lr, end_lr >= start_lr, "at least `start_lr`")
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            return between(self.start_lr, self.end_lr, self.last_epoch / self.warmup_steps)
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(int(self.last_epoch - self.warmup_steps))
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        inner = self.learning_rate
        return super().state_dict() | (
            {"LinearWarmup_LR": inner.state_dict()} if isinstance(inner, LRScheduler) else {}
        )

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if isinstance(self.learning_rate, LRScheduler):
            require_keys(self, state_dict, ["last_epoch", "last_lr", "LinearWarmup_LR"])
            self.learning_rate.set_state_dict(state_dict["LinearWarmup_LR"])
        super().set_state_dict(state_dict)


class MultiStepDecay(LRScheduler):
    """Multiply the rate by `gamma` at each of `milestones`."""

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        rising = all(a < b for a, b in itertools.pairwise(typed("milestones", milestones, list | tuple)))
        self.milestones = checked("milestones", milestones, rising, "rising")
        self.gamma = checked("gamma", gamma, gamma < 1, "below 1")
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** bisect.bisect_right(self.milestones, self.last_epoch)


class StepDecay(LRScheduler):
    """Multiply the rate by `gamma` every `step_size` steps."""

    def __init__(
        self, learning_rate: float, step_size: int, gamma: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.step_size, self.gamma = _count("step_size", step_size), checked("gamma", gamma, gamma < 1, "below 1")
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


class LambdaDecay(LRScheduler):
    """`learning_rate · lr_lambda(step)`."""

    def __init__(
        self, learning_rate: float, lr_lambda: Callable[[int], float], last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.lr_lambda = typed("lr_lambda", lr_lambda, Callable)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


class MultiplicativeDecay(LambdaDecay):
    """Multiply the rate by `lr_lambda(step)` at each step."""

    _product = 0, 1.0  # A step and the product up to it, so that a long run does not take quadratic time.

    def get_lr(self) -> float:
        done, product = self._product if self._product[0] <= self.last_epoch else (0, 1.0)
        product *= math.prod(map(self.lr_lambda, range(done + 1, self.last_epoch + 1)))
        self._product = self.last_epoch, product
        return self.base_lr * product


class ReduceOnPlateau(LRScheduler):
    """Multiply the rate by `factor` when the metric given to `step` has not improved for more than `patience` steps."""

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self.mode = _one_of("mode", mode.lower(), "min", "max")
        self.threshold_mode = _one_of("threshold_mode", threshold_mode.lower(), "rel", "abs")
        self.factor = checked("factor", factor, factor < 1, "below 1")
        self.patience, self.threshold, self.cooldown = patience, threshold, cooldown
        self.min_lr, self.epsilon, self.verbose = min_lr, epsilon, verbose
        self.base_lr = self.last_lr = float(typed("learning_rate", learning_rate))
        self.last_epoch = self.cooldown_counter = self.num_bad_epochs = 0
        self.best: float | None = None
        self._var_name = None

    def state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def get_lr(self) -> float:
        return self.last_lr

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """Report the latest value of the metric."""
        array = np.asarray(typed("metrics", metrics, (*NUMBER, Tensor, np.ndarray)))
        value = checked("metrics", array, array.size == 1, "one number").item()
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            return
        if self.best is None or self._is_better(value, self.best):
            self.best, self.num_bad_epochs = value, 0
        else:
            self.num_bad_epochs += 1
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lowered = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - lowered > self.epsilon:
                self.last_lr = lowered
                self._report()

    def _is_better(self, current: float, best: float) -> bool:
        margin = self.threshold * (best if self.threshold_mode == "rel" else 1)
        return current < best - margin if self.mode == "min" else current > best + margin


class CosineAnnealingDecay(LRScheduler):
    """Follow a cosine down to `eta_min` in `T_max` steps, and up again after that.

    As in Paddle, each rate is made from the last, so the schedule goes on from one that was loaded or assigned.
    """

    def __init__(
        self, learning_rate: float, T_max: int, eta_min: float = 0, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.T_max, self.eta_min = _count("T_max", T_max), float(typed("eta_min", eta_min))
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch == 0:
            return self.base_lr
        before, now = (cosine(1, 0, step / self.T_max) for step in (self.last_epoch - 1, self.last_epoch))
        if (self.last_epoch - 1) % (2 * self.T_max) == self.T_max:  # From the lowest point no ratio leads up.
            return self.last_lr + (self.base_lr - self.eta_min) * now
        return self.eta_min + (self.last_lr - self.eta_min) * now / before

    def _get_closed_form_lr(self) -> float:
        return cosine(self.base_lr, self.eta_min, self.last_epoch / self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Follow a cosine down to `eta_min` in `T_0` steps, then start over, each time `T_mult` times as slowly."""

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_0 = checked("T_0", T_0, isinstance(T_0, int) and T_0 > 0, "a positive integer")
        self.T_mult = checked("T_mult", T_mult, isinstance(T_mult, int) and T_mult > 0, "a positive integer")
        self.eta_min = eta_min
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        self.T_cur, self.T_i = _not_negative("epoch", self.last_epoch), self.T_0
        if self.T_mult == 1:
            self.T_cur %= self.T_0
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        return cosine(self.base_lr, self.eta_min, self.T_cur / self.T_i)

    def step(self, epoch: Any = None) -> None:
        """`epoch` may be fractional."""
        super().step(epoch)
        self.last_epoch = math.floor(self.last_epoch)


class LinearLR(LRScheduler):
    """Move a factor on the rate from `start_factor` to `end_factor` in `total_steps`.

    As in Paddle, each rate is made from the last, also where `step` is given an epoch.
    """

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.start_factor = checked("start_factor", start_factor, 0 < start_factor <= 1, "above 0 and at most 1")
        self.end_factor = checked("end_factor", end_factor, 0 <= end_factor <= 1, "from 0 to 1")
        self.total_steps = checked("total_steps", total_steps, total_steps > 0, "positive")
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch == 0:
            return self.base_lr * self.start_factor
        if self.last_epoch > self.total_steps:
            return self.last_lr
        shares = (step / self.total_steps for step in (self.last_epoch - 1, self.last_epoch))
        before, now = (between(self.start_factor, self.end_factor, share) for share in shares)
        return self.last_lr * now / before


class OneCycleLR(LRScheduler):
    """Rise from `max_learning_rate / divide_factor` for `phase_pct` of the steps, then fall to `end_learning_rate`.

    With `three_phase` the rate first returns to where it started, as quickly as it rose.
    """

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        peak, end = _not_negative("max_learning_rate", max_learning_rate), end_learning_rate
        _not_negative("end_learning_rate", end)
        self.total_steps = _count("total_steps", total_steps)
        fits = typed("phase_pct", phase_pct) >= 0 and (phase_pct < 0.5 if three_phase else phase_pct <= 1)
        rise = total_steps * checked("phase_pct", phase_pct, fits, "from 0 to 1, and below 0.5 with three phases") - 1
        start = peak / typed("divide_factor", divide_factor)
        self._corners = [(0, start), (rise, peak), *[(2 * rise, start)] * three_phase, (total_steps - 1, end)]
        self.anneal_func = cosine if _one_of("anneal_strategy", anneal_strategy, "cos", "linear") == "cos" else between
        super().__init__(start, last_epoch, verbose)

    def get_lr(self) -> float:
        step = checked("step", self.last_epoch, self.last_epoch <= self.total_steps, f"at most {self.total_steps}")
        phases = list(itertools.pairwise(self._corners))
        (first, start), (last, end) = next((phase for phase in phases if step <= phase[1][0]), phases[-1])
        return self.anneal_func(start, end, (step - first) / (last - first) if last != first else 1)


class CyclicLR(LRScheduler):
    """Go up and down between two rates. `mode`, or else `scale_fn` of the cycle or the step, scales the swing."""

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.max_lr = float(_not_negative("max_learning_rate", max_learning_rate))
        self._up = _count("step_size_up", step_size_up)
        self.cycle_size = self._up + (self._up if step_size_down is None else _count("step_size_down", step_size_down))
        self.gamma, self.scale_fn = typed("exp_gamma", exp_gamma), scale_fn
        self.mode = mode if scale_fn else _one_of("mode", mode, "triangular", "triangular2", "exp_range")
        self.scale_mode = _one_of("scale_mode", scale_mode, "cycle", "iterations")
        super().__init__(base_learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        done, position = divmod(self.last_epoch, self.cycle_size)
        height = min(position / self._up, (self.cycle_size - position) / (self.cycle_size - self._up))
        if self.scale_fn is not None:
            height *= self.scale_fn(done + 1 if self.scale_mode == "cycle" else self.last_epoch)
        elif self.mode != "triangular":
            height *= 0.5**done if self.mode == "triangular2" else self.gamma**self.last_epoch
        return between(self.base_lr, self.max_lr, height)
