"""Rewriting a function so that each decision in it goes through a runtime, which may turn it into ops.

Statements stay where they are, on their own lines, so tracebacks and scoping are those of the original:

    if test: A            _pw_0 = _pw.Branch(test, lambda: (every, name, used), ("names", "read", "later"))
    else: B               if _pw_0.first(): A
                          if _pw_0.second(): B
                          _pw_0.join()

With a Python test exactly one side runs. With a tensor both do, each into a block of its own. The lambda is never
called: its closure lets the runtime read and set the function's variables.
"""

from __future__ import annotations

import ast
import collections
import copy
import itertools
import re
from collections.abc import Iterable
from typing import Any, TypeAlias

from paddlewheel.capture.jumps import lower_jumps, none_of, own_nodes

RUNTIME = "_pw"
_DROPOUT = re.compile(r"dropout([123]d)?|(feature_)?alpha_dropout")
Function: TypeAlias = ast.FunctionDef | ast.Lambda


def _load(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _call(owner: str, method: str, *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(_load(owner), method, ast.Load()), list(args), [])


def _later(body: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), body)


def _can_wait(*nodes: ast.AST) -> bool:
    """Whether these expressions mean the same inside a lambda."""
    bound = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
    return not any(isinstance(each, bound) for node in nodes for each in ast.walk(node))


def _reads(nodes: Iterable[ast.AST]) -> collections.Counter[str]:
    found: collections.Counter[str] = collections.Counter()
    for node in itertools.chain.from_iterable(map(ast.walk, nodes)):
        target = node.target if isinstance(node, ast.AugAssign) else node
        if isinstance(target, ast.Name) and (target is not node or not isinstance(target.ctx, ast.Store)):
            found[target.id] += 1
    return found


class _Calls(ast.NodeTransformer):
    """Hands each callee to the runtime first, which is all that library code and generators need."""

    def __init__(self, function: Function) -> None:
        self.function = function

    def visit(self, node: ast.AST) -> Any:
        new = super().visit(node)
        for each in new if isinstance(new, list) else [new]:
            if not hasattr(each, "lineno"):
                ast.copy_location(each, node)
        return new

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return node

    visit_AsyncFunctionDef = visit_ClassDef  # type: ignore[assignment]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return _rewrite_body(node, type(self) is _Calls)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.target, node.value = self.visit(node.target), node.value and self.visit(node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_dropout = _DROPOUT.fullmatch(getattr(node.func, "attr", getattr(node.func, "id", "")))
        self.generic_visit(node)
        for keyword in node.keywords if is_dropout else ():
            if keyword.arg == "training" and isinstance(keyword.value, ast.Constant) and keyword.value.value is False:
                keyword.value = ast.copy_location(ast.Attribute(_load(RUNTIME), "NEVER", ast.Load()), keyword.value)
        arguments = [*self.function.args.posonlyargs, *self.function.args.args]
        if not (isinstance(node.func, ast.Name) and node.func.id == "super"):
            node.func = ast.copy_location(_call(RUNTIME, "callee", node.func), node)
        elif not node.args and arguments:
            node.args = [_load("__class__"), _load(arguments[0].arg)]
        return node


class _Decisions(_Calls):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.numbers = itertools.count()
        self.reads = _reads([function])

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        pattern, node.pattern = node.pattern, ast.MatchAs()
        self.generic_visit(node)
        node.pattern = pattern
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load) and not node.attr.startswith("__"):
            return _call(RUNTIME, "attribute", node.value, ast.Constant(node.attr))
        if not isinstance(node.ctx, ast.Load):
            node.value = _call(RUNTIME, "assigned", node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.target, ast.Name):
            node.value = _call(RUNTIME, "updating", _load(node.target.id), node.value)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = _call(RUNTIME, "mutated", node.value)
        node.value = _call(RUNTIME, "indexed", node.value)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _call(RUNTIME, "negated", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        if not _can_wait(node):
            return node
        result = node.values[-1]
        for value in reversed(node.values[:-1]):
            result = _call(RUNTIME, "both" if isinstance(node.op, ast.And) else "either", value, _later(result))
        return result

    def visit_Compare(self, node: ast.Compare) -> Any:
        middle = node.comparators[:-1]
        if not middle or not _can_wait(node) or any(isinstance(n, ast.Call) for m in middle for n in ast.walk(m)):
            return self.generic_visit(node)
        links = zip([node.left, *copy.deepcopy(middle)], node.ops, node.comparators, strict=True)
        return self.visit(ast.BoolOp(ast.And(), [ast.Compare(left, [op], [right]) for left, op, right in links]))

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        return _call(RUNTIME, "choose", node.test, _later(node.body), _later(node.orelse)) if _can_wait(node) else node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        self.generic_visit(node)
        node.test = _call(RUNTIME, "asserted", node.test)
        return node

    def _scope(self, node: ast.stmt) -> list[ast.expr]:
        """A closure over the names in a statement, and those of them that are also read outside it."""
        names = sorted({each.id for each in ast.walk(node) if isinstance(each, ast.Name)})
        inside = _reads([node])
        outside = tuple(name for name in names if self.reads[name] > inside[name])
        return [_later(ast.Tuple([_load(name) for name in names], ast.Load())), ast.Constant(outside)]  # type: ignore[arg-type]

    def _helper(self, kind: str, *args: ast.expr) -> tuple[str, ast.stmt]:
        name = f"_pw_{next(self.numbers)}"
        return name, ast.Assign([ast.Name(name, ast.Store())], _call(RUNTIME, kind, *args))

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        scope = self._scope(node)
        self.generic_visit(node)
        name, start = self._helper("Branch", node.test, *scope)
        statements = [
            start,
            ast.If(_call(name, "first"), node.body, []),
            ast.If(_call(name, "second"), node.orelse or [ast.Pass()], []),
            ast.Expr(_call(name, "join")),
        ]
        return [_on_first_line(statement, node) for statement in statements]

    def visit_While(self, node: Any) -> list[ast.stmt]:
        if node.stops:
            node.test = ast.BoolOp(ast.And(), [none_of(node.stops), node.test])
        scope = self._scope(node)
        self.generic_visit(node)
        name, start = self._helper("Loop", *scope)
        node.test = _call(name, "proceed", node.test)
        return [_on_first_line(start, node), _on_first_line(node, node)]

    def visit_For(self, node: Any) -> list[ast.stmt]:
        scope = self._scope(node)
        self.generic_visit(node)
        going = self.visit(none_of(node.stops)) if node.stops else ast.Constant(True)
        node.iter = _call(RUNTIME, "iterate", node.iter, _later(going), *scope)
        return [_on_first_line(node, node)]


def _on_first_line(statement: ast.stmt, node: ast.stmt) -> ast.stmt:
    """Errors of the runtime should point at the `if` or the `while`, not at the end of its body."""
    statement.lineno = statement.end_lineno = node.lineno
    statement.col_offset = statement.end_col_offset = node.col_offset
    return statement


def _rewrite_body(function: Function, calls_only: bool) -> Function:
    calls_only = calls_only or any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(function))
    if isinstance(function, ast.Lambda):
        function.body = (_Calls if calls_only else _Decisions)(function).visit(function.body)
        return function
    if not calls_only:
        lower_jumps(function)
    body = ast.Module(function.body, [])
    (_Calls if calls_only else _Decisions)(function).generic_visit(body)
    function.body = body.body
    return function


def rewrite(function: Function, calls_only: bool) -> Function:
    """Rewrite in place. Decorators, defaults and annotations go: the function object has been through them."""
    function.args.defaults, function.args.kw_defaults = [], [None] * len(function.args.kwonlyargs)
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    if isinstance(function, ast.FunctionDef):
        function.decorator_list, function.returns = [], None
    return _rewrite_body(function, calls_only)
