"""A program with its build settings, and data parallelism over the places of one process."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from paddle.base.ir_graph import Graph
from paddle.base.strategies import BuildStrategy, ExecutionStrategy
from paddlewheel.compiler import Options
from paddlewheel.core import places as devices
from paddlewheel.core.errors import InvalidArgument, KernelError, Unimplemented, of_type
from paddlewheel.ir import Program, Role
from paddlewheel.runtime import batches
from paddlewheel.runtime.scope import Scope, global_scope

__all__ = ["BuildStrategy", "CompiledProgram", "ExecutionStrategy"]


class CompiledProgram:
    """A program with a build strategy. Every program is compiled, so this is no faster than the program itself."""

    def __init__(self, program_or_graph: Program | Graph, build_strategy: BuildStrategy | None = None) -> None:
        if isinstance(program_or_graph, Graph):
            program_or_graph = program_or_graph.program
        self._program = of_type(program_or_graph, Program, "a Program", "program_or_graph")
        self._build_strategy = build_strategy or BuildStrategy()
        self._is_data_parallel = False
        self._places: list[devices.Place] = []
        self._share_vars_from: CompiledProgram | None = None
        self._loss_name: str | None = None
        self._scope: Scope | None = None

    def with_data_parallel(
        self,
        loss_name: str | None = None,
        build_strategy: BuildStrategy | None = None,
        exec_strategy: ExecutionStrategy | None = None,
        share_vars_from: CompiledProgram | None = None,
        places: Any = None,
    ) -> CompiledProgram:
        """Cut each batch into one chunk for each place, and sum the chunks' gradients before one update.

        There are `CPU_NUM` places by default. All chunks are computed on the executor's own device.
        """
        if self._is_data_parallel:
            raise AssertionError("with_data_parallel has already been called on this program.")
        if loss_name is None and _trains(self._program):
            raise AssertionError("A program that has a backward pass needs `loss_name`.")
        of_type(loss_name, str | None, "the name of the loss", "loss_name")
        if places is None:
            places = [devices.as_place(None)] * int(os.environ.get("CPU_NUM") or 1)
        self._places = [devices.as_place(each) for each in (places if isinstance(places, list | tuple) else [places])]
        if not self._places:
            raise InvalidArgument("`places` must hold at least one place.")
        self._build_strategy = build_strategy or self._build_strategy
        if self._build_strategy.sync_batch_norm and len(self._places) > 1 and self._places[0].is_gpu_place():
            raise Unimplemented("`sync_batch_norm` needs one process for each GPU.", "Use paddle.nn.SyncBatchNorm.")
        self._is_data_parallel, self._loss_name, self._share_vars_from = True, loss_name, share_vars_from
        return self

    def _scope_for(self, scope: Scope | None) -> Scope:
        """The scope of this run. With `share_vars_from` it is the one in which that program last ran."""
        trainer = self._share_vars_from
        self._scope = (trainer and trainer._scope) or scope or global_scope()
        return self._scope

    def _options(self, count: int) -> Options:
        averaged = self._build_strategy.gradient_scale_strategy == BuildStrategy.GradientScaleStrategy.CoeffNumDevice
        return Options(self._build_strategy._passes(), places=count, loss_scale=1 / count if averaged else 1.0)

    def _share_out(self, program: Program, feeds: list[Any], is_list: bool) -> list[Mapping[str, Any]]:
        """One feed for each place that gets any data."""
        count = len(self._places)
        if not is_list and count > 1:
            feeds = batches.share_out(program, feeds[0], count, self._places[0].device)
        if len(feeds) > count or (len(feeds) < count and self._loss_name is not None and _trains(program)):
            raise KernelError(
                f"There are {count} places, but the feed makes {len(feeds)} chunks.",
                hint="Training needs data on every place: use a larger batch, or drop the last one.",
            )
        return feeds


def _trains(program: Program) -> bool:
    if "trains" not in program.compiled:
        program.compiled["trains"] = any(each.role & Role.Backward for each in program.global_block().operations)
    return program.compiled["trains"]
