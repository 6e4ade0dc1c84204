"""A loop over epochs that goes on where it stopped when its script is started again.

Scripts simulate a restart by assigning to `generator` and `g_checker`, so both are read at each use.
"""

from __future__ import annotations

import itertools
import logging
import numbers
import os
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from paddle.base.executor import Executor
from paddle.base.incubate.checkpoint import eager_state
from paddle.base.incubate.checkpoint.checker import LOCATION, AutoCheckpointChecker
from paddle.optimizer import Optimizer
from paddlewheel.checkpoint import process_state, tracking
from paddlewheel.checkpoint.programs import Programs
from paddlewheel.checkpoint.store import Checkpoint, Store
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.core.unique_name import UniqueNameGenerator
from paddlewheel.ir import Program
from paddlewheel.runtime.scope import Scope, global_scope

__all__ = ["AutoCheckpointChecker", "train_epoch_range"]

generator = UniqueNameGenerator()
g_checker: AutoCheckpointChecker | None = None
g_acp_type: str | None = None
g_train_epoch_range: TrainEpochRange | None = None


def _get_logger(log_level: int, name: str = "auto_checkpoint") -> logging.Logger:
    logger = logging.getLogger(name)
    logger.setLevel(log_level)
    return logger


def _get_checker() -> AutoCheckpointChecker:
    return g_checker or AutoCheckpointChecker()


def _get_train_epoch_range() -> TrainEpochRange | None:
    return g_train_epoch_range


class TrainEpochRange:
    """One loop while it runs. `objects` are the eager ones to cover."""

    def __init__(self, checker: AutoCheckpointChecker, max_epoch_num: int, interval: float, objects: list[Any]) -> None:
        self.name = generator("_range_")
        self._epochs, self._interval, self._saves = max_epoch_num, interval, checker.trainer_id == 0
        self._store = Store(*checker.storage(), self.name, checker.keep, checker.fs_cache)
        self._eager = eager_state.EagerState(objects)
        self._programs = Programs(global_scope(), {}, None)
        self._is_first_resumed_epoch = False
        if self._eager.is_sharded() and int(os.environ.get("PADDLE_TRAINERS_NUM") or 1) > 1:
            raise Unimplemented("Automatic checkpoints hold trainer 0's state, so they cannot cover split parameters.")

    @property
    def _exe_status(self) -> dict[str, Any]:
        return self._programs.registered

    def _before_run(self, executor: Executor, program: Program, scope: Scope) -> None:
        if self._programs.before_run(executor, program, scope) and self._is_first_resumed_epoch:
            state = process_state.random_state()  # The program's own seed had its effect before the restart.
            executor._runner.seed_once(program)
            process_state.set_random_state(state)

    def _resume(self) -> int:
        """Restore the newest checkpoint, if there is one, and give the epoch to go on with."""
        found = self._store.latest()
        prefix = "" if self.name == "_range__0" else self.name  # Two loops must not share folders.
        if found is None:
            self._programs = Programs(global_scope(), {}, None, prefix)
            return 0
        self._programs = Programs(global_scope(), found.programs, found.path, prefix)
        if found.objects:
            self._eager.restore(found.objects["eager"], found.path)
            if self._saves:  # Other trainers may draw from streams of their own.
                process_state.set_random_state(found.objects["random"])
        self._is_first_resumed_epoch = bool(found.objects)
        print(f"Resuming at epoch {found.epoch + 1} from {found.path}", file=sys.stderr)
        return found.epoch + 1

    def _save(self, epoch: int) -> None:
        objects = {"eager": self._eager.capture(), "random": process_state.random_state()}
        with process_state.termination_deferred():
            self._store.save(Checkpoint(epoch, self._programs.states(), objects), self._epochs)

    def epochs(self) -> Iterator[int]:
        if self._saves:
            self._store.ownership.take()
        Executor.run_hooks.append(self._before_run)
        try:
            start, last_save, mark = self._resume(), time.monotonic(), tracking.mark()
            for epoch in range(start, self._epochs) if self._epochs >= 0 else itertools.count(start):
                yield epoch
                self._is_first_resumed_epoch = False
                if self._saves and epoch + 1 != self._epochs and time.monotonic() - last_save >= self._interval:
                    _warn_of_latecomers(tracking.made_since(mark))
                    self._save(epoch)
                    last_save = time.monotonic()
        finally:
            Executor.run_hooks.remove(self._before_run)
            self._store.ownership.release()


def _warn_of_latecomers(objects: list[Any]) -> None:
    if any(isinstance(each, Optimizer) and eager_state.has_state(each) for each in objects):
        warnings.warn("An optimizer was made inside the loop, so automatic checkpoints do not cover it.", stacklevel=2)


def _loop(max_epoch_num: int, interval: float | None, objects: list[Any], find_more: bool) -> Iterator[int]:
    global g_train_epoch_range, g_acp_type
    checker = _get_checker()
    if not checker.valid() or g_train_epoch_range is not None:
        yield from range(max_epoch_num) if max_epoch_num >= 0 else itertools.count()
        return
    objects = [*tracking.alive(), *objects] if find_more else objects
    interval = checker.save_checkpoint_inter if interval is None else interval
    g_train_epoch_range, g_acp_type = TrainEpochRange(checker, max_epoch_num, interval, objects), "train_epoch_range"
    try:
        yield from g_train_epoch_range.epochs()
    finally:
        g_train_epoch_range = None


def train_epoch_range(
    max_epoch_num: int, save_checkpoint_inter: float | None = None, *, state: Iterable[Any] = ()
) -> Iterator[int]:
    """`range(max_epoch_num)`, without the epochs that an earlier run finished. A negative number is endless.

    Unless `PADDLEWHEEL_CHECKPOINT` or a cluster's variables say where checkpoints go, it is just a range. A checkpoint
    is saved after each epoch but the last, if `save_checkpoint_inter` seconds have passed. It covers the programs that
    train inside the loop, the layers, optimizers and schedules that exist before it, and the random state. `state`
    adds objects of your own that have `state_dict` and `set_state_dict`.
    """
    if not isinstance(max_epoch_num, numbers.Integral) or (save_checkpoint_inter or 0) < 0:
        raise InvalidArgument(
            f"Expected a count of epochs and of seconds, but got {max_epoch_num!r} and {save_checkpoint_inter!r}."
        )
    state = list(state)
    eager_state.require_state(state)
    return _loop(max_epoch_num, save_checkpoint_inter, state, find_more=True)


def fit_epochs(epochs: int, objects: Iterable[Any]) -> Iterable[int]:
    """The loop of `Model.fit`, which knows its objects. Only `PADDLEWHEEL_CHECKPOINT` turns its checkpoints on."""
    if not os.environ.get(LOCATION) or epochs < 0:
        return range(epochs)
    objects = list(objects)
    schedules = [each._learning_rate for each in objects if isinstance(each, Optimizer)]
    return _loop(epochs, None, [*objects, *schedules], find_more=False)
