"""What our own kernels do in place of each kernel of a training step.

A writer takes a `Fuser` and then what its kernel does, with an `Array` or a `Pending` for each tensor, and whichever
attributes it names. It gives the shapes that the kernel gives, or raises `Unsuited`.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from paddlewheel.compiler import glue
from paddlewheel.compiler.passes import native_forms
from paddlewheel.compiler.stretch import Writer
from paddlewheel.dispatch.eager import KERNEL_FAILURES
from paddlewheel.ir.binding import only_named
from paddlewheel.native import (
    attention,
    attention_gradient,
    batched,
    elementwise,
    functions,
    panels,
    products,
    row_gradients,
    rows,
    sums,
)
from paddlewheel.native.fusing import Fuser, Operand, Pending
from paddlewheel.native.language import Vector, fma, where
from paddlewheel.native.planning import Array, Plan, Unsuited, array_of
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.indexing import search, slicing
from paddlewheel.ops.linalg import matmul
from paddlewheel.ops.math import arithmetic, elementwise as binary, summation
from paddlewheel.ops.nn import activation, dropout
from paddlewheel.ops.shape import joining, layout

Shape = tuple[int, ...]
Kernel = Callable[..., Any]
WRITERS: dict[Any, Writer] = {}  # By kernel.
VIEWS: set[Any] = set()  # The kernels that only give the same memory another shape.


def _writes(*kernels: Any) -> Callable[[Writer], Writer]:
    def register(writer: Writer) -> Writer:
        WRITERS.update(dict.fromkeys(kernels, writer))
        return writer

    return register


@functools.lru_cache(maxsize=4096)
def _layouts(kernel: Kernel, before: tuple[Any, ...], shape: Shape, strides: Shape, attrs: Any) -> Any:
    """The offset, shape and strides of each view that the kernel gives of its last argument. None if it copies."""
    x = torch.empty_strided(shape, strides, dtype=torch.float32, device="cpu")  # Views never touch the memory.
    try:
        found = kernel(*before, x, **dict(attrs))
    except KERNEL_FAILURES:
        raise Unsuited from None
    views = found if isinstance(found, list) else [found]
    if not all(each.numel() for each in views):
        raise Unsuited
    if not all(each is x or each._base is x for each in views):
        return None
    layouts = [(each.storage_offset(), tuple(each.shape), each.stride()) for each in views]
    return layouts if isinstance(found, list) else layouts[0]


def _repeated(writer: Writer) -> Writer:
    """For a writer that needs all its operands in memory and leaves nothing pending: layers alike share its work."""

    def on_plan(plan: Plan, arrays: list[Array | None], shapes: Any, attrs: Any) -> Any:
        operands: list[Any] = list(arrays)
        for position, shape in shapes:
            operands[position] = shape
        made = writer(Fuser(plan), *operands, **dict(attrs))
        return [made] if type(made) is Array else made

    @functools.wraps(writer)
    def write(fuser: Fuser, *operands: Any, **attrs: Any) -> Any:
        arrays, shapes = list(operands), []
        for position, each in enumerate(operands):
            if type(each) is Pending:
                arrays[position] = fuser.array(each)
            elif type(each) is torch.Size:
                arrays[position] = None
                shapes.append((position, each))
        made = fuser.plan.repeat(on_plan, arrays, tuple(shapes), tuple(attrs.items()))
        return made[0] if len(made) == 1 else made

    return write


def _viewed(kernel: Kernel, fuser: Fuser, *args: Any, **attrs: Any) -> Any:
    before, x, settings = args[:-1], fuser.array(args[-1]), tuple(attrs.items())
    if (found := _layouts(kernel, before, x.shape, x.strides, settings)) is None:
        x = elementwise.copied(fuser.plan, x)
        if (found := _layouts(kernel, before, x.shape, x.strides, settings)) is None:
            raise Unsuited
    if isinstance(found, list):
        return [Array(x.address + 4 * offset, shape, strides) for offset, shape, strides in found]
    return array_of((x.address + 4 * found[0], found[1], found[2]))


def _view_writer(kernel: Kernel) -> Writer:
    return functools.partial(_viewed, kernel)


for _op in (
    layout.reshape,
    layout.flatten,
    layout.flatten_to_matrix,
    layout.squeeze,
    layout.unsqueeze,
    layout.transpose,
):
    VIEWS.update((_op.plain_kernel, _op.gradient_rule))
VIEWS.update((slicing.slice.plain_kernel, joining.split.plain_kernel))
WRITERS.update({kernel: _view_writer(kernel) for kernel in VIEWS})
for _kernel in (copies.assign.plain_kernel, copies.assign.gradient_rule, glue.detach.plain_kernel):
    VIEWS.add(_kernel)
    WRITERS[_kernel] = lambda fuser, x: x
WRITERS[glue.shape_of.plain_kernel] = lambda fuser, x: torch.Size(x.shape)


def _reshaped(fuser: Fuser, x: Operand, shape: Sequence[int]) -> Operand:
    if x.shape == (shape := tuple(shape)):
        return x
    return _viewed(torch.reshape, fuser, x, shape=shape)  # type: ignore[no-any-return]


def _matrix(fuser: Fuser, x: Operand, row_axes: int) -> Array:
    rank, array = len(x.shape), fuser.array(x)
    if not 0 < row_axes < rank:
        raise Unsuited
    if rank == 2 and 1 not in array.shape:
        return array
    down, along = array.pitch(range(row_axes)), array.pitch(range(row_axes, rank))
    if down is None or along is None:
        return _matrix(fuser, elementwise.copied(fuser.plan, array), row_axes)
    return Array(array.address, (math.prod(x.shape[:row_axes]), math.prod(x.shape[row_axes:])), (down, along))


def _spread(x: Array, shape: Sequence[int]) -> Array:
    """A new array's elements in another shape."""
    strides = itertools.accumulate(shape[:0:-1], operator.mul, initial=1)
    return array_of((x.address, tuple(shape), tuple(strides)[::-1] if shape else ()))


def _turned(x: Array) -> Array:
    if len(x.shape) < 2:
        raise Unsuited
    return array_of((x.address, x.shape[:-2] + x.shape[:-3:-1], x.strides[:-2] + x.strides[:-3:-1]))


def _total_to(fuser: Fuser, x: Operand, shape: Sequence[int]) -> Operand:
    return x if x.shape == tuple(shape) else sums.total_to(fuser.plan, fuser.array(x), shape)


def _part(x: Array, axis: int, start: int, size: int) -> Array:
    if size < 1 or start + size > x.shape[axis]:
        raise Unsuited
    return Array(x.address + 4 * start * x.strides[axis], (*x.shape[:axis], size, *x.shape[axis + 1 :]), x.strides)


def _aligned(fuser: Fuser, x: Operand, y: Operand, axis: int) -> tuple[Operand, Operand]:
    first, second = arithmetic.aligned_shapes(x.shape, y.shape, axis)
    return _reshaped(fuser, x, first), _reshaped(fuser, y, second)


@functools.cache
def formula_writer(formula: Kernel) -> Writer:
    def write(fuser: Fuser, *operands: Operand, axis: int = -1, **attrs: Any) -> Operand:
        operands = operands if axis == -1 else _aligned(fuser, operands[0], operands[1], axis)
        return fuser.map(formula, *operands, **only_named(formula, attrs))

    return write


def _same(x: Vector) -> Vector:
    return x


def _add_relu(x: Vector, y: Vector) -> Vector:
    return functions.at_least(x + y, 0.0)


WRITERS[arithmetic.add_relu.plain_kernel] = formula_writer(_add_relu)


@_writes(glue.copy.plain_kernel)
def _(fuser: Fuser, x: Operand) -> Operand:
    return elementwise.copied(fuser.plan, x) if isinstance(x, Array) else fuser.map(_same, x)


@_writes(arithmetic.scale.plain_kernel)
def _(fuser: Fuser, x: Operand, *, scale: float, bias: float, bias_after_scale: bool) -> Operand:
    if bias and not bias_after_scale:
        x = fuser.map(Vector.__add__, x, fuser.number(bias))
    x = fuser.map(Vector.__mul__, x, fuser.number(scale))
    return fuser.map(Vector.__add__, x, fuser.number(bias)) if bias and bias_after_scale else x


@_writes(arithmetic.scale.gradient_rule)
def _scaled(fuser: Fuser, x: Operand, *, scale: float) -> Operand:
    return x if scale == 1 else fuser.map(Vector.__mul__, x, fuser.number(scale))


@_writes(arithmetic.add_n.plain_kernel)
def _(fuser: Fuser, x: list[Operand]) -> Operand:
    return functools.reduce(functools.partial(fuser.map, Vector.__add__), x)


@_writes(arithmetic.add_n.gradient_rule)
def _(fuser: Fuser, shapes: list[Shape], grad: Operand) -> list[Operand]:
    return [_total_to(fuser, grad, shape) for shape in shapes]


@_writes(dropout.dropout.saving_kernel)
def _(fuser: Fuser, x: Operand, seed: None, *, p: float, mode: str) -> Any:
    factors = fuser.drawn(x.shape, functools.partial(dropout.factors, x.shape, p, mode))
    return fuser.map(Vector.__mul__, x, factors), None, factors


@_writes(dropout.dropout.gradient_rule)
def _(fuser: Fuser, saved: Any, grad: Operand) -> Operand:
    if saved is None or isinstance(saved, float):
        return _scaled(fuser, grad, scale=1.0 if saved is None else saved)  # type: ignore[no-any-return]
    return fuser.map(Vector.__mul__, grad, saved)


def _relu_gradient(out: Vector, grad: Vector) -> Vector:
    return where(out <= 0, Vector.of(0.0), grad)


def _gelu_gradient(x: Vector, grad: Vector, *, approximate: bool) -> Vector:
    if not approximate:
        return grad * fma(x, functions.exp(x * x * -0.5) * (2 * math.pi) ** -0.5, functions.normal_cdf(x))
    steepness = math.sqrt(8 / math.pi)
    gate = functions.sigmoid(x * fma(x * x, 0.044715, 1.0) * steepness)
    return grad * fma(x * gate * (1 - gate), fma(x * x, 3 * 0.044715, 1.0) * steepness, gate)


WRITERS[activation.relu.gradient_rule] = formula_writer(_relu_gradient)
WRITERS[activation.gelu.gradient_rule] = formula_writer(_gelu_gradient)
WRITERS[activation.tanh.gradient_rule] = formula_writer(lambda out, grad: grad * fma(out, -out, 1.0))
WRITERS[activation.sigmoid.gradient_rule] = formula_writer(lambda out, grad: grad * (1 - out) * out)


def _reduced(fuser: Fuser, grads: Sequence[Any], x: Shape, y: Shape, axis: int) -> Any:
    if x == y == (grads[0] or grads[1]).shape:
        return grads
    return [
        grad and _reshaped(fuser, _total_to(fuser, grad, padded), own)
        for grad, padded, own in zip(grads, arithmetic.aligned_shapes(x, y, axis), (x, y), strict=True)
    ]


@_writes(arithmetic.add.gradient_rule)
def _add_gradient(fuser: Fuser, x: Shape, y: Shape, grad: Operand, *, axis: int, wanted: Any) -> Any:
    return _reduced(fuser, [grad if want else None for want in wanted], x, y, axis)


@_writes(arithmetic.add_relu.gradient_rule)
def _(fuser: Fuser, x: Shape, y: Shape, out: Operand, grad: Operand, *, axis: int, wanted: Any) -> Any:
    return _add_gradient(fuser, x, y, fuser.map(_relu_gradient, out, grad), axis=axis, wanted=wanted)


@_writes(arithmetic.subtract.gradient_rule)
def _(fuser: Fuser, x: Shape, y: Shape, grad: Operand, *, axis: int, wanted: Any) -> Any:
    grads = grad if wanted[0] else None, fuser.map(Vector.__neg__, grad) if wanted[1] else None
    return _reduced(fuser, grads, x, y, axis)


@_writes(arithmetic.multiply.gradient_rule)
def _(fuser: Fuser, x: Operand, y: Operand, grad: Operand, *, axis: int, wanted: Any) -> Any:
    others = zip(_aligned(fuser, x, y, axis)[::-1], wanted, strict=True)
    grads = [fuser.map(Vector.__mul__, grad, other) if want else None for other, want in others]
    return _reduced(fuser, grads, x.shape, y.shape, axis)


def _chosen(condition: Vector, x: Vector, y: Vector) -> Vector:
    return where(condition > 0, x, y)


def _truth(x: Vector) -> Vector:
    return where(abs(x) <= 0, Vector.of(0.0), 1.0)


WRITERS[search.where.plain_kernel] = formula_writer(_chosen)
WRITERS[binary.logical_or.plain_kernel] = formula_writer(lambda x, y: functions.at_least(_truth(x), _truth(y)))
WRITERS[binary.logical_and.plain_kernel] = formula_writer(lambda x, y: _truth(x) * _truth(y))
WRITERS[constants.full_like.plain_kernel] = lambda fuser, x, *, value: fuser.map(_same, fuser.number(value, x.shape))


@_writes(search.where.gradient_rule)
def _(fuser: Fuser, condition: Operand, x: Shape, y: Shape, grad: Operand, *, wanted: Any) -> Any:
    zero = fuser.number(0.0)
    x_grad = _total_to(fuser, fuser.map(_chosen, condition, grad, zero), x) if wanted[1] else None
    return None, x_grad, _total_to(fuser, fuser.map(_chosen, condition, zero, grad), y) if wanted[2] else None


def _axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Unsuited
    return axis % rank


@_writes(joining.concat.plain_kernel)
def _joined(fuser: Fuser, x: list[Operand], *, axis: int) -> Any:
    return _joined_parts(fuser, *x, axis=axis)


@_repeated
def _joined_parts(fuser: Fuser, *x: Operand, axis: int) -> Array:
    first = x[0].shape
    axis = _axis(axis, len(first))
    if len({(len(each.shape), each.shape[:axis], each.shape[axis + 1 :]) for each in x}) > 1:
        raise Unsuited
    parts, start = list(map(fuser.array, x)), 0
    orders = {tuple(sorted(range(len(first)), key=each.strides.__getitem__, reverse=True)) for each in parts}
    shape = (*first[:axis], sum(each.shape[axis] for each in x), *first[axis + 1 :])
    out = fuser.plan.empty(shape, orders.pop() if len(orders) == 1 and len(first) > 3 else None)
    for part in parts:
        elementwise.evaluate_into(fuser.plan, elementwise.COPY, [part], [_part(out, axis, start, part.shape[axis])])
        start += part.shape[axis]
    return out


@_writes(joining.concat.gradient_rule)
def _(fuser: Fuser, shapes: list[Shape], grad: Operand, *, axis: int) -> list[Array]:
    whole, axis, parts, start = fuser.array(grad), _axis(axis, len(grad.shape)), [], 0
    for shape in shapes:
        if len(shape) != len(whole.shape) or (part := _part(whole, axis, start, shape[axis])).shape != shape:
            raise Unsuited
        parts.append(part)
        start += shape[axis]
    return parts


@_writes(joining.split.gradient_rule)
def _(fuser: Fuser, shape: Shape, grads: list[Any], **attrs: Any) -> Array:
    zeros = _viewed(joining.split.plain_kernel, fuser, fuser.number(0.0, tuple(shape)), **attrs)
    return _joined(fuser, [grad or zero for grad, zero in zip(grads, zeros, strict=True)], axis=attrs["axis"])  # type: ignore[no-any-return]


@_writes(slicing.slice.gradient_rule)
def _(fuser: Fuser, shape: Shape, grad: Operand, **attrs: Any) -> Array:
    source, out = fuser.array(grad), elementwise.copied(fuser.plan, fuser.number(0.0, tuple(shape)))
    place = _viewed(slicing.slice.plain_kernel, fuser, out, **attrs)
    elementwise.evaluate_into(fuser.plan, elementwise.COPY, [source], [place])
    return out


@_writes(matmul.fc.plain_kernel, native_forms.dense.plain_kernel)
@_repeated
def _(fuser: Fuser, x: Operand, weight: Operand, bias: Any, packed: Array | None = None, *, row_axes: int) -> Array:
    if len(weight.shape) != 2 or (bias and bias.shape not in (weight.shape[1:], (1, weight.shape[1]))):
        raise Unsuited
    row_axes, shift = _axis(row_axes, len(x.shape)), bias and fuser.array(_reshaped(fuser, bias, weight.shape[1:]))
    out = _by_weight(fuser, _matrix(fuser, x, row_axes), fuser.array(weight), packed, shift)
    return _spread(out, (*x.shape[:row_axes], weight.shape[1]))


def _by_weight(fuser: Fuser, x: Array, weight: Array, packed: Array | None, bias: Array | None = None) -> Array:
    if packed is None or x.shape[1] != weight.shape[0]:
        return products.multiply(fuser.plan, x, weight, bias)
    return panels.multiply(fuser.plan, x, packed, weight.shape[1], bias)


@_writes(native_forms.dense_back.plain_kernel)
def _(fuser: Fuser, shape: Shape, weight: Operand, packed: Array | None, grad: Operand) -> Array:
    seeds = _matrix(fuser, grad, len(grad.shape) - 1)
    return _spread(_by_weight(fuser, seeds, _turned(fuser.array(weight)), packed), shape)


@_writes(matmul.fc.gradient_rule)
@_repeated
def _(
    fuser: Fuser, x: Operand, weight: Operand, bias: Shape | None, grad: Operand, *, row_axes: int, wanted: Any
) -> Any:
    plan, row_axes = fuser.plan, _axis(row_axes, len(x.shape))
    if len(weight.shape) != 2 or grad.shape != (*x.shape[:row_axes], weight.shape[1]):
        raise Unsuited
    seeds = _matrix(fuser, grad, row_axes)
    return (
        _spread(products.multiply(plan, seeds, _turned(fuser.array(weight))), x.shape) if wanted[0] else None,
        products.multiply(plan, _turned(_matrix(fuser, x, row_axes)), seeds) if wanted[1] else None,
        sums.total_to(plan, seeds, bias) if wanted[2] and bias is not None else None,
    )


@_repeated
def _product(fuser: Fuser, left: Array, right: Array) -> Array:
    if len(right.shape) != 2:
        return batched.multiply(fuser.plan, left, right)
    out = products.multiply(fuser.plan, _matrix(fuser, left, len(left.shape) - 1), right)
    return _spread(out, (*left.shape[:-1], right.shape[1]))


def _factors(fuser: Fuser, x: Operand, y: Operand, transpose_x: bool, transpose_y: bool) -> tuple[Array, Array]:
    left, right = fuser.array(x), fuser.array(y)
    if min(len(left.shape), len(right.shape)) < 2:
        raise Unsuited
    return _turned(left) if transpose_x else left, _turned(right) if transpose_y else right


@_writes(matmul.matmul.plain_kernel, matmul.legacy_matmul.plain_kernel)
def _(fuser: Fuser, x: Operand, y: Operand, *, transpose_x: bool, transpose_y: bool, alpha: float = 1.0) -> Any:
    return _scaled(fuser, _product(fuser, *_factors(fuser, x, y, transpose_x, transpose_y)), scale=alpha)


@_writes(matmul.matmul.gradient_rule, matmul.legacy_matmul.gradient_rule)
def _(
    fuser: Fuser,
    x: Operand,
    y: Operand,
    grad: Operand,
    *,
    transpose_x: bool,
    transpose_y: bool,
    wanted: Any,
    alpha: float = 1.0,
) -> Any:
    left, right = _factors(fuser, x, y, transpose_x, transpose_y)
    seeds, x_grad, y_grad = fuser.array(_scaled(fuser, grad, scale=alpha)), None, None
    if wanted[0]:
        factors = (right, _turned(seeds)) if transpose_x else (seeds, _turned(right))
        x_grad = _total_to(fuser, _product(fuser, *factors), x.shape)
    if wanted[1]:
        if len(right.shape) == 2:  # One large product, in place of a sum of many.
            left, seeds = (_matrix(fuser, each, len(each.shape) - 1) for each in (left, seeds))
        factors = (_turned(seeds), left) if transpose_y else (_turned(left), seeds)
        y_grad = _total_to(fuser, _product(fuser, *factors), y.shape)
    return x_grad, y_grad


def _along_last(x: Operand, axis: int) -> None:
    if _axis(axis, len(x.shape)) != len(x.shape) - 1 or x.shape[-1] > summation.VECTOR_RUN:
        raise Unsuited


@_writes(activation.softmax.plain_kernel)
def _(fuser: Fuser, x: Operand, *, axis: int) -> Array:
    _along_last(x, axis)
    return rows.softmax(fuser.plan, fuser.array(x), -1)


@_writes(activation.softmax.gradient_rule)
def _(fuser: Fuser, out: Operand, grad: Operand, *, axis: int) -> Array:
    _along_last(out, axis)
    return row_gradients.softmax(fuser.plan, fuser.array(out), fuser.array(grad))


@_writes(native_forms.layer_norm.plain_kernel)
@_repeated
def _(fuser: Fuser, x: Operand, scale: Operand, bias: Operand, *, epsilon: float, begin_norm_axis: int) -> Array:
    source, factor, shift = map(fuser.array, (x, scale, bias))
    if not factor.strides == shift.strides == (1,):
        raise Unsuited
    return rows.layer_norm(fuser.plan, source, factor, shift, begin_norm_axis, epsilon)


@_writes(native_forms.layer_norm.gradient_rule)
@_repeated
def _(fuser: Fuser, *operands: Operand, epsilon: float, begin_norm_axis: int) -> Any:
    x, scale, bias, grad = map(fuser.array, operands)
    if bias.shape != scale.shape:
        raise Unsuited
    return row_gradients.layer_norm(fuser.plan, x, scale, grad, begin_norm_axis, epsilon)


@_writes(native_forms.attention.plain_kernel)
@_repeated
def _(fuser: Fuser, *operands: Any, scale: float) -> Array:
    query, key, value, mask = (each and fuser.array(each) for each in operands)
    return attention.attend(fuser.plan, query, key, value, mask, scale)


@_writes(native_forms.attention.gradient_rule)
@_repeated
def _(fuser: Fuser, *operands: Any, scale: float) -> Any:
    query, key, value, mask, grad = (each and fuser.array(each) for each in operands)
    if max(*query.shape, *key.shape) > summation.VECTOR_RUN:
        raise Unsuited
    return attention_gradient.differentiate(fuser.plan, query, key, value, mask, grad, scale)
