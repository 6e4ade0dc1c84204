"""Finding a function's source, and compiling its rewritten form against the same globals and closure."""

from __future__ import annotations

import ast
import copy
import dis
import functools
import linecache
import sys
import types
from collections.abc import Iterator
from typing import Any

from paddlewheel.capture.rewriting import RUNTIME, Function, rewrite

IGNORED_MODULES: set[str] = set()
_LIBRARIES = {*sys.stdlib_module_names, "paddle", "paddlewheel", "torch", "numpy", "scipy", "pandas", "PIL", "cv2"}


def is_library(module: object) -> bool:
    """Whether a module is one that is known to hold no control flow on tensors, and none of the user's settings."""
    return str(module).partition(".")[0] in _LIBRARIES


def is_ignored(module: str) -> bool:
    return any(module == each or module.startswith(each + ".") for each in IGNORED_MODULES)


def is_rewritten(code: types.CodeType) -> bool:
    return RUNTIME in code.co_freevars


def nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_code(constant)


@functools.lru_cache(maxsize=64)
def _definitions(source: str) -> dict[int, list[Function]]:
    """The functions of a file by the line that their code objects give as the first."""
    found: dict[int, list[Function]] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            found.setdefault(first, []).append(node)
    return found


def _encloses(node: Function, code: types.CodeType) -> bool:
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    spans = [each for each in code.co_positions() if each[3]]
    return bool(spans) and all(start <= (line, left) and (last, right) <= end for line, last, left, right in spans)  # type: ignore[operator]


@functools.lru_cache(maxsize=64)
def _compiled(source: str, flags: int) -> tuple[types.CodeType, ...]:
    return tuple(nested_code(compile(source, "", "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)))


def _steps(code: types.CodeType) -> set[tuple[Any, ...]]:
    """What a function does and where, without the choices that depend on the rest of its module."""
    found = set()
    for each in nested_code(code):
        for step in dis.get_instructions(each):
            if step.opcode not in dis.hasjrel and step.opname not in ("PUSH_NULL", "EXTENDED_ARG", "NOP"):
                argument = step.argval.co_name if isinstance(step.argval, types.CodeType) else step.argval
                argument = sorted(map(repr, argument)) if isinstance(argument, frozenset) else argument
                found.add((step.positions, step.opname.replace("METHOD", "ATTR"), repr(argument)))
            elif step.opcode in dis.hasjrel:
                found.add((step.positions, "jump", ""))
    return found


def _compiles_to(source: str, code: types.CodeType, node: Function) -> bool:
    """Whether the source is still that of the code. Notebooks compile by statement, and pytest rewrites `assert`."""
    compiled = _compiled(source, code.co_flags & _FUTURE_FLAGS)
    twins = [each for each in compiled if (each.co_name, each.co_firstlineno) == (code.co_name, code.co_firstlineno)]
    if code in twins:
        return True
    is_instrumented = any("@pytest_ar" in each.co_names for each in nested_code(code))
    asserts = [each for each in ast.walk(node) if is_instrumented and isinstance(each, ast.Assert)]
    skipped = {None, *(line for each in asserts for line in range(each.lineno, (each.end_lineno or 0) + 1))}
    own = _steps(code)
    return any(all(position.lineno in skipped for position, *_ in own ^ _steps(twin)) for twin in twins)


def definition(code: types.CodeType) -> Function | None:
    """The syntax tree of a function, or None if the source that it was compiled from is not to be had."""
    if (node := _definition_in(linecache.getlines(code.co_filename), code)) is None:
        linecache.checkcache(code.co_filename)  # The module may have been reloaded.
        node = _definition_in(linecache.getlines(code.co_filename), code)
    return node


def is_edited(code: types.CodeType) -> bool:
    """Whether a function has a file, which no longer holds it."""
    is_plain = not is_rewritten(code) and not code.co_name.startswith("<")
    return is_plain and definition(code) is None and bool(linecache.getlines(code.co_filename))


def _definition_in(lines: list[str], code: types.CodeType) -> Function | None:
    try:
        node = _candidate("".join(lines), code)
        return node if node is not None and _compiles_to("".join(lines), code, node) else None
    except (SyntaxError, ValueError):
        return None


def _candidate(source: str, code: types.CodeType) -> Function | None:
    candidates = _definitions(source).get(code.co_firstlineno, [])
    arguments = code.co_varnames[: code.co_argcount]
    matching = [
        node
        for node in candidates
        if getattr(node, "name", "<lambda>") == code.co_name
        and tuple(each.arg for each in (*node.args.posonlyargs, *node.args.args)) == arguments
    ]
    if len(matching) > 1:
        matching = [node for node in matching if _encloses(node, code)]
    return matching[-1] if matching else None


@functools.lru_cache(maxsize=4096)
def _rewritten_code(code: types.CodeType, file: str, calls_only: bool) -> types.CodeType | None:
    node = definition(code)
    if node is None or any(isinstance(each, ast.Name) and each.id == "locals" for each in ast.walk(node)):
        return None
    node = rewrite(copy.deepcopy(node), calls_only)
    # The function around it keeps free variables free. The class has private names mangled as they were.
    scopes = code.co_qualname.split(".")[:-1]
    classes = [name for name, after in zip(scopes, [*scopes[1:], ""], strict=False) if "<" not in name + after]
    free = [name for name in code.co_freevars if name != "__class__"]
    module = ast.parse(f"def _({', '.join([RUNTIME, *free])}):\n class ___{classes[-1] if classes else ''}: pass")
    holder: Any = module.body[0]
    holder.body[0].body = [node if isinstance(node, ast.FunctionDef) else ast.Expr(node)]
    compiled = compile(ast.fix_missing_locations(module), file, "exec", code.co_flags & _FUTURE_FLAGS, True)
    found = list(nested_code(compiled))[3]
    return found.replace(co_qualname=code.co_qualname)


_FUTURE_FLAGS = 0x1000000  # from __future__ import annotations


def rewritten(function: types.FunctionType, runtime: Any, calls_only: bool = False) -> types.FunctionType:
    """A twin of `function` that leaves its calls and control flow to `runtime`, or itself if it has no source."""
    code = function.__code__
    linecache.lazycache(code.co_filename, function.__globals__)
    new = None if is_rewritten(code) else _rewritten_code(code, code.co_filename, calls_only)
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True)) | {RUNTIME: types.CellType(runtime)}
    if new is None or not cells.keys() >= set(new.co_freevars):
        return function
    closure = tuple(cells[name] for name in new.co_freevars)
    twin = types.FunctionType(new, function.__globals__, function.__name__, function.__defaults__, closure)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def rewritten_source(function: types.FunctionType) -> str:
    node = definition(function.__code__)
    return "" if node is None else ast.unparse(ast.fix_missing_locations(rewrite(copy.deepcopy(node), False)))
