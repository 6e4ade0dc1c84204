"""Operations that PIR lacks, rewritten as legacy operations that it kept."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats.pir import table
from paddlewheel.formats.pir.builder import Builder
from paddlewheel.ir import Operation, Program, Variable, binding
from paddlewheel.ops.math.arithmetic import aligned_shapes

_COMPARISONS = ("equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal")


def _variable(operation: Operation, slot: str) -> Variable:
    return operation.block.var_recursive((operation.input(slot) or operation.output(slot))[0])


def _broadcasting(b: Builder, operation: Operation) -> None:
    """PIR aligns shapes only at their ends, and wants operands of one type."""
    operands = [_variable(operation, "X"), _variable(operation, "Y")]
    shapes = aligned_shapes(operands[0].spec.shape, operands[1].spec.shape, operation.attributes.get("axis", -1))
    dtype = dtypes.promote(*(each.dtype for each in operands))
    if operation.type not in _COMPARISONS:
        dtype = _variable(operation, "Out").dtype
    for position, (operand, shape) in enumerate(zip(operands, shapes, strict=True)):
        if len(shape) > operand.ndim:
            operand = b.call("unsqueeze2", operand, axes=list(range(operand.ndim, len(shape))))
        elif len(shape) < operand.ndim:
            operand = b.call("squeeze2", operand, axes=list(range(len(shape), operand.ndim)))
        operands[position] = b.cast(operand, dtype)
    attrs = {**operation.attributes, "axis": -1}
    b.add(operation.type, dict(zip("XY", operands, strict=True)), operation.output_slots, attrs)


def _matmul(b: Builder, operation: Operation) -> None:
    (_, factors, attrs), out = table.resolved(operation), _variable(operation, "Out")
    turned = {"trans_x": attrs["transpose_x"], "trans_y": attrs["transpose_y"]}
    if attrs["head_number"] != 1 or any(factors[name].ndim == 1 and turned[f"trans_{name}"] for name in factors):
        raise Unimplemented(f"{operation.describe()} has heads or transposes a vector, which PIR's matmul cannot")
    product = b.call("matmul_v2", *factors.values(), **turned)
    if product.ndim != out.ndim:
        product = b.call("reshape2", product, shape=[1])
    b.call("scale", product, scale=attrs["alpha"], out=out)


def _mul(b: Builder, operation: Operation) -> None:
    x, y = _variable(operation, "X"), _variable(operation, "Y")
    leading = operation.attributes.get("x_num_col_dims", 1)
    if y.ndim != 2 or not 0 < leading < x.ndim:
        b.block.operations.append(operation)
        return
    if leading < x.ndim - 1:
        x = b.call("flatten_contiguous_range", x, start_axis=leading, stop_axis=x.ndim - 1)
    b.call("matmul_v2", x, y, out=_variable(operation, "Out"))


def _lookup_table(b: Builder, operation: Operation) -> None:
    ids = b.call("squeeze2", _variable(operation, "Ids"), axes=[-1])
    inputs = {"Ids": ids, "W": _variable(operation, "W")}
    b.spell("lookup_table_v2", inputs, operation.output_slots, operation.attributes)


def _top_k(b: Builder, operation: Operation) -> None:
    b.add(
        "top_k_v2", operation.input_slots, operation.output_slots, {"k": operation.attributes.get("k", 1), "axis": -1}
    )


def _by_ranks(b: Builder, operation: Operation) -> None:
    """An operation that gives the shape [1] in 1.x and a 0-d tensor in PIR."""
    out = _variable(operation, "Out")
    number = b.variable(operation.type, out.spec.shaped(()))
    b.add(operation.type, operation.input_slots, {"Out": number}, operation.attributes)
    b.call("reshape2", number, shape=[1], out=out)


def _cdist(b: Builder, operation: Operation) -> None:
    x, y = (b.call("unsqueeze2", _variable(operation, slot), axes=[axis]) for slot, axis in (("X", -2), ("Y", -3)))
    gaps = b.call("elementwise_sub", x, y)
    b.call("p_norm", gaps, porder=operation.attributes["p"], axis=-1, out=_variable(operation, "Out"))


def _hypot(b: Builder, operation: Operation) -> None:
    out = _variable(operation, "Out")
    squares = (b.call("square", b.cast(_variable(operation, slot), dtypes.float64)) for slot in "XY")
    b.cast(b.call("sqrt", b.call("elementwise_add", *squares)), out.dtype, out)


def _isin(b: Builder, operation: Operation) -> None:
    x, members = table.resolved(operation)[1].values()
    invert, dtype = operation.attributes["invert"], dtypes.promote(x.dtype, members.dtype)
    pair = b.call("unsqueeze2", b.cast(x, dtype), axes=[-1]), b.call("reshape2", b.cast(members, dtype), shape=[-1])
    compared = b.call("not_equal" if invert else "equal", *pair)
    b.call("reduce_all" if invert else "reduce_any", compared, dim=[-1], out=_variable(operation, "Out"))


def _tensor_unfold(b: Builder, operation: Operation) -> None:
    x, attrs = _variable(operation, "X"), operation.attributes
    axis, last = attrs["axis"] % x.ndim, x.ndim - 1
    moved = b.call("transpose2", x, axis=[*range(axis), *range(axis + 1, x.ndim), axis])
    frames = b.call("frame", moved, frame_length=attrs["size"], hop_length=attrs["step"], axis=-1)
    b.call("transpose2", frames, axis=[*range(axis), x.ndim, *range(axis, last), last], out=_variable(operation, "Out"))


_REWRITES: dict[str, Callable[[Builder, Operation], Any]] = {
    "matmul": _matmul,
    "mul": _mul,
    "lookup_table": _lookup_table,
    "top_k": _top_k,
    "pw_cdist": _cdist,
    "pw_hypot": _hypot,
    "pw_isin": _isin,
    "pw_tensor_unfold": _tensor_unfold,
    **dict.fromkeys((type_ for type_ in table.BY_LEGACY if type_.startswith("elementwise_")), _broadcasting),
    **dict.fromkeys(_COMPARISONS, _broadcasting),
}


def _reduces_to_one(operation: Operation) -> bool:
    if not (operation.type.startswith("reduce_") or operation.type == "mean") or operation.attributes.get("keep_dim"):
        return False
    dims = operation.attributes.get("dim", [])
    whole = (
        operation.attributes.get("reduce_all")
        or not isinstance(dims, list)
        or len(dims) in (0, _variable(operation, "X").ndim)
    )
    return bool(whole) and _variable(operation, "Out").declared_shape == (1,)


def simplified(program: Program) -> Program:
    twin = program.clone()
    builder = Builder(twin, {variable.name for variable in twin.list_vars()})
    for block in twin.blocks:
        builder.block, operations, block.operations = block, block.operations, []
        for operation in operations:
            rewrite = _by_ranks if _reduces_to_one(operation) else _REWRITES.get(operation.type)
            if rewrite is None:
                block.operations.append(operation)
            else:
                binding.bind(operation)  # A rewrite would lose the attributes that this refuses.
                rewrite(builder, operation)
    return twin
