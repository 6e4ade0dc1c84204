"""Dense ops that Paddle's inference passes leave in an optimized model. Each computes what the ops it replaced did."""

from __future__ import annotations

import torch
from torch.nn import functional

from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.dispatch import op
from paddlewheel.ops.linalg import matmul
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.nn import attention
from paddlewheel.ops.rules import probing, same
from paddlewheel.ops.sequence import recurrent
from paddlewheel.schema import Legacy, Pir, Spec

_ACTIVATIONS = {**recurrent.ACTIVATIONS, "none": recurrent.ACTIVATIONS["identity"], "gelu": functional.gelu}
_BINARY = {"elementwise_add": arithmetic.add, "elementwise_mul": arithmetic.multiply}


def activated(x: torch.Tensor, name: str) -> torch.Tensor:
    if (name or "identity") not in _ACTIVATIONS:
        raise Unimplemented(f"A fused activation must be one of {list(_ACTIVATIONS)}, but it is {name!r}.")
    return _ACTIVATIONS[name or "identity"](x)


def _normalized(
    x: torch.Tensor, axis: int, scale: torch.Tensor | None, bias: torch.Tensor | None, epsilon: float
) -> torch.Tensor:
    rows = x.flatten(axis)
    scale, bias = (None if each is None else each.reshape(-1) for each in (scale, bias))
    return functional.layer_norm(rows, rows.shape[-1:], scale, bias, epsilon).reshape(x.shape)


@op(
    legacy=Legacy("fused_elemwise_activation", out=["Out", "IntermediateOut"]),
    pir=Pir("fused_elemwise_activation", types={"functor_list": "ss"}, extra={"save_intermediate_out": True}),
)
def elementwise_activation(
    x: torch.Tensor, y: torch.Tensor, *, functor_list: tuple[str, ...], axis: int = -1, scale: float = 0.0
) -> tuple[torch.Tensor, torch.Tensor]:
    """`binary(x, unary(y))` or `unary(binary(x, y))`, and the inner result. The list names the outer op first."""
    if sorted(name in _BINARY for name in functor_list) != [False, True]:
        raise InvalidArgument(
            f"`functor_list` must name one of {list(_BINARY)} and an activation, but it is {list(functor_list)}."
        )

    def unary(value: torch.Tensor, name: str) -> torch.Tensor:
        return value * scale if name == "scale" else activated(value, name)

    outer, inner = functor_list
    if outer in _BINARY:
        between = unary(y, inner)
        return _BINARY[outer].kernel(x, between, axis=axis), between
    between = _BINARY[inner].kernel(x, y, axis=axis)
    return unary(between, outer), between


probing(elementwise_activation)


@op(legacy=Legacy("fusion_repeated_fc_relu", out=["ReluOut", "Out"]), pir=Pir("fusion_repeated_fc_relu"))
def repeated_fc_relu(
    x: torch.Tensor, w: list[torch.Tensor], bias: list[torch.Tensor]
) -> tuple[list[torch.Tensor], torch.Tensor]:
    layers = [x]
    for weight, shift in zip(w, bias, strict=True):
        layers.append(matmul.fc.kernel(layers[-1], weight, shift, activation="relu"))
    return layers[1:-1], layers[-1]


@repeated_fc_relu.infer
def _(x: Spec, w: list[Spec], bias: list[Spec]) -> tuple[list[Spec], Spec]:
    *hidden, last = (x.shaped((*x.shape[:1], weight.shape[1])) for weight in w)
    return hidden, last


@op(
    legacy=Legacy("fusion_squared_mat_sub", unused=["SquaredX", "SquaredY", "SquaredXY"]),
    pir=Pir("fusion_squared_mat_sub", results="SquaredX SquaredY SquaredXY Out"),
    infer=lambda x, y: x.shaped((x.shape[0], y.shape[1])),
)
def squared_mat_sub(x: torch.Tensor, y: torch.Tensor, *, scalar: float = 1.0) -> torch.Tensor:
    """The second-order term of a factorization machine."""
    return ((x @ y).square() - x.square() @ y.square()) * scalar


@op(legacy="fusion_transpose_flatten_concat", pir=Pir("fusion_transpose_flatten_concat"), lod=False)
def transpose_flatten_concat(
    x: list[torch.Tensor], *, trans_axis: tuple[int, ...], flatten_axis: int, concat_axis: int
) -> torch.Tensor:
    moved = [each.permute(trans_axis) for each in x]
    return torch.cat([each.reshape(each.shape[:flatten_axis].numel(), -1) for each in moved], concat_axis)


probing(transpose_flatten_concat)


@op(legacy="skip_layernorm", pir=Pir("skip_layernorm"), infer=same)
def skip_layer_norm(
    x: torch.Tensor,
    y: torch.Tensor,
    scale: torch.Tensor,
    bias: torch.Tensor,
    *,
    epsilon: float = 1e-5,
    begin_norm_axis: int = -1,
) -> torch.Tensor:
    return _normalized(x + y, begin_norm_axis, scale, bias, epsilon)


@op(
    legacy=Legacy("fused_fc_elementwise_layernorm", unused=["Mean", "Variance"]),
    pir=Pir("fused_fc_elementwise_layernorm"),
    infer=lambda x, w, y, *others: same(y),
)
def fc_add_layer_norm(
    x: torch.Tensor,
    w: torch.Tensor,
    y: torch.Tensor,
    bias0: torch.Tensor | None,
    scale: torch.Tensor | None,
    bias1: torch.Tensor | None,
    *,
    x_num_col_dims: int = 1,
    activation_type: str = "",
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> torch.Tensor:
    dense = matmul.fc.kernel(x, w, bias0, row_axes=x_num_col_dims, activation=activation_type)
    return _normalized(dense + y, begin_norm_axis, scale, bias1, epsilon)


@op(
    legacy="fused_embedding_eltwise_layernorm",
    pir=Pir("fused_embedding_eltwise_layernorm"),
    infer=lambda ids, embs, *others: embs[0].shaped((*ids[0].shape[:2], embs[0].shape[1])),
)
def embeddings_layer_norm(
    ids: list[torch.Tensor], embs: list[torch.Tensor], bias: torch.Tensor, scale: torch.Tensor, *, epsilon: float = 1e-5
) -> torch.Tensor:
    """Each of `ids` is [batch, time] or [batch, time, 1], and has its own table."""
    rows = [functional.embedding(each.reshape(each.shape[:2]), table) for each, table in zip(ids, embs, strict=True)]
    return _normalized(sum(rows[1:], rows[0]), -1, scale, bias, epsilon)


@op(
    legacy=Legacy(
        "multihead_matmul", bias_qk="BiasQK", idle={"transpose_Q": False, "transpose_K": True, "transpose_V": False}
    ),
    pir=Pir(fixed={"transpose_q": False, "transpose_k": True, "transpose_v": False}),
)
def multihead_matmul(
    input: torch.Tensor,
    w: torch.Tensor,
    bias: torch.Tensor,
    bias_qk: torch.Tensor | None,
    *,
    alpha: float = 1.0,
    head_number: int = 1,
) -> torch.Tensor:
    """Self-attention. `w` is [features, 3, width], for queries, keys and values. `bias_qk` shifts the scores."""
    projected = input @ w.flatten(1) + bias.reshape(-1)
    query, key, value = projected.unflatten(2, (3, head_number, -1)).permute(2, 0, 3, 1, 4)
    return attention.attention.kernel(query, key, value, bias_qk, scale=alpha).transpose(1, 2).flatten(2)


@multihead_matmul.infer
def _(input: Spec, w: Spec, *others: Spec | None) -> Spec:
    return input.shaped((*input.shape[:2], w.shaped(w.shape[1:]).numel // 3))
