import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import array_shapes, mutually_broadcastable_shapes, valid_tuple_axes

import paddle
from paddle import fluid, static


def declared(shape, dtype="float32"):
    return static.data(paddle.utils.unique_name.generate("x"), shape, dtype)


@given(st.data(), array_shapes(min_dims=0, max_dims=4), st.booleans())
def test_reductions_declare_numpys_shape(data, shape, keepdim):
    axes = data.draw(valid_tuple_axes(len(shape)))
    paddle.enable_static()
    for function in (paddle.sum, paddle.max, paddle.logsumexp, paddle.var, paddle.nanmedian):
        found = function(declared(shape), axes, keepdim=keepdim)
        assert found.shape == np.zeros(shape).sum(axes or None, keepdims=keepdim).shape


@given(mutually_broadcastable_shapes(num_shapes=3, max_dims=3))
def test_where_broadcasts_in_programs_as_numpy_does(shapes):
    condition, x, y = (np.random.randn(*shape, 1)[..., 0] for shape in shapes.input_shapes)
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


def test_operators_name_their_results_as_paddle_does(static_mode):
    x = declared([2])
    assert [(x + 1).name, (x * x).name, x.mean().name] == ["tmp_0", "tmp_1", "mean_0.tmp_0"]
    assert [op.type for op in x.block.ops][-3:] == ["scale", "elementwise_mul", "reduce_mean"]


def test_mixed_types_are_promoted_and_large_integers_stay_exact(run):
    def mix(i, f):
        return f + i, f * f.astype("float64"), f * f.astype("float64").sum(), i + (2**60 + 1), i.astype("uint8") == -249

    outs = run(mix, i=np.array([7]), f=np.array([0.5], "float32")).outs

    assert [each.dtype for each in outs[:3]] == ["float32", "float64", "float32"]
    assert [each.item() for each in outs] == [7.5, 0.25, 0.25, 2**60 + 8, False]


def test_dividing_integers_gives_an_integer_only_in_a_fluid_program():
    assert (paddle.to_tensor([7]) / 2).item() == 3.5
    x = fluid.data("x", [1], "int64")
    assert fluid.Executor().run(feed={"x": np.array([7])}, fetch_list=[x / 2])[0].tolist() == [3]


@pytest.mark.parametrize("divide", [paddle.floor_divide, paddle.remainder, lambda x, y: x // 0])
def test_integer_division_by_zero_is_a_clear_error(divide):
    with pytest.raises(ValueError, match="Integer division by zero"):
        divide(paddle.to_tensor([1, 2]), paddle.to_tensor([1, 0]))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_keeps_its_type(dtype):
    x = paddle.to_tensor([[1.5, -2.0], [0.25, 3.0]]).astype(dtype)

    found = ((x @ x + 1).abs().clip(max=1e9) / 2).cumsum(0).max(1)

    assert found.dtype == x.dtype
    assert found.astype("float32").tolist() == [4.0, 8.75]


def test_the_gradient_of_a_product_is_right_at_a_zero(run):
    assert run(lambda x: x.prod(), x=[4.0, 0.0, -2.5]).grads["x"].tolist() == [0, -10, 0]


def test_fluid_gives_ties_the_gradients_of_its_own_generation():
    x = paddle.to_tensor([2.0, 2.0, 1.0], stop_gradient=False)
    layers = fluid.layers
    ends = layers.reduce_max(x), layers.clip(x, 1.0, 3.0), layers.elementwise_max(x, paddle.ones([3]))
    assert [paddle.grad(each, x)[0].tolist() for each in ends] == [[1, 1, 0]] * 3


@pytest.mark.filterwarnings("ignore:In static graph mode")
def test_in_place_functions_are_differentiated_like_the_plain_ones(run):
    def chain(x, w):
        return (x * 2).sin_().multiply_(w)

    x, w = np.array([0.3, 1.0]), np.array([2.0, -1.0])
    result = run(chain, x=x, w=w)

    np.testing.assert_allclose(result.grads["x"], 2 * np.cos(2 * x) * w)
    np.testing.assert_allclose(result.grads["w"], np.sin(2 * x))


def test_an_in_place_function_writes_through_a_view():
    x = paddle.zeros([2, 2])
    x[0].add_(paddle.ones([2])).scale_(3.0)
    assert x.tolist() == [[3, 3], [0, 0]]


def test_an_in_place_function_refuses_a_trained_leaf_and_a_new_shape():
    with pytest.raises(ValueError, match="no_grad"):
        paddle.to_tensor([1.0], stop_gradient=False).exp_()
    with pytest.raises(ValueError, match=r"from \[1\] to \[3\]"):
        paddle.ones([1]).add_(paddle.ones([3]))


def test_arguments_take_their_aliases_but_not_both_names():
    x, out = paddle.to_tensor([[1.0, 5.0]]), paddle.empty([0])

    assert paddle.argmax(input=x, dim=1).tolist() == [1]
    assert paddle.std(x, dim=1, unbiased=False, out=out) is out
    assert out.tolist() == [2]
    with pytest.raises(ValueError, match="both 'axis' and its alias 'dim'"):
        x.sum(axis=0, dim=1)


@pytest.mark.parametrize("axes", [1, [[0, 2], [1, 0]], [[], []]])
def test_tensordot_is_numpys(run, axes):
    x, y = np.random.randn(2, 3, 4), np.random.randn(4, 2)
    np.testing.assert_allclose(run(lambda x, y: paddle.tensordot(x, y, axes), x=x, y=y).out, np.tensordot(x, y, axes))


def test_limits_of_types_are_numpys():
    assert (paddle.finfo("float16").max, paddle.finfo(paddle.cfloat).eps) == (65504, 2**-23)
    assert (paddle.iinfo("int8").min, paddle.iinfo(paddle.int64).max) == (-128, 2**63 - 1)


def test_numbers_keep_their_sign_and_precision_in_eager_operators():
    single, double = paddle.ones([1]), paddle.ones([1], "float64")

    assert [(single / 0.0).item(), (single / -0.0).item(), (single * 1e300).item()] == [np.inf, -np.inf, np.inf]
    assert [(0.1 * single).item(), (0.1 * double).item(), (3 - double).item()] == [np.float32(0.1), 0.1, 2]


def test_subtracting_a_number_keeps_an_unsigned_type(run):
    result = run(lambda x: [x - 2, 0 - x], x=np.array([3, 1], "uint8"))

    np.testing.assert_array_equal(result.outs, np.array([[1, 255], [253, 255]], "uint8"), strict=True)


def test_a_number_on_an_edge_of_a_histogram_counts_in_the_bin_above(run):
    counts = run(lambda x: paddle.histogram(x, 100), x=np.array([-7, -1, 5])).out

    assert np.flatnonzero(counts).tolist() == [0, 50, 99]


def test_the_median_of_nothing_but_nan_sends_no_gradient(run):
    result = run(lambda x: paddle.nanmedian(x, 1), x=np.array([[np.nan, np.nan], [1, np.nan]]))

    assert result.grads["x"].tolist() == [[0, 0], [1, 0]]


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft", "hfft", "ihfft"])
def test_an_empty_batch_has_an_empty_spectrum(name):
    assert getattr(paddle.fft, name)(paddle.zeros([0, 4])).shape == list(getattr(np.fft, name)(np.zeros((0, 4))).shape)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_retained_gradient_is_that_of_the_value_before_a_change_in_place(dtype):
    y = paddle.to_tensor([[1, 2], [3, 4]], dtype, stop_gradient=False) * 2
    y.retain_grads()

    y.fill_diagonal_(0).sum().backward()

    assert y.grad.tolist() == [[0, 1], [1, 0]]


def test_every_change_in_place_is_counted_even_if_it_changes_the_type_or_the_shape():
    x = paddle.ones([2, 2])

    assert [change().inplace_version for change in (x.exp_, lambda: x.cast_("int32"), x.cumsum_)] == [1, 2, 3]


@pytest.mark.parametrize("first_row", [lambda w: w[0], lambda w: w.unbind()[0], lambda w: (w * 1).unbind()[0]])
def test_any_view_that_needs_gradients_can_be_changed_in_place(first_row):
    weight = paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]], stop_gradient=False)
    row = first_row(weight)

    row[0] = 7
    row.scale_(3).sum().backward()

    assert (row.tolist(), weight.grad.tolist()) == ([21, 6], [[0, 3], [0, 0]])


SQUARE = np.float32([[2, 1, 0], [1, 3, 1], [0, 1, 4]])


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
