"""What an op is: its kernel, its rules, its spelling in programs and files, and its effects."""

from paddlewheel.schema.attributes import Body, Number
from paddlewheel.schema.onnx import Exact
from paddlewheel.schema.op import IO, MAY_ALIAS, RANDOM, VIEW, Op
from paddlewheel.schema.pir import Draft, Pir
from paddlewheel.schema.spec import UNKNOWN, Spec
from paddlewheel.schema.spelling import Dynamic, Legacy, Previous

__all__ = [
    "IO", "MAY_ALIAS", "RANDOM", "UNKNOWN", "VIEW", "Body", "Draft", "Dynamic", "Exact", "Legacy", "Number", "Op",
    "Pir", "Previous", "Spec",
]  # fmt: skip
