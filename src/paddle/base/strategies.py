"""The settings of a compiled program."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from paddlewheel.compiler import drawing
from paddlewheel.compiler.graph import Graph
from paddlewheel.compiler.passes import TRAINING
from paddlewheel.compiler.rewriting import Pass
from paddlewheel.core.enums import NamedEnum
from paddlewheel.core.errors import InvalidArgument, NotFound

_DRAWING = "graph_viz_pass"


class BuildPass:
    """One entry of a `PassBuilder`."""

    def __init__(self, name: str) -> None:
        known = {each.name: each for each in TRAINING} | {_DRAWING: Pass(_DRAWING, self._draw)}
        if name not in known:
            raise NotFound(f"There is no pass named {name!r}; there are {', '.join(known)}.")
        self._pass = known[name]
        self._settings: dict[str, Any] = {}

    def type(self) -> str:
        return self._pass.name

    def set(self, name: str, value: Any) -> None:
        if (self.type(), name) != (_DRAWING, "graph_viz_path"):
            raise InvalidArgument(f"The pass {self.type()} has no setting named {name!r}.")
        self._settings[name] = value

    def has(self, name: str) -> bool:
        return name in self._settings

    def _draw(self, graph: Graph) -> None:
        if "graph_viz_path" not in self._settings:
            raise InvalidArgument(f"The pass {_DRAWING} needs its setting graph_viz_path.")
        Path(self._settings["graph_viz_path"]).write_text(drawing.as_dot(graph), encoding="utf-8")


class PassBuilder:
    """The passes that the compiler will run, in order."""

    def __init__(self) -> None:
        self._passes = [BuildPass(each.name) for each in TRAINING]

    def all_passes(self) -> list[BuildPass]:
        return list(self._passes)

    def append_pass(self, pass_type: str) -> BuildPass:
        return self.insert_pass(len(self._passes), pass_type)

    def insert_pass(self, idx: int, pass_type: str) -> BuildPass:
        made = BuildPass(pass_type)
        self._passes.insert(idx, made)
        return made

    def remove_pass(self, idx: int) -> None:
        del self._passes[idx]


class BuildStrategy:
    """How a program is compiled.

    The switches for fusion and memory reuse cannot change a result, and the compiler decides those for itself, so they
    are hints. To change what it does, edit the list that `_finalize_strategy_and_create_passes` returns.
    """

    class ReduceStrategy(NamedEnum):
        AllReduce = 0
        Reduce = 1

    class GradientScaleStrategy(NamedEnum):
        CoeffNumDevice = 0
        One = 1
        Customized = 2

    reduce_strategy = ReduceStrategy.AllReduce
    gradient_scale_strategy = GradientScaleStrategy.CoeffNumDevice
    debug_graphviz_path = ""
    sync_batch_norm = False
    num_trainers, trainer_id, nccl_comm_num = 1, 0, 1
    memory_optimize: bool | None = None
    fuse_all_reduce_ops: bool | None = None
    fuse_all_optimizer_ops: bool | None = None
    fuse_broadcast_ops: bool | None = None
    enable_inplace = remove_unnecessary_lock = True
    fuse_elewise_add_act_ops = fuse_bn_act_ops = fuse_bn_add_act_ops = fuse_relu_depthwise_conv = False
    fuse_gemm_epilogue = fuse_adamw = fuse_resunit = fuse_dot_product_attention = fused_attention = False
    fused_feedforward = enable_auto_fusion = enable_addto = enable_sequential_execution = sequential_run = False
    build_cinn_pass = cache_runtime_context = allow_cuda_graph_capture = fix_op_run_order = False
    use_hierarchical_allreduce = False

    def __init__(self) -> None:
        self._builder: PassBuilder | None = None

    def _finalize_strategy_and_create_passes(self) -> PassBuilder:
        if self._builder is None:
            self._builder = PassBuilder()
            if self.debug_graphviz_path:
                self._builder.append_pass(_DRAWING).set("graph_viz_path", self.debug_graphviz_path)
        return self._builder

    def _passes(self) -> tuple[Pass, ...]:
        if self._builder is None and not self.debug_graphviz_path:
            return TRAINING
        return tuple(each._pass for each in self._finalize_strategy_and_create_passes().all_passes())


class ExecutionStrategy:
    """Hints on scheduling, none of which can change a result. Here each kernel uses all cores, one after another."""

    num_threads = 0
    num_iteration_per_drop_scope = 100
    num_iteration_per_run = 1
    allow_op_delay = use_cuda = use_thread_barrier = False
    use_experimental_executor = True
