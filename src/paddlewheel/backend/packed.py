"""oneDNN's fused convolution and dense layer, on weights that are laid out for it once.

They have no public name, no gradient and no float64. Where `available` is False, the plain ops run instead.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from paddlewheel.backend.kernels import direct

_NAMES = (
    "_convolution_pointwise", "_convolution_pointwise_", "_reorder_convolution_weight", "_linear_pointwise",
    "_reorder_linear_weight", "_get_mkldnn_serialized_md",
)  # fmt: skip
_MOST_SHAPES, _MOST_LAYOUTS = 1024, 4


class Activation(NamedTuple):
    """As oneDNN names it."""

    name: str = "none"
    scalars: tuple[float, ...] = ()
    algorithm: str = ""


def available(weight: torch.Tensor) -> bool:
    switched_on = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    fits = weight.is_cpu and weight.dtype is torch.float32 and weight.numel() > 0
    return bool(switched_on and fits and all(hasattr(torch.ops.mkldnn, name) for name in _NAMES))


class Layouts:
    """The copies of one filter that oneDNN wants, which depends on the input's shape and the number of threads.

    Given another layout, it converts the filter on every call, and that can take ten times as long as convolving.
    """

    def __init__(self, pack: Callable[..., torch.Tensor]) -> None:
        self._pack = pack
        self._by_use: dict[tuple[Any, ...], torch.Tensor] = {}
        self._distinct: dict[bytes, torch.Tensor] = {}

    def add(self, packed: torch.Tensor, *use: Any) -> torch.Tensor:
        if len(self._by_use) >= _MOST_SHAPES or len(self._distinct) > _MOST_LAYOUTS:
            self._by_use, self._distinct = {}, {}
        layout = torch.ops.mkldnn._get_mkldnn_serialized_md(packed).numpy().tobytes()
        packed = self._by_use[torch.get_num_threads(), *use] = self._distinct.setdefault(layout, packed)
        return packed

    def get(self, *use: Any) -> torch.Tensor:
        """`use` is what `pack` takes."""
        found = self._by_use.get((torch.get_num_threads(), *use))
        return self.add(self._pack(*use), *use) if found is None else found


def _pack_filter(weight: Callable[[], torch.Tensor], settings: Any, shape: Sequence[int]) -> torch.Tensor:
    filters = weight().contiguous(memory_format=torch.channels_last)
    return torch.ops.mkldnn._reorder_convolution_weight(filters, *settings, shape)


class Convolution:
    """`settings` are the padding, strides, dilations and groups."""

    def __init__(
        self, weight: torch.Tensor, bias: torch.Tensor | None, settings: Any, likely_input: Sequence[int]
    ) -> None:
        self.shape, self.bias, self.settings, self.likely_input = weight.shape, bias, settings, tuple(likely_input)
        first = _pack_filter(lambda: weight, settings, likely_input)
        self.plain_weight = functools.cache(first.to_dense)  # A model that sees one shape never holds it.
        self._layouts = Layouts(functools.partial(_pack_filter, self.plain_weight, settings))
        self._layouts.add(first, self.likely_input)
        self._unary = direct(torch.ops.mkldnn._convolution_pointwise.default)
        self._onto = direct(torch.ops.mkldnn._convolution_pointwise_.binary)

    def __call__(self, x: torch.Tensor, activation: Activation) -> torch.Tensor:
        return self._unary(x, self._layouts.get(x.shape), self.bias, *self.settings, *activation)

    def onto(self, total: torch.Tensor, x: torch.Tensor, activation: Activation) -> torch.Tensor:
        """Add the result to `total`, which is channels-last, in its memory. The activation is none or relu."""
        after = None if activation.name == "none" else activation.name
        return self._onto(total, x, self._layouts.get(x.shape), self.bias, *self.settings, "add", 1.0, after, [], None)


class Dense:
    """One layout serves any number of rows."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        self.shape, self.bias = weight.shape, bias
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.t().contiguous(), None)
        self._unary = direct(torch.ops.mkldnn._linear_pointwise.default)

    def plain_weight(self) -> torch.Tensor:
        return self._weight.to_dense().t()

    def __call__(self, x: torch.Tensor, activation: Activation) -> torch.Tensor:
        return self._unary(x, self._weight, self.bias, *activation)


class DenseAsConvolution:
    """A tenth faster than `Dense` on many rows, but laid out anew for each number of them."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, rows: int) -> None:
        self.shape, self.bias = weight.shape, bias
        settings = ((0, 0), (1, 1), (1, 1), 1)
        self._layer = Convolution(weight.t()[:, :, None, None], bias, settings, (1, len(weight), rows, 1))

    def plain_weight(self) -> torch.Tensor:
        return self._layer.plain_weight().flatten(1).t()

    def __call__(self, x: torch.Tensor, activation: Activation) -> torch.Tensor:
        out = self._layer(x.view(1, -1, 1, self.shape[0]).permute(0, 3, 1, 2), activation)
        return out.permute(0, 2, 3, 1).reshape(*x.shape[:-1], self.shape[1])
