"""From a Python function in the kernel language to the address of its machine code."""

from __future__ import annotations

import functools
import hashlib
import importlib
import inspect
import threading
from collections.abc import Callable
from typing import Any

from paddlewheel.core.forking import BARRED
from paddlewheel.native import cache, language, machine_code, target
from paddlewheel.native.language import Floats, Int, Words

_lock = threading.Lock()
_addresses: dict[str, int] = {}


@functools.cache
def works() -> bool:
    """Whether LLVM is installed, and the system lets a process run code that it made."""
    try:
        importlib.import_module("llvmlite")  # This does not load LLVM yet.
        machine_code.load(b"\xc3")
    except (ImportError, OSError):
        return False
    return True


def _compile(text: str, features: str) -> bytes:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    processor, module = binding.Target.from_triple(binding.get_process_triple()), binding.parse_assembly(text)
    machine = processor.create_target_machine("x86-64", features, opt=2, reloc="pic", codemodel="small")
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # Kernels come vectorized and unrolled, so a few passes do, in a fraction of the time of LLVM's usual ones.
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=1)))
    return machine_code.linked(machine.emit_object(module))


def _link(text: str) -> int:
    import llvmlite

    features = target.CURRENT.features
    key = hashlib.sha256(f"llvmlite {llvmlite.__version__} {features}\n{text}".encode()).hexdigest()
    with BARRED.lock, _lock:
        if key not in _addresses:
            if (code := cache.read(key)) is None:
                cache.write(key, code := _compile(text, features))
            _addresses[key] = machine_code.load(code)
        return _addresses[key]


class Routine:
    """A function that other kernels call.

    Its positional parameters are known at run time, and annotated `Int`, `Floats` or `Words`. It is compiled once for
    each value of its keyword-only ones.
    """

    def __init__(self, body: Callable[..., Any]) -> None:
        self.body, self._compiled = body, dict[Any, int]()
        positional = (each for each in inspect.signature(body).parameters.values() if each.kind != each.KEYWORD_ONLY)
        self.parameters: dict[str, str] = {each.name: each.annotation for each in positional}

    def address(self, **constants: Any) -> int:
        key = (target.CURRENT, *constants.items()) if constants else target.CURRENT
        found = self._compiled.get(key)
        if found is None:
            found = self._compiled[key] = _link(self.source(**constants))
        return found

    def source(self, **constants: Any) -> str:
        def write(*words: Int) -> Int | None:
            typed = zip(words, self.parameters.values(), strict=True)
            pointers = {"Floats": Floats, "Words": Words}
            return self.body(*(word if kind == "Int" else pointers[kind].at(word) for word, kind in typed), **constants)

        return language.source(write, len(self.parameters))
