"""Writing a model as ONNX. Importing this needs the `onnx` extra."""

from paddlewheel.formats.onnx_export import arithmetic, control, layers, pooling, resizing, shapes
from paddlewheel.formats.onnx_export.graph import OPSET, convert, unconvertible

__all__ = ["OPSET", "convert", "unconvertible"]
