"""Where `paddle.jit.dy2static` was up to Paddle 2.4."""

from paddle.jit.dy2static import ProgramTranslator, StaticFunction, convert_call, convert_to_static, program_translator

__all__ = ["ProgramTranslator", "StaticFunction", "convert_call", "convert_to_static", "program_translator"]
__path__: list[str] = []
