"""Building and loading custom operators that are written in C++."""

from paddle._core.importer import lazy
from paddle.utils.cpp_extension.cpp_extension import load
from paddle.utils.cpp_extension.extension_utils import (
    CUDA_HOME,
    get_build_directory,
    load_op_meta_info_and_register_op,
    parse_op_info,
)

# setuptools is slow to import, and `load` does not need it.
__getattr__ = lazy(__name__, {f"{__name__}.packaging": "BuildExtension CppExtension CUDAExtension setup"})
