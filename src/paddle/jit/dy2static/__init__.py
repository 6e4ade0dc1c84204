"""How `to_static` works: the function that stands in for the user's, and what its rewritten code calls."""

from paddle.jit.dy2static import host, utils
from paddle.jit.dy2static.program_translator import ProgramTranslator, StaticFunction, convert_to_static
from paddlewheel.capture.runtime import callee as convert_call
