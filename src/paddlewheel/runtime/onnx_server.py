"""Serving a model through ONNX Runtime. Importing this needs the `onnx` extra."""

from __future__ import annotations

import ctypes
import os
import sys
import weakref
from collections.abc import Mapping
from typing import Any

import onnxruntime

from paddlewheel.backend import process
from paddlewheel.core import places
from paddlewheel.core.errors import KernelError, Unimplemented
from paddlewheel.core.forking import BARRED
from paddlewheel.formats import onnx_export
from paddlewheel.formats.model import Model
from paddlewheel.runtime.predictor import Server
from paddlewheel.values.convert import from_numpy, to_numpy
from paddlewheel.values.nested import TensorArray, split_lod

_SESSIONS: weakref.WeakSet[Any] = weakref.WeakSet()


def _keep_sessions_forever() -> None:
    """Destroying a session waits for its threads, and a forked child has none of them."""
    for session in _SESSIONS:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_sessions_forever)


class OnnxModel(Server):
    """`converted` can write the ONNX file. ONNX Runtime holds inputs to the sizes that the model was saved with."""

    def __init__(self, model: Model, threads: int | None = None, opset: int | None = None) -> None:
        super().__init__(model, places.CPUPlace())
        self.converted = onnx_export.convert(model, opset)
        content, external = self.converted.proto.SerializeToString(), self.converted.external
        types = {node.op_type for node in self.converted.proto.graph.node}
        if any(each.startswith("Random") for each in types):
            self.tolerance = sys.float_info.max  # Only other shapes differ by more.
        elif any("quantize" in each.type for each in model.program.all_operations()):
            self.tolerance = 0.05  # Rounding moves a value that lies between two steps by a whole one.
        options = onnxruntime.SessionOptions()
        self._external = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, external.values()))
        if external:
            options.add_external_initializers(list(external), self._external)
        # Its integer kernels round biases too, which the model does not.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        options.intra_op_num_threads = min(threads or process.thread_count(), process.thread_count())
        options.log_severity_level = 4
        options.add_session_config_entry("session.force_spinning_stop", "1")  # PyTorch's threads may want the cores.
        try:
            with BARRED.lock:
                self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # Its errors have no common base.
            raise Unimplemented(f"ONNX Runtime cannot load {model.origin}: {error}") from None
        _SESSIONS.add(self._session)

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        given = zip(self.input_names, self.checked(feeds), strict=True)
        arrays = {name: to_numpy(split_lod(value)[0], copy=False) for name, value in given if value is not None}
        try:
            with BARRED.lock:
                results = self._session.run(None, arrays)
        except Exception as error:
            raise KernelError(f"In ONNX Runtime: {error}") from None
        return [TensorArray(map(from_numpy, each)) if isinstance(each, list) else from_numpy(each) for each in results]
