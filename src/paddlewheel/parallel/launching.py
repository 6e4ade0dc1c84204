"""Starting the processes of a job, with PyTorch's elastic launcher or from a function."""

from __future__ import annotations

import contextlib
import logging
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch.multiprocessing

from paddlewheel.backend import process
from paddlewheel.core import places
from paddlewheel.parallel import connecting, worker


@dataclass(frozen=True)
class Job:
    """One node's view of a job. Without `node_rank`, nodes are numbered as they arrive, and may come and go."""

    command: Sequence[str]
    processes: int
    log_folder: str
    name: str = "default"
    nodes: tuple[int, int] = (1, 1)
    master: tuple[str, int] | None = None
    node_rank: int | None = None
    host: str | None = None
    restarts: int = 0
    wait_for_nodes: int = 30
    keep_logs: bool = True


@contextlib.contextmanager
def _echoing(path: str) -> Iterator[None]:
    """Copy what is added to a log to standard output."""
    done = threading.Event()

    def follow() -> None:
        while True:
            last = done.wait(0.1)
            sys.stdout.buffer.write(log.read())
            sys.stdout.flush()
            if last:
                return

    with open(path, "rb") as log:
        log.seek(0, os.SEEK_END)
        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def _threads_for(processes: int) -> str:
    return os.environ.get("OMP_NUM_THREADS") or str(max(process.usable_cores() // processes, 1))


def run(job: Job) -> int:
    """Run this node's ranks to their end, and return an exit status. The first one's output is shown as well."""
    from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.launcher.api import LaunchConfig, elastic_launch

    os.makedirs(job.log_folder, exist_ok=True)
    for index in range(job.processes):
        Path(worker.log_file(job.log_folder, index)).open("ab" if job.keep_logs else "wb").close()
    os.environ.update(
        OMP_NUM_THREADS=_threads_for(job.processes), PADDLE_JOB_ID=os.environ.get("PADDLE_JOB_ID", job.name)
    )
    host, port = job.master if job.master and job.nodes[1] > 1 else (connecting.LOOPBACK, 0)
    node_rank, local = 0 if job.nodes[1] == 1 else job.node_rank, connecting.is_loopback(host)
    store = connecting.open_store(host, port) if local and node_rank == 0 else None  # The agent then shares this one.
    logging.getLogger("torch.distributed.elastic.multiprocessing.api").disabled = True  # Failures are told below.
    with tempfile.TemporaryDirectory() as scratch, _echoing(worker.log_file(job.log_folder, 0)):
        config = LaunchConfig(
            min_nodes=job.nodes[0],
            max_nodes=job.nodes[1],
            nproc_per_node=job.processes,
            run_id=job.name,
            logs_specs=DefaultLogsSpecs(scratch),
            rdzv_backend="c10d" if node_rank is None else "static",
            rdzv_endpoint=f"{host}:{store.port if store else port}",
            rdzv_configs={"last_call_timeout": job.wait_for_nodes} if node_rank is None else {"rank": node_rank},
            local_addr=job.host or (host if local else None),
            max_restarts=job.restarts,
        )
        try:
            elastic_launch(config, sys.executable)("-m", worker.__name__, os.path.abspath(job.log_folder), *job.command)
        except ChildFailedError as error:
            failures = error.failures
        else:
            return 0
    # A rank that was killed comes first: the others then fail on their broken connections.
    rank, failure = min(failures.items(), key=lambda item: (item[1].exitcode in (1, -15), item[1].timestamp))
    how = f"was killed by {failure.signal_name()}" if failure.exitcode < 0 else f"ended with status {failure.exitcode}"
    log = worker.log_file(job.log_folder, failure.local_rank)
    ending = Path(log).read_text(encoding="utf-8", errors="replace").splitlines()[-20:]
    print(f"Rank {rank} {how}, so the job was stopped. The end of {log}:", *ending, sep="\n", file=sys.stderr)
    return failure.exitcode if failure.exitcode > 0 else 128 - failure.exitcode


def _spawned(
    index: int, function: Callable[..., Any], args: Sequence[Any], shared: Mapping[str, str], results: Any
) -> None:
    os.environ.update(shared, RANK=str(index), LOCAL_RANK=str(index))
    os.environ.update(worker.paddle_variables(os.environ))
    process.set_thread_count(int(shared["OMP_NUM_THREADS"]))
    if "FLAGS_selected_gpus" in os.environ:
        places.set_current(places.CUDAPlace(int(os.environ["FLAGS_selected_gpus"])))  # noqa: SIM112
    results[index].put(function(*args))


class Spawned:
    """Running ranks. Each one's queue gets what its function returned."""

    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], count: int, daemon: bool, method: str,
        variables: Mapping[str, str],
    ) -> None:  # fmt: skip
        self._store = connecting.open_store()
        shared = {
            **dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(count)),
            "MASTER_ADDR": connecting.LOOPBACK,
            "MASTER_PORT": str(self._store.port),
            "TORCHELASTIC_USE_AGENT_STORE": "True",
            "OMP_NUM_THREADS": _threads_for(count),
            **variables,
        }
        self.return_queues = [torch.multiprocessing.get_context(method).SimpleQueue() for _ in range(count)]
        given = function, args, shared, self.return_queues
        self._context = torch.multiprocessing.start_processes(_spawned, given, count, False, daemon, method)
        self.processes = self._context.processes

    def join(self, timeout: float | None = None) -> bool:
        """Wait for a rank to end, and say whether all have. If one failed, stop the rest and raise its error."""
        return bool(self._context.join(timeout))
