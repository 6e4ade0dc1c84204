"""The Paddle release that this process answers as, and the GPU libraries that PyTorch brought."""

from __future__ import annotations

from paddle._core import dialect as _dialect
from paddlewheel import __version__ as _own_version
from paddlewheel.backend import gpus
from paddlewheel.core import places

full_version = _dialect.INITIAL.text
major, minor, patch = map(str, _dialect.INITIAL.version)
rc = "0"
commit = f"paddlewheel-{_own_version}"
is_tagged = istaged = True
with_mkl = "OFF"
hip = hip_version = tensorrt_version = None


def cuda() -> str:
    """The CUDA version, or "False" without a GPU."""
    return str(bool(places.gpu_count()) and gpus.cuda_version())


def cudnn() -> str:
    """The cuDNN version, or "False" without a GPU."""
    number = gpus.cudnn_version()
    return "False" if number is None else f"{number // 10000}.{number // 100 % 100}.{number % 100}"


def nccl() -> str:
    return str(gpus.nccl_version())


def cuda_archs() -> list[int]:
    """The compute capabilities that the kernels were built for."""
    return [int(name[3:]) for name in gpus.runtime.get_arch_list() if name[3:].isdigit()]


def mkl() -> str:
    return with_mkl


def xpu() -> str:
    """There is no support for XPU, CINN or TensorRT."""
    return "False"


xpu_xccl = xpu_xhpc = xpu_xre = cinn = tensorrt = xpu
cuda_version, cudnn_version, nccl_version = cuda(), cudnn(), nccl()


def show() -> None:
    """Print the versions."""
    facts = {"full_version": full_version, "major": major, "minor": minor, "patch": patch, "rc": rc}
    for name, value in {**facts, "cuda": cuda(), "cudnn": cudnn(), "nccl": nccl(), "commit": commit}.items():
        print(f"{name}: {value}")
