"""Setting a method of a type that is written in C, which Python itself does not allow."""

from __future__ import annotations

import ctypes
import gc
from typing import Any

_WORD = ctypes.sizeof(ctypes.c_void_p)
_REPR = 66  # The numbers of slots are those of CPython's typeslots.h.
_NUMBER_SLOTS = {"__float__": (11, 18), "__int__": (26, 16)}  # With each one's place in PyNumberMethods.
_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)(("PyType_GetSlot", ctypes.pythonapi))
_modified = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))


def set_method(kind: type, name: str, method: Any) -> None:
    gc.get_referents(vars(kind))[0][name] = method
    _modified(kind)
    if name in _NUMBER_SLOTS:
        _look_up_on_call(kind, name, method)


def _look_up_on_call(kind: type, name: str, method: Any) -> None:
    """`float(x)` calls a C pointer. Give the type the one of Python's classes, which looks the method up by name.

    Nothing is followed or written unless the memory holds what CPython's own accessor reports.
    """
    slot, place = _NUMBER_SLOTS[name]
    fields = (ctypes.c_void_p * 11).from_address(id(kind) + object.__basicsize__)
    tp_repr, tp_as_number = fields[9], fields[10]
    if tp_as_number and tp_repr == _slot(kind, _REPR):
        pointer = ctypes.c_void_p.from_address(tp_as_number + place * _WORD)
        if pointer.value == _slot(kind, slot):
            pointer.value = _slot(type("Number", (), {name: method}), slot)
