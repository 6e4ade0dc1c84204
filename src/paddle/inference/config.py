"""`Config`: which model a predictor serves, and how."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from paddle.framework.io import graph_format
from paddle.inference.enums import PrecisionType
from paddle.inference.tuning import Tuning
from paddlewheel.backend import low_precision
from paddlewheel.compiler.passes import inference_precision
from paddlewheel.compiler.passes.inference import INFERENCE
from paddlewheel.compiler.passes.native_regions import native_regions
from paddlewheel.compiler.rewriting import Pass
from paddlewheel.core import places
from paddlewheel.core.errors import InvalidArgument, Unimplemented, WrongType
from paddlewheel.formats import model
from paddlewheel.formats.source import as_path
from paddlewheel.runtime import handover
from paddlewheel.runtime.predictor import Server


class PassBuilder:
    """The names of the optimizations to apply. They run in a fixed order, and a name that is not ours does nothing."""

    def __init__(self) -> None:
        self._names = [each.name for each in INFERENCE]

    def all_passes(self) -> list[str]:
        return list(self._names)

    def set_passes(self, passes: Sequence[str]) -> None:
        self._names = list(passes)

    def append_pass(self, pass_type: str) -> None:
        self._names.append(pass_type)

    def insert_pass(self, idx: int, pass_type: str) -> None:
        self._names.insert(idx, pass_type)

    def delete_pass(self, pass_type: str) -> None:
        self._names = [name for name in self._names if name != pass_type]

    def debug_string(self) -> str:
        return "Passes to apply:\n" + "".join(f"  - {name}\n" for name in self._names)

    def analysis_passes(self) -> list[str]:
        return []

    append_analysis_pass = append_pass
    turn_on_debug = Tuning.switch_ir_debug


class Config(Tuning):  # type: ignore[misc]
    """`Config(graph_file, params_file)`, `Config(folder_or_prefix)`, `Config(folder, name)`, or a copy of another."""

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(self, *model: Any) -> None:
        self._folder = self._graph = self._parameters = ""
        self._buffers: tuple[bytes, bytes] | None = None
        self._gpu: int | None = None
        self._pool_megabytes = 100
        self._threads: int | None = None
        self._passes = PassBuilder()
        self._optimize = self._onednn = True
        self._quiet = self._new_ir = self._by_name = self._feed_fetch_ops = self._profile = False
        self._onnx = False
        self._precision = PrecisionType.Float32
        self._lowered: dict[PrecisionType, frozenset[str]] = {}
        if len(model) == 1 and isinstance(model[0], Config):
            self.__dict__.update(copy.deepcopy(vars(model[0])))
        elif model:
            self.set_model(*model)

    def set_model(self, model: Any, params_file: Any = None) -> None:
        """Name the model as the constructor does."""
        first = as_path(model, "model")
        if params_file is None:
            self._folder, self._graph, self._parameters = first, "", ""
            return
        self._folder, self._graph, self._parameters = "", first, as_path(params_file, "params_file")
        if os.path.isdir(first):
            self._graph, self._parameters = os.path.join(first, self._parameters), ""

    def set_prog_file(self, path: Any) -> None:
        self._graph = as_path(path)

    def set_params_file(self, path: Any) -> None:
        self._parameters = as_path(path)

    def set_model_buffer(self, prog_buffer: bytes, prog_size: int, params_buffer: bytes, params_size: int) -> None:
        """Serve a model from the contents of its two files."""
        for buffer, size in ((prog_buffer, prog_size), (params_buffer, params_size)):
            if not isinstance(buffer, bytes | bytearray | memoryview):
                raise WrongType(f"A model's buffers must be bytes, but got {type(buffer).__name__}.")
            if not 0 <= size <= len(buffer):
                raise InvalidArgument(f"A buffer of {len(buffer)} bytes was given with the size {size}.")
        self._buffers = bytes(prog_buffer[:prog_size]), bytes(params_buffer[:params_size])

    def model_dir(self) -> str:
        return self._folder

    def prog_file(self) -> str:
        return self._graph

    def params_file(self) -> str:
        return self._parameters

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    def _rereader(self) -> Callable[[], model.Model]:
        """Reads the model as `_read` does now, whatever becomes of this config and of the working directory."""
        twin = copy.copy(self)
        twin._folder, twin._graph, twin._parameters = (
            each and os.path.abspath(each) for each in (self._folder, self._graph, self._parameters)
        )
        return twin._read

    def _read(self) -> model.Model:
        if self._buffers is not None:
            return model.model_from_bytes(*self._buffers)
        if not (self._graph or self._folder):
            raise InvalidArgument("The config names no model.", hint="Give Config its files, or call set_model.")
        return model.read_model_files(self._graph or self._folder, self._parameters, preferred=graph_format())

    def enable_use_gpu(
        self, memory_pool_init_size_mb: int, device_id: int = 0, precision_mode: Any = PrecisionType.Float32
    ) -> None:
        """Run on a GPU, in the model's own types. Without one it warns and stays on the CPU, as Paddle does."""
        if not places.gpu_count():
            warnings.warn("enable_use_gpu: PyTorch sees no GPU, so the model runs on the CPU.", stacklevel=2)
            return
        self._gpu, self._pool_megabytes = places.CUDAPlace(device_id).get_device_id(), memory_pool_init_size_mb

    def disable_gpu(self) -> None:
        self._gpu = None

    def use_gpu(self) -> bool:
        return self._gpu is not None

    def gpu_device_id(self) -> int:
        return self._gpu or 0

    def memory_pool_init_size_mb(self) -> int:
        return self._pool_megabytes

    def fraction_of_gpu_memory_for_pool(self) -> float:
        """Zero: memory is taken as it is needed."""
        return 0.0

    def _place(self) -> places.Place:
        return places.CPUPlace() if self._gpu is None else places.CUDAPlace(self._gpu)

    def set_cpu_math_library_num_threads(self, threads: int) -> None:
        """Use at most this many threads in a run. Without it, a run uses all that the process has."""
        if not isinstance(threads, int):
            raise WrongType(f"The number of threads must be an integer, but got {threads!r}.")
        self._threads = max(threads, 1)

    def cpu_math_library_num_threads(self) -> int:
        return self._threads or 1

    def switch_ir_optim(self, x: bool = True) -> None:
        """With False, each op of the model runs as it was saved."""
        self._optimize = bool(x)

    def ir_optim(self) -> bool:
        return self._optimize

    def pass_builder(self) -> PassBuilder:
        return self._passes

    def delete_pass(self, pass_type: str) -> None:
        self._passes.delete_pass(pass_type)

    def _chosen_passes(self) -> list[Pass]:
        passes = [each for each in INFERENCE if self._optimize and each.name in self._passes.all_passes()]
        if self._precision is PrecisionType.Float32:
            return passes
        lower = inference_precision.in_int8 if self.mkldnn_int8_enabled() else inference_precision.in_bfloat16
        passes = [each for each in passes if each is not native_regions]  # Those kernels are float32.
        return [*passes, lower(self._lowered.get(self._precision, frozenset()))]

    def _handed_over(self, loaded: model.Model) -> Server | None:
        if self._onnx:
            try:
                return handover.to_onnxruntime(loaded, self._chosen_passes(), self._threads)
            except Unimplemented as error:
                warnings.warn(f"enable_onnxruntime: Paddlewheel's own engine serves this model: {error}", stacklevel=5)
        return None

    def enable_mkldnn_int8(self, mkldnn_int8_enabled_op_types: Iterable[str] = ()) -> None:
        """Run large convolutions and dense layers on 8-bit integers, or only those of the given operator types."""
        self._lowered[PrecisionType.Int8] = frozenset(mkldnn_int8_enabled_op_types)
        self._use(PrecisionType.Int8, low_precision.gains_from_int8())

    def enable_mkldnn_bfloat16(self) -> None:
        """Run convolutions and dense layers in bfloat16."""
        self._use(PrecisionType.Bfloat16, low_precision.gains_from_bfloat16())

    def set_bfloat16_op(self, op_list: Iterable[str]) -> None:
        """Limit bfloat16 to the layers of these operator types."""
        self._lowered[PrecisionType.Bfloat16] = frozenset(op_list)

    def _use(self, precision: PrecisionType, gains: bool) -> None:
        if gains:
            self._precision = precision
        else:
            name = precision.name.lower()
            warnings.warn(f"This processor is no faster in {name}, so the model keeps its own types.", stacklevel=3)

    def mkldnn_int8_enabled(self) -> bool:
        return self._precision is PrecisionType.Int8

    enable_onednn_int8, onednn_int8_enabled = enable_mkldnn_int8, mkldnn_int8_enabled
    enable_onednn_bfloat16 = enable_mkldnn_bfloat16

    def enable_mkldnn(self) -> None:
        """A hint only: PyTorch uses oneDNN wherever it has it."""
        self._onednn = True

    def disable_mkldnn(self) -> None:
        """A hint only. `torch.backends.mkldnn.enabled = False` turns oneDNN off for the process."""
        self._onednn = False

    def mkldnn_enabled(self) -> bool:
        return self._onednn

    enable_onednn, disable_onednn, onednn_enabled = enable_mkldnn, disable_mkldnn, mkldnn_enabled

    def enable_onnxruntime(self) -> None:
        """Run the model in ONNX Runtime. As in Paddle, one that it cannot take is served anyway, with a warning."""
        self._onnx = True

    def disable_onnxruntime(self) -> None:
        self._onnx = False

    def onnxruntime_enabled(self) -> bool:
        return self._onnx

    def enable_profile(self) -> None:
        """Print the time that each kernel took, when the predictor and its clones are gone."""
        self._profile = True

    def enable_low_precision_io(self, x: bool = True) -> None:
        if x:
            raise Unimplemented("Inputs and outputs keep the types that the model was saved with.")

    def disable_glog_info(self) -> None:
        """A predictor logs nothing in any case."""
        self._quiet = True

    def glog_info_disabled(self) -> bool:
        return self._quiet

    def enable_new_ir(self, x: bool = True) -> None:
        """Models of both formats run either way."""
        self._new_ir = bool(x)

    def new_ir_enabled(self) -> bool:
        return self._new_ir

    def switch_use_feed_fetch_ops(self, x: bool = True) -> None:
        """Handles and lists of tensors both work either way."""
        self._feed_fetch_ops = bool(x)

    def use_feed_fetch_ops_enabled(self) -> bool:
        return self._feed_fetch_ops

    def switch_specify_input_names(self, x: bool = True) -> None:
        """Match the `PaddleTensor`s of a run to the inputs by name, not by position."""
        self._by_name = bool(x)

    def specify_input_name(self) -> bool:
        return self._by_name

    def shape_range_info_path(self) -> str:
        return ""

    def tensorrt_optimization_level(self) -> int:
        return 3

    def tensorrt_precision_mode(self) -> PrecisionType:
        return PrecisionType.Float32

    def xpu_device_id(self) -> int:
        return 0

    def to_native_config(self) -> NativeConfig:
        native = NativeConfig()
        native.model_dir, native.prog_file, native.param_file = self._folder, self._graph, self._parameters
        native.use_gpu, native.device, native.specify_input_name = self.use_gpu(), self.gpu_device_id(), self._by_name
        return native

    def summary(self) -> str:
        rows = {
            "model": "in memory" if self._buffers else self._graph or self._folder,
            "params_file": self._parameters,
            "place": self._place().label,
            "cpu_math_thread": self._threads or "all",
            "ir_optim": self._optimize,
            "precision": self._precision.name,
            "onnxruntime": self.onnxruntime_enabled(),
        }
        return "\n".join(f"{key:<16}{value}" for key, value in rows.items())


class NativeConfig:
    """The oldest form of a config, whose settings are plain attributes."""

    model_dir = prog_file = param_file = ""
    use_gpu = specify_input_name = False
    device, fraction_of_gpu_memory = 0, -1.0
    _threads: int | None = None

    set_cpu_math_library_num_threads: Any = Config.set_cpu_math_library_num_threads
    cpu_math_library_num_threads: Any = Config.cpu_math_library_num_threads

    def _as_config(self) -> Config:
        config = Config()
        config._folder, config._graph, config._parameters = self.model_dir, self.prog_file, self.param_file
        config._by_name, config._threads = self.specify_input_name, self._threads
        if self.use_gpu:
            config.enable_use_gpu(100, self.device)
        return config
