"""A loop over epochs that goes on where it stopped when its script is started again.

Scripts simulate a restart by assigning to `generator` and `g_checker`, so both are read at each use.
"""

from __future__ import annotations

import itertools
import logging
import numbers
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from paddle.base.incubate.checkpoint.checker import LOCATION, AutoCheckpointChecker
from paddle.base.incubate.checkpoint.epoch_range import TrainEpochRange
from paddle.optimizer import Optimizer
from paddlewheel.checkpoint import bytecode, frames, reruns, survey, tracking
from paddlewheel.checkpoint.script import Script
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.core.unique_name import UniqueNameGenerator

__all__ = ["AutoCheckpointChecker", "train_epoch_range"]

generator = UniqueNameGenerator()
g_checker: AutoCheckpointChecker | None = None
g_acp_type: str | None = None
g_train_epoch_range: TrainEpochRange | None = None
_interrupted: dict[tuple[UniqueNameGenerator, str], reruns.Interrupted] = {}  # The last loop, if it ended so.


def _get_logger(log_level: int, name: str = "auto_checkpoint") -> logging.Logger:
    logger = logging.getLogger(name)
    logger.setLevel(log_level)
    return logger


def _get_checker() -> AutoCheckpointChecker:
    return g_checker or AutoCheckpointChecker()


def _get_train_epoch_range() -> TrainEpochRange | None:
    return g_train_epoch_range


def _loop(max_epoch_num: int, interval: float | None, objects: list[Any], find_more: bool) -> Iterator[int]:
    global g_train_epoch_range, g_acp_type
    checker = _get_checker()
    if not checker.valid() or g_train_epoch_range is not None:
        yield from range(max_epoch_num) if max_epoch_num >= 0 else itertools.count()
        return
    objects = [*tracking.alive(), *objects] if find_more else objects
    interval = checker.save_checkpoint_inter if interval is None else interval
    script = Script(next(each for each in frames.callers(sys._getframe()) if not frames.is_generator(each)), objects)
    job, site = (generator, checker.get_job_path()), reruns.site(script)
    earlier = _interrupted.get(job)
    if earlier is not None and not earlier.is_run_again(script, max_epoch_num):
        earlier = None
    name = generator("_range_") if earlier is None else earlier.name
    g_train_epoch_range = TrainEpochRange(checker, name, max_epoch_num, interval, script)
    g_acp_type, is_in_loop = "train_epoch_range", bytecode.loop_at(script.frame) is not None
    _interrupted.clear()
    has_failed = True
    try:
        yield from g_train_epoch_range.epochs(objects, earlier)
        has_failed = False
    except GeneratorExit:
        has_failed = is_in_loop and bytecode.is_raising(script.frame)
        raise
    finally:
        g_train_epoch_range = None
        if has_failed and not sys.is_finalizing():
            _interrupted[job] = reruns.Interrupted(name, script, site, max_epoch_num)


def train_epoch_range(
    max_epoch_num: int, save_checkpoint_inter: float | None = None, *, state: Iterable[Any] = ()
) -> Iterator[int]:
    """`range(max_epoch_num)`, without the epochs that an earlier run finished. A negative number is endless.

    Unless `PADDLEWHEEL_CHECKPOINT` or a cluster's variables say where checkpoints go, it is just a range. A checkpoint
    is saved after each epoch but the last, if `save_checkpoint_inter` seconds have passed, and between the batches of
    a `DataLoader` from time to time and on SIGTERM. It covers the programs that train inside the loop, the random
    state, and whatever the loop has changed in the variables and objects that it uses. The objects in `state` are
    saved through their own `state_dict` and `set_state_dict`.
    """
    if not isinstance(max_epoch_num, numbers.Integral) or (save_checkpoint_inter or 0) < 0:
        raise InvalidArgument(
            f"Expected a count of epochs and of seconds, but got {max_epoch_num!r} and {save_checkpoint_inter!r}."
        )
    state = list(state)
    for item in state:
        if survey.restorer(item) is None and not isinstance(item, tracking.Tracked):
            raise WrongType(f"`state` takes objects with state_dict and set_state_dict, but got {type(item).__name__}.")
    return _loop(max_epoch_num, save_checkpoint_inter, state, find_more=True)


def fit_epochs(epochs: int, objects: Iterable[Any]) -> Iterable[int]:
    """The loop of `Model.fit`, which knows its objects. Only `PADDLEWHEEL_CHECKPOINT` turns its checkpoints on."""
    if not os.environ.get(LOCATION) or epochs < 0:
        return range(epochs)
    objects = list(objects)
    objects += [each._learning_rate for each in objects if isinstance(each, Optimizer)]
    stateful = [each for each in objects if isinstance(each, tracking.Tracked) or survey.restorer(each)]
    return _loop(epochs, None, stateful, find_more=False)
