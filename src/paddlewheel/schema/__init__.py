"""What an op is: its kernel, its rules, its spelling in programs and files, and its effects."""

from paddlewheel.schema.attributes import Body, Number
from paddlewheel.schema.onnx import Exact, Onnx, without_onnx
from paddlewheel.schema.op import ALWAYS_FLOAT32, FLOAT32, HALF, IO, MAY_ALIAS, MIXED, RANDOM, VIEW, Op
from paddlewheel.schema.pir import Draft, Pir, composite
from paddlewheel.schema.spec import UNKNOWN, Spec
from paddlewheel.schema.spelling import Dynamic, Legacy, Previous

__all__ = [
    "ALWAYS_FLOAT32", "FLOAT32", "HALF", "IO", "MAY_ALIAS", "MIXED", "RANDOM", "UNKNOWN", "VIEW", "Body", "Draft",
    "Dynamic", "Exact", "Legacy", "Number", "Onnx", "Op", "Pir", "Previous", "Spec", "composite", "without_onnx",
]  # fmt: skip
