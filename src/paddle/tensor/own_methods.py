"""The methods of `Tensor` that are not also functions. Importing this attaches them."""

from __future__ import annotations

from typing import Any

from paddle.tensor.manipulation import cast
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.values import gradients, memory
from paddlewheel.values.tensor import Tensor, overwrite


def backward(self: Tensor, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
    gradients.backward((self,), (grad_tensor,), bool(retain_graph))


def astype(self: Tensor, dtype: DTypeLike) -> Tensor:
    return cast(self, dtype)


def set_value(self: Tensor, value: Any) -> None:
    overwrite(self, memory.copied(value, self.dtype, self.place, True))


for _name, _method in {
    "backward": backward, "astype": astype, "set_value": set_value, "grad": property(gradients.get, gradients.put),
    "clear_grad": gradients.clear, "clear_gradient": gradients.clear, "detach": memory.detached, "item": memory.item,
    "tolist": memory.to_list,
}.items():  # fmt: skip
    setattr(Tensor, _name, _method)
