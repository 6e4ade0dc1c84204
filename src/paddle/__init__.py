"""Paddlewheel's `paddle`: the API of PaddlePaddle 1.x, 2.x and 3.x, on an engine of its own.

Namespaces and the names in `_LAZY` are imported when they are first used.
"""

from __future__ import annotations

import importlib
from importlib.machinery import PathFinder as _PathFinder
from typing import Any

from paddle._release import RELEASE as _RELEASE
from paddle.base import program_state as _program_state
from paddle.base.param_attr import ParamAttr, WeightNormParamAttr
from paddle.base.parameters import create_parameter
from paddle.framework.dtype import *
from paddle.framework.modes import *
from paddle.framework.random import *
from paddle.tensor import *
from paddlewheel.backend import process as _process
from paddlewheel.core.places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from paddlewheel.ir import Program as _Program
from paddlewheel.values.tensor import Tensor

__version__ = _RELEASE.text

_process.configure()
_Program.zero_d_setting = _RELEASE.has_zero_d
if not _RELEASE.is_3:
    _Program.pir_setting = False
if _RELEASE.starts_static:
    enable_static()

_LAZY = {
    name: module
    for module, names in {
        "autograd": "grad no_grad enable_grad set_grad_enabled is_grad_enabled",
        "base": "core",
        "device": """set_device get_device is_compiled_with_cuda is_compiled_with_xpu is_compiled_with_rocm
            is_compiled_with_npu is_compiled_with_mlu is_compiled_with_ipu is_compiled_with_cinn
            is_compiled_with_custom_device is_compiled_with_distribute get_cudnn_version
            XPUPlace NPUPlace IPUPlace MLUPlace CustomPlace""",
        "distributed": "DataParallel",
        "framework.flags": "get_flags set_flags disable_signal_handler",
        "framework.io": "save load async_save clear_async_save_task_queue",
        "hapi": "Model summary flops",
        "nn.initializer": "LazyGuard",
        "reader": "batch",
    }.items()
    for name in names.split()
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        value = getattr(importlib.import_module(f"paddle.{_LAZY[name]}"), name)
    elif name.isidentifier() and not name.startswith("__") and _PathFinder.find_spec(name, __path__):
        value = importlib.import_module(f"paddle.{name}")
    else:
        raise AttributeError(f"module 'paddle' has no attribute {name!r}")
    globals()[name] = value
    return value
