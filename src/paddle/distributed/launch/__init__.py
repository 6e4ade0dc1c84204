"""`python -m paddle.distributed.launch`: start a script once for each rank."""

from __future__ import annotations

import argparse
import os
import socket
import sys
from collections.abc import Callable, Sequence
from typing import Any

from paddlewheel.core import places
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.parallel import connecting, launching


def _flag(text: str) -> bool:
    return text.lower() in ("1", "true", "yes", "on")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m paddle.distributed.launch", description=__doc__)
    add, given = parser.add_argument, os.environ.get
    add("--nproc_per_node", type=int, default=given("PADDLE_NPROC_PER_NODE"), help="by default, one for each GPU")
    add("--devices", "--gpus", "--selected_gpus", help="the GPUs to use, such as 0,1")
    add("--nnodes", default=given("PADDLE_NNODES", "1"), help="a number, or MIN:MAX if nodes may come and go")
    add("--master", default=given("PADDLE_MASTER"), help="HOST:PORT of the first node")
    add(
        "--rank",
        type=int,
        default=given("PADDLE_RANK", -1),
        help="this node's number; by default, its order of arrival",
    )
    add("--ips", "--cluster_node_ips", help="all nodes' addresses, in place of --master and --nnodes")
    add("--host", "--node_ip", default=given("POD_IP"), help="this node's address")
    add("--start_port", "--started_port", type=int, default=6070, help="the first node's port, with --ips")
    add("--log_dir", default=given("PADDLE_LOG_DIR", "log"), help="gets a workerlog.N for each rank")
    add("--log_overwrite", type=_flag, default=False)
    add("--job_id", default=given("PADDLE_JOB_ID", "default"))
    add("--max_restart", type=int, default=given("PADDLE_MAX_RESTART"), help="how often to restart after a failure")
    add("--elastic_level", type=int, default=given("PADDLE_ELASTIC_LEVEL", -1), help="0 or more allows 3 restarts")
    add("--elastic_timeout", type=int, default=30, help="seconds to wait for more nodes")
    add("--backend", choices=["auto", "gloo", "nccl"])
    add("--run_mode", choices=["collective"], help="parameter servers are not supported")
    for hint in ("--log_level", "--enable_gpu_log", "--legacy"):
        add(hint, help="accepted, and without effect")
    add("training_script")
    add("training_script_args", nargs=argparse.REMAINDER)
    return parser


def _job(options: argparse.Namespace) -> launching.Job:
    master = connecting.endpoint(options.master, "--master") if options.master else None
    least, _, most = options.nnodes.partition(":")
    nodes, rank = (int(least), int(most or least)), options.rank if options.rank >= 0 else None
    if options.ips:
        hosts = options.ips.split(",")
        master, nodes = master or (hosts[0], options.start_port), (len(hosts), len(hosts))
        own = options.host or socket.gethostname()
        rank = hosts.index(own) if rank is None and hosts.count(own) == 1 else rank
    if nodes[1] > 1 and master is None:
        raise InvalidArgument("A job of several nodes needs --master HOST:PORT or --ips.")
    script = options.training_script
    if not os.path.isfile(script):
        raise InvalidArgument(f"There is no script at {script!r}.")
    # Scripts written for GPUs still run on a machine without any, with one rank for each device that they name.
    devices = options.devices.split(",") if options.devices else list(map(str, range(places.gpu_count())))
    count = options.nproc_per_node or len(devices) or 1
    if places.gpu_count():
        os.environ["PADDLEWHEEL_DEVICES"] = ",".join(devices[index % len(devices)] for index in range(count))
    if options.backend:
        os.environ["PADDLE_DISTRI_BACKEND"] = options.backend
    restarts = (
        options.max_restart if options.max_restart is not None else 3 * (options.elastic_level >= 0 or bool(most))
    )
    command = [*([sys.executable, "-u"] if script.endswith(".py") else []), script, *options.training_script_args]
    settings = options.job_id, nodes, master, rank if nodes[0] == nodes[1] else None, options.host, restarts
    return launching.Job(command, count, options.log_dir, *settings, options.elastic_timeout, not options.log_overwrite)


def launch() -> None:
    """Run the job that the command line describes, and exit with its status."""
    parser = _parser()
    try:
        job = _job(parser.parse_args())
    except ValueError as error:
        parser.error(str(error))
    sys.exit(launching.run(job))


def spawn(
    func: Callable[..., Any],
    args: Sequence[Any] = (),
    nprocs: int = -1,
    join: bool = True,
    daemon: bool = False,
    **options: Any,
) -> launching.Spawned:
    """Call `func(*args)` in `nprocs` new processes on this machine, by default one for each GPU.

    The options are `gpus`, `backend` and `start_method`.
    """
    gpus = (
        options.pop("gpus", None) or options.pop("selected_gpus", None) or ",".join(map(str, range(places.gpu_count())))
    )
    backend, method = options.pop("backend", "auto"), options.pop("start_method", None) or "spawn"
    if options:
        raise Unimplemented(
            f"spawn does not take {sorted(options)}.", "Use paddle.distributed.launch for several nodes."
        )
    count = nprocs if nprocs > 0 else len(gpus.split(","))
    variables = {"PADDLE_DISTRI_BACKEND": backend, "PADDLEWHEEL_DEVICES": gpus if places.gpu_count() else ""}
    running = launching.Spawned(func, args, count, daemon, method, variables)
    while join and not running.join():
        pass
    return running
