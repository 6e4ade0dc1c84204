"""The program rewriters of 1.x. Memory needs none here, and parameter servers are out of scope."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from paddle._core.unsupported import PARAMETER_SERVERS, refused


def memory_optimize(
    input_program: Any, skip_opt_set: Any = None, print_log: bool = False, level: int = 0, skip_grads: bool = True
) -> None:
    """Change nothing, as since 1.6: a compiled program frees each value at its last use."""


def release_memory(input_program: Any, skip_opt_set: Any = None) -> None:
    """Change nothing, like `memory_optimize`."""


class DistributeTranspilerConfig(SimpleNamespace):
    """Settings for `DistributeTranspiler`. Scripts fill them in even when they go on to train alone."""


DistributeTranspiler = refused("DistributeTranspiler", PARAMETER_SERVERS)
HashName = refused("HashName", PARAMETER_SERVERS)
RoundRobin = refused("RoundRobin", PARAMETER_SERVERS)
