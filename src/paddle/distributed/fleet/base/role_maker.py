"""The role of this process. Without parameter servers, every process is a worker."""

from __future__ import annotations

from typing import Any

from paddle._core.unsupported import PARAMETER_SERVERS
from paddle.distributed.parallel import ParallelEnv
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.parallel import job


class Role:
    WORKER, SERVER, HETER_WORKER, ALL, COORDINATOR = range(1, 6)


class PaddleCloudRoleMaker:
    """Reads this rank's place from the launcher's environment variables, unless it is given."""

    def __init__(self, is_collective: bool = False, **kwargs: Any) -> None:
        if kwargs.get("role", Role.WORKER) != Role.WORKER or kwargs.get("server_endpoints"):
            raise Unimplemented(PARAMETER_SERVERS)
        self._index: int | None = kwargs.get("current_id")
        self._endpoints: list[str] | None = kwargs.get("worker_endpoints") or None
        self._count: int | None = len(self._endpoints) if self._endpoints else kwargs.get("worker_num") or None
        if self._index is not None and not 0 <= self._index < self.worker_num():
            raise InvalidArgument(f"`current_id` is {self._index}, but there are {self.worker_num()} workers.")

    def worker_index(self) -> int:
        return job.rank() if self._index is None else self._index

    def worker_num(self) -> int:
        return self._count or job.world_size()

    def is_first_worker(self) -> bool:
        return self.worker_index() == 0

    def is_worker(self) -> bool:
        return True

    def is_server(self) -> bool:
        return False

    def get_trainer_endpoints(self) -> list[str]:
        return list(self._endpoints or ParallelEnv().trainer_endpoints)


class UserDefinedRoleMaker(PaddleCloudRoleMaker):
    def __init__(self, is_collective: bool = False, init_gloo: bool = False, **kwargs: Any) -> None:
        super().__init__(is_collective, **kwargs)


class UserDefinedCollectiveRoleMaker(PaddleCloudRoleMaker):
    def __init__(self, current_id: int = 0, worker_endpoints: list[str] | None = None) -> None:
        super().__init__(True, current_id=current_id, worker_endpoints=worker_endpoints)
