"""Write down which functions under $ENTERED_SOURCE this process enters, in a file under $ENTERED_RECORDS.

Coverage libraries slow every call or change the bytecode, which capture reads. This does neither. Python 3.11 counts
the first calls of each code object in order to specialize it, and later versions can report a first call alone.
A process that is killed writes nothing.
"""

import atexit
import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType

SOURCE, RECORDS = os.environ["ENTERED_SOURCE"], os.environ["ENTERED_RECORDS"]
WARMUP_OFFSET, COLD = 52, -8  # `co_warmup` in the PyCodeObject of a 64-bit CPython 3.11, and its first value.

# It is opened now, because tests that kill a save at each file operation would count a later one.
record = os.open(os.path.join(RECORDS, str(os.getpid())), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
loaded: list[CodeType] = []
started: set[int] = set()


def functions(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from functions(constant)


def was_entered(code: CodeType) -> bool:
    if sys.version_info >= (3, 12):
        return id(code) in started
    return ctypes.c_short.from_address(id(code) + WARMUP_OFFSET).value != COLD


def get_code(loader: SourceFileLoader, name: str, original: Callable = SourceFileLoader.get_code) -> CodeType:
    code = original(loader, name)
    if code.co_filename.startswith(SOURCE):
        loaded.append(code)
    return code


def write() -> None:
    codes = (code for module in loaded for code in functions(module) if was_entered(code))
    lines = "".join(f"{code.co_filename}:{code.co_firstlineno}:{code.co_name}\n" for code in codes)
    os.write(record, lines.encode())


def write_and_exit(status: int, original: Callable = os._exit) -> None:
    try:
        write()
    finally:
        original(status)


if sys.version_info >= (3, 12):
    events = sys.monitoring
    events.use_tool_id(events.COVERAGE_ID, "entered")
    events.register_callback(
        events.COVERAGE_ID, events.events.PY_START, lambda code, _: started.add(id(code)) or events.DISABLE
    )
    events.set_events(events.COVERAGE_ID, events.events.PY_START)
assert was_entered(was_entered.__code__) and not was_entered(write.__code__), "this Python is not supported"
SourceFileLoader.get_code, os._exit = get_code, write_and_exit
atexit.register(write)
