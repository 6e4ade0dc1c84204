"""Capturing functions and layers as programs, saving those, and loading them as layers."""

from paddle.jit import dy2static
from paddle.jit.api import *
from paddle.jit.dy2static.program_translator import ProgramTranslator
from paddle.jit.traced_layer import TracedLayer
from paddle.jit.translated_layer import TranslatedLayer

__all__ = [
    "TranslatedLayer", "enable_to_static", "ignore_module", "load", "not_to_static", "save", "set_code_level",
    "set_verbosity", "to_static",
]  # fmt: skip
