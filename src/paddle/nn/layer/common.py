"""Linear maps, embeddings, dropout, resizing and reshaping as layers."""

from __future__ import annotations

from typing import Any

import paddle
from paddle._core import dialect
from paddle._core.public import export_definitions, public
from paddle._core.signatures import formerly
from paddle.nn._arguments import x_or_input
from paddle.nn.functional import common, dropping, input as lookup
from paddle.nn.initializer import Assign
from paddle.nn.layer.configured import Configured, same_as
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.padding import Pad1D, Pad2D, Pad3D, ZeroPad2D  # noqa: F401
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import beside, mode
from paddlewheel.ir import Variable
from paddlewheel.ops.linalg import matmul
from paddlewheel.values.tensor import Tensor


class Identity(Layer):
    """Gives back its input. It takes any arguments, so that it can stand in for another layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Linear(Layer):
    """`input @ weight + bias`. The weight is [in_features, out_features]."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._dtype = dtypes.default().label
        self._weight_attr, self._bias_attr, self.name = weight_attr, bias_attr, name
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return matmul.linear(input, self.weight, self.bias, name=self.name)

    def extra_repr(self) -> str:
        rows, columns = self.weight.shape
        return f"in_features={rows}, out_features={columns}, dtype={self._dtype}" + f", name={self.name}" * bool(
            self.name
        )


class Bilinear(Layer):
    """`functional.bilinear` as a layer."""

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._in1_features, self._in2_features, self._out_features = in1_features, in2_features, out_features
        self._name = name
        self.weight = self.create_parameter([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return common.bilinear(x1, x2, self.weight, self.bias, self._name)

    def extra_repr(self) -> str:
        outputs, first, second = self.weight.shape
        return f"in1_features={first}, in2_features={second}, out_features={outputs}, dtype={self.weight.dtype.label}"


class Embedding(Layer):
    """A table of vectors, looked up by id as `functional.embedding` does. `_weight` gives its first values."""

    @formerly(
        "self num_embeddings embedding_dim padding_idx sparse weight_attr name", lambda *args: isinstance(args[4], bool)
    )
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._size = [num_embeddings, embedding_dim]
        if min(self._size) < 1 or (_weight is not None and _weight.shape != self._size):
            raise InvalidArgument(f"The table's sizes must be positive, and those of `_weight`, but are {self._size}.")
        self._num_embeddings, self._embedding_dim, self._padding_idx = num_embeddings, embedding_dim, padding_idx
        self._max_norm, self._norm_type, self._scale_grad_by_freq = max_norm, norm_type, scale_grad_by_freq
        self._sparse, self._weight_attr, self._name = sparse, weight_attr, name
        self._dtype = dtypes.or_default(dtype if _weight is None else _weight.dtype).label
        row = lookup.padding_row(padding_idx, num_embeddings)
        start = None if _weight is None else Assign(_weight)
        self.weight = self.create_parameter(self._size, weight_attr, self._dtype, False, start, device)
        if row >= 0 and _weight is None and not isinstance(self.weight, Variable):
            with mode.eager():
                beside.untracked(self.weight)[row] = 0.0
        if _freeze:
            self.weight.stop_gradient = True

    padding_idx = same_as("_padding_idx")

    @x_or_input
    def forward(self, x: Any = None, *, input: Any = None) -> Tensor:
        return lookup.embedding(
            x if input is None else input,
            self.weight,
            self._padding_idx,
            max_norm=self._max_norm,
            norm_type=self._norm_type,
            sparse=self._sparse,
            scale_grad_by_freq=self._scale_grad_by_freq,
            name=self._name,
        )

    def extra_repr(self) -> str:
        padding = "" if self._padding_idx is None else f", padding_idx={self._padding_idx}"
        scaling = f", scale_grad_by_freq={self._scale_grad_by_freq}" * dialect.current.prints_new_settings
        return f"{self._num_embeddings}, {self._embedding_dim}{padding}, sparse={self._sparse}{scaling}"


class _Public(Configured):
    _attribute_prefix = ""


class _Dropping(_Public):
    def forward(self, input: Tensor) -> Tensor:  # type: ignore[override]
        return self._function(input, training=self.training, **self._settings())  # type: ignore[misc]


class Dropout(_Dropping, function=dropping.dropout):
    """`functional.dropout` as a layer."""

    _shown, _shown_formerly = "p axis mode inplace", "p axis mode"

    @formerly("self p axis mode name", lambda *args: not isinstance(args[2], bool))
    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: Any = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__(p=p, axis=axis, mode=mode, inplace=inplace, name=name)


class Dropout2D(_Dropping, function=dropping.dropout2d):
    """`functional.dropout2d` as a layer."""

    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(p=p, data_format=data_format, name=name)


class Dropout3D(_Dropping, function=dropping.dropout3d):
    """`functional.dropout3d` as a layer."""

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(p=p, data_format=data_format, name=name)


class AlphaDropout(_Dropping, function=dropping.alpha_dropout):
    """`functional.alpha_dropout` as a layer."""

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__(p=p, name=name)


class FeatureAlphaDropout(_Dropping, function=dropping.feature_alpha_dropout):
    """`functional.feature_alpha_dropout` as a layer."""

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__(p=p, name=name)


class Upsample(_Public, function=common.interpolate):
    """`functional.interpolate` as a layer."""

    _shown = "mode align_corners align_mode data_format"

    @formerly(
        "self size scale_factor mode align_corners align_mode data_format name",
        lambda *args: isinstance(args[7], str),
        defaults={"data_format": "NCHW"},
    )
    def __init__(
        self,
        size: Any = None,
        scale_factor: Any = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            size=size,
            scale_factor=scale_factor,
            mode=mode,
            align_corners=align_corners,
            align_mode=align_mode,
            data_format=data_format,
            recompute_scale_factor=recompute_scale_factor,
            name=name,
        )

    def extra_repr(self) -> str:
        target = f"size={self.size}" if self.scale_factor is None else f"scale_factor={self.scale_factor}"
        shown = f"{target}, {super().extra_repr()}"
        return shown if dialect.current.prints_new_settings else shown.replace("data_format=None", "data_format=NCHW")


class _Upsampling2D(Upsample):
    _shown = "data_format"
    _method: tuple[str, bool]  # The mode, and whether corners are aligned.

    def __init__(
        self, size: Any = None, scale_factor: Any = None, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        size = [size] * 2 if isinstance(size, int) else size
        super().__init__(size, scale_factor, *self._method, 0, data_format, name=name)


class UpsamplingNearest2D(_Upsampling2D):
    """Resize images by repeating pixels."""

    _method = "nearest", False


class UpsamplingBilinear2D(_Upsampling2D):
    """Resize images bilinearly, with the corners aligned."""

    _method = "bilinear", True


class _Columns(_Public):
    _shown = "kernel_size=kernel_sizes dilation=dilations padding=paddings stride=strides"
    kernel_size, dilation, padding, stride = map(same_as, ("kernel_sizes", "dilations", "paddings", "strides"))


class Unfold(_Columns, function=common.unfold):
    """`functional.unfold` as a layer."""

    def __init__(
        self, kernel_sizes: Any, dilations: Any = 1, paddings: Any = 0, strides: Any = 1, name: str | None = None
    ) -> None:
        super().__init__(kernel_sizes=kernel_sizes, dilations=dilations, paddings=paddings, strides=strides, name=name)


class Fold(_Columns, function=common.fold):
    """`functional.fold` as a layer."""

    output_size = same_as("output_sizes")

    @public(
        aliases={
            "output_size": "output_sizes",
            "kernel_size": "kernel_sizes",
            "dilation": "dilations",
            "padding": "paddings",
            "stride": "strides",
        }
    )
    def __init__(
        self,
        output_sizes: Any,
        kernel_sizes: Any,
        dilations: Any = 1,
        paddings: Any = 0,
        strides: Any = 1,
        name: str | None = None,
    ) -> None:
        super().__init__(
            output_sizes=output_sizes,
            kernel_sizes=kernel_sizes,
            dilations=dilations,
            paddings=paddings,
            strides=strides,
            name=name,
        )


class Flatten(_Public, function=paddle.flatten):
    """Join the axes from `start_axis` to `stop_axis` into one."""

    _shown = ""

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__(start_axis=start_axis, stop_axis=stop_axis)


class Unflatten(_Public, function=paddle.unflatten):
    """Split `axis` into axes of `shape`."""

    def __init__(self, axis: int, shape: Any, name: str | None = None) -> None:
        super().__init__(axis=axis, shape=shape, name=name)


class CosineSimilarity(Configured, function=common.cosine_similarity):
    """`functional.cosine_similarity` as a layer."""

    dim = same_as("_axis")

    @public(aliases={"dim": "axis"})
    def __init__(self, axis: int = 1, eps: float = 1e-08) -> None:
        super().__init__(axis=axis, eps=eps)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:  # type: ignore[override]
        return common.cosine_similarity(x1, x2, **self._settings())


class PairwiseDistance(_Public, function=common.pairwise_distance):
    """`functional.pairwise_distance` as a layer."""

    _shown = "p"
    eps, norm = same_as("epsilon"), same_as("p")

    @public(aliases={"eps": "epsilon"})
    def __init__(self, p: float = 2.0, epsilon: float = 1e-06, keepdim: bool = False, name: str | None = None) -> None:
        super().__init__(p=p, epsilon=epsilon, keepdim=keepdim, name=name)

    @public(aliases={"x1": "x", "x2": "y"})
    def forward(self, x: Tensor, y: Tensor) -> Tensor:  # type: ignore[override]
        return common.pairwise_distance(x, y, **self._settings())


UpsamplingBilinear2d, UpsamplingNearest2d = UpsamplingBilinear2D, UpsamplingNearest2D

export_definitions(globals())
