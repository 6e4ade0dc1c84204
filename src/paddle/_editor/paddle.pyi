# Written by tools/editor_stubs.py.
from math import e as e, inf as inf, nan as nan, pi as pi

from numpy import newaxis as newaxis

from paddle.amp import (
    autocast as autocast,
    get_autocast_cpu_dtype as get_autocast_cpu_dtype,
    get_autocast_dtype as get_autocast_dtype,
    get_autocast_gpu_dtype as get_autocast_gpu_dtype,
    is_autocast_enabled as is_autocast_enabled,
)
from paddle.audio.functional.window import (
    bartlett_window as bartlett_window,
    blackman_window as blackman_window,
    hamming_window as hamming_window,
    hann_window as hann_window,
    kaiser_window as kaiser_window,
)
from paddle.autograd import (
    enable_grad as enable_grad,
    grad as grad,
    is_grad_enabled as is_grad_enabled,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)
from paddle.base import core as core
from paddle.base.data_feeder import check_shape as check_shape
from paddle.compat.proxy import (
    disable_compat as disable_compat,
    enable_compat as enable_compat,
    use_compat_guard as use_compat_guard,
)
from paddle.device import (
    CustomPlace as CustomPlace,
    Event as Event,
    IPUPlace as IPUPlace,
    MLUPlace as MLUPlace,
    NPUPlace as NPUPlace,
    Stream as Stream,
    XPUPinnedPlace as XPUPinnedPlace,
    XPUPlace as XPUPlace,
    device_guard as device_guard,
    get_cudnn_version as get_cudnn_version,
    get_default_device as get_default_device,
    get_device as get_device,
    get_device_module as get_device_module,
    is_compiled_with_cinn as is_compiled_with_cinn,
    is_compiled_with_cuda as is_compiled_with_cuda,
    is_compiled_with_custom_device as is_compiled_with_custom_device,
    is_compiled_with_distribute as is_compiled_with_distribute,
    is_compiled_with_ipu as is_compiled_with_ipu,
    is_compiled_with_mlu as is_compiled_with_mlu,
    is_compiled_with_npu as is_compiled_with_npu,
    is_compiled_with_rocm as is_compiled_with_rocm,
    is_compiled_with_xpu as is_compiled_with_xpu,
    set_default_device as set_default_device,
    set_device as set_device,
)
from paddle.distributed import DataParallel as DataParallel
from paddle.framework.flags import (
    disable_signal_handler as disable_signal_handler,
    get_flags as get_flags,
    set_flags as set_flags,
)
from paddle.framework.io import (
    async_save as async_save,
    clear_async_save_task_queue as clear_async_save_task_queue,
    load as load,
    save as save,
)
from paddle.framework.random import Generator as Generator
from paddle.hapi import Model as Model, flops as flops, summary as summary
from paddle.nn.functional import (
    adaptive_avg_pool1d as adaptive_avg_pool1d,
    conv1d as conv1d,
    conv2d as conv2d,
    conv3d as conv3d,
    group_norm as group_norm,
    layer_norm as layer_norm,
)
from paddle.nn.initializer import LazyGuard as LazyGuard
from paddle.reader import batch as batch
from paddle.tensor.limits import int as int, long as long, short as short
