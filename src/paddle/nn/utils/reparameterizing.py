"""Weights that a hook computes from other parameters before each call."""

from __future__ import annotations

from typing import Any

import paddle
from paddle._core import dialect
from paddle._core.param_attr import ParamAttr
from paddle.nn.functional.norm import normalize
from paddle.nn.initializer import Assign
from paddle.nn.layer import conv
from paddle.nn.layer.common import Linear
from paddle.nn.layer.layers import Layer
from paddle.tensor._operands import cast
from paddlewheel.capture.dependencies import PER_CALL
from paddlewheel.core.errors import InvalidArgument, PreconditionNotMet
from paddlewheel.dispatch import beside
from paddlewheel.values.tensor import Tensor


class _Reparameterization:
    def __init__(self, layer: Layer, name: str) -> None:
        if any(type(hook) is type(self) and hook.name == name for hook in layer._forward_pre_hooks.values()):
            raise PreconditionNotMet(f"The weight {name!r} is normalized in this way already.")
        self.name: str = name
        vars(layer)[PER_CALL] = (*vars(layer).get(PER_CALL, ()), name)

    def compute_weight(self, layer: Layer) -> Tensor:
        raise NotImplementedError

    def __call__(self, layer: Layer, inputs: Any) -> None:
        vars(layer)[self.name] = self.compute_weight(layer)  # Not a buffer, which programs would keep as state.


def _starting_at(layer: Layer, value: Tensor) -> Tensor:
    return layer.create_parameter(value.shape, ParamAttr(initializer=Assign(value)), value.dtype)


class WeightNorm(_Reparameterization):
    dim: int | None

    def length(self, direction: Tensor) -> Tensor:
        axes = [axis for axis in range(direction.ndim) if axis != self.dim]
        return ((direction.square().sum(axes, keepdim=True) if axes else direction.square()) + 1e-12).sqrt()

    def compute_weight(self, layer: Layer) -> Tensor:
        direction = getattr(layer, f"{self.name}_v")
        length = self.length(direction)
        return direction * (getattr(layer, f"{self.name}_g").reshape(length.shape) / length)


def weight_norm(layer: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Replace a weight by a direction `<name>_v` and lengths `<name>_g` along `dim`. None or -1 gives one length."""
    hook, weight = WeightNorm(layer, name), layer.get_parameter(name)
    if dim is not None and not -weight.ndim <= dim < weight.ndim:
        raise InvalidArgument(f"`dim` must be an axis of a weight of shape {weight.shape}, but it is {dim}.")
    hook.dim = None if dim in (None, -1) else dim % weight.ndim  # type: ignore[operator]
    direction = _starting_at(layer, weight)
    lengths = _starting_at(
        layer, hook.length(weight.detach()).reshape([] if hook.dim is None and dialect.current.zero_d else [-1])
    )
    delattr(layer, name)
    layer.add_parameter(f"{name}_v", direction)
    layer.add_parameter(f"{name}_g", lengths)
    hook(layer, ())
    layer.register_forward_pre_hook(hook)
    return layer


def remove_weight_norm(layer: Layer, name: str = "weight") -> Layer:
    """Undo `weight_norm`, keeping the weight's present value."""
    for key, hook in layer._forward_pre_hooks.items():
        if isinstance(hook, WeightNorm) and hook.name == name:
            weight = _starting_at(layer, hook.compute_weight(layer))
            for suffix in ("", "_g", "_v"):
                delattr(layer, name + suffix)
            layer.add_parameter(name, weight)
            del layer._forward_pre_hooks[key]
            return layer
    raise InvalidArgument(f"weight_norm has not been applied to {name!r} of this {type(layer).__name__}.")


class SpectralNorm(_Reparameterization):
    dim: int
    n_power_iterations: int
    eps: float

    def matrix(self, weight: Tensor) -> Tensor:
        return weight.moveaxis(self.dim, 0).reshape([0, -1])

    def compute_weight(self, layer: Layer) -> Tensor:
        weight, kept_u, kept_v = (getattr(layer, self.name + suffix) for suffix in ("_orig", "_u", "_v"))
        matrix, u, v = self.matrix(weight), kept_u.clone(), kept_v.clone()
        if layer.training:
            fixed = matrix.detach()
            for _ in range(self.n_power_iterations):
                v = normalize(u @ fixed, axis=0, epsilon=self.eps)
                u = normalize(fixed @ v, axis=0, epsilon=self.eps)
            for value, kept in ((u, kept_u), (v, kept_v)):
                beside.put(kept, cast(value, kept.dtype))
        return weight / (u * (matrix @ v)).sum()


def spectral_norm(
    layer: Layer, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Layer:
    """Divide a weight by its largest singular value, whose estimate each call in training refines.

    `dim` is the axis of the outputs. The parameter becomes `<name>_orig`.
    """
    if n_power_iterations < 1:
        raise InvalidArgument(f"`n_power_iterations` must be positive, but it is {n_power_iterations}.")
    hook, weight = SpectralNorm(layer, name), layer.get_parameter(name)
    hook.dim = int(isinstance(layer, Linear | conv._Transposed)) if dim is None else dim
    hook.n_power_iterations, hook.eps = n_power_iterations, eps
    delattr(layer, name)
    layer.add_parameter(f"{name}_orig", weight)
    for suffix, size in zip(("_u", "_v"), hook.matrix(weight).shape, strict=True):
        layer.register_buffer(name + suffix, normalize(paddle.randn([size], weight.dtype), axis=0, epsilon=eps))
    vars(layer)[name] = weight * 1.0
    layer.register_forward_pre_hook(hook)
    return layer
