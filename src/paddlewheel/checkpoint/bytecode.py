"""Which variables a piece of Python uses, and which of them it will still read."""

from __future__ import annotations

import bisect
import dis
import functools
import itertools
import re
import types
from typing import NamedTuple

_ACCESS = re.compile(r"(LOAD|STORE|DELETE)_(?:FAST|NAME|GLOBAL|DEREF|CLOSURE)")
_ENDS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
_ALWAYS_JUMPS = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")


class Step(NamedTuple):
    offset: int
    name: str
    reads: frozenset[str]
    writes: frozenset[str]
    target: int | None


@functools.lru_cache(maxsize=4096)
def _steps(code: types.CodeType) -> list[Step]:
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    steps = []
    for each in instructions:
        names = each.argval if isinstance(each.argval, tuple) else (each.argval,)  # Some instructions take two.
        accesses = list(zip(_ACCESS.findall(each.opname), names, strict=False))
        reads = {name for verb, name in accesses if verb == "LOAD"}
        if isinstance(each.argval, types.CodeType):
            reads = used(each.argval) - {*each.argval.co_varnames, *each.argval.co_cellvars}
        writes = frozenset(name for verb, name in accesses if verb != "LOAD")
        target = each.argval if each.opcode in dis.hasjrel else None
        steps.append(Step(each.offset, each.opname, frozenset(reads), writes, target))
    return steps


def used(code: types.CodeType, offsets: range | None = None) -> set[str]:
    steps = (step for step in _steps(code) if offsets is None or step.offset in offsets)
    return {name for step in steps for name in step.reads | step.writes}


def assigned(code: types.CodeType) -> set[str]:
    """The outer variables, the attributes and the keys of the items that the code sets."""
    steps = list(dis.get_instructions(code))
    names = {each.argval for each in steps if each.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")}
    return names | {key.argval for key, each in itertools.pairwise(steps) if each.opname == "STORE_SUBSCR"}


def _index(steps: list[Step], offset: int) -> int:
    return bisect.bisect_left(steps, offset, key=lambda step: step.offset)


def current(frame: types.FrameType) -> Step:
    steps = _steps(frame.f_code)
    return steps[max(_index(steps, frame.f_lasti + 1) - 1, 0)]


def loop_at(frame: types.FrameType) -> range | None:
    """The offsets of the `for` loop that is asking for its next item, if the frame is doing that."""
    step = current(frame)
    return range(step.offset, step.target) if step.name == "FOR_ITER" and step.target else None


def is_comprehension(code: types.CodeType, loop: range) -> bool:
    """Such a loop keeps its result where no variable names it. From Python 3.12 on, it has no frame of its own."""
    body = [step.name for step in _steps(code) if step.offset in loop and step.name not in _ALWAYS_JUMPS]
    return code.co_name.endswith("comp>") or body[-1] in ("LIST_APPEND", "SET_ADD", "MAP_ADD")


def is_raising(frame: types.FrameType) -> bool:
    """For a frame that is dropping the iterator of a loop: whether that is for an exception, and not for `break`."""
    return current(frame).name not in ("POP_TOP", "POP_ITER", *_ENDS[:2])


def is_live(frame: types.FrameType, name: str) -> bool:
    """Whether the frame can read the variable before it next assigns to it."""
    steps = _steps(frame.f_code)
    waiting, seen = [_index(steps, current(frame).offset)], set()
    while waiting:
        if (index := waiting.pop()) in seen or index >= len(steps):
            continue
        seen.add(index)
        step = steps[index]
        if name in step.writes:
            continue
        if name in step.reads:
            return True
        if step.name not in (*_ENDS, *_ALWAYS_JUMPS):
            waiting.append(index + 1)
        if step.target is not None:
            waiting.append(_index(steps, step.target))
    return False
