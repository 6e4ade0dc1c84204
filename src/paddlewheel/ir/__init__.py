"""Programs: one set of classes for every generation of Paddle."""

from paddlewheel.ir.block import Block
from paddlewheel.ir.operation import Operation, Role
from paddlewheel.ir.program import Program
from paddlewheel.ir.variable import ParameterVariable, ScriptVariable, Variable

__all__ = ["Block", "Operation", "ParameterVariable", "Program", "Role", "ScriptVariable", "Variable"]
