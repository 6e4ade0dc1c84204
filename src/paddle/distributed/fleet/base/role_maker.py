"""The role of this process. Without parameter servers, every process is a worker."""

from __future__ import annotations

from typing import Any

from paddle.base.unsupported import PARAMETER_SERVERS
from paddle.distributed.parallel import ParallelEnv
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.parallel import job


class Role:
    WORKER, SERVER, HETER_WORKER, ALL, COORDINATOR = range(1, 6)


class PaddleCloudRoleMaker:
    """Reads this rank's place from the launcher's environment variables."""

    def __init__(self, is_collective: bool = False, **kwargs: Any) -> None:
        if kwargs.get("role", Role.WORKER) != Role.WORKER or kwargs.get("server_endpoints"):
            raise Unimplemented(PARAMETER_SERVERS)
        if kwargs.get("current_id", job.rank()) != job.rank():
            raise InvalidArgument(f"`current_id` is {kwargs['current_id']}, but PADDLE_TRAINER_ID says {job.rank()}.")

    def worker_index(self) -> int:
        return job.rank()

    def worker_num(self) -> int:
        return job.world_size()

    def is_first_worker(self) -> bool:
        return job.rank() == 0

    def is_worker(self) -> bool:
        return True

    def is_server(self) -> bool:
        return False

    def get_trainer_endpoints(self) -> list[str]:
        return ParallelEnv().trainer_endpoints


class UserDefinedRoleMaker(PaddleCloudRoleMaker):
    def __init__(self, is_collective: bool = False, init_gloo: bool = False, **kwargs: Any) -> None:
        super().__init__(is_collective, **kwargs)


class UserDefinedCollectiveRoleMaker(PaddleCloudRoleMaker):
    def __init__(self, current_id: int = 0, worker_endpoints: list[str] | None = None) -> None:
        super().__init__(True, current_id=current_id)
