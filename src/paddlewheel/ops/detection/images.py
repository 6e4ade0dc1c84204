"""Reading and decoding an image file as part of a network."""

from __future__ import annotations

import io

import numpy as np
import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, one_of
from paddlewheel.dispatch import detached_op, op
from paddlewheel.schema import IO, UNKNOWN, Pir, Spec
from paddlewheel.schema.pir import DTYPE

_MODES = {"unchanged": None, "gray": "L", "rgb": "RGB"}


@op(
    legacy="read_file",
    pir=Pir(placed=True, extra={"dtype": dtypes.uint8.value}, types={"dtype": DTYPE}),
    infer=lambda: Spec((UNKNOWN,), dtypes.uint8),
    effects=IO,
    differentiable=False,
)
def read_file(*, filename: str) -> torch.Tensor:
    return torch.from_numpy(np.fromfile(filename, np.uint8))


@detached_op(
    legacy="decode_jpeg",
    pir=Pir(placed=True),
    infer=lambda x, *, mode: Spec(({"gray": 1, "rgb": 3}.get(mode, UNKNOWN), UNKNOWN, UNKNOWN), dtypes.uint8),
)
def decode_jpeg(x: torch.Tensor, *, mode: str = "unchanged") -> torch.Tensor:
    from PIL import Image

    one_of(mode, _MODES, "mode")
    try:
        image = Image.open(io.BytesIO(x.numpy(force=True).tobytes()), formats=["JPEG"]).convert(_MODES[mode])
    except OSError as error:
        raise InvalidArgument(f"The bytes are not a whole JPEG file: {error}") from None
    return torch.from_numpy(np.atleast_3d(np.array(image))).permute(2, 0, 1).contiguous().to(x.device)
