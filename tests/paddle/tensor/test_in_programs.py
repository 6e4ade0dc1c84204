"""What tensor functions declare, name and export in a program."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import array_shapes, mutually_broadcastable_shapes, valid_tuple_axes

import paddle
from paddle import static


def declared(shape, dtype="float32"):
    return static.data(paddle.utils.unique_name.generate("x"), shape, dtype)


SQUARE = np.float32([[2, 1, 0], [1, 3, 1], [0, 1, 4]])


@given(st.data(), array_shapes(min_dims=0, max_dims=4), st.booleans())
def test_reductions_declare_numpys_shape(running_as, data, shape, keepdim):
    axes = data.draw(valid_tuple_axes(len(shape)))
    paddle.enable_static()
    for function in (paddle.sum, paddle.max, paddle.logsumexp, paddle.var, paddle.nanmedian):
        found = function(declared(shape), axes, keepdim=keepdim)
        expected = np.zeros(shape).sum(axes or None, keepdims=keepdim).shape
        assert found.shape == (expected or ((1,) if running_as < "2.6" else ()))


@given(mutually_broadcastable_shapes(num_shapes=3, max_dims=3))
def test_where_broadcasts_in_programs_as_numpy_does(shapes):
    condition, x, y = (np.random.randn(*shape, 1).astype("float32")[..., 0] for shape in shapes.input_shapes)
    paddle.enable_static()
    with static.program_guard(static.Program()):
        found = paddle.where(paddle.assign(condition) > 0, paddle.assign(x), paddle.assign(y))
        assert found.shape == shapes.result_shape
        np.testing.assert_array_equal(static.Executor().run(fetch_list=[found])[0], np.where(condition > 0, x, y))


def test_reductions_and_products_keep_an_unknown_batch_size(run):
    x = np.random.randn(5, 3, 4).astype("float32")

    result = run(
        lambda x: [x.std(0), x.cumsum(), paddle.einsum("bij,bkj->bik", x, x), x.topk(2)[0]], x=x, batched=["x"]
    )

    np.testing.assert_allclose(result.outs[0], x.std(0, ddof=1), rtol=1e-5)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: paddle.linalg.solve(x, x), np.eye(3)),
        (paddle.linalg.eigvalsh, np.linalg.eigvalsh(SQUARE)),
        (lambda x: paddle.linalg.multi_dot([x, x]), SQUARE @ SQUARE),
        (lambda x: paddle.block_diag([x, x]), np.kron(np.eye(2), SQUARE)),
        (lambda x: paddle.block_diag([x.T, x.T]), np.kron(np.eye(2), SQUARE)),
        (lambda x: paddle.select_scatter(x, x[:, 0], 0, 1), SQUARE[[0, 0, 2]]),
    ],
)
def test_an_unknown_size_may_turn_out_to_be_the_one_that_fits(run, function, expected):
    np.testing.assert_allclose(run(function, x=SQUARE, batched=["x"]).outs[0], expected, atol=1e-5)


def test_operators_name_their_results_as_paddle_does(static_mode):
    x = declared([2])
    assert [(x + 1).name, (x * x).name, x.mean().name] == ["tmp_0", "tmp_1", "mean_0.tmp_0"]
    assert [op.type for op in x.block.ops][-3:] == ["scale", "elementwise_mul", "reduce_mean"]


@pytest.mark.release("3.3")
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: paddle.cdist(x, x[:2] + 1, p=1.0), np.abs(SQUARE[:, None] - SQUARE[:2] - 1).sum(-1)),
        (lambda x: paddle.hypot(x, x[0] + 1), np.hypot(SQUARE, SQUARE[0] + 1)),
        (lambda x: paddle.isin(x, x[0]), np.isin(SQUARE, SQUARE[0])),
        (lambda x: paddle.isin(x, x[0], invert=True), ~np.isin(SQUARE, SQUARE[0])),
        (lambda x: paddle.unfold(x, 0, 2, 1), np.lib.stride_tricks.sliding_window_view(SQUARE, 2, 0)),
    ],
)
def test_ops_of_our_own_are_exported_as_those_of_pir(run, tmp_path, function, expected):
    np.testing.assert_allclose(run(function, x=SQUARE, batched=["x"]).outs[0], expected, atol=1e-5)
    assert list(tmp_path.glob("*.json"))


def test_a_program_refuses_to_invert_integers(static_mode):
    whole = paddle.static.data("whole", [2, 2], "int32")
    for call in (lambda: paddle.inverse(whole), lambda: paddle.linalg.solve(whole, whole)):
        with pytest.raises(TypeError, match="float32, float64 or complex, but it is int32"):
            call()
