"""Activations as layers."""

from __future__ import annotations

from typing import Any

from paddle._core.initializer import Constant
from paddle._core.public import export_definitions, public
from paddle._core.signatures import formerly
from paddle.nn._arguments import with_rank
from paddle.nn.functional import activation
from paddle.nn.layer.configured import Configured, same_as
from paddlewheel.values.tensor import Tensor


class _Plain(Configured):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(name=name)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return self._function(x) if self._name is None else self._function(x, name=self._name)  # type: ignore[misc]


class _WithAlpha(Configured):
    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(alpha=alpha, name=name)


class _Shrink(Configured):
    lambd = same_as("_threshold")

    @public(aliases={"lambd": "threshold"})
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(threshold=threshold, name=name)


class _AlongAxis(Configured):
    dim = same_as("_axis")

    @public(aliases={"dim": "axis"})
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(axis=axis, name=name)


class ReLU(_Plain, function=activation.relu):
    """`functional.relu` as a layer."""


class ReLU6(_Plain, function=activation.relu6):
    """`functional.relu6` as a layer."""


class Sigmoid(_Plain, function=activation.sigmoid):
    """`functional.sigmoid` as a layer."""


class LogSigmoid(_Plain, function=activation.log_sigmoid):
    """`functional.log_sigmoid` as a layer."""


class Hardsigmoid(_Plain, function=activation.hardsigmoid):
    """`functional.hardsigmoid` as a layer."""


class Hardswish(_Plain, function=activation.hardswish):
    """`functional.hardswish` as a layer."""


class Tanh(_Plain, function=activation.tanh):
    """`functional.tanh` as a layer."""


class Tanhshrink(_Plain, function=activation.tanhshrink):
    """`functional.tanhshrink` as a layer."""


class Softsign(_Plain, function=activation.softsign):
    """`functional.softsign` as a layer."""


class Swish(_Plain, function=activation.swish):
    """`functional.swish` as a layer."""


class Mish(_Plain, function=activation.mish):
    """`functional.mish` as a layer."""


class CELU(_WithAlpha, function=activation.celu):
    """`functional.celu` as a layer."""


class ELU(_WithAlpha, function=activation.elu):
    """`functional.elu` as a layer."""


class SELU(Configured, function=activation.selu):
    """`functional.selu` as a layer."""

    def __init__(
        self, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772, name: str | None = None
    ) -> None:
        super().__init__(scale=scale, alpha=alpha, name=name)


class GELU(Configured, function=activation.gelu):
    """`functional.gelu` as a layer."""

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__(approximate=approximate, name=name)


class GLU(_AlongAxis, function=activation.glu):
    """`functional.glu` as a layer."""


class Hardshrink(_Shrink, function=activation.hardshrink):
    """`functional.hardshrink` as a layer."""


class Softshrink(_Shrink, function=activation.softshrink):
    """`functional.softshrink` as a layer."""


class Hardtanh(Configured, function=activation.hardtanh):
    """`functional.hardtanh` as a layer."""

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__(min=min, max=max, name=name)


class LeakyReLU(Configured, function=activation.leaky_relu):
    """`functional.leaky_relu` as a layer."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(negative_slope=negative_slope, name=name)


class Softplus(Configured, function=activation.softplus):
    """`functional.softplus` as a layer."""

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__(beta=beta, threshold=threshold, name=name)


class Softmax(_AlongAxis, function=activation.softmax):
    """`functional.softmax` as a layer."""


class LogSoftmax(_AlongAxis, function=activation.log_softmax):
    """`functional.log_softmax` as a layer."""


class Maxout(Configured, function=activation.maxout):
    """`functional.maxout` as a layer."""

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__(groups=groups, axis=axis, name=name)


class ThresholdedReLU(Configured, function=activation.thresholded_relu):
    """`functional.thresholded_relu` as a layer."""

    _shown, _shown_formerly = "threshold value", "threshold"

    @formerly("self threshold name", lambda *args: isinstance(args[2], str | None))
    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__(threshold=threshold, value=value, name=name)


class Silu(Configured, function=activation.silu):
    """`functional.silu` as a layer."""

    _shown_formerly = " "

    @formerly("self name", lambda *args: isinstance(args[1], str))
    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__(inplace=inplace, name=name)


class RReLU(Configured, function=activation.rrelu):
    """`functional.rrelu` as a layer."""

    _shown = "lower upper training dtype"

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__(lower=lower, upper=upper, name=name)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return activation.rrelu(x, training=self.training, **self._settings())


class Softmax2D(_Plain):
    """Softmax over the channels of [N, C, H, W] or [C, H, W]."""

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return activation.softmax(with_rank(x, (3, 4)), -3, name=self._name)


class PReLU(Configured):
    """`functional.prelu`, with one slope or one for each channel, which start at `init`."""

    _shown = "num_parameters data_format init dtype"

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_parameters=num_parameters, data_format=data_format, init=init, name=name)
        self._weight_attr = weight_attr
        self._weight = self.create_parameter([num_parameters], weight_attr, default_initializer=Constant(init))

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return activation.prelu(x, self._weight, self._data_format)


SiLU = Silu

export_definitions(globals())
