"""One loop over epochs while it runs: when it saves, and how it resumes."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import sys
import threading
import time
import types
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from paddle.base.executor import Executor
from paddle.base.incubate.checkpoint import first_format
from paddle.base.incubate.checkpoint.checker import AutoCheckpointChecker
from paddlewheel.checkpoint import packing, passes, random_state, restoring, survey
from paddlewheel.checkpoint.frames import Unresumable
from paddlewheel.checkpoint.programs import Programs
from paddlewheel.checkpoint.reruns import Interrupted
from paddlewheel.checkpoint.script import Script
from paddlewheel.checkpoint.state import Changes
from paddlewheel.checkpoint.store import Checkpoint, Store
from paddlewheel.checkpoint.termination import Termination
from paddlewheel.checkpoint.trainers import Trainers
from paddlewheel.checkpoint.within_epoch import BatchLoop
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.formats.source import BadFile
from paddlewheel.ir import Program
from paddlewheel.parallel import job
from paddlewheel.runtime.scope import Scope, global_scope

_WITHIN_EPOCH = 600  # Seconds between saves within an epoch, unless something else is asked for.
_SHORT_EPOCH = 5  # Seconds. Where saves are spaced, such an epoch is not worth watching: a SIGTERM waits for its end.


class TrainEpochRange:
    def __init__(self, checker: AutoCheckpointChecker, name: str, epochs: int, interval: float, script: Script) -> None:
        self.name, self._epochs, self._script = name, epochs, script
        self._interval, self._saves = interval, checker.trainer_id == 0
        self._batch_interval = interval or _WITHIN_EPOCH if checker.within_epoch is None else checker.within_epoch
        self._id, count, storage = checker.trainer_id, max(job.world_size(), checker.trainer_id + 1), checker.storage()
        self._is_alone = count == 1
        self._store = Store(*storage, name, checker.keep, checker.fs_cache)
        self._trainers = Trainers(*storage, name, count, checker.keep, checker.fs_cache)
        self._within = self._store.within_epoch()
        self._programs = Programs(global_scope(), {}, None, "" if name == "_range__0" else name)
        self._termination, self._home = Termination(), (os.getpid(), threading.get_ident())
        self._said: set[str] = set()
        self._seeded: set[tuple[int, int]] = set()  # The programs whose own seed has had its effect.
        self._seeded_before = frozenset(self._seeded)
        self._all_are_seeded = False  # For a checkpoint that does not say which are.
        self._pending: Checkpoint | None = None  # From within an epoch, until the script gets there.
        self._secured: float | None = None  # Seconds of training that this epoch's newest checkpoint spares.
        self._watched: Callable[[], passes.Pass | None] = lambda: None
        self._is_short = self._is_over = False
        self._has_generator: dict[int, bool] = {}  # For each data set that persistent workers hold.
        self._last_save = self._last_try = 0.0
        self._secured_pass: int
        self._random_at_start: dict[str, Any]
        self._begin(0)
        if not self._is_alone and any(each.is_distributed for each in script.state.weights().values()):
            raise Unimplemented("Automatic checkpoints hold trainer 0's state, so they cannot cover split parameters.")

    @property
    def _exe_status(self) -> dict[str, Any]:
        return self._programs.registered

    def _before_run(self, executor: Executor, program: Program, scope: Scope) -> None:
        if self._programs.before_run(executor, program, scope) and program.random_seed:
            mark = program.random_seed, len(program.global_block().operations)
            if mark in self._seeded_before or self._all_are_seeded:
                state = random_state.get_global()
                executor._runner.seed_once(program)
                random_state.set_global(state)
            self._seeded.add(mark)

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            warnings.warn(message, stacklevel=2)

    # Resuming.

    def _latest_within(self, start: int) -> Checkpoint | None:
        found = None
        with contextlib.suppress(BadFile):  # The store has warned, and the epoch can be trained again.
            found = self._within.latest() if self._is_alone else None
        return found if found is not None and found.epoch >= start else None

    def _adopt(self, found: Checkpoint) -> None:
        self._programs = self._programs.replaced_by(found.programs, found.path)
        self._seeded = set(found.objects.get("seeded", ()))
        self._seeded_before = frozenset(self._seeded)
        if found.objects and self._saves:
            random_state.set_global(found.objects["random"])

    def _is_complete(self, found: Checkpoint) -> bool:
        """A job can end after trainer 0 has saved an epoch, and before another has."""
        return found.objects.get("trainers") != self._trainers.count or self._trainers.have_saved(found.epoch)

    def _restore_own_streams(self, found: Checkpoint) -> None:
        if not self._trainers.has(self._id, found.epoch):
            self._say_once(f"{found.path} has no random state of trainer {self._id}, which keeps the one that it has.")
            return
        own = self._trainers.load(self._id, found.epoch)
        self._script.apply(self._script.state, own["generators"], found.path)
        random_state.set_global(own["random"])

    def _resume(self, objects: list[Any], earlier: Interrupted | None) -> int:
        """Restore the newest checkpoint, if there is one, and give the epoch to go on with."""
        found = self._store.latest(self._is_complete)
        start = 0 if found is None else found.epoch + 1
        self._pending = self._latest_within(start)
        if earlier is not None and (newest := found or self._pending) is not None and "entries" in newest.objects:
            earlier.undo(self._script, newest.objects["entries"], newest.path)
        if found is None:
            return start
        if found.objects and found.version == 1:
            first_format.restore(objects, found.objects["eager"], found.path)
            found.objects["random"], self._all_are_seeded = first_format.random_states(found.objects["random"]), True
        elif found.objects:
            self._script.restore(found.objects, found.path, is_own=self._saves)
        self._adopt(found)
        if not self._saves:
            self._restore_own_streams(found)
        print(f"Resuming at epoch {start} from {found.path}", file=sys.stderr)
        return start

    # Saving.

    def _save(self, store: Store, epoch: int, changes: Changes, **more: Any) -> None:
        objects = self._script.stored(changes, for_other_trainers=not self._is_alone)
        objects.update(more, random=random_state.get_global(), seeded=sorted(self._seeded))
        checkpoint = Checkpoint(epoch, self._programs.states(), objects)
        with self._termination.saving():
            try:
                store.save(checkpoint, self._epochs)
            except packing.Unreadable:
                self._leave_out_unreadable(changes)
                store.save(checkpoint, self._epochs)
        self._last_save = time.monotonic()
        lost = [f"{survey.label(path)} ({what})" for path, what in changes.lost.items()]
        lost += ["a data set's own random generator with `persistent_workers`"] * any(self._has_generator.values())
        for each in lost:
            self._say_once(f"Automatic checkpoints cannot hold {each}.")

    def _leave_out_unreadable(self, changes: Changes) -> None:
        for path, entry in list(changes.entries.items()):
            if entry[0] != "tensor" and (objection := packing.objection(entry)):
                if entry[0] == "own":
                    raise InvalidArgument(
                        f"A checkpoint cannot hold {survey.label(path)}: {objection}.",
                        hint="Let it give tensors, arrays, numbers, strings and containers of those.",
                    )
                changes.lost[path] = objection
                del changes.entries[path]

    # Within an epoch.

    def _watch(self, kept: Any) -> passes.Pass | None:
        """A loader begins a pass. One inside another, such as an evaluation, is part of the outer one's step."""
        if kept is not None and id(kept) not in self._has_generator:
            found = survey.Survey({"dataset": kept}).seen.values()
            self._has_generator[id(kept)] = any(each.entry[0] == "random" for each in found)
        outer = self._watched()
        if self._home != (os.getpid(), threading.get_ident()) or (outer is not None and outer.on_request is not None):
            return None
        number = next(self._passes)
        if self._pending is not None:
            is_wanted = (self._epoch, number) == (self._pending.epoch, self._pending.objects["place"]["pass"])
        else:
            is_wanted = self._is_alone and not self._is_short
        return passes.Pass(functools.partial(self._first_batch, number)) if is_wanted else None

    def _first_batch(self, number: int, source: passes.Pass, iterator: Any, asking: types.FrameType) -> None:
        try:
            loop = BatchLoop(self._script, number, source, asking)
        except Unresumable as error:
            source.on_request = functools.partial(self._next_batch, error)
            return
        source.on_request, self._watched = functools.partial(self._next_batch, loop), weakref.ref(source)
        if (found := self._pending) is not None:
            loop.restore(found.objects, found.path, source, iterator, asking)
            self._adopt(found)
            self._pending, self._secured, self._last_save = None, found.objects["place"]["seconds"], time.monotonic()
            print(f"Resuming at batch {source.count} of epoch {found.epoch} from {found.path}", file=sys.stderr)

    def _next_batch(
        self, loop: BatchLoop | Unresumable, source: passes.Pass, iterator: Any, asking: types.FrameType
    ) -> None:
        now = time.monotonic()
        is_due = now - max(self._last_save, self._last_try) >= self._batch_interval
        if not (is_due or self._termination.requested) or self._is_over or self._pending is not None:
            return
        try:
            if isinstance(loop, Unresumable):
                raise Unresumable(*loop.args)
            # Earlier passes are run again, so the training must not give way to the short evaluation after it.
            if loop.number == self._secured_pass or now - loop.started >= (self._secured or 0):
                changes, place = loop.capture(source, iterator, asking)
                self._save(self._within, self._epoch, changes, place=place, random_at_start=self._random_at_start)
                self._secured, self._secured_pass = place["seconds"], loop.number
            elif self._termination.requested:  # The end of the epoch may be near.
                return
        except Unresumable as error:
            self._last_try = now - 0.99 * self._batch_interval  # It may be possible a few batches later.
            self._say_once(f"No checkpoint can be saved at this point within the epoch: {error}.")
            return
        self._termination.deliver()

    # The loop.

    def _begin(self, epoch: int) -> None:
        self._epoch, self._passes, self._secured, self._secured_pass = epoch, itertools.count(), None, -1
        self._watched = lambda: None
        if self._pending is not None and self._pending.epoch == epoch:
            random_state.set_global(self._pending.objects["random_at_start"])
        self._random_at_start = random_state.get_global()

    def _end(self, epoch: int, seconds: float) -> None:
        if self._pending is not None and self._pending.epoch == epoch:
            raise restoring.misfit(self._pending.path, ("the loop over the loader",), "was not reached")
        self._all_are_seeded = False
        self._is_short = seconds < min(self._interval, self._batch_interval, _SHORT_EPOCH)
        is_due = time.monotonic() - self._last_save >= self._interval or self._termination.requested
        if self._saves and epoch + 1 != self._epochs and (is_due or self._secured is not None):
            changes = self._script.state.changes(self._script.roots())
            self._save(self._store, epoch, changes, trainers=self._trainers.count)
            self._trainers.note_checkpoint(epoch)
            if self._secured is not None:
                self._within.clear(self._programs.registered)
        elif not self._saves and epoch + 1 != self._epochs:
            own = {"random": random_state.get_global(), "generators": self._script.generators()}
            self._trainers.save(self._id, epoch, own)
        self._termination.deliver()

    def epochs(self, objects: list[Any], earlier: Interrupted | None) -> Iterator[int]:
        """`earlier` is what remains of the same loop in this process."""
        if self._saves:
            self._store.ownership.take()
        Executor.run_hooks.append(self._before_run)
        try:
            start = self._resume(objects, earlier)
            self._last_save = self._last_try = time.monotonic()
            passes.watcher = self._watch
            if self._is_alone:
                self._termination.catch()
            for epoch in range(start, self._epochs) if self._epochs >= 0 else itertools.count(start):
                self._begin(epoch)
                began = time.monotonic()
                yield epoch
                self._end(epoch, time.monotonic() - began)
        finally:
            passes.watcher, self._is_over = None, True
            Executor.run_hooks.remove(self._before_run)
            self._store.ownership.release()
            self._termination.release()
