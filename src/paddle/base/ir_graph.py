"""The form in which passes take a program. Its nodes can be read; to edit one by hand, edit the `Program`."""

from __future__ import annotations

from dataclasses import dataclass

from paddle._core.descs import OpDesc, ProgramDesc, VariableView
from paddlewheel.core.errors import of_type
from paddlewheel.ir import Program


class Graph:
    """A copy of a program, which passes change and `CompiledProgram` runs."""

    def __init__(self, desc: ProgramDesc) -> None:
        of_type(desc, ProgramDesc, "the `desc` of a program", "desc")
        self.program: Program = desc.of.clone()


class IrVarNode(VariableView):
    def var(self) -> VariableView:
        return self


class IrOpNode(OpDesc):
    name = OpDesc.type

    def op(self) -> OpDesc:
        return self


@dataclass(eq=False)
class IrGraph:
    """A graph, and whether it is for evaluation."""

    graph: Graph
    for_test: bool = False

    def __post_init__(self) -> None:
        of_type(self.graph, Graph, "a core.Graph(program.desc)", "graph")

    def is_test(self) -> bool:
        return self.for_test

    def clone(self) -> IrGraph:
        return IrGraph(Graph(ProgramDesc(self.graph.program)), self.for_test)

    def all_sub_graphs(self, for_test: bool = False) -> list[IrGraph]:
        """The graphs to apply a pass to. That is only this one: passes leave branches and loop bodies as they are."""
        return [self]

    def to_program(self) -> Program:
        return self.graph.program.clone()

    def topology_sort(self) -> list[IrOpNode]:
        """The operations of the first block, in the order in which they run."""
        return list(map(IrOpNode, self.graph.program.global_block().operations))

    def all_op_nodes(self) -> set[IrOpNode]:
        return set(self.topology_sort())

    def all_var_nodes(self) -> set[IrVarNode]:
        return set(map(IrVarNode, self.graph.program.global_block().vars.values()))

    def all_persistable_nodes(self) -> set[IrVarNode]:
        return {node for node in self.all_var_nodes() if node.persistable()}
