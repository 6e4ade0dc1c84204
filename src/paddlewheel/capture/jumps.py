"""Replacing `return`, `break` and `continue` with flags, since a block of a program can only run to its end."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

RETURNED, RESULT = "_pw_returned", "_pw_result"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


class _Flags(NamedTuple):
    broke: str = ""
    continued: str = ""


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Everything under `node` that is not in a function or class of its own."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, _SCOPES):
            yield from own_nodes(child)


def _assign(name: str, value: Any, near: ast.AST) -> ast.stmt:
    value = value if isinstance(value, ast.expr) else ast.Constant(value)
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), near)


def none_of(flags: set[str]) -> ast.expr:
    tests: list[ast.expr] = [ast.UnaryOp(ast.Not(), ast.Name(flag, ast.Load())) for flag in sorted(flags)]
    return tests[0] if len(tests) == 1 else ast.BoolOp(ast.And(), tests)


def _unless(flags: set[str], body: list[ast.stmt]) -> list[ast.stmt]:
    return [ast.copy_location(ast.If(none_of(flags), body, []), body[0])] if flags and body else body


def _always_leaves(body: list[ast.stmt]) -> bool:
    last = body[-1] if body else None
    if isinstance(last, ast.If):
        return _always_leaves(last.body) and _always_leaves(last.orelse)
    return isinstance(last, ast.Return | ast.Break | ast.Continue)


class _Lowering:
    def __init__(self, returns: bool) -> None:
        self.returns = returns
        self.numbers = itertools.count()

    def block(self, body: list[ast.stmt], flags: _Flags) -> tuple[list[ast.stmt], set[str]]:
        """The new statements, and the flags that they may set."""
        done: list[ast.stmt] = []
        for position, statement in enumerate(body):
            rest = body[position + 1 :]
            if isinstance(statement, ast.If) and _always_leaves(statement.body) != _always_leaves(statement.orelse):
                # What follows runs only after the other branch, and needs no flag if it is put there.
                (statement.orelse if _always_leaves(statement.body) else statement.body).extend(rest)
                rest = []
            ends = _always_leaves([statement])
            new, raised = self.statement(statement, flags)
            done += new
            if raised or not rest:
                after, more = self.block([] if ends else rest, flags)
                return done + _unless(raised, after), raised | more
        return done, set()

    def statement(self, node: Any, flags: _Flags) -> tuple[list[ast.stmt], set[str]]:
        if isinstance(node, ast.Return) and self.returns:
            return [_assign(RESULT, node.value, node), _assign(RETURNED, True, node)], {RETURNED}
        if isinstance(node, ast.Break | ast.Continue):
            flag = flags.broke if isinstance(node, ast.Break) else flags.continued
            return [_assign(flag, True, node)], {flag}
        if isinstance(node, ast.While | ast.For):
            return self.loop(node, flags)
        raised: set[str] = set()
        if not isinstance(node, _SCOPES):
            for owner in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
                for field in ("body", "orelse", "finalbody"):
                    if getattr(owner, field, None):
                        body, more = self.block(getattr(owner, field), flags)
                        follows_body = field == "orelse" and not isinstance(node, ast.If)
                        setattr(owner, field, _unless(raised, body) if follows_body else body)
                        raised |= more
        return [node], raised

    def loop(self, node: Any, outer: _Flags) -> tuple[list[ast.stmt], set[str]]:
        """The loop gets `stops`, the flags that end it."""
        number = next(self.numbers)
        flags = _Flags(f"_pw_broke_{number}", f"_pw_continued_{number}")
        node.body, raised = self.block(node.body, flags)
        node.stops = raised - {flags.continued}
        if flags.continued in raised:
            node.body.insert(0, _assign(flags.continued, False, node))
        orelse, more = self.block(node.orelse, outer)
        node.orelse = []
        before = [_assign(flags.broke, False, node)] if flags.broke in raised else []
        return [*before, node, *_unless(node.stops, orelse)], (raised & {RETURNED}) | more


def lower_jumps(function: ast.FunctionDef) -> None:
    controls = (node for node in own_nodes(function) if isinstance(node, ast.If | ast.While | ast.For))
    returns = any(isinstance(inner, ast.Return) for node in controls for inner in own_nodes(node))
    last = function.body[-1]
    body = [*function.body, ast.copy_location(ast.Return(None), last)] if returns else function.body
    function.body = _Lowering(returns).block(body, _Flags())[0]
    if returns:
        result = ast.copy_location(ast.Return(ast.Name(RESULT, ast.Load())), last)
        function.body = [_assign(RETURNED, False, function), *function.body, result]
