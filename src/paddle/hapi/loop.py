"""The loop over epochs and batches, with its callbacks and automatic checkpoints."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from paddle.hapi import callbacks as stock
from paddle.hapi.steps import Outcome
from paddlewheel.core.nests import as_list


@dataclass
class Batches:
    """A pass over `loader`, of at most `limit` steps.

    The first `inputs` fields of a batch go into the network, if that is known. Weights change every `group` steps.
    """

    loader: Any
    limit: int | None = None
    inputs: int | None = None
    group: int = 1

    def count(self) -> int | None:
        try:
            return len(self.loader) if self.limit is None else min(self.limit, len(self.loader))
        except TypeError:
            return self.limit


class Calls:
    """Passes each event to the `given` callbacks, and to those of `defaults` of whose kind none was given."""

    def __init__(self, trainer: Trainer, given: Any, *defaults: stock.Callback, **params: Any) -> None:
        own = as_list(given)
        missing = [each for each in defaults if not any(isinstance(other, type(each)) for other in own)]
        first = [each for each in missing if isinstance(each, stock.ProgBarLogger)]
        self.callbacks = [*first, *own, *(each for each in missing if each not in first)]
        for callback in self.callbacks:
            callback.set_model(trainer)
            callback.set_params({**params, "metrics": trainer._metrics_name()})

    def __call__(self, event: str, *args: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, f"on_{event}")(*args)


class Trainer:
    """The loop of `Model` and `Engine`. A subclass says how one batch is run."""

    stop_training = False
    _loss: Any
    _metrics: list[Any]
    _first_epoch = 0  # Its number, for counting towards an evaluation.
    _reports_mean_loss = False  # For an evaluation, in place of the last batch's.

    def _prepared(self, phase: str) -> Any:
        """The `Steps` of a phase."""
        raise NotImplementedError

    def _step(self, steps: Any, phase: str, batch: Any, source: Batches, step: int, seen: int) -> tuple[Outcome, int]:
        """Run the batch that follows `seen` samples. Gives the outcome, and how many samples all ranks took."""
        raise NotImplementedError

    def _epochs(self, epochs: int, others: list[Any]) -> Iterable[int]:
        """The epochs that are left. An automatic checkpoint holds the trainer's own state, and `others`."""
        raise NotImplementedError

    def _metrics_name(self) -> list[str]:
        return ["loss"] * (self._loss is not None) + [name for each in self._metrics for name in as_list(each.name())]

    def _epoch(self, phase: str, source: Batches, call: Calls, limit: int | None) -> tuple[Any, list[Any]]:
        logs: dict[str, Any] = {}
        outputs, seen, total, steps = [], 0, 0.0, self._prepared(phase)
        steps.reset()
        for step, batch in enumerate(() if limit == 0 else source.loader):
            call(f"{phase}_batch_begin", step, logs)
            outcome, size = self._step(steps, phase, batch, source, step, seen)
            seen += size
            if phase == "predict":
                outputs.append(outcome.outputs)
            else:
                steps.score(outcome)
                if self._loss is not None:
                    logs["loss"] = [float(np.mean(each)) for each in outcome.losses]
                    if phase == "eval" and self._reports_mean_loss:
                        total += sum(logs["loss"]) * size
                        logs["loss"] = total / seen
                logs.update(steps.scores())
            logs.update(step=step, batch_size=size)
            call(f"{phase}_batch_end", step, logs)
            if step + 1 == limit or (self.stop_training and phase == "train"):
                break
        return logs, outputs

    def _train(
        self,
        source: Batches,
        call: Calls,
        epochs: int,
        held_out: Batches,
        eval_freq: int,
        save_dir: str | None,
        most_steps: int | None = None,
    ) -> None:
        """Train, and evaluate on `held_out` every `eval_freq` epochs."""
        for callback in call.callbacks:
            if isinstance(callback, stock.EarlyStopping):
                callback.save_dir = save_dir
        self.stop_training, done, steps = False, 0, source.count()
        logs: dict[str, Any] = {}
        call("train_begin", logs)
        for epoch in self._epochs(epochs, [getattr(source.loader, "batch_sampler", None), *call.callbacks]):
            left = source.limit if most_steps is None else most_steps - (epoch * steps if steps else done)
            if left is not None and left <= 0:
                break
            call("epoch_begin", epoch, {})
            logs, _ = self._epoch("train", source, call, left)
            done += logs.get("step", -1) + 1
            call("epoch_end", epoch, logs)
            if held_out.loader is not None and (epoch + self._first_epoch) % eval_freq == 0:
                self._score(held_out, call)
            if self.stop_training:
                break
        call("train_end", logs)

    def _score(self, source: Batches, call: Calls) -> dict[str, Any]:
        call("eval_begin", {"steps": source.count(), "metrics": self._metrics_name()})
        logs, _ = self._epoch("eval", source, call, source.limit)
        call("eval_end", logs)
        return {name: logs[name] for name in self._metrics_name() if name in logs}

    def _outputs(self, source: Batches, call: Calls) -> list[list[Any]]:
        call("predict_begin", {"steps": source.count()})
        logs, outputs = self._epoch("predict", source, call, source.limit)
        call("predict_end", logs)
        return outputs
