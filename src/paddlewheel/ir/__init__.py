"""Programs: one set of classes for every generation of Paddle."""

from paddlewheel.ir.block import Block
from paddlewheel.ir.builder import Builder
from paddlewheel.ir.onnx_graph import Graph
from paddlewheel.ir.onnx_values import Edge, Wire
from paddlewheel.ir.operation import Operation, Role
from paddlewheel.ir.program import Program
from paddlewheel.ir.variable import ParameterVariable, ScriptVariable, Variable
from paddlewheel.ir.walker import Walker

__all__ = [
    "Block", "Builder", "Edge", "Graph", "Operation", "ParameterVariable", "Program", "Role",
    "ScriptVariable", "Variable", "Walker", "Wire",
]  # fmt: skip
