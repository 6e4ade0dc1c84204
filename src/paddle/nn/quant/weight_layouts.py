"""How the integers of a quantized weight [in, out] lie in its bytes.

The plain layout is signed and [out, in]; in 4 bits it is [out / 2, in], with an even row in the low half of each byte.
Paddle's layouts have the same shapes, but add 128 or 8 to each integer and shuffle them for a GPU: one way for `arch`
70, and another for all later ones. `top` is the largest integer, 127 or 7.
"""

from __future__ import annotations

import paddle
from paddlewheel.values.tensor import Tensor


def can_shuffle(rows: int, columns: int) -> bool:
    return rows % 64 == 0 and columns % 16 == 0


def _shuffle(rows: int, columns: int, top: int, arch: int) -> tuple[list[int], list[int]]:
    """The axes into which a weight is cut, and the order in which they are stored."""
    inner = 2 if top == 127 else 4
    if arch == 70:
        return [rows, columns // (2 * inner), inner, 2], [0, 1, 3, 2]
    return [rows // 64, 8 // inner, inner, 8, columns // inner, inner], [4, 0, 5, 1, 3, 2]


def _flipped(integers: Tensor, top: int) -> Tensor:
    """With the highest bit the other way, which is what adding or taking away Paddle's offset does."""
    return integers % (2 * top + 2) - (top + 1)


def packed(integers: Tensor, top: int, arch: int | None) -> Tensor:
    """The bytes for integers that are given as floats. Without `arch` they are plain."""
    rows, columns = integers.shape
    if arch is not None:
        sizes, order = _shuffle(rows, columns, top, arch)
        integers = _flipped(integers, top).reshape(sizes).transpose(order).reshape([-1, rows, 2 if top == 7 else 1])
        return (integers[..., 1] * 16 + integers[..., 0] % 16 if top == 7 else integers[..., 0]).astype("int8")
    integers = integers.T
    return (integers[1::2] * 16 + integers[::2] % 16 if top == 7 else integers).astype("int8")


def unpacked(stored: Tensor, top: int, arch: int | None) -> Tensor:
    """The reverse of `packed`."""
    rows, columns = stored.shape[1], stored.shape[0] * (2 if top == 7 else 1)
    integers = stored.astype("float32").T if arch is None else stored.astype("float32")
    if top == 7:
        integers = paddle.stack([(integers + 8) % 16 - 8, (integers / 16).floor()], -1).flatten(1)
    if arch is None:
        return integers
    sizes, order = _shuffle(rows, columns, top, arch)
    cut = _flipped(integers, top).reshape([sizes[axis] for axis in order])
    return cut.transpose([order.index(axis) for axis in range(len(order))]).reshape([rows, columns])
