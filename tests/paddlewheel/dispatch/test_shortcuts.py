import operator

import numpy as np
import pytest

import paddle

METHODS = [
    "abs",
    "acos",
    "asinh",
    "ceil",
    "conj",
    "cos",
    "erf",
    "exp",
    "floor",
    "gammaln",
    "isfinite",
    "isnan",
    "log",
    "mean",
    "reciprocal",
    "sgn",
    "sigmoid",
    "sqrt",
    "square",
    "sum",
    "tanh",
]
VALUES = np.random.default_rng(0).random((3, 4)) * 0.9 + 0.05


def outcome(call, dtype, transposed):
    leaf = paddle.to_tensor(VALUES * (5 if dtype == "int32" else 1), dtype, stop_gradient=dtype == "int32")
    x = leaf.t() if transposed else leaf
    try:
        out = call(x)
    except Exception as error:
        return type(error), str(error)
    if not out.stop_gradient:
        out.backward()
    grad = None if leaf.grad is None else leaf.grad.numpy().tobytes()
    is_view = out._torch.data_ptr() == x._torch.data_ptr()
    return list(out.shape), out.dtype, out.is_contiguous(), is_view, out.numpy().tobytes(), grad


@pytest.mark.parametrize("release", ["1.8", "2.4", "3.3"])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_a_method_gives_what_its_function_gives(answer_as, release, dtype, transposed):
    answer_as(release)
    paddle.disable_static()
    calls = [(name, ()) for name in METHODS]
    calls += [("reshape", (each,)) for each in ([12], (0, -1), [5], [2.0, 6], [paddle.full([1], 2, "int32"), 6], [])]
    calls += [("transpose", (each,)) for each in ([1, 0], (0, 1), [0, 0], [-1, 0], [0])]

    for name, args in calls:
        got = outcome(operator.methodcaller(name, *args), dtype, transposed)
        assert got == outcome(lambda x: getattr(paddle, name)(x, *args), dtype, transposed), (name, args)  # noqa: B023


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("sign", "name"),
    [(operator.add, "add"), (operator.sub, "subtract"), (operator.truediv, "divide"), (operator.lt, "less_than")],
)
def test_an_operator_gives_what_its_function_gives(sign, name, transposed):
    function = getattr(paddle, name)

    for other in (lambda x: x * x, lambda x: x[0], lambda x: paddle.ones([7])):
        got = outcome(lambda x: sign(x, other(x)), "float32", transposed)  # noqa: B023
        assert got == outcome(lambda x: function(x, other(x)), "float32", transposed)  # noqa: B023
