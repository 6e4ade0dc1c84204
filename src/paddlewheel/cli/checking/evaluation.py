"""Expressions: constants are computed, the project's functions are entered, and the rest is unknown."""

from __future__ import annotations

import ast
import builtins
import contextlib
import operator
from pathlib import PurePath
from typing import Any

from paddlewheel.cli.checking import values
from paddlewheel.cli.checking.findings import Findings, merge
from paddlewheel.cli.checking.flow import Flow
from paddlewheel.cli.checking.values import (
    UNKNOWN,
    Class,
    Function,
    Instance,
    Items,
    Method,
    Module,
    Outside,
    Scope,
    computed,
    is_constant,
    plain,
    truth,
)

_CALLS_OF_A_FUNCTION = 6
_DEPTH = 24


class Evaluation(Flow):
    """A subclass says what lies outside the functions: other modules, libraries and the working folder."""

    def __init__(self) -> None:
        super().__init__()
        self.depth = 0

    def member(self, owner: Module | Outside, name: str, node: ast.AST) -> Any:
        raise NotImplementedError

    def unbound(self, node: ast.Name) -> Any:
        raise NotImplementedError

    def call_outside(self, name: str, arguments: list[Any], node: ast.Call) -> Any:
        raise NotImplementedError

    def notice_call(self, node: ast.Call, arguments: list[Any], keywords: dict[str | None, Any]) -> None:
        raise NotImplementedError

    def value(self, node: ast.expr | None) -> Any:
        return None if node is None else getattr(self, f"of_{type(node).__name__}", self._unknown)(node)

    def _unknown(self, node: ast.expr) -> Any:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.value(child)
        return UNKNOWN

    def of_Constant(self, node: ast.Constant) -> Any:
        return node.value if is_constant(node.value) else UNKNOWN

    def of_Name(self, node: ast.Name) -> Any:
        scope: Scope | None = self.scope
        while scope:
            if node.id in scope.names:
                return scope.names[node.id]
            scope = scope.outer
        return Outside(f"builtins.{node.id}") if hasattr(builtins, node.id) else self.unbound(node)

    def of_Attribute(self, node: ast.Attribute) -> Any:
        return self._attribute(self.value(node.value), node.attr, node)

    def _attribute(self, owner: Any, name: str, node: ast.AST) -> Any:
        if isinstance(owner, Module | Outside):
            return self.member(owner, name, node)
        if isinstance(owner, Instance) and name in owner.parts:
            return owner.parts[name]
        if not isinstance(owner, Class | Instance):
            return values.attribute_of(owner, name)
        found = (owner if isinstance(owner, Class) else owner.kind).member(name)
        if not isinstance(found, Function) or found.has_decorator("staticmethod"):
            return found
        if found.has_decorator("property", "cached_property"):
            return UNKNOWN
        if found.has_decorator("classmethod"):
            return Method(found, owner if isinstance(owner, Class) else owner.kind)
        return found if isinstance(owner, Class) else Method(found, owner)

    def _items(self, nodes: list[ast.expr]) -> list[Any] | None:
        """None if a star makes their number unknown."""
        items, is_whole = [], True
        for node in nodes:
            if not isinstance(node, ast.Starred):
                items.append(self.value(node))
            elif isinstance(many := self.value(node.value), tuple):
                items += many
            else:
                is_whole = False
        return items if is_whole else None

    def of_Tuple(self, node: ast.Tuple | ast.List) -> Any:
        items = self._items(node.elts)
        return UNKNOWN if items is None else Items(items) if isinstance(node, ast.List) else tuple(items)

    of_List = of_Tuple

    def of_Slice(self, node: ast.Slice) -> Any:
        return computed(slice, *map(self.value, (node.lower, node.upper, node.step)))

    def of_Subscript(self, node: ast.Subscript) -> Any:
        return computed(operator.getitem, plain(self.value(node.value)), self.value(node.slice))

    def of_JoinedStr(self, node: ast.JoinedStr) -> Any:
        return computed(lambda *parts: "".join(map(str, parts)), *map(self.value, node.values))

    def of_FormattedValue(self, node: ast.FormattedValue) -> Any:
        value = self.value(node.value)
        return value if node.conversion == -1 and node.format_spec is None else UNKNOWN

    def _operate(self, sign: ast.AST, *operands: Any) -> Any:
        function = values.OPERATORS.get(type(sign))
        result = UNKNOWN if function is None else computed(function, *map(plain, operands))
        return Items(result) if isinstance(result, tuple) and Items in map(type, operands) else result

    def of_BinOp(self, node: ast.BinOp) -> Any:
        return self._operate(node.op, self.value(node.left), self.value(node.right))

    def of_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return self._operate(node.op, self.value(node.operand))

    def of_Compare(self, node: ast.Compare) -> Any:
        operands = [self.value(each) for each in (node.left, *node.comparators)]
        results = [self._operate(sign, *operands[index : index + 2]) for index, sign in enumerate(node.ops)]
        return False if False in results else UNKNOWN if UNKNOWN in results else True

    def of_BoolOp(self, node: ast.BoolOp) -> Any:
        settles, is_known = isinstance(node.op, ast.Or), True
        with contextlib.ExitStack() as stack:
            for each in node.values:
                holds = truth(value := self.value(each))
                if holds is settles:
                    break
                if holds is None and is_known and each is not node.values[-1]:
                    is_known = False
                    stack.enter_context(self.perhaps(is_branch=True, hedged=self.is_feature_test(node)))
        return value if is_known else UNKNOWN

    def of_IfExp(self, node: ast.IfExp) -> Any:
        holds, hedged = truth(self.value(node.test)), self.is_feature_test(node.test)
        if holds is not None:
            with self.changed(hedges=self.hedges + hedged):
                return self.value(node.body if holds else node.orelse)
        with self.perhaps(is_branch=True, hedged=hedged):
            self.value(node.body)
            self.value(node.orelse)
        return UNKNOWN

    def of_NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.store(node.target, value := self.value(node.value))
        return value

    def of_Lambda(self, node: ast.Lambda) -> Any:
        return self.function(node)

    def of_ListComp(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> Any:
        with self.changed(scope=Scope(outer=self.scope)), contextlib.ExitStack() as stack:
            for loop in node.generators:
                self.value(loop.iter)
                self.store(loop.target, UNKNOWN)
                stack.enter_context(self.perhaps(is_branch=bool(loop.ifs)))
                for condition in loop.ifs:
                    self.value(condition)
            return self._unknown(node)

    of_SetComp = of_DictComp = of_GeneratorExp = of_ListComp

    def of_Call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Attribute):
            owner, name = self.value(node.func.value), node.func.attr
            called = self._attribute(owner, name, node.func)
        else:
            owner, name, called = UNKNOWN, "", self.value(node.func)
        arguments = self._items(node.args)
        keywords = {each.arg: self.value(each.value) for each in node.keywords}
        self.notice_call(node, arguments or [], keywords)
        if isinstance(called, Outside):
            result = self.call_outside(
                called.name, [*(arguments or [UNKNOWN] * len(node.args)), *keywords.values()], node
            )
            return UNKNOWN if keywords and is_constant(result) else result
        if isinstance(owner, PurePath) and name in ("resolve", "absolute"):
            return computed(type(owner), self.call_outside("os.path.abspath", [owner], node))
        if is_constant(owner) and name in values.METHODS and arguments is not None and not keywords:
            return computed(values.METHODS[name], owner, *arguments)
        return self._call(called, arguments, keywords)

    def _call(self, called: Any, arguments: list[Any] | None, keywords: dict[str | None, Any]) -> Any:
        if isinstance(called, Class):
            instance = Instance(called)
            self._call(self._attribute(instance, "__init__", ast.Pass()), arguments, keywords)
            return instance
        if isinstance(called, Instance):
            name = "forward" if called.kind.member("__call__") is UNKNOWN else "__call__"
            called = self._attribute(called, name, ast.Pass())
        given = arguments or []
        if isinstance(called, Method):
            called, given = called.function, [called.owner, *given]
        # A function that only doubtful code calls is walked once, with the others that are left at the end.
        if not isinstance(called, Function) or self.doubts or self.depth > _DEPTH or _is_deferred(called):
            return UNKNOWN
        parameters = [each.arg for each in (*called.node.args.posonlyargs, *called.node.args.args)]
        is_wrapped = len(getattr(called.node, "decorator_list", ())) > called.has_decorator(
            "staticmethod", "classmethod"
        )
        bound = {} if arguments is None or None in keywords or is_wrapped else dict(called.defaults)
        bound.update(zip(parameters, given, strict=False))
        bound.update({name: value for name, value in keywords.items() if name})
        result = self.enter(called, bound)
        return UNKNOWN if is_wrapped else result

    def enter(self, function: Function, bound: dict[str, Any]) -> Any:
        """Walk a function's body. Parameters that are not bound are unknown."""
        key = tuple((name, repr(each) if is_constant(each) else _identity(each)) for name, each in bound.items())
        if key not in function.calls and bound and len(function.calls) >= _CALLS_OF_A_FUNCTION:
            return self.enter(function, {})
        if key not in function.calls:
            found, returned, node = Findings(), list[Any](), function.node
            function.calls[key] = UNKNOWN, {}  # For a recursion.
            with self.changed(
                scope=Scope(outer=function.scope),
                module=function.module,
                part=function.part,
                findings=found,
                returned=returned,
                depth=self.depth + 1,
            ):
                signature = node.args
                for each in (*signature.posonlyargs, *signature.args, *signature.kwonlyargs):
                    self.bind(each.arg, bound.get(each.arg, UNKNOWN))
                for each in filter(None, (signature.vararg, signature.kwarg)):
                    self.bind(each.arg, UNKNOWN)
                ends = self.block([ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body)
            function.calls[key] = returned[0] if len(returned) == 1 and "next" not in ends else UNKNOWN, found
        result, found = function.calls[key]
        merge(self.findings, found)
        return result

    def enter_the_rest(self) -> None:
        """Walk every function with unknown arguments, since a registry, a callback or a branch may call any."""
        done = 0
        while waiting := list(self.functions.values())[done:]:
            done += len(waiting)
            for function in waiting:
                with self.perhaps():
                    self.enter(function, {})


def _is_deferred(function: Function) -> bool:
    """Whether a call only makes a generator or a coroutine."""
    if "yield" in function.part.text_of(function.node):
        return any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(function.node))
    return isinstance(function.node, ast.AsyncFunctionDef)


def _identity(value: Any) -> Any:
    return value.kind if isinstance(value, Instance) else UNKNOWN if isinstance(value, tuple) else value
