"""From LLVM's object file to code that runs at any address, and from that into memory.

LLVM could do both, but loading it takes 100 MB and a tenth of a second, which a process with cached kernels is spared.
"""

from __future__ import annotations

import ctypes
import mmap
import struct
from typing import NamedTuple

from paddlewheel.core.errors import Unimplemented

_SECTION, _SYMBOL, _RELOCATION = map(struct.Struct, ("<4xIQ8xQQIIQ8x", "<6xHQ8x", "<QIIq"))  # Of ELF64.
_LOADED, _EXECUTABLE = 2, 4  # Flags of a section.
_CONTENT, _RELOCATIONS = 1, 4  # Its kinds.
_RELATIVE = (2, 4)  # R_X86_64_PC32 and R_X86_64_PLT32.

_mapped: list[mmap.mmap] = []


class _Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    symbols: int
    target: int
    alignment: int


def linked(elf: bytes) -> bytes:
    """The one function of an object file, followed by its constants. It may refer to nothing else."""
    table, count = struct.unpack_from("<40xQ12xH", elf)
    sections = [_Section(*_SECTION.unpack_from(elf, table + index * _SECTION.size)) for index in range(count)]
    code, starts = bytearray(), {}
    for index, each in sorted(enumerate(sections), key=lambda pair: not pair[1].flags & _EXECUTABLE):
        if each.kind == _CONTENT and each.flags & _LOADED:
            code += bytes(-len(code) % max(each.alignment, 1))
            starts[index] = len(code)
            code += elf[each.offset : each.offset + each.size]
    for each in sections:
        if each.kind == _RELOCATIONS and each.target in starts:
            for offset, kind, symbol, addend in _RELOCATION.iter_unpack(elf[each.offset : each.offset + each.size]):
                section, value = _SYMBOL.unpack_from(elf, sections[each.symbols].offset + symbol * _SYMBOL.size)
                if kind not in _RELATIVE or section not in starts:
                    raise Unimplemented("A kernel refers to something outside itself.", "Set PADDLEWHEEL_NATIVE=0.")
                place = starts[each.target] + offset
                struct.pack_into("<i", code, place, starts[section] + value + addend - place)
    return bytes(code)


def load(code: bytes) -> int:
    """Returns its address. The memory is never writable and executable at once."""
    area = mmap.mmap(-1, len(code), mmap.MAP_PRIVATE)
    area.write(code)
    address = ctypes.addressof(ctypes.c_char.from_buffer(area))
    protect = ctypes.CDLL(None, use_errno=True).mprotect
    if protect(ctypes.c_void_p(address), ctypes.c_size_t(len(code)), mmap.PROT_READ | mmap.PROT_EXEC):
        raise OSError(ctypes.get_errno(), "The system does not let this process run code that it made.")
    _mapped.append(area)
    return address
