"""The learning-rate objects of `fluid.dygraph`. Most move on each time that an optimizer asks them for the rate."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from paddle.optimizer import lr
from paddlewheel.checkpoint.tracking import Tracked
from paddlewheel.core.errors import WrongType
from paddlewheel.values.tensor import Tensor

__all__ = [
    "CosineDecay", "ExponentialDecay", "InverseTimeDecay", "LambdaDecay", "LearningRateDecay", "LinearLrWarmup",
    "MultiStepDecay", "NaturalExpDecay", "NoamDecay", "PiecewiseDecay", "PolynomialDecay", "ReduceLROnPlateau",
    "StepDecay",
]  # fmt: skip


class LearningRateDecay(Tracked):
    """The base of decays. A subclass defines `step`, the rate at `step_num`; a call also advances `step_num`."""

    _saved: Sequence[str] = ("step_num",)

    def __init__(self, begin: int = 0, step: int = 1, dtype: str = "float32") -> None:
        self.step_num, self.step_size, self.dtype = begin, step, dtype

    def __call__(self) -> Tensor:
        rate = self.step()
        self.step_num += self.step_size
        return rate if isinstance(rate, Tensor) else self.create_lr_var(rate)

    def create_lr_var(self, lr: float) -> Tensor:
        return Tensor(np.array([lr]), dtype=self.dtype)

    def step(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define `step`.")

    def _peek(self) -> float:
        return float(self.step())

    def state_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self._saved}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        lr.require_keys(self, state_dict, self._saved)
        for key in self._saved:
            setattr(self, key, state_dict[key])

    set_dict = set_state_dict


class PiecewiseDecay(LearningRateDecay):
    """`values[i]` until step `boundaries[i]`, and the last value from then on."""

    def __init__(
        self, boundaries: Sequence[int], values: Sequence[float], begin: int, step: int = 1, dtype: str = "float32"
    ) -> None:
        super().__init__(begin, step, dtype)
        self.boundaries, self.values = boundaries, values

    def step(self) -> float | Tensor:
        """As in Paddle, only the last value comes as a tensor."""
        rate = lr.piecewise(self.boundaries, self.values, self.step_num)
        return rate if any(self.step_num < each for each in self.boundaries) else self.create_lr_var(rate)


class _ByPeriods(LearningRateDecay):
    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        decay_rate: float,
        staircase: bool = False,
        begin: int = 0,
        step: int = 1,
        dtype: str = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.decay_steps = learning_rate, decay_steps
        self.decay_rate, self.staircase = decay_rate, staircase

    def _periods(self) -> float:
        return self.step_num // self.decay_steps if self.staircase else self.step_num / self.decay_steps


class NaturalExpDecay(_ByPeriods):
    """`learning_rate · exp(-decay_rate · step / decay_steps)`. `staircase` rounds the quotient down."""

    def step(self) -> Tensor:
        return self.create_lr_var(self.learning_rate * math.exp(-self.decay_rate * self._periods()))


class ExponentialDecay(_ByPeriods):
    """`learning_rate · decay_rate ** (step / decay_steps)`. `staircase` rounds the quotient down."""

    def step(self) -> Tensor:
        return self.create_lr_var(self.learning_rate * self.decay_rate ** self._periods())


class InverseTimeDecay(_ByPeriods):
    """`learning_rate / (1 + decay_rate · step / decay_steps)`. `staircase` rounds the quotient down."""

    def step(self) -> Tensor:
        return self.create_lr_var(self.learning_rate / (1 + self.decay_rate * self._periods()))


class PolynomialDecay(LearningRateDecay):
    """Fall to `end_learning_rate` over `decay_steps`. With `cycle`, that span grows whenever it is used up."""

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_learning_rate: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        begin: int = 0,
        step: int = 1,
        dtype: str = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.end_learning_rate = learning_rate, end_learning_rate
        self.decay_steps, self.power, self.cycle = decay_steps, power, cycle

    def step(self) -> Tensor:
        ends = self.learning_rate, self.end_learning_rate
        return self.create_lr_var(lr.polynomial(*ends, self.step_num, self.decay_steps, self.power, self.cycle))


class CosineDecay(LearningRateDecay):
    """Follow a cosine down to zero over `epochs`, changing once an epoch."""

    def __init__(
        self,
        learning_rate: float,
        step_each_epoch: int,
        epochs: int,
        begin: int = 0,
        step: int = 1,
        dtype: str = "float32",
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.step_each_epoch, self.epochs = learning_rate, step_each_epoch, epochs

    def step(self) -> Tensor:
        return self.create_lr_var(lr.cosine(self.learning_rate, 0, self.step_num // self.step_each_epoch / self.epochs))


class NoamDecay(LearningRateDecay):
    """Rise linearly for `warmup_steps`, then fall as the inverse root of the step, all over `sqrt(d_model)`."""

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        begin: int = 1,
        step: int = 1,
        dtype: str = "float32",
        learning_rate: float = 1.0,
    ) -> None:
        super().__init__(begin, step, dtype)
        self.learning_rate, self.d_model, self.warmup_steps = learning_rate, d_model, warmup_steps

    def step(self) -> Tensor:
        return self.create_lr_var(lr.noam(self.learning_rate, self.d_model, self.warmup_steps, self.step_num))


class LinearLrWarmup(LearningRateDecay):
    """Go from `start_lr` to `end_lr` in `warmup_steps`, then give `learning_rate`, which decays meanwhile too."""

    def __init__(
        self,
        learning_rate: float | LearningRateDecay,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        begin: int = 1,
        step: int = 1,
        dtype: str = "float32",
    ) -> None:
        if not isinstance(learning_rate, int | float | LearningRateDecay):
            raise WrongType(f"`learning_rate` must be a number or a decay, but got {learning_rate!r}.")
        super().__init__(begin, step, dtype)
        self.learning_rate, self.warmup_steps, self.start_lr = learning_rate, warmup_steps, start_lr
        self.end_lr = end_lr

    def __call__(self) -> Tensor:
        rate = super().__call__()
        if isinstance(self.learning_rate, LearningRateDecay):
            self.learning_rate()
        return rate

    def step(self) -> float:
        if self.step_num < self.warmup_steps:
            return lr.between(self.start_lr, self.end_lr, self.step_num / self.warmup_steps)
        return self.learning_rate._peek() if isinstance(self.learning_rate, LearningRateDecay) else self.learning_rate


def _mirrored(name: str) -> Any:
    """An attribute that is kept by the wrapped schedule, under its own name."""
    return property(
        lambda self: getattr(self._schedule, name), lambda self, value: setattr(self._schedule, name, value)
    )


class _ByEpoch(LearningRateDecay):
    """A schedule of 2.x, which moves on only when the script says so."""

    _saved: Sequence[str] = ("epoch_num", "learning_rate")
    epoch_num, learning_rate = _mirrored("last_epoch"), _mirrored("last_lr")

    def __init__(self, schedule: Any, dtype: str = "float32") -> None:
        super().__init__(dtype=dtype)
        self._schedule = schedule

    def __call__(self) -> Tensor:
        return self.create_lr_var(self.learning_rate)

    def _peek(self) -> float:
        return float(self.learning_rate)

    def epoch(self, epoch: int | None = None) -> None:
        """Move on by one epoch, or to `epoch`."""
        self._schedule.step(epoch)


class StepDecay(_ByEpoch):
    """Multiply the rate by `decay_rate` every `step_size` epochs."""

    def __init__(self, learning_rate: float, step_size: int, decay_rate: float = 0.1) -> None:
        super().__init__(lr.StepDecay(learning_rate, step_size, decay_rate))


class MultiStepDecay(_ByEpoch):
    """Multiply the rate by `decay_rate` at each of the epochs in `milestones`."""

    def __init__(self, learning_rate: float, milestones: Sequence[int], decay_rate: float = 0.1) -> None:
        super().__init__(lr.MultiStepDecay(learning_rate, milestones, decay_rate))


class LambdaDecay(_ByEpoch):
    """`learning_rate · lr_lambda(epoch)`."""

    def __init__(self, learning_rate: float, lr_lambda: Callable[[int], float]) -> None:
        super().__init__(lr.LambdaDecay(learning_rate, lr_lambda))


class ReduceLROnPlateau(_ByEpoch):
    """Multiply the rate by `decay_rate` when the loss given to `step` has not improved for over `patience` epochs."""

    _saved = ("cooldown_counter", "best_loss", "num_bad_epochs", "epoch_num", "learning_rate")
    cooldown_counter, num_bad_epochs = _mirrored("cooldown_counter"), _mirrored("num_bad_epochs")
    best_loss = _mirrored("best")

    def __init__(
        self,
        learning_rate: float | Tensor,
        mode: str = "min",
        decay_rate: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        eps: float = 1e-8,
        dtype: str = "float32",
    ) -> None:
        rate = float(learning_rate) if isinstance(learning_rate, Tensor) else learning_rate
        settings = mode, decay_rate, patience, threshold, threshold_mode, cooldown, min_lr, eps, verbose
        super().__init__(lr.ReduceOnPlateau(rate, *settings), dtype)

    def step(self, loss: Tensor) -> None:  # type: ignore[override]
        """Report the latest loss."""
        self._schedule.step(loss)
