"""The dense, lookup and recurrent layer classes of 1.x. `act` names an activation to apply."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from paddle._core.checks import FLOATS, INDICES, INT64, NUMBERS, REAL, WIDE_FLOATS, expects, one_of, require
from paddle._core.initializer import Constant, Initializer
from paddle.fluid.dygraph.scoped import await_input, scoped
from paddle.fluid.layers.random_ops import dropped
from paddle.nn.layer.layers import Layer
from paddle.static.nn.common import look_up, slope_shape
from paddle.static.nn.loss import noise_contrast
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import mode as _mode
from paddlewheel.dispatch.op_types import activated
from paddlewheel.dispatch.replay import choose_mode
from paddlewheel.ops.linalg import matmul
from paddlewheel.ops.loss import pointwise
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.nn import activation as activation_ops, embedding, features
from paddlewheel.ops.sequence import recurrent
from paddlewheel.values.tensor import Tensor


class FluidLayer(Layer):
    """Made inside a `program_guard`, it makes its parameters in that program, as any `fluid` function would."""

    _scope: str | None = None  # The start of its name, if it was called as in 1.6.

    def __init__(self, dtype: DTypeLike = "float32", act: str | None = None, name_scope: str | None = None) -> None:
        choose_mode()
        if not (self._scope and "_full_name" in vars(self)):  # Else it has waited for its first input.
            super().__init__(self._scope or name_scope, dtype)
        self._dtype, self._act = dtype, act

    def _weight(self, attr: Any, shape: Sequence[int], start: Initializer | None = None) -> Any:
        return self.create_parameter(shape, attr, self._dtype, default_initializer=start)

    def _bias(self, attr: Any, shape: Sequence[int]) -> Any:
        return self.create_parameter(shape, attr, self._dtype, is_bias=True)


class Linear(FluidLayer):
    """A fully connected layer over the last axis."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype, act)
        self.weight = self._weight(param_attr, [input_dim, output_dim])
        self.bias = self._bias(bias_attr, [output_dim])

    @expects(input=FLOATS)
    def forward(self, input: Tensor) -> Tensor:
        return activated(matmul.linear(input, self.weight, self.bias), self._act)


class FC(FluidLayer):
    """The fully connected layer of 1.6 and before, which makes its parameters when it first sees an input."""

    def __init__(
        self,
        name_scope: str,
        size: int,
        num_flatten_dims: int = 1,
        param_attr: Any = None,
        bias_attr: Any = None,
        act: str | None = None,
        is_test: bool = False,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype, act, f"{name_scope}/FC")
        self._size, self._kept, self._attrs = size, num_flatten_dims, (param_attr, bias_attr)
        await_input(self)

    _w = property(operator.attrgetter("weight"))  # Its name in 1.6.

    def _build_from(self, input: Tensor) -> None:
        self.weight = self._weight(self._attrs[0], [math.prod(input.shape[self._kept :]), self._size])
        self.bias = self._bias(self._attrs[1], [self._size])

    def forward(self, input: Tensor) -> Tensor:
        out = matmul.mul(input, self.weight, x_num_col_dims=self._kept)
        return activated(out if self.bias is None else arithmetic.add(out, self.bias), self._act)


@scoped("size is_sparse is_distributed padding_idx param_attr dtype")
class Embedding(FluidLayer):
    """A table whose rows are looked up by id. The table is whole in each process, distributed or not.

    With a name scope, the rows replace the last axis of the ids, whose size is 1.
    """

    def __init__(
        self,
        size: Sequence[int],
        is_sparse: bool = False,
        is_distributed: bool = False,
        padding_idx: int | None = None,
        param_attr: Any = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype)
        self._size, self._is_sparse, self._padding_idx = size, is_sparse, padding_idx
        self._is_distributed, self._param_attr = is_distributed, param_attr
        self.weight = self._weight(param_attr, size)

    _w = property(operator.attrgetter("weight"))  # Its name in 1.6.

    @expects(input=INDICES)
    def forward(self, input: Tensor) -> Tensor:
        op = embedding.lookup_table if self._scope else embedding.embedding
        return look_up(op, input, self.weight, self._padding_idx, self._is_sparse)


class Dropout(FluidLayer):
    """Zero elements at random while training. By default evaluation scales down. Only programs heed `is_test`."""

    def __init__(
        self,
        p: float = 0.5,
        seed: int | None = None,
        dropout_implementation: str = "downgrade_in_infer",
        is_test: bool = False,
    ) -> None:
        super().__init__()
        require(REAL, p, "p", "Dropout")
        one_of(dropout_implementation, ("downgrade_in_infer", "upscale_in_train"), "dropout_implementation")
        if not 0 <= p <= 1:
            raise InvalidArgument(f"`p` must be from 0 to 1, but it is {p}.")
        self._dropout_prob, self._seed, self._is_test = p, seed, is_test
        self._dropout_implementation = dropout_implementation

    def forward(self, input: Tensor) -> Tensor:
        is_test = not self.training or (self._is_test and _mode.is_static() and not _mode.is_capturing())
        return dropped(input, self._dropout_prob, is_test, self._seed, self._dropout_implementation)


@scoped("mode param_attr", lambda _, input: {"channel": input.shape[1], "input_shape": input.shape})
class PRelu(FluidLayer):
    """A leaky rectifier that learns one slope for "all", or one for each "channel" or "element"."""

    def __init__(
        self,
        mode: str,
        channel: int | None = None,
        input_shape: Sequence[int] | None = None,
        param_attr: Any = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype, name_scope="prelu")
        if (mode == "channel" and channel is None) or (mode == "element" and input_shape is None):
            raise InvalidArgument(f"The mode {mode!r} needs `{'channel' if mode == 'channel' else 'input_shape'}`.")
        self._mode = mode
        shape = [1, channel or 1] if mode == "channel" else input_shape or []
        self.weight = self._weight(param_attr, slope_shape(mode, shape), Constant(1.0))

    @expects(input=FLOATS)
    def forward(self, input: Tensor) -> Tensor:
        return activation_ops.prelu(input, self.weight, mode=self._mode)


@scoped(
    "size name act param_attr bias_attr",
    lambda given, x, y: {"input1_dim": x.shape[1], "input2_dim": y.shape[1], "output_dim": given["size"]},
)
class BilinearTensorProduct(FluidLayer):
    """Column `k` of the result is `x · W[k] · y` for each row, plus a bias."""

    def __init__(
        self,
        input1_dim: int,
        input2_dim: int,
        output_dim: int,
        name: str | None = None,
        act: str | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype, act)
        self.weight = self._weight(param_attr, [output_dim, input1_dim, input2_dim])
        self.bias = self._bias(bias_attr, [1, output_dim])

    @expects(x=WIDE_FLOATS, y=WIDE_FLOATS)
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return activated(pointwise.bilinear(x, y, self.weight, self.bias), self._act)


@scoped("size param_attr bias_attr activation gate_activation origin_mode dtype")
class GRUUnit(FluidLayer):
    """One step of a GRU whose input is already projected to `size`, three times the hidden size."""

    def __init__(
        self,
        size: int,
        param_attr: Any = None,
        bias_attr: Any = None,
        activation: str = "tanh",
        gate_activation: str = "sigmoid",
        origin_mode: bool = False,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype)
        first, second = map(recurrent.activation_number, (activation, gate_activation))
        self._attrs = {"activation": first, "gate_activation": second, "origin_mode": origin_mode}
        self.weight = self._weight(param_attr, [size // 3, size // 3 * 3])
        self.bias = self._bias(bias_attr, [1, size // 3 * 3])

    @expects(input=WIDE_FLOATS, hidden=WIDE_FLOATS)
    def forward(self, input: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The new state, the old one after the reset gate, and the gates."""
        return recurrent.gru_unit(input, hidden, self.weight, self.bias, **self._attrs)[::-1]


@scoped(
    "num_total_classes sample_weight param_attr bias_attr num_neg_samples sampler custom_dist seed is_sparse",
    lambda _, input, *others: {"dim": input.shape[1]},
)
class NCE(FluidLayer):
    """The cost of telling each label from classes drawn at random. It has a bias only if `bias_attr` is given."""

    def __init__(
        self,
        num_total_classes: int,
        dim: int,
        sample_weight: Tensor | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        num_neg_samples: int | None = None,
        sampler: str = "uniform",
        custom_dist: Sequence[float] | None = None,
        seed: int = 0,
        is_sparse: bool = False,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype)
        self._sampling = num_neg_samples, sampler, custom_dist, seed
        vars(self)["_sample_weight"] = sample_weight
        self.weight = self._weight(param_attr, [num_total_classes, dim])
        self.bias = self._bias(bias_attr or False, [num_total_classes, 1])

    @expects(input=WIDE_FLOATS, label=INT64, sample_weight=WIDE_FLOATS)
    def forward(self, input: Tensor, label: Tensor, sample_weight: Tensor | None = None) -> Tensor:
        weights = self._sample_weight if sample_weight is None else sample_weight
        return noise_contrast((input, label, self.weight, self.bias, weights), *self._sampling)


@scoped(
    "output_size num_filters max_depth act param_attr bias_attr name",
    lambda _, nodes, edges: {"feature_size": nodes.shape[2]},
)
class TreeConv(FluidLayer):
    """A convolution over the nodes of trees. It has a bias only if `bias_attr` is given."""

    def __init__(
        self,
        feature_size: int,
        output_size: int,
        num_filters: int = 1,
        max_depth: int = 2,
        act: str | None = "tanh",
        param_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype, act)
        self._max_depth = max_depth
        self.bias = self._bias(bias_attr or False, [num_filters])
        self.weight = self._weight(param_attr, [feature_size, 3, output_size, num_filters])

    @expects(nodes_vector=FLOATS, edge_set=NUMBERS)
    def forward(self, nodes_vector: Tensor, edge_set: Tensor) -> Tensor:
        out = features.tree_conv(nodes_vector, edge_set, self.weight, max_depth=self._max_depth)
        return activated(out if self.bias is None else arithmetic.add(out, self.bias), self._act)
