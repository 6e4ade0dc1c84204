"""The 1.x names for data parallelism across processes."""

from __future__ import annotations

from dataclasses import dataclass, field

from paddle.distributed.parallel import DataParallel, ParallelEnv, init_parallel_env

__all__ = ["DataParallel", "Env", "ParallelEnv", "prepare_context"]

Env = ParallelEnv


@dataclass
class ParallelStrategy:
    nranks: int = 1
    local_rank: int = 0
    trainer_endpoints: list[str] = field(default_factory=list)
    current_endpoint: str = ""


def prepare_context(strategy: ParallelStrategy | None = None) -> ParallelStrategy:
    """Connect to the other trainers that the launcher started, and describe the job."""
    init_parallel_env()
    env = ParallelEnv()
    return strategy or ParallelStrategy(env.nranks, env.local_rank, env.trainer_endpoints, env.current_endpoint)
