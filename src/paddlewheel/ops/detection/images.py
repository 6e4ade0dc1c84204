"""Reading and decoding an image file as part of a network."""

from __future__ import annotations

import io

import numpy as np
import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.schema import IO, UNKNOWN, Spec

_MODES = {"unchanged": None, "gray": "L", "rgb": "RGB"}


@op(legacy="read_file", infer=lambda: Spec((UNKNOWN,), dtypes.uint8), effects=IO, differentiable=False)
def read_file(*, filename: str) -> torch.Tensor:
    return torch.from_numpy(np.fromfile(filename, np.uint8))


@op(
    legacy="decode_jpeg",
    infer=lambda x, *, mode: Spec(({"gray": 1, "rgb": 3}.get(mode, UNKNOWN), UNKNOWN, UNKNOWN), dtypes.uint8),
    differentiable=False,
    lod=False,
)
def decode_jpeg(x: torch.Tensor, *, mode: str = "unchanged") -> torch.Tensor:
    from PIL import Image

    if mode not in _MODES:
        raise InvalidArgument(f"`mode` must be one of {list(_MODES)}, but it is {mode!r}.")
    try:
        image = Image.open(io.BytesIO(x.numpy(force=True).tobytes()), formats=["JPEG"]).convert(_MODES[mode])
    except OSError as error:
        raise InvalidArgument(f"The bytes are not a whole JPEG file: {error}") from None
    return torch.from_numpy(np.atleast_3d(np.array(image))).permute(2, 0, 1).contiguous().to(x.device)
