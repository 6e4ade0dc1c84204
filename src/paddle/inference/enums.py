"""The enumerations of the inference API, with Paddle's numbers."""

from __future__ import annotations

import enum

from paddlewheel.core import dtypes


class DataType(enum.Enum):
    FLOAT32, INT64, INT32, UINT8, INT8, FLOAT16, BOOL, FLOAT64, BFLOAT16 = range(9)

    @property
    def dtype(self) -> dtypes.DType:
        return dtypes.as_dtype(self.name.lower())

    @staticmethod
    def of(dtype: dtypes.DType) -> DataType:
        return DataType[dtype.label.upper()]


class PlaceType(enum.Enum):
    UNK, CPU, GPU, XPU = range(-1, 3)
    CUSTOM = 4


class PrecisionType(enum.Enum):
    Float32, Int8, Half, Bfloat16 = range(4)


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    """The size of one element."""
    return dtype.dtype.itemsize
