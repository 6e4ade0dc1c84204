"""The predictor as `fluid.core` had it in Paddle 1.x."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle.inference.config import Config, NativeConfig
from paddle.inference.enums import DataType, PlaceType
from paddle.inference.handles import Tensor
from paddle.inference.predictor import Predictor
from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.formats import program_desc
from paddlewheel.ir import Program
from paddlewheel.values.convert import Array
from paddlewheel.values.handles import LoDTensor, handle_of

AnalysisConfig, PaddleDType, PaddlePlace, ZeroCopyTensor = Config, DataType, PlaceType, Tensor


class PaddleBuf:
    """The bytes of a `PaddleTensor`: so many zeros, a list of floats, or those of an array."""

    def __init__(self, data: Any = 0) -> None:
        self.reset(data)

    def reset(self, data: Any) -> None:
        array = data if isinstance(data, int | np.ndarray) else np.array(data, "float32")
        self._bytes = bytes(array) if isinstance(array, int) else array.tobytes()

    def resize(self, length: int) -> None:
        self._bytes = self._bytes.ljust(length, b"\0")

    def length(self) -> int:
        return len(self._bytes)

    def empty(self) -> bool:
        return not self._bytes

    def tolist(self, dtype: str) -> list[Any]:
        return list(np.frombuffer(self._bytes, dtype).tolist())

    def float_data(self) -> list[float]:
        return self.tolist("float32")

    def int32_data(self) -> list[int]:
        return self.tolist("int32")

    def int64_data(self) -> list[int]:
        return self.tolist("int64")


class PaddleTensor:
    """An input or an output: `data`, with its `shape`, `dtype`, `lod` and `name`."""

    def __init__(self, data: Array | None = None, name: str = "", lod: Any = (), copy: bool = True) -> None:
        array = np.zeros(0, "float32") if data is None else np.asarray(data)
        self.name, self.lod = name, [list(level) for level in lod]
        self.data, self.dtype = PaddleBuf(array), DataType.of(dtypes.as_dtype(array.dtype))
        self.shape = [] if data is None else list(array.shape)

    def as_ndarray(self) -> Array:
        dtype = self.dtype.dtype
        if self.data.length() != np.prod(self.shape) * dtype.itemsize:
            raise InvalidArgument(
                f"The tensor {self.name!r} is {dtype.label} of shape {self.shape}, but has {self.data.length()} bytes."
            )
        return np.frombuffer(self.data._bytes, dtype.numpy).reshape(self.shape).copy()

    def _as_feed(self) -> LoDTensor:
        feed = LoDTensor()
        feed.set(self.as_ndarray(), places.CPUPlace(), zero_copy=True)
        feed.set_lod(self.lod)
        return feed


class AnalysisPredictor(Predictor):
    """Takes and returns `PaddleTensor`s, or runs on zero-copy tensors."""

    Config = Config
    get_input_tensor, get_output_tensor = Predictor.get_input_handle, Predictor.get_output_handle

    def run(self, inputs: Sequence[PaddleTensor] | None = None) -> Any:
        if inputs is None:
            return super().run()
        named = {each.name: each for each in inputs} if self._by_name else self._by_position(inputs)
        outputs = map(handle_of, self._compute({name: each._as_feed() for name, each in named.items()}))
        names = self.get_output_names()
        return [PaddleTensor(np.asarray(each), name, each.lod()) for name, each in zip(names, outputs, strict=True)]

    def zero_copy_run(self) -> bool:
        return bool(super().run())

    def get_input_tensor_shape(self) -> dict[str, list[int]]:
        return {name: list(self._server.input(name).shape) for name in self.get_input_names()}

    def program(self) -> Program:
        return self._server.program

    def get_serialized_program(self) -> bytes:
        return program_desc.dumps(self._server.program)


PaddlePredictor = NativePaddlePredictor = AnalysisPredictor


def create_paddle_predictor(config: Config | NativeConfig) -> AnalysisPredictor:
    """Read the model that `config` names, and compile it."""
    return AnalysisPredictor(config._as_config() if isinstance(config, NativeConfig) else config)
