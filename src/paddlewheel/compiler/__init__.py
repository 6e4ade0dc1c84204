"""From a program to a Python function: lowering to a private SSA graph, passes, and code generation."""

from paddlewheel.compiler.pipeline import Options, Plan, compile_program

__all__ = ["Options", "Plan", "compile_program"]
