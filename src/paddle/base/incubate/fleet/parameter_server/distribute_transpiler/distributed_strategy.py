"""How workers would talk to parameter servers. Scripts fill these in even when they go on to train alone."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from paddle.base.compiler import BuildStrategy, ExecutionStrategy
from paddle.fluid.transpiler import DistributeTranspilerConfig
from paddlewheel.core.errors import WrongType

__all__ = [
    "AsyncStrategy",
    "DistributedStrategy",
    "GeoStrategy",
    "HalfAsyncStrategy",
    "StrategyFactory",
    "SyncStrategy",
    "TrainerRuntimeConfig",
]


class TrainerRuntimeConfig:
    def __init__(self) -> None:
        self.runtime_configs: dict[str, Any] = {}

    def get_communicator_flags(self) -> dict[str, Any]:
        return self.runtime_configs


def _accessors(part: str) -> tuple[Any, Any]:
    def get(self: DistributedStrategy) -> Any:
        return self._parts[part]

    def change(self: DistributedStrategy, config: Any) -> None:
        held = self._parts[part]
        if isinstance(config, type(held)):
            self._parts[part] = config
        elif not isinstance(config, dict):
            raise WrongType(f"`config` must be a {type(held).__name__} or a dict, but got {type(config).__name__}.")
        else:
            getattr(held, "runtime_configs", vars(held)).update(config)

    return get, change


class DistributedStrategy:
    def __init__(self) -> None:
        self._parts = {
            "program": DistributeTranspilerConfig(),
            "trainer": TrainerRuntimeConfig(),
            "server": SimpleNamespace(),
            "execute": ExecutionStrategy(),
            "build": BuildStrategy(),
        }

    get_program_config, set_program_config = _accessors("program")
    get_trainer_runtime_config, set_trainer_runtime_config = _accessors("trainer")
    get_server_runtime_config, set_server_runtime_config = _accessors("server")
    get_execute_strategy, set_execute_strategy = _accessors("execute")
    get_build_strategy, set_build_strategy = _accessors("build")


class SyncStrategy(DistributedStrategy):
    """Servers wait for every worker's gradient."""


class AsyncStrategy(DistributedStrategy):
    """Servers apply each gradient as it comes."""


class HalfAsyncStrategy(DistributedStrategy):
    """Workers send merged gradients, and wait for each other."""


class GeoStrategy(DistributedStrategy):
    """Workers train on their own, and send their changes every `update_frequency` steps."""

    def __init__(self, update_frequency: int = 100) -> None:
        super().__init__()
        self.get_program_config().geo_sgd_need_push_nums = update_frequency


class StrategyFactory:
    create_sync_strategy = SyncStrategy
    create_async_strategy = AsyncStrategy
    create_half_async_strategy = HalfAsyncStrategy
    create_geo_strategy = GeoStrategy
