"""Statements: which run in every run, which in some, and which in none."""

from __future__ import annotations

import ast
import builtins
import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from paddlewheel.cli.checking.findings import Finding, Findings, Place, merge
from paddlewheel.cli.checking.sources import Part
from paddlewheel.cli.checking.values import UNKNOWN, Class, Function, Items, Module, Scope, is_constant, truth

# The ways in which statements can end: "next", "return", "break" and "raise".
Ends = frozenset[str]
NEXT = Ends(["next"])
_FEATURE_TEST = re.compile(r"version|hasattr|_pir", re.IGNORECASE)
_EXITS = ("exit", "quit", "_exit")


class Flow:
    """Walks statements in their order. A subclass says what expressions, imports and stores mean.

    Findings travel outwards as exceptions would: a `try` takes those that it catches, and a branch makes them doubtful.
    """

    def __init__(self) -> None:
        self.findings: Findings = {}
        self.functions: dict[ast.AST, Function] = {}
        self.module = Module()
        self.scope: Scope = self.module
        self.part = Part(None, "", [])
        self.doubts = 0  # How many branches that may not run lie around this point.
        self.hedges = 0  # How many of those, or of `try` blocks, are there to cope with unlike releases.
        self.returned: list[Any] = []

    def value(self, node: ast.expr | None) -> Any:
        raise NotImplementedError

    def store_attribute(self, owner: Any, name: str, value: Any) -> None:
        raise NotImplementedError

    def store_item(self, owner: Any, key: Any, value: Any) -> None:
        raise NotImplementedError

    def place(self, node: ast.AST) -> Place:
        return Place(self.module.file or Path(), self.part.cell, getattr(node, "lineno", None))

    def report(self, node: ast.AST, kind: str, message: str, subject: str, error: type[BaseException]) -> None:
        self.findings[Finding(self.place(node), kind, message, subject, error)] = True

    @contextlib.contextmanager
    def changed(self, **state: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in state}
        vars(self).update(state)
        try:
            yield
        finally:
            vars(self).update(before)

    @contextlib.contextmanager
    def perhaps(self, is_branch: bool = False, hedged: bool = False) -> Iterator[Findings]:
        """Around code that may not run. A GPU that is asked for under a condition is a choice, and no finding."""
        inner: Findings = {}
        with self.changed(findings=inner, doubts=self.doubts + 1, hedges=self.hedges + hedged):
            yield inner
        merge(self.findings, {each: False for each in inner if not (is_branch and each.kind == "gpu")})

    def is_feature_test(self, test: ast.expr) -> bool:
        return bool(_FEATURE_TEST.search(self.part.text_of(test)))

    def bind(self, name: str, value: Any) -> None:
        can_change = (isinstance(value, Items) and name != "__all__") or name in self.module.rebound
        self.scope.names[name] = UNKNOWN if can_change and (is_constant(value) or isinstance(value, tuple)) else value

    def store(self, target: ast.expr | None, value: Any) -> None:
        match target:
            case ast.Name():
                self.bind(target.id, value)
            case ast.Attribute():
                self.store_attribute(self.value(target.value), target.attr, value)
            case ast.Subscript():
                self.store_item(self.value(target.value), self.value(target.slice), value)
            case ast.Starred():
                self.store(target.value, UNKNOWN)
            case ast.Tuple() | ast.List():
                fits = isinstance(value, tuple) and len(value) == len(target.elts)
                for index, each in enumerate(target.elts):
                    self.store(each, value[index] if fits else UNKNOWN)

    def block(self, body: Sequence[ast.stmt]) -> Ends:
        ends = NEXT
        with contextlib.ExitStack() as stack:
            for statement in body:
                was_certain = not ends & {"return", "break"}
                ends = (ends - NEXT) | (getattr(self, f"on_{type(statement).__name__}", self._other)(statement) or NEXT)
                if "next" not in ends:
                    break
                if was_certain and ends & {"return", "break"}:
                    stack.enter_context(self.perhaps(is_branch=True))
        return ends

    def _either(self, bodies: Sequence[Sequence[ast.stmt]], hedged: bool = False) -> Ends:
        """One of these runs. Afterwards a name is known only if they agree on it."""
        before, ends, outcomes = self.scope.names, Ends(), []
        devices = []
        for body in bodies:
            self.scope.names = dict(before)
            with self.perhaps(is_branch=True, hedged=hedged) as found:
                ended = self.block(body)
            devices.append({each: True for each, certain in found.items() if certain and each.kind == "gpu"})
            ends |= ended
            if "next" in ended:
                outcomes.append(self.scope.names)
        if all(devices):  # No branch is for the CPU, so there is no choice. The last is the one without options.
            merge(self.findings, devices[-1])
        self.scope.names = names = outcomes[0] if outcomes else before
        for other in outcomes[1:]:
            for name, value in other.items():
                if names.setdefault(name, value) is not value and names[name] != value:
                    names[name] = UNKNOWN
        return ends

    def _other(self, node: ast.stmt) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.value(child)

    def on_Expr(self, node: ast.Expr) -> Ends:
        self.value(node.value)
        if isinstance(call := node.value, ast.Call) and ast.unparse(call.func).removeprefix("sys.") in _EXITS:
            is_success = not call.args or getattr(call.args[0], "value", 1) in (0, None)
            return Ends(["return" if is_success else "raise"])
        return NEXT

    def on_Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.store(target, value)

    def on_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.store(node.target, self.value(node.value))

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        self.value(node.value)
        self.store(node.target, UNKNOWN)

    def on_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            self.store(target, UNKNOWN)

    def on_Return(self, node: ast.Return) -> Ends:
        self.returned.append(self.value(node.value))
        return Ends(["return"])

    def on_Raise(self, node: ast.Raise) -> Ends:
        self._other(node)
        return Ends(["raise"])

    def on_Break(self, node: ast.stmt) -> Ends:
        return Ends(["break"])

    on_Continue = on_Break

    def on_If(self, node: ast.If) -> Ends:
        holds, hedged = truth(self.value(node.test)), self.is_feature_test(node.test)
        if holds is None:
            return self._either([node.body, node.orelse], hedged)
        with self.changed(hedges=self.hedges + hedged):
            ends = self.block(body := node.body if holds else node.orelse)
        refuses = hedged and ends == {"raise"} and not isinstance(body[-1], ast.If)
        if refuses and "version" in (test := ast.unparse(node.test)).lower():
            self.report(node, "version", f"it refuses to go on, since `{test}` is {holds}", "", RuntimeError)
        return ends

    def on_Match(self, node: ast.Match) -> Ends:
        self.value(node.subject)
        for each in (inner for case in node.cases for inner in ast.walk(case.pattern)):
            if name := getattr(each, "name", None):
                self.bind(name, UNKNOWN)
        return self._either([*(case.body for case in node.cases), []])

    def on_While(self, node: ast.While) -> Ends:
        is_entered = bool(truth(self.value(node.test)))
        return self._loop(node, is_entered)

    def on_For(self, node: ast.For) -> Ends:
        items = self.value(node.iter)
        if isinstance(items, tuple) and 0 < len(items) <= 8 and is_constant(items) and len(node.body) == 1:
            for item in items[:-1]:  # As in `for folder in ("..", "../lib"): sys.path.append(folder)`.
                self.store(node.target, item)
                if self.block(node.body) != NEXT:
                    break
            else:
                self.store(node.target, items[-1])
                return self._loop(node, True)
        self.store(node.target, UNKNOWN)
        return self._loop(node, isinstance(items, tuple) and len(items) > 0)

    on_AsyncFor = on_For

    def _loop(self, node: ast.For | ast.While, is_entered: bool) -> Ends:
        for each in (inner for statement in node.body for inner in ast.walk(statement)):
            is_stored = isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
            if is_stored and is_constant(self.scope.names.get(name := each.id, UNKNOWN)):  # type: ignore[attr-defined]
                self.scope.names[name] = UNKNOWN
        before = dict(self.scope.names)
        with contextlib.nullcontext() if is_entered else self.perhaps():
            ends = self.block(node.body)
        if not is_entered:
            self.scope.names.update({name: UNKNOWN for name, was in before.items() if self.scope.names[name] != was})
        if node.orelse:
            ends |= self._either([node.orelse, []])
        return (ends - {"break"}) | NEXT

    def on_With(self, node: ast.With) -> Ends:
        caught: list[ast.expr] = []
        for item in node.items:
            self.value(opened := item.context_expr)
            self.store(item.optional_vars, UNKNOWN)
            if isinstance(opened, ast.Call) and ast.unparse(opened.func).endswith("suppress"):
                caught += opened.args
        if not caught:
            return self.block(node.body)
        return self.on_Try(ast.Try(node.body, [ast.ExceptHandler(ast.Tuple(caught), None, [ast.Pass()])], [], []))

    on_AsyncWith = on_With

    def on_Try(self, node: ast.Try) -> Ends:
        raised: Findings = {}
        with self.changed(findings=raised, hedges=self.hedges + bool(node.handlers)):
            ends = self.block(node.body)
        taken = None
        for handler in node.handlers:
            caught = {each: raised.pop(each) for each in list(raised) if issubclass(each.error, _errors(handler.type))}
            # Whether an old name of a library is there depends on the release, which is chosen later.
            is_taken = taken is None and any(certain and each.kind != "habit" for each, certain in caught.items())
            if handler.name:
                self.bind(handler.name, UNKNOWN)
            with self.changed(hedges=self.hedges + 1):
                ended = self.block(handler.body) if is_taken else self._handler_that_may_run(handler, bool(caught))
            if ended == {"raise"} or (ended == {"return"} and not isinstance(handler.body[-1], ast.Return)):
                merge(self.findings, caught)  # It only words the error anew.
            if is_taken:
                taken = ended
            else:
                ends |= ended - {"raise"} - (set() if caught or "raise" in ends else {"return", "break"})
        merge(self.findings, raised, certain=taken is None)
        if taken is not None:
            ends = taken
        elif "next" in ends:
            ends = (ends - NEXT) | self.block(node.orelse)
        return ends | (self.block(node.finalbody) - NEXT)

    on_TryStar = on_Try

    def _handler_that_may_run(self, handler: ast.ExceptHandler, has_cause: bool) -> Ends:
        """The fallback for an import that works does not run, and what it would need is no finding."""
        before, inner = self.scope.names, Findings()
        self.scope.names = dict(before)
        with self.changed(findings=inner, doubts=self.doubts + 1):
            ends = self.block(handler.body)
        if has_cause:
            merge(self.findings, inner, certain=False)
        else:
            merge(self.findings, {each: False for each in inner if each.kind in ("name", "op")})
        for name, value in self.scope.names.items():
            if name not in before or (is_constant(before[name]) and before[name] != value):
                before[name] = UNKNOWN
        self.scope.names = before
        return ends

    def function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Function:
        positional = [*node.args.posonlyargs, *node.args.args]
        given = [
            *zip(reversed(positional), reversed(node.args.defaults), strict=False),
            *zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True),
        ]
        defaults = {parameter.arg: self.value(default) for parameter, default in given if default}
        scope = self.scope.outer if isinstance(self.scope, _ClassBody) and self.scope.outer else self.scope
        function = Function(node, scope, self.module, self.part, defaults)
        self.functions.setdefault(node, function)
        return function

    def on_FunctionDef(self, node: ast.FunctionDef) -> None:
        for decorator in node.decorator_list:
            self.value(decorator)
        self.bind(node.name, self.function(node))

    on_AsyncFunctionDef = on_FunctionDef

    def on_ClassDef(self, node: ast.ClassDef) -> None:
        bases = [self.value(base) for base in node.bases]
        for each in (*node.decorator_list, *(keyword.value for keyword in node.keywords)):
            self.value(each)
        body = _ClassBody(outer=self.scope)
        with self.changed(scope=body):
            self.block(node.body)
        members = {name: each if isinstance(each, Function | Class) else UNKNOWN for name, each in body.names.items()}
        self.bind(node.name, Class(members, bases))


class _ClassBody(Scope):
    """Its names are not seen from the methods."""


def _errors(node: ast.expr | None) -> tuple[type, ...]:
    """The built-in exceptions that a handler names."""
    if node is None:
        return (BaseException,)
    named = (getattr(builtins, each.id, None) for each in ast.walk(node) if isinstance(each, ast.Name))
    return tuple(each for each in named if isinstance(each, type))
