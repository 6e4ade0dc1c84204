"""Products of matrices and vectors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from paddlewheel.backend import blas
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.dispatch import op
from paddlewheel.ir import Builder, Edge, Graph, Operation, Variable, binding
from paddlewheel.ops import splitting
from paddlewheel.ops.math.arithmetic import add
from paddlewheel.ops.rules import agreed, broadcast_shapes, promoted, sum_to
from paddlewheel.schema import HALF, Exact, Legacy, Pir, Spec, composite


def _product_spec(x: Spec, y: Spec, *, transpose_x: bool = False, transpose_y: bool = False) -> Spec:
    if not x.ndim or not y.ndim:
        raise InvalidArgument("Both factors of a matrix product need at least one axis.")
    left, right = x.shape[-2:][:: -1 if transpose_x else 1], y.shape[-2:][:: -1 if transpose_y else 1]
    agreed(left[-1], right[0], "The columns of the first factor and the rows of the second")
    return Spec((*broadcast_shapes(x.shape[:-2], y.shape[:-2]), *left[:-1], *right[1:]), promoted(x, y))


@op(
    legacy=Legacy("matmul_v2", transpose_x="trans_x", transpose_y="trans_y", split=splitting.around_product),
    pir=True,
    infer=_product_spec,
    precision=HALF,
    on_shards=True,
)
def matmul(x: torch.Tensor, y: torch.Tensor, *, transpose_x: bool = False, transpose_y: bool = False) -> torch.Tensor:
    if x.dtype is not y.dtype:
        common = torch.promote_types(x.dtype, y.dtype)
        x, y = x.to(common), y.to(common)
    return blas.product(x.mT if transpose_x and x.ndim > 1 else x, y.mT if transpose_y and y.ndim > 1 else y)


@matmul.gradient
def _matmul_gradient(
    x: torch.Tensor,
    y: torch.Tensor,
    out_grad: torch.Tensor,
    *,
    transpose_x: bool,
    transpose_y: bool,
    wanted: tuple[bool, bool],
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    transpose_x, transpose_y = transpose_x and x.ndim > 1, transpose_y and y.ndim > 1
    left = x.mT if transpose_x else x if x.ndim > 1 else x[None]
    right = y.mT if transpose_y else y if y.ndim > 1 else y[:, None]
    if y.ndim == 1:
        out_grad = out_grad.unsqueeze(-1)
    if x.ndim == 1:
        out_grad = out_grad.unsqueeze(-2)
    x_grad = y_grad = None
    if wanted[0]:
        x_grad = sum_to(blas.product(right, out_grad.mT) if transpose_x else blas.product(out_grad, right.mT), x.shape)
    if wanted[1]:
        if right.ndim == 2 and left.ndim > 2:  # One large product, in place of a sum of many.
            left, out_grad = left.flatten(0, -2), out_grad.flatten(0, -2)
        y_grad = blas.product(out_grad.mT, left) if transpose_y else blas.product(left.mT, out_grad)
        y_grad = sum_to(y_grad.squeeze(-1) if y.ndim == 1 else y_grad, y.shape)
    return x_grad, y_grad


def _as_scaled_matmul(b: Builder, operation: Operation) -> None:
    (_, factors, attrs), out = binding.resolved(operation), b.held(operation, "Out")
    turned = {"trans_x": attrs["transpose_x"], "trans_y": attrs["transpose_y"]}
    if attrs["head_number"] != 1 or any(factors[name].ndim == 1 and turned[f"trans_{name}"] for name in factors):
        raise Unimplemented(f"{operation.describe()} has heads or transposes a vector, which PIR's matmul cannot")
    product = b.call("matmul_v2", *factors.values(), **turned)
    if product.ndim != out.ndim:
        product = b.call("reshape2", product, shape=[1])
    b.call("scale", product, scale=attrs["alpha"], out=out)


@op(
    legacy=Legacy("matmul", transpose_x="transpose_X", transpose_y="transpose_Y", split=splitting.around_product),
    pir=_as_scaled_matmul,
    precision=HALF,
)
def legacy_matmul(
    x: torch.Tensor,
    y: torch.Tensor,
    *,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = 1.0,
    head_number: int = 1,
) -> torch.Tensor:
    """The product of 1.x: it has a factor, a vector can be transposed, and two vectors give the shape [1]."""
    if head_number != 1:
        raise Unimplemented(f"A matmul that splits its factors into {head_number} heads is not supported.")
    left, right = x[None] if x.ndim == 1 else x, y[:, None] if y.ndim == 1 else y
    out = matmul.kernel(left, right, transpose_x=transpose_x, transpose_y=transpose_y)
    return (out if alpha == 1 else out * alpha).reshape(_without_added_axes(out.shape, x.ndim, y.ndim))


@legacy_matmul.gradient
def _(
    x: torch.Tensor,
    y: torch.Tensor,
    out_grad: torch.Tensor,
    *,
    transpose_x: bool,
    transpose_y: bool,
    alpha: float,
    wanted: tuple[bool, bool],
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    left, right = x[None] if x.ndim == 1 else x, y[:, None] if y.ndim == 1 else y
    if min(x.ndim, y.ndim) == 1:
        sizes = left.shape[-1 if transpose_x else -2], right.shape[-2 if transpose_y else -1]
        out_grad = out_grad.reshape(*x.shape[:-2], *y.shape[:-2], *sizes)
    out_grad = out_grad if alpha == 1 else out_grad * alpha
    first, second = _matmul_gradient(
        left, right, out_grad, transpose_x=transpose_x, transpose_y=transpose_y, wanted=wanted
    )
    return None if first is None else first.reshape(x.shape), None if second is None else second.reshape(y.shape)


def _without_added_axes(shape: Sequence[int], x_rank: int, y_rank: int) -> tuple[int, ...]:
    *batch, rows, columns = shape
    kept = [size for size, rank in ((rows, x_rank), (columns, y_rank)) if rank > 1 or size != 1]
    return (*batch, *kept) or (1,)


@legacy_matmul.infer
def _(x: Spec, y: Spec, *, transpose_x: bool, transpose_y: bool) -> Spec:
    left, right = x.shaped((1, *x.shape)) if x.ndim == 1 else x, y.shaped((*y.shape, 1)) if y.ndim == 1 else y
    out = _product_spec(left, right, transpose_x=transpose_x, transpose_y=transpose_y)
    return out.shaped(_without_added_axes(out.shape, x.ndim, y.ndim))


@matmul.onnx(exact=True)
@legacy_matmul.onnx(exact=Exact(unless="head_number"))
def _(
    g: Graph, x: Edge, y: Edge, *, operation: Operation, transpose_x: bool, transpose_y: bool, alpha: float = 1
) -> Any:
    if operation.type == "matmul" and ((transpose_x and x.ndim == 1) or (transpose_y and y.ndim == 1)):
        raise Unimplemented("It transposes a vector.")
    if x.dtype.is_integer and alpha != int(alpha):
        raise Unimplemented(f"It scales integers by {alpha}.")
    factors = [
        g.Transpose(each, perm=[*range(each.ndim - 2), each.ndim - 1, each.ndim - 2])
        if turn and each.ndim > 1
        else each
        for each, turn in ((x, transpose_x), (y, transpose_y))
    ]
    out = g.MatMul(*factors)
    return g.as_declared(out if alpha == 1 else g.Mul(out, g.number(alpha, x)), operation)


def _as_matrix(x: torch.Tensor, row_axes: int) -> torch.Tensor:
    if x.ndim == 2 and row_axes == 1:
        return x
    return x.reshape(math.prod(x.shape[:row_axes]), math.prod(x.shape[row_axes:]))


def _flattened_product(x: Spec, y: Spec, row_axes: int, inner_axes: int) -> Spec:
    if x.ndim <= row_axes or y.ndim <= inner_axes:
        raise InvalidArgument(f"The factors need more than {row_axes} and {inner_axes} axes, to have any columns.")
    columns, rows = x.shaped(x.shape[row_axes:]).numel, y.shaped(y.shape[:inner_axes]).numel
    agreed(columns, rows, "The columns of the first factor and the rows of the second")
    return x.shaped((*x.shape[:row_axes], *y.shape[inner_axes:]))


def _as_matmul(b: Builder, operation: Operation) -> None:
    x, y = b.held(operation, "X"), b.held(operation, "Y")
    leading = operation.attributes.get("x_num_col_dims", 1)
    if y.ndim != 2 or not 0 < leading < x.ndim:
        b.keep(operation)
        return
    if leading < x.ndim - 1:
        x = b.call("flatten_contiguous_range", x, start_axis=leading, stop_axis=x.ndim - 1)
    b.call("matmul_v2", x, y, out=b.held(operation, "Out"))


@op(
    legacy="mul",
    pir=[_as_matmul, Pir("matmul_with_flatten")],
    infer=lambda x, y, *, x_num_col_dims, y_num_col_dims: _flattened_product(x, y, x_num_col_dims, y_num_col_dims),
    precision=HALF,
)
def mul(x: torch.Tensor, y: torch.Tensor, *, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> torch.Tensor:
    """Flatten each factor to a matrix whose rows are its first few axes, and multiply."""
    out = blas.product(_as_matrix(x, x_num_col_dims), _as_matrix(y, y_num_col_dims))
    return out.view(*x.shape[:x_num_col_dims], *y.shape[y_num_col_dims:])


@mul.onnx(exact=Exact(unless="y_num_col_dims"))
def _(g: Graph, x: Edge, y: Edge, *, x_num_col_dims: int, y_num_col_dims: int) -> Any:
    out = g.MatMul(g.Flatten(x, axis=x_num_col_dims), g.Flatten(y, axis=y_num_col_dims))
    return g.Reshape(out, g.Concat(g.Shape(x, end=x_num_col_dims), g.Shape(y, start=y_num_col_dims), axis=0))


# Paddle's inference passes can add this many spare rows and columns to a weight, and then set `padding_weights`.
PADDING = 4


def without_padding(weight: torch.Tensor) -> torch.Tensor:
    return weight[:-PADDING, :-PADDING]


@op(
    legacy=Legacy("fc", x="Input", weight="W", row_axes="in_num_col_dims", activation="activation_type"),
    pir=Pir(row_axes="in_num_col_dims", activation="activation_type"),
    infer=lambda x, weight, bias, *, row_axes, padding_weights: _flattened_product(
        x, weight.shaped([size - PADDING * padding_weights for size in weight.shape]), row_axes, 1
    ),
    precision=HALF,
)
def fc(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None,
    *,
    row_axes: int = 1,
    activation: str = "",
    padding_weights: bool = False,
) -> torch.Tensor:
    """A dense layer whose rows are the first `row_axes` axes of `x`; -1 means all but the last."""
    if padding_weights:
        weight = without_padding(weight)
    if activation not in ("", "relu"):
        raise Unimplemented(f"The activation of an fc operation must be relu, but it is {activation!r}.")
    rows = _as_matrix(x, row_axes % x.ndim)
    out = blas.product(rows, weight, bias)
    if activation:
        out.relu_()
    return out if rows is x else out.view(*x.shape[:row_axes], weight.shape[1])


@fc.gradient_when(lambda attrs: not attrs["activation"] and not attrs["padding_weights"])
def _(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias_shape: torch.Size | None,
    out_grad: torch.Tensor,
    *,
    row_axes: int,
    wanted: tuple[bool, bool, bool],
) -> tuple[torch.Tensor | None, torch.Tensor | None, torch.Tensor | None]:
    rows = _as_matrix(x, row_axes % x.ndim)
    grad = out_grad if rows is x else out_grad.reshape(rows.shape[0], weight.shape[1])
    x_grad = blas.product(grad, weight.t()) if wanted[0] else None
    if x_grad is not None and rows is not x:
        x_grad = x_grad.view(x.shape)
    bias_grad = grad.sum(0, keepdim=len(bias_shape) == 2) if wanted[2] and bias_shape is not None else None
    return x_grad, blas.product(rows.t(), grad) if wanted[1] else None, bias_grad


@op(listed_as="matmul_v2", on_shards=True)
def linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """`x @ weight + bias` in one kernel. Paddle's weight is [in, out], the transpose of PyTorch's."""
    if (out := blas.by_our_kernel(x, weight, bias)) is not None:
        return out
    if bias is None:
        return blas.by_blas(torch.matmul, x, weight)
    if weight.ndim != 2 or bias.ndim > 1 or x.dtype is not bias.dtype:
        return torch.matmul(x, weight) + bias
    if x.ndim == 2:
        return blas.by_blas(torch.addmm, bias, x, weight)
    return torch.nn.functional.linear(x, weight.t(), bias)


@linear.decompose
def _(x: object, weight: object, bias: object) -> object:
    return matmul(x, weight) if bias is None else add(matmul(x, weight), bias)


@op(legacy="bmm", pir=True, onnx="MatMul")
def bmm(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.bmm(x, y)


@bmm.infer
def _(x: Spec, y: Spec) -> Spec:
    if x.ndim != 3 or y.ndim != 3:
        raise InvalidArgument(f"Both operands must have 3 axes, but they have {x.ndim} and {y.ndim}.")
    agreed(x.shape[2], y.shape[1], "The columns of `x` and the rows of `y`")
    return x.shaped((agreed(x.shape[0], y.shape[0], "The batch sizes"), x.shape[1], y.shape[2]))


@bmm.gradient
def _(
    x: torch.Tensor, y: torch.Tensor, out_grad: torch.Tensor, *, wanted: tuple[bool, bool]
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    return torch.bmm(out_grad, y.mT) if wanted[0] else None, torch.bmm(x.mT, out_grad) if wanted[1] else None


@op(legacy="mv", pir=True)
def mv(x: torch.Tensor, vec: torch.Tensor) -> torch.Tensor:
    return torch.mv(x, vec)


@op(legacy=Legacy("dot", split=splitting.after_dot), pir=True)
def dot(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """One product for each row. Complex numbers are not conjugated."""
    if x.shape != y.shape or x.ndim not in (1, 2):
        raise InvalidArgument(
            f"Expected vectors or matrices of one shape, but got {list(x.shape)} and {list(y.shape)}."
        )
    return (x * y).sum(-1, dtype=torch.result_type(x, y))


@dot.infer
def _(x: Spec, y: Spec) -> Spec:
    if x.ndim != y.ndim or x.ndim not in (1, 2):
        raise InvalidArgument(
            f"Expected vectors or matrices of one shape, but got {list(x.shape)} and {list(y.shape)}."
        )
    return x.shaped([agreed(*sizes, "The sizes of `x` and `y`") for sizes in zip(x.shape, y.shape, strict=True)][:-1])


@op(legacy=Legacy("addmm", alpha="Alpha", beta="Beta"), pir=True)
def addmm(
    input: torch.Tensor, x: torch.Tensor, y: torch.Tensor, *, beta: float = 1.0, alpha: float = 1.0
) -> torch.Tensor:
    return torch.addmm(input, x, y, beta=beta, alpha=alpha)


@addmm.infer
def _(input: Spec, x: Spec, y: Spec) -> Spec:
    if x.ndim != 2 or y.ndim != 2 or input.ndim > 2:
        raise InvalidArgument(f"Expected matrices, but the operands have {input.ndim}, {x.ndim} and {y.ndim} axes.")
    agreed(x.shape[1], y.shape[0], "The columns of `x` and the rows of `y`")
    return x.shaped(broadcast_shapes(input.shape, (x.shape[0], y.shape[1])))


@composite("linear_v2")
def _(b: Builder, x: Variable, weight: Variable, bias: Variable, *, transpose_weight: bool = False) -> Variable:
    return b.call("elementwise_add", b.call("matmul_v2", x, weight, trans_y=transpose_weight), bias)


@composite("baddbmm")
def _(b: Builder, base: Variable, x: Variable, y: Variable, *, beta: float, alpha: float) -> Variable:
    product = b.call("scale", b.call("matmul_v2", x, y), scale=alpha)
    return b.call("elementwise_add", b.call("scale", base, scale=beta), product)
