"""Which ops run in half precision (white) and which in float32 (black), by Paddle's operator types."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from paddlewheel.core.errors import InvalidArgument, WrongType

WHITE = frozenset(["conv2d", "einsum", "flash_attn", "matmul", "matmul_v2", "mul", "fc"])
# Those whose gradients are sums that half precision would spoil.
ALWAYS_BLACK = frozenset(
    ["lookup_table", "lookup_table_v2", "scatter"]
    + [f"{kind}_interp_v2" for kind in ("nearest", "linear", "bilinear", "bicubic", "trilinear")]
)
BLACK = ALWAYS_BLACK | frozenset(
    [
        "acos", "asin", "atanh", "bce_loss", "cosh", "cross_entropy", "cross_entropy2", "cumprod", "cumsum", "dist",
        "erfinv", "exp", "expm1", "frobenius_norm", "group_norm", "huber_loss", "kldiv_loss", "layer_norm", "log",
        "log10", "log2", "log_loss", "log_softmax", "mean", "nll_loss", "p_norm", "pow", "reciprocal", "reduce_mean",
        "reduce_prod", "reduce_sum", "renorm", "rsqrt", "sigmoid_cross_entropy_with_logits", "sinh", "softmax",
        "softmax_with_cross_entropy", "softplus", "square", "tan", "tanh_shrink",
    ]
)  # fmt: skip
# Our fused ops, and the type that Paddle's lists know each by.
STANDS_FOR = {
    "convolution": "conv2d",
    "linear": "matmul_v2",
    "attention": "flash_attn",
    "mean_cross_entropy": "softmax_with_cross_entropy",
}


def white_list() -> dict[str, dict[str, set[str]]]:
    """The ops that run in half precision, by type and level."""
    return {dtype: {level: set(WHITE) for level in ("OD", "O1", "O2")} for dtype in ("float16", "bfloat16")}


def black_list() -> dict[str, dict[str, set[str]]]:
    """The ops that run in float32, by type and level."""
    return {dtype: {"OD": set(), "O1": set(BLACK), "O2": set(ALWAYS_BLACK)} for dtype in ("float16", "bfloat16")}


def customized(
    level: str, white: Iterable[str] | None, black: Iterable[str] | None
) -> tuple[Collection[str], Collection[str]]:
    if isinstance(white, str) or isinstance(black, str):
        raise WrongType(f"A custom list must be a list of op types, not one string, but got {white!r} and {black!r}.")
    more_white, more_black = set(white or ()), set(black or ())
    if both := more_white & more_black:
        raise InvalidArgument(f"An op cannot be on both custom lists, but {sorted(both)} are.")
    return (WHITE - more_black) | more_white, (black_list()["float16"][level] - more_white) | more_black
