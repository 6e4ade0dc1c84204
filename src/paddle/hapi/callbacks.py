"""What `Model.fit`, `evaluate` and `predict` call as they go."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from paddle._core.checks import one_of
from paddle.optimizer import lr
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.parallel import job

__all__ = [
    "Callback", "EarlyStopping", "LRScheduler", "ModelCheckpoint", "ProgBarLogger", "ReduceLROnPlateau", "VisualDL",
    "WandbCallback",
]  # fmt: skip

Logs = Any


class Callback:
    """The base of callbacks. `model` is the `Model`; `params` has epochs, steps, verbose and the metrics' names."""

    def __init__(self) -> None:
        self.model: Any = None
        self.params: dict[str, Any] = {}

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def set_model(self, model: Any) -> None:
        self.model = model

    def _on_edge(self, logs: Logs = None) -> None:
        """Does nothing until a subclass overrides it."""

    def _on_epoch(self, epoch: int, logs: Logs = None) -> None:
        """Does nothing until a subclass overrides it."""

    def _on_batch(self, step: int, logs: Logs = None) -> None:
        """Does nothing until a subclass overrides it."""

    on_train_begin = on_train_end = on_eval_begin = on_eval_end = on_predict_begin = on_predict_end = _on_edge
    on_epoch_begin = on_epoch_end = _on_epoch
    on_train_batch_begin = on_train_batch_end = on_eval_batch_begin = on_eval_batch_end = _on_batch
    on_predict_batch_begin = on_predict_batch_end = _on_batch


def _number(value: Any) -> float:
    return float(np.ravel(value)[0])


def _scores(logs: Mapping[str, Any], names: Any) -> dict[str, float]:
    return {name: _number(logs[name]) for name in names if name in logs}


class ProgBarLogger(Callback):
    """Report every `log_freq` steps: with `verbose=1` on a progress bar, with 2 in lines, and with 0 not at all."""

    _unsaved = ("_bar", "_started")  # Of no use to a resumed job.

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        super().__init__()
        self.log_freq, self.verbose = log_freq, verbose if job.local_rank() == 0 else 0
        self._bar: Any = None

    def _begin(self, heading: str, steps: int | None) -> None:
        self._steps, self._done, self._samples, self._started = steps, 0, 0, time.perf_counter()
        if self.verbose:
            print(heading)
        if self.verbose == 1:
            from tqdm import tqdm

            self._bar = tqdm(total=steps, unit="step")

    def _show(self, logs: Logs) -> None:
        scores = _scores(logs, self.params.get("metrics", ()))
        parts = [
            f"{name}: {value:.4f}" if abs(value) > 1e-3 else f"{name}: {value:.4e}" for name, value in scores.items()
        ]
        if self._bar is not None:
            self._bar.set_postfix_str(" - ".join(parts), refresh=False)
            self._bar.update(self._done - self._bar.n)
        elif self.verbose:
            pace = f"{(time.perf_counter() - self._started) / self._done * 1000:.0f}ms/step"
            print(" - ".join([f"step {self._done}" + (f"/{self._steps}" if self._steps else ""), *parts, pace]))

    def _advance(self, step: int, logs: Logs = None) -> None:
        self._done += 1
        self._samples += (logs or {}).get("batch_size", 0)
        if self._done % self.log_freq == 0:
            self._show(logs or {})

    def _end(self, logs: Logs, closing: str = "") -> None:
        if self._done % self.log_freq:
            self._show(logs or {})
        if self._bar is not None:
            self._bar.close()
            self._bar = None
        if self.verbose and closing:
            print(f"{closing} samples: {self._samples}")

    on_train_batch_end = on_eval_batch_end = on_predict_batch_end = _advance

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._begin(f"Epoch {epoch + 1}/{self.params.get('epochs')}", self.params.get("steps"))

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._end(logs)

    def on_eval_begin(self, logs: Logs = None) -> None:
        self._begin("Eval begin...", (logs or {}).get("steps"))

    def on_eval_end(self, logs: Logs = None) -> None:
        self._end(logs, "Eval")

    def on_predict_begin(self, logs: Logs = None) -> None:
        self._begin("Predict begin...", (logs or {}).get("steps"))

    def on_predict_end(self, logs: Logs = None) -> None:
        self._end(logs, "Predict")


class ModelCheckpoint(Callback):
    """Save in `save_dir` every `save_freq` epochs, under the epoch's number, and at the end as "final"."""

    def __init__(self, save_freq: int = 1, save_dir: str | None = None) -> None:
        super().__init__()
        self.save_freq, self.save_dir = save_freq, save_dir

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self.save_dir and epoch % self.save_freq == 0:
            self.model.save(os.path.join(self.save_dir, str(epoch)))

    def on_train_end(self, logs: Logs = None) -> None:
        if self.save_dir:
            self.model.save(os.path.join(self.save_dir, "final"))


class LRScheduler(Callback):
    """Advance the optimizer's schedule after each step, or after each epoch."""

    def __init__(self, by_step: bool = True, by_epoch: bool = False) -> None:
        if by_step and by_epoch:
            raise InvalidArgument("Only one of `by_step` and `by_epoch` can be True.")
        super().__init__()
        self.by_step, self.by_epoch = by_step, by_epoch

    def _advance(self, now: bool) -> None:
        schedule = getattr(self.model._optimizer, "_learning_rate", None)
        if now and isinstance(schedule, lr.LRScheduler):
            schedule.step()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._advance(self.by_epoch)

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self._advance(self.by_step)


class _Watching(Callback):
    """Follows one value of the evaluations. In the mode "auto", higher is better if its name holds "acc"."""

    _saved: tuple[str, ...] = ()

    def __init__(self, monitor: str, mode: str, patience: int, verbose: int, min_delta: float) -> None:
        one_of(mode, ("auto", "min", "max"), "mode")
        super().__init__()
        self.monitor, self.patience, self.verbose, self.min_delta = monitor, patience, verbose, abs(min_delta)
        self._sign = 1 if mode == "max" or (mode == "auto" and "acc" in monitor) else -1
        self.best_value, self.wait_epoch = -self._sign * np.inf, 0

    def _improved(self, logs: Logs) -> bool | None:
        """None if the value is missing."""
        if self.monitor not in (logs or {}):
            warnings.warn(
                f"{type(self).__name__} watches {self.monitor!r}, which is not in {[*(logs or {})]}.", stacklevel=2
            )
            return None
        value = _number(logs[self.monitor])
        if better := self._sign * (value - self.best_value) > self.min_delta:
            self.best_value, self.wait_epoch = value, 0
        return bool(better)

    def state_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("best_value", "wait_epoch", *self._saved)}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        vars(self).update(state_dict)


class EarlyStopping(_Watching):
    """Stop after `patience` evaluations without improvement, so with 0 after the first, as in Paddle.

    The best weights are saved as "best_model".
    """

    def __init__(
        self,
        monitor: str = "loss",
        mode: str = "auto",
        patience: int = 0,
        verbose: int = 1,
        min_delta: float = 0,
        baseline: float | None = None,
        save_best_model: bool = True,
    ) -> None:
        super().__init__(monitor, mode, patience, verbose, min_delta)
        self.baseline, self.save_best_model, self.stopped_epoch = baseline, save_best_model, 0
        self.save_dir: str | None = None

    def on_train_begin(self, logs: Logs = None) -> None:
        self.best_value, self.wait_epoch = -self._sign * np.inf if self.baseline is None else self.baseline, 0

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.stopped_epoch = epoch

    def on_eval_end(self, logs: Logs = None) -> None:
        improved = self._improved(logs)
        if improved and self.save_best_model and self.save_dir is not None:
            self.model.save(os.path.join(self.save_dir, "best_model"))
        self.wait_epoch += improved is False
        if improved is not None and self.wait_epoch >= self.patience:
            self.model.stop_training = True
            if self.verbose:
                print(f"Epoch {self.stopped_epoch + 1}: Early stopping.")


class ReduceLROnPlateau(_Watching):
    """Multiply a plain learning rate by `factor` after `patience` evaluations without improvement."""

    _saved = ("cooldown_counter",)

    def __init__(
        self,
        monitor: str = "loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 1,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        if factor >= 1:
            raise InvalidArgument(f"`factor` must be below 1, but it is {factor}.")
        super().__init__(monitor, mode, patience, verbose, min_delta)
        self.factor, self.cooldown, self.min_lr, self.cooldown_counter = factor, cooldown, min_lr, 0

    def on_train_begin(self, logs: Logs = None) -> None:
        self.best_value, self.wait_epoch, self.cooldown_counter = -self._sign * np.inf, 0, 0

    def on_eval_end(self, logs: Logs = None) -> None:
        optimizer = self.model._optimizer
        if callable(optimizer._learning_rate):
            warnings.warn("ReduceLROnPlateau leaves alone a learning rate that has a schedule.", stacklevel=2)
            return
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        if self._improved(logs) is False and not self.cooldown_counter:
            self.wait_epoch += 1
            if self.wait_epoch >= self.patience and optimizer.get_lr() > self.min_lr:
                optimizer.set_lr(max(optimizer.get_lr() * self.factor, self.min_lr))
                self.cooldown_counter, self.wait_epoch = self.cooldown, 0
                if self.verbose:
                    print(f"ReduceLROnPlateau set the learning rate to {optimizer.get_lr()}.")


class _Recording(Callback):
    """Sends the first rank's losses and metrics to `_record`."""

    def __init__(self) -> None:
        super().__init__()
        self._counts = {"train": 0, "eval": 0}

    def _record(self, values: dict[str, float], phase: str, step: int) -> None:
        raise NotImplementedError

    def _send(self, phase: str, logs: Logs) -> None:
        if job.rank() == 0:
            scores = _scores(logs or {}, self.params.get("metrics", ()))
            self._record({f"{phase}/{name}": value for name, value in scores.items()}, phase, self._counts[phase])
        self._counts[phase] += 1

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self._send("train", logs)

    def on_eval_end(self, logs: Logs = None) -> None:
        self._send("eval", logs)


class VisualDL(_Recording):
    """Write losses and metrics to `log_dir`. It needs the package `visualdl`."""

    def __init__(self, log_dir: str) -> None:
        super().__init__()
        self.log_dir = log_dir
        self.writer: Any = None

    def _record(self, values: dict[str, float], phase: str, step: int) -> None:
        from visualdl import LogWriter

        self.writer = self.writer or LogWriter(self.log_dir)
        for tag, value in values.items():
            self.writer.add_scalar(tag=tag, step=step, value=value)

    def on_train_end(self, logs: Logs = None) -> None:
        if self.writer is not None:
            self.writer.close()
            self.writer = None


class WandbCallback(_Recording):
    """Send losses and metrics to Weights & Biases. It needs the package `wandb`, whose `init` gets the arguments."""

    def __init__(
        self,
        project: str | None = None,
        entity: str | None = None,
        name: str | None = None,
        dir: str | None = None,
        mode: str | None = None,
        job_type: str | None = None,
        **kwargs: Any,
    ) -> None:
        import wandb

        super().__init__()
        kwargs.update(project=project, entity=entity, name=name, dir=dir, mode=mode, job_type=job_type)
        self.run: Any = None if job.rank() else wandb.run or wandb.init(**kwargs)

    def _record(self, values: dict[str, float], phase: str, step: int) -> None:
        self.run.log({**values, f"{phase}/step": step})
