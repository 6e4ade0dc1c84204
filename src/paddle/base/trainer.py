"""Running a program over a file dataset, and reporting on it as it goes."""

from __future__ import annotations

import contextlib
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import paddle
from paddle._core import dialect
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet, WrongType
from paddlewheel.dispatch import mode
from paddlewheel.runtime.scope import Scope, global_scope


class FetchHandler:
    """A subclass's `handler` gets the persistable variables of `var_dict` as arrays, every `period_secs` seconds."""

    def __init__(self, var_dict: Mapping[str, Any] | None = None, period_secs: float = 60) -> None:
        if var_dict is None:
            raise InvalidArgument("A FetchHandler needs `var_dict`: a variable for each name that it reports.")
        self.var_dict, self.period_secs = var_dict, period_secs

    def handler(self, res_dict: Mapping[str, Any]) -> None:
        for key, value in res_dict.items():
            if value is not None:
                print(f"{key}[0]: {value.flat[0]}")


def require_dataset(dataset: Any) -> None:
    if dataset is None:
        raise PreconditionNotMet("`dataset` is missing.", "Pass a QueueDataset or an InMemoryDataset.")
    if not isinstance(dataset, paddle.base.dataset.DatasetBase):
        raise WrongType(f"`dataset` must be a QueueDataset or an InMemoryDataset, but got {type(dataset).__name__}.")


def _handle(handler: FetchHandler, scope: Scope) -> None:
    found = {key: scope.find_var(getattr(each, "name", each)) for key, each in handler.var_dict.items()}
    handler.handler({key: None if each is None else np.array(each.get_tensor()) for key, each in found.items()})


def _report(number: int, labels: Sequence[str], values: Sequence[Any]) -> None:
    fields = [time.strftime("time: [%Y-%m-%d %H:%M:%S]"), f"batch: [{number}]"]
    for label, value in zip(labels, map(np.array, values), strict=True):
        items = (f"{item:g}" if isinstance(item, float) else str(item) for item in value.ravel().tolist())
        fields.append(f"{label}[{value.size}]:[{' '.join(items)}]")
    print(", ".join(fields), flush=True)


def run(
    executor: Any,
    program: Any,
    dataset: Any,
    scope: Scope | None,
    thread: int,
    debug: bool,
    fetch_list: Sequence[Any],
    fetch_info: Sequence[str],
    print_period: int,
    fetch_handler: FetchHandler | None,
) -> None:
    """One pass. The arguments are those of `Executor.train_from_dataset`."""
    from paddlewheel.parallel.lockstep import Replicas  # Most scripts never need PyTorch's process groups.

    require_dataset(dataset)
    labels = fetch_info or [getattr(each, "name", each) for each in fetch_list]
    if len(labels) != len(fetch_list):
        raise InvalidArgument(
            f"`fetch_info` needs a label for each of {len(fetch_list)} fetches, but has {len(labels)}."
        )
    if fetch_list and print_period < 1:
        raise InvalidArgument(f"`print_period` must be a positive number of batches, but it is {print_period}.")
    if isinstance(program, paddle.base.CompiledProgram):
        program = program._program
    program, scope = mode.main_program() if program is None else program, scope or global_scope()
    replicas = Replicas.of(program)
    first_report = 1 if dialect.current.reports_first_batch else print_period
    began = handled = time.monotonic()
    number, running = 0, 0.0
    with contextlib.closing(dataset._batches(thread if thread > 0 else dataset.thread_num, replicas)) as batches:
        for number, batch in enumerate(replicas.in_step(batches) if replicas else batches, 1):
            fetches = fetch_list if fetch_list and (number - first_report) % print_period == 0 else []
            before = time.monotonic()
            values = executor.run(program, batch.feed(dataset._slots), fetches, scope=scope, return_numpy=False)
            now = time.monotonic()
            running += now - before
            if fetches:
                _report(number, labels, values)
            if fetch_handler is not None and now - handled >= fetch_handler.period_secs:
                _handle(fetch_handler, scope)
                handled = now
    if not number:
        warnings.warn(f"The program did not run: there are no records in {dataset.filelist}.", stacklevel=3)
    if debug:
        print(f"{number} batches took {time.monotonic() - began:.3f} s, of which the program ran for {running:.3f} s.")
