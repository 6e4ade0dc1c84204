"""ONNX rules of ranges, diagonals and random tensors. A runtime draws its own numbers, so a seed is refused."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType
from paddlewheel.ir import Edge, Graph, Wire
from paddlewheel.ops.creation import constants, random, ranges
from paddlewheel.schema import without_onnx

constants.empty.onnx(lambda g, *, shape, dtype: g.full(g.vector(shape), 0, dtype), dynamic="shape")
constants.fill.onnx(lambda g, x, *, value: g.full(g.Shape(x), value, x.dtype), dynamic="value")
constants.fill_with_values.onnx(lambda g, *, value, shape, dtype: g.constant(np.reshape(value, shape), dtype))


def _evenly(g: Graph, start: Edge, stop: Edge, num: Edge) -> Wire:
    """Each half is counted from its own end, so that both ends are exact."""
    first, last, count = (g.scalar(each, dtypes.float64) for each in (start, stop, num))
    at, step = g.arange(num, dtypes.float64), (last - first) / (count - 1).at_least(1)
    return g.Where(at < g.Floor(count / 2).at_least(1), first + at * step, last - (count - 1 - at) * step)


ranges.linspace.onnx(lambda g, start, stop, num, *, dtype: _evenly(g, start, stop, num).to(dtype or start.dtype))
ranges.logspace.onnx(
    lambda g, start, stop, num, base, *, dtype: (g.scalar(base, dtypes.float64) ** _evenly(g, start, stop, num)).to(
        dtype or start.dtype
    )
)


def offsets(g: Graph, rows: Any, columns: Any) -> Wire:
    """The diagonal on which each element of a matrix lies."""
    return g.arange(columns) - g.arange(rows)[:, None]


@ranges.eye.onnx(dynamic="num_rows num_columns")
def _(g: Graph, *, num_rows: Any, num_columns: Any, dtype: DType) -> Any:
    return offsets(g, num_rows, num_rows if num_columns == -1 else num_columns).equals(0).to(dtype)


def diagonal(g: Graph, x: Edge, *, offset: int, axis1: int, axis2: int) -> Wire:
    axes = [axis1 % x.ndim, axis2 % x.ndim]
    matrices = x.permute(*(axis for axis in range(x.ndim) if axis not in axes), *axes)
    at = g.arange((x.size(axis1) + min(offset, 0)).at_most(x.size(axis2) - max(offset, 0)))
    places = (at - min(offset, 0)) * x.size(axis2) + at + max(offset, 0)
    return matrices.reshape(*[0] * (x.ndim - 2), -1).take(places, -1)


def _on_diagonal(g: Graph, x: Wire, rank: int, offset: int, filler: float) -> Wire:
    columns = g.Pad(x, [*[0] * (rank - 1), max(offset, 0), *[0] * (rank - 1), max(-offset, 0)])
    return g.Where(offsets(g, columns.size(-1), columns.size(-1)).equals(offset), columns[..., None, :], filler)


@ranges.diag.onnx
def _(g: Graph, x: Edge, *, offset: int, padding_value: float) -> Any:
    if x.ndim == 2:
        return diagonal(g, x, offset=offset, axis1=0, axis2=1)
    return _on_diagonal(g, x.reshape(-1), 1, offset, padding_value)


@ranges.diag_embed.onnx
def _(g: Graph, x: Edge, *, offset: int, dim1: int, dim2: int) -> Any:
    axes = [dim1 % (x.ndim + 1), dim2 % (x.ndim + 1)]
    order = [*(axis for axis in range(x.ndim + 1) if axis not in axes), *axes]
    return _on_diagonal(g, x, x.ndim, offset, 0).permute(*map(order.index, range(x.ndim + 1)))


ranges.tril_indices.onnx(lambda g, *, row, col, offset, dtype: g.NonZero(offsets(g, row, col) <= offset).to(dtype))
ranges.triu_indices.onnx(lambda g, *, row, col, offset, dtype: g.NonZero(offsets(g, row, col) >= offset).to(dtype))


def _template(g: Graph, shape: Any, dtype: DType) -> Wire:
    return g.full(g.vector(shape), 0, dtypes.float64 if dtype is dtypes.float64 else dtypes.float32)


def _uniform(g: Graph, *, shape: Any, min: Any, max: Any, dtype: DType) -> Wire:
    unit = g.RandomUniformLike(_template(g, shape, dtype))
    low, high = g.number(min, unit), g.number(max, unit)
    return (low + unit * (high - low)).to(dtype)


def _gaussian(g: Graph, *, shape: Any, mean: float, std: float, dtype: DType) -> Wire:
    return g.RandomNormalLike(_template(g, shape, dtype), mean=float(mean), scale=float(std)).to(dtype)


def uniform_like(g: Graph, x: Wire, *, min: float, max: float) -> Wire:
    return _uniform(g, shape=g.Shape(x), min=min, max=max, dtype=x.dtype)


random.uniform.onnx(_uniform, dynamic="shape min max")
random.gaussian.onnx(_gaussian, dynamic="shape")
random.uniform_like.onnx(uniform_like)
random.gaussian_like.onnx(lambda g, x, *, mean, std: _gaussian(g, shape=g.Shape(x), mean=mean, std=std, dtype=x.dtype))
random.bernoulli.onnx(lambda g, x: (uniform_like(g, x, min=0, max=1) < x).to(x.dtype))
random.exponential.onnx(lambda g, x, *, lam: -g.Log(1 - uniform_like(g, x, min=0, max=1)) / lam)
_fractions = functools.partial(_uniform, min=0, max=1, dtype=dtypes.float64)


def _batch_shape(x: Edge, shape: Any, source: int, target: int) -> list[Any]:
    sizes = list(shape)
    sizes[target] = x.size(source)
    return sizes


random.uniform_batch_size_like.onnx(
    lambda g, x, *, shape, min, max, dtype, input_dim_idx, output_dim_idx: _uniform(
        g, shape=_batch_shape(x, shape, input_dim_idx, output_dim_idx), min=min, max=max, dtype=dtype
    )
)
random.gaussian_batch_size_like.onnx(
    lambda g, x, *, shape, mean, std, dtype, input_dim_idx, output_dim_idx: _gaussian(
        g, shape=_batch_shape(x, shape, input_dim_idx, output_dim_idx), mean=mean, std=std, dtype=dtype
    )
)
random.randint.onnx(
    lambda g, *, low, high, shape, dtype: (g.Floor(_fractions(g, shape=shape) * (high - low)) + low).to(dtype),
    dynamic="shape",
)
random.randperm.onnx(lambda g, *, n, dtype: g.TopK(_fractions(g, shape=[n]), [n], outputs=2)[1].to(dtype))


@random.multinomial.onnx(dynamic="num_samples")
def _(g: Graph, x: Edge, *, num_samples: Any, replacement: bool) -> Any:
    """The classes whose weights are largest once each is divided by exponential noise."""
    weights = x.to(dtypes.float64)
    if replacement:
        weights = g.Expand(weights[..., None, :], [num_samples, 1])
    keys = weights / -g.Log(_fractions(g, shape=g.Shape(weights)).at_least(1e-300))
    return g.ArgMax(keys, axis=-1, keepdims=0) if replacement else g.TopK(keys, [num_samples], outputs=2)[1]


without_onnx(
    "ONNX draws from no such distribution",
    random.poisson, random.binomial, random.standard_gamma, random.dirichlet,
    random.truncated_gaussian_random, random.orthogonal,
)  # fmt: skip
without_onnx("it draws samples for training", random.random_crop, random.sampling_id, random.shuffle_batch)
