"""PIR's names for the parts of a program. They are the same classes as in every other generation."""

from paddle.pir import core
from paddlewheel.ir import Block, Operation, Program, Variable as Value

OpResult = Value

__all__ = ["Block", "OpResult", "Operation", "Program", "Value", "core"]
