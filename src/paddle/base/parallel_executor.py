"""The oldest form of data parallelism: an executor that is tied to one program."""

from __future__ import annotations

from typing import Any

from paddle.base.compiler import BuildStrategy, CompiledProgram, ExecutionStrategy
from paddle.base.executor import Executor
from paddlewheel.core import places
from paddlewheel.core.errors import Unimplemented, of_type
from paddlewheel.dispatch import mode
from paddlewheel.ir import Program
from paddlewheel.runtime.scope import Scope, global_scope

__all__ = ["ParallelExecutor"]


class ParallelExecutor:
    """Runs `main_program` as `CompiledProgram.with_data_parallel` does."""

    def __init__(
        self,
        use_cuda: bool,
        loss_name: str | None = None,
        main_program: Program | None = None,
        share_vars_from: ParallelExecutor | None = None,
        exec_strategy: ExecutionStrategy | None = None,
        build_strategy: BuildStrategy | None = None,
        num_trainers: int = 1,
        trainer_id: int = 0,
        scope: Scope | None = None,
    ) -> None:
        if num_trainers != 1 or trainer_id:
            raise Unimplemented("A ParallelExecutor runs in one process.", "Use paddle.distributed.fleet for several.")
        of_type(share_vars_from, ParallelExecutor | None, "a ParallelExecutor", "share_vars_from")
        self._exe = Executor(places.CUDAPlace(0) if use_cuda else places.CPUPlace())
        self._scope: Scope = share_vars_from._scope if share_vars_from else scope or global_scope()
        self._compiled_program = CompiledProgram(main_program or mode.main_program()).with_data_parallel(
            loss_name,
            build_strategy,
            exec_strategy,
            places=[self._exe.place] * places.gpu_count() if use_cuda else None,
        )

    def run(self, fetch_list: Any, feed: Any = None, feed_dict: Any = None, return_numpy: bool = True) -> list[Any]:
        feed = feed_dict if feed is None else feed
        return self._exe.run(self._compiled_program, feed, fetch_list, scope=self._scope, return_numpy=return_numpy)

    @property
    def device_count(self) -> int:
        return len(self._compiled_program._places)

    def drop_local_exe_scopes(self) -> None:
        """Temporary values are freed at their last use, so none is left to drop."""
