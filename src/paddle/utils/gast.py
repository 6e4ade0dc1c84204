"""Paddle's copy of `gast`, a syntax tree that is the same on every Python. From Python 3.9 on, `ast` is that tree."""

from ast import *  # noqa: F403
from ast import AST


def gast_to_ast(node: AST) -> AST:
    return node


ast_to_gast = gast_to_ast
