"""What `paddle.pir.core` offers of the default programs and of element types."""

from paddle.base.core import DataType
from paddle.base.framework import convert_np_dtype_to_dtype_
from paddlewheel.core import dtypes as _dtypes
from paddlewheel.dispatch.mode import (
    main_program as default_main_program,
    program_guard,
    startup_program as default_startup_program,
    switch_main_program,
    switch_startup_program,
)
from paddlewheel.ir import Program

__all__ = [
    "DataType", "Program", "convert_np_dtype_to_dtype_", "datatype_to_vartype", "default_main_program",
    "default_startup_program", "program_guard", "switch_main_program", "switch_startup_program", "vartype_to_datatype",
]  # fmt: skip

vartype_to_datatype = datatype_to_vartype = {dtype: dtype for dtype in _dtypes.ALL}
