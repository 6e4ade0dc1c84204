"""Paddlewheel's `paddle`: the API of PaddlePaddle 1.x, 2.x and 3.x, on an engine of its own.

Namespaces and the names in the table below are imported when they are first used.
"""

from __future__ import annotations

import sys as _sys
from typing import TYPE_CHECKING

from paddle._core.importer import import_in_turn as _import_in_turn, lazy as _lazy
from paddlewheel.core.collecting import paused as _collector_paused

with _collector_paused():  # This import brings PyTorch and the engine.
    from paddle import _methods

from paddle._core import dialect as _dialect, passed_on as _passed_on
from paddle._core.modes import *
from paddle._core.param_attr import ParamAttr, WeightNormParamAttr
from paddle._core.parameters import create_parameter
from paddle.framework.dtype import *
from paddle.framework.random import *
from paddle.tensor import *
from paddlewheel import __version__ as _own_version, restore_old_libraries as _restore_old_libraries
from paddlewheel.backend import process as _process
from paddlewheel.core.places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from paddlewheel.values.tensor import Tensor

if TYPE_CHECKING:  # Editors cannot follow the lazy table.
    from paddle import (
        amp,
        audio,
        autograd,
        callbacks,
        device,
        distributed,
        distribution,
        fft,
        fluid,
        incubate,
        inference,
        io,
        jit,
        linalg,
        metric,
        nn,
        onnx,
        optimizer,
        regularizer,
        signal,
        sparse,
        static,
        text,
        utils,
        vision,
    )
    from paddle._editor.paddle import *
    from paddle.autograd import enable_grad, grad, no_grad, set_grad_enabled
    from paddle.device import get_device, is_compiled_with_cuda, set_device
    from paddle.distributed import DataParallel
    from paddle.framework.io import load, save
    from paddle.hapi import Model, flops, summary

__version__: str
__git_commit__ = f"paddlewheel-{_own_version}"

_process.configure()
_import_in_turn()
_dialect.follow(lambda: globals().update(__version__=_dialect.current.text))
_restore_old_libraries()  # The script itself may have chosen the release.
if _dialect.INITIAL.static_at_import:
    enable_static()

__getattr__ = _lazy(
    __name__,
    {
        "math": "e inf nan pi",
        "numpy": "newaxis",
        "paddle.amp": "autocast get_autocast_cpu_dtype get_autocast_dtype get_autocast_gpu_dtype is_autocast_enabled",
        "paddle.autograd": "grad no_grad enable_grad set_grad_enabled is_grad_enabled",
        "paddle.base": "core",
        "paddle.base.data_feeder": "check_shape",
        "paddle.compat.proxy": "enable_compat disable_compat use_compat_guard",
        "paddle.device": """set_device get_device is_compiled_with_cuda is_compiled_with_xpu is_compiled_with_rocm
            is_compiled_with_npu is_compiled_with_mlu is_compiled_with_ipu is_compiled_with_cinn
            is_compiled_with_custom_device is_compiled_with_distribute get_cudnn_version
            get_default_device set_default_device get_device_module device_guard Event Stream
            XPUPinnedPlace XPUPlace NPUPlace IPUPlace MLUPlace CustomPlace""",
        "paddle.distributed": "DataParallel",
        "paddle.framework.flags": "get_flags set_flags disable_signal_handler",
        "paddle.framework.io": "save load async_save clear_async_save_task_queue",
        "paddle.framework.random": "Generator",
        "paddle.hapi": "Model summary flops",
        "paddle.nn.functional": "adaptive_avg_pool1d conv1d conv2d conv3d group_norm layer_norm",
        "paddle.nn.initializer": "LazyGuard",
        "paddle.audio.functional.window": "bartlett_window blackman_window hamming_window hann_window kaiser_window",
        "paddle.reader": "batch",
        "paddle.tensor.limits": "int long short",
    },
)
_passed_on.serve(_sys.modules[__name__])
