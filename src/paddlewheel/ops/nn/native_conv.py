"""Two-dimensional convolutions on our own kernels, whose results and gradients are channels-last."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from paddlewheel.backend import recording
from paddlewheel.native import convolution_training, depthwise, filter_gradient, team
from paddlewheel.ops.math import summation
from paddlewheel.ops.nn import windows

_LEAST_PRODUCTS = 1 << 12  # Fewer are not worth starting the compiler for.
_LONGEST_STEP = 4  # Of a depthwise layer, which has a kernel for each.


class Convolution(NamedTuple):
    """`plain` is the same function on PyTorch's kernels, for a second derivative."""

    layer: convolution_training.Layer
    outputs: int
    plain: Callable[..., torch.Tensor]

    def takes(self, weight: torch.Tensor, bias: torch.Tensor | None) -> bool:
        return team.takes(weight) and (bias is None or (team.takes(bias) and bias.shape == (self.outputs,)))

    def __call__(self, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        if summation.is_recorded(weight, x, bias):
            return _record(x, weight, bias, self)
        return self.compute(x, weight, bias)

    def compute(self, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        found = convolution_training.convolve(*(x, weight) if bias is None else (x, weight, bias), layer=self.layer)
        return self.plain(x, weight, bias) if found is None else found[0]

    def gradients(
        self, grad: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, wanted: tuple[bool, ...], again: bool = False
    ) -> list[torch.Tensor | None]:
        """Those of the input, the filter and the bias, which with `again` can be differentiated."""
        if not again and team.takes(grad):
            found = convolution_training.differentiate(grad, x, weight, layer=self.layer, wanted=wanted)
            if found is not None:
                return [found.pop(0) if want else None for want in wanted]
        return recording.retraced(self.plain, (x, weight, grad.new_zeros(self.outputs)), wanted, grad, again)


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, weight: torch.Tensor, bias: Any, convolution: Convolution) -> Any:
        context.save_for_backward(x, weight)
        context.convolution = convolution
        return convolution.compute(x, weight, bias)

    @staticmethod
    def backward(context: Any, grad: torch.Tensor) -> Any:
        wanted, again = context.needs_input_grad[:3], torch.is_grad_enabled()
        return *context.convolution.gradients(grad, *context.saved_tensors, wanted, again), None


_record = recording.applier(_Recorded)


def chosen(
    sizes: Sequence[int],
    weight: Sequence[int],
    out: tuple[int, int, tuple[int, ...]],
    settings: tuple[Any, ...],
    extra: windows.Pairs | None,
    plain: Callable[..., torch.Tensor],
) -> Convolution | None:
    """For an image of these sizes, and a result with this batch, channels and sizes. The rest is its `Geometry`."""
    (strides, even, dilations, transposed, _, groups), (batch, outputs, out_sizes) = settings, out
    if len(sizes) != 2 or batch * math.prod(out_sizes) * math.prod(weight) < _LEAST_PRODUCTS:
        return None
    fits = weight[3] <= depthwise.WIDEST and strides[1] <= _LONGEST_STEP
    fits = fits and (sizes if transposed else out_sizes)[1] <= filter_gradient.WIDEST_IMAGE
    if groups > 1 and not (fits and (groups, 1) == weight[:2]):
        return None
    more = [-before if transposed else before for before, _ in extra or [(0, 0)] * 2]
    paddings = even[0] + more[0], even[1] + more[1]
    layer = convolution_training.Layer(strides, dilations, paddings, out_sizes, groups > 1, transposed)
    return Convolution(layer, outputs, plain)
