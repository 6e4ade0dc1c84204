"""Joining the other processes of a job."""

from __future__ import annotations

import atexit
import ipaddress
import os
import socket
import sys
from typing import Any

import torch
import torch.distributed as dist

from paddlewheel.backend import groups
from paddlewheel.core import places
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet
from paddlewheel.parallel import job

LOOPBACK = "127.0.0.1"


def endpoint(text: str, what: str) -> tuple[str, int]:
    host, _, port = text.removeprefix("http://").rpartition(":")
    if not host or not port.isdecimal() or "/" in host:
        raise InvalidArgument(f"{what} must have the form HOST:PORT, but it is {text!r}.")
    return host, int(port)


def is_loopback(host: str) -> bool:
    return ipaddress.ip_address(socket.gethostbyname(host)).is_loopback


def open_store(host: str = LOOPBACK, port: int = 0) -> Any:
    """The server through which ranks find each other. PyTorch's would listen on every interface; this one on `host`."""
    listener = socket.create_server((host, port))
    port = listener.getsockname()[1]
    return dist.TCPStore(
        host, port, None, True, wait_for_workers=False, multi_tenant=True, master_listen_fd=listener.detach()
    )


def _master() -> tuple[str, int]:
    if "MASTER_ADDR" in os.environ and "MASTER_PORT" in os.environ:
        return os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    for name in ("PADDLE_MASTER", "PADDLE_TRAINER_ENDPOINTS"):
        if os.environ.get(name):
            return endpoint(os.environ[name].split(",")[0], name)
    raise PreconditionNotMet(
        f"This is rank {job.rank()} of {job.world_size()}, but PADDLE_MASTER does not say where rank 0 is.",
        hint="Start the job with `python -m paddle.distributed.launch`.",
    )


def connect(alone: bool = False) -> None:
    """Join the job, once. A process that is on its own makes a group of one only if `alone` is set."""
    if groups.is_connected() or not (alone or job.world_size() > 1):
        return
    backend = os.environ.get("PADDLE_DISTRI_BACKEND", "auto")
    if backend == "auto":
        backend = "nccl" if places.device().type == "cuda" else "gloo"
    if backend not in ("gloo", "nccl"):
        raise InvalidArgument(f"The backend must be 'gloo', 'nccl' or 'auto', but it is {backend!r}.")
    if backend == "nccl":
        chosen = os.environ.get("FLAGS_selected_gpus") or str(job.local_rank())  # noqa: SIM112
        places.set_current(places.CUDAPlace(int(chosen.split(",")[0])))
        torch.cuda.set_device(places.device())
    host, port = _master() if job.world_size() > 1 else (LOOPBACK, 0)
    if is_loopback(host):
        for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(name, "lo0" if sys.platform == "darwin" else "lo")
    if job.world_size() == 1:
        store = dist.HashStore()
    elif job.rank() == 0 and os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True":
        store = open_store(host if is_loopback(host) else "0.0.0.0", port)
    else:
        store = dist.TCPStore(host, port)
    attempt = dist.PrefixStore(f"attempt {os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}", store)
    both = "gloo" if backend == "gloo" else "cpu:gloo,cuda:nccl"
    dist.init_process_group(both, store=attempt, rank=job.rank(), world_size=job.world_size())
    atexit.register(groups.destroy)
