"""Creation, manipulation and random functions, against NumPy."""

import numpy as np
import pytest

import paddle

X = np.arange(24, dtype="float32").reshape(2, 3, 4)
M = X[0]


def ints(*values):
    return paddle.to_tensor(list(values))


REARRANGED = {
    "reshape": (lambda x: x.reshape([0, -1]), X.reshape(2, 12)),
    "reshape spread": (lambda x: x.reshape(-1, 4), X.reshape(6, 4)),
    "transpose pair": (lambda x: x.transpose(0, 2), X.swapaxes(0, 2)),
    "moveaxis": (lambda x: paddle.moveaxis(x, [0, 1], [-1, 0]), np.moveaxis(X, [0, 1], [-1, 0])),
    "unflatten": (lambda x: x.unflatten(2, [2, 2]), X.reshape(2, 3, 2, 2)),
    "unsqueeze": (lambda x: x.unsqueeze([0, -1]).squeeze([0, 2]), X[..., None]),
    "expand": (lambda x: x[:, :1].expand([2, -1, 5, 4]), np.broadcast_to(X[:, :1], (2, 2, 5, 4))),
    "expand_as": (lambda x: x[0, 0].expand_as(x), np.broadcast_to(X[0, 0], X.shape)),
    "tile": (lambda x: x.tile([2, 1]), np.tile(X, [2, 1])),
    "repeat_interleave": (lambda x: x.repeat_interleave(ints(2, 0, 1), 1), X.repeat([2, 0, 1], 1)),
    "flip": (lambda x: x.flip([0, -1]), X[::-1, :, ::-1]),
    "roll": (lambda x: x.roll([1, -1], [1, 2]), np.roll(X, [1, -1], [1, 2])),
    "rot90": (lambda x: x.rot90(1, [1, 2]), np.rot90(X, 1, [1, 2])),
    "rot270": (lambda x: x.rot90(-1, [1, 2]), np.rot90(X, -1, [1, 2])),
    "concat": (lambda x: paddle.concat([x, x[:, :1]], dim=1), np.concatenate([X, X[:, :1]], 1)),
    "stack": (lambda x: paddle.stack(x.unbind(1), -1), X.transpose(0, 2, 1)),
    "split": (lambda x: x.split([1, -1], 2)[1], X[..., 1:]),
    "tensor_split": (lambda x: x.tensor_split(3, 2)[1], np.array_split(X, 3, 2)[1]),
    "column_stack": (lambda x: paddle.column_stack([x[0, :, 0], x[1]]), np.column_stack([M[:, 0], X[1]])),
    "dstack": (lambda x: paddle.dstack([x[0], x[1]]), np.dstack(X)),
    "strided_slice": (lambda x: paddle.strided_slice(x, [2], [3], [0], [-2]), X[..., ::-2]),
    "crop": (lambda x: paddle.crop(x, [1, -1, 2], [1, 1, 2]), X[1:, 1:, 2:]),
    "gather": (lambda x: x.gather(ints(2, -1, 0), 1), X[:, [2, 2, 0]]),
    "gather_nd": (lambda x: x.gather_nd(ints([1, 2], [0, 0])), X[[1, 0], [2, 0]]),
    "take_along_axis": (lambda x: x.take_along_axis(ints([[3, 0]]), 2), X[..., [3, 0]]),
    "tril": (lambda x: x.tril(1), np.tril(X, 1)),
    "diag": (lambda x: paddle.diag(x[0], 1), np.diag(M, 1)),
    "diagflat": (lambda x: paddle.diagflat(x[0, 1], -1), np.diagflat(M[1], -1)),
    "meshgrid": (lambda x: paddle.meshgrid(x[0, 0], x[0, :, 1], indexing="xy")[1], np.meshgrid(M[0], M[:, 1])[1]),
    "masked_fill": (lambda x: x.masked_fill(x > 5, 0), np.where(X > 5, 0, X)),
    "unfold": (lambda x: x.unfold(2, 3, 1), np.lib.stride_tricks.sliding_window_view(X, 3, 2)),
    "as_complex": (lambda x: paddle.as_complex(x[..., :2]).imag(), X[..., 1]),
}


@pytest.mark.parametrize("name", REARRANGED)
def test_rearranging_moves_each_element_and_its_gradient(run, name):
    function, expected = REARRANGED[name]
    # Each element is its own flat position, so the result says how often each was used.
    result = run(lambda x: function(x), x=X, batched=["x"])
    np.testing.assert_array_equal(result.out, expected, strict=True)
    uses = np.bincount(expected.astype(int).reshape(-1), minlength=24)
    np.testing.assert_array_equal(result.grads["x"].reshape(-1)[1:], uses[1:])


MADE = {
    "zeros": (lambda: paddle.zeros(2, 3), np.zeros((2, 3), "float32")),
    "full": (lambda: paddle.full([paddle.full([1], 2, "int32")], 2**40 + 1, "int64"), np.full(2, 2**40 + 1)),
    "arange": (lambda: paddle.arange(5, -1, -2), np.arange(5, -1, -2)),
    "arange of fractions": (lambda: paddle.arange(0, 0.6, 0.2), np.arange(0, 0.6, 0.2).astype("float32")),
    "range": (lambda: paddle.range(1, 3), np.array([1, 2, 3], "float32")),
    "linspace": (lambda: paddle.linspace(0, 5, 3, "int32"), np.array([0, 2, 5], "int32")),
    "logspace": (lambda: paddle.logspace(0, 3, 4, 2), np.array([1, 2, 4, 8], "float32")),
    "eye": (lambda: paddle.eye(2, 3), np.eye(2, 3, dtype="float32")),
    "triu_indices": (lambda: paddle.triu_indices(3, 4, 1), np.array(np.triu_indices(3, 1, 4))),
    "list of tensors": (lambda: paddle.to_tensor([paddle.ones([]), 2]), np.array([1, 2], "float32")),
    "shape": (lambda: paddle.shape(paddle.ones([2, 3])), np.array([2, 3])),
    "numel": (lambda: paddle.numel(paddle.ones([2, 3])), np.array(6)),
}


HOLD_IN = {"list of tensors": ("2.6", "3.3"), "shape": ("3.3",), "numel": ("2.6", "3.3")}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.release(*HOLD_IN[name])) if name in HOLD_IN else name for name in MADE],
)
def test_new_tensors(run, name):
    function, expected = MADE[name]
    np.testing.assert_array_equal(run(function).out, expected, strict=True)


def test_scatter_keeps_the_last_update_or_their_sum(run):
    last = run(lambda x, u: paddle.scatter(x, ints(1, 1), u), x=M, u=X[1, :2])
    np.testing.assert_array_equal(last.out, [M[0], X[1, 1], M[2]])
    np.testing.assert_array_equal(last.grads["u"], [[0] * 4, [1] * 4])
    summed = run(lambda x, u: paddle.scatter(x, ints(1, 1), u, overwrite=False), x=M, u=X[1, :2])
    np.testing.assert_array_equal(summed.out, [M[0], X[1, 0] + X[1, 1], M[2]])


@pytest.mark.parametrize(("reduce", "first"), [("assign", 5), ("add", 10), ("mul", 30), ("amax", 5)])
def test_put_along_axis_reduces_repeats(run, reduce, first):
    arrays = {"x": np.array([2.0, 7.0]), "v": np.array([3.0, 5.0])}
    assert run(lambda x, v: x.put_along_axis(ints(0, 0), v, 0, reduce), **arrays).out.tolist() == [first, 7]


def test_unique_gives_what_numpy_gives(run):
    x = np.array([[3, 1], [3, 2]])
    got = run(lambda x: paddle.unique(x, True, True, True), x=x).outs
    for part, expected in zip(got, np.unique(x.reshape(-1), True, True, True), strict=True):
        np.testing.assert_array_equal(part, expected)


def test_a_wrapped_diagonal_matches_numpy():
    expected = np.zeros((7, 3), "float32")
    np.fill_diagonal(expected, 2, wrap=True)
    np.testing.assert_array_equal(paddle.zeros([7, 3]).fill_diagonal_(2, wrap=True), expected)


@pytest.mark.parametrize(
    ("function", "viewing_releases"),
    [
        (lambda x: x.reshape([-1]), "2.4 2.6 3.3"),
        (lambda x: x.T, "2.6 3.3"),
        (lambda x: x.unbind()[0], "2.6 3.3"),
        (lambda x: x.detach(), "2.4 2.6 3.3"),
        (lambda x: x.split(2)[0], ""),
        (lambda x: x.expand([2, 2]), ""),
        (lambda x: x.cast("float32"), ""),
        (lambda x: x[[0]], ""),
    ],
)
def test_results_share_memory_where_paddles_do(function, viewing_releases, running_as):
    x = paddle.zeros([2, 2])
    function(x).fill_(1)
    assert bool(x[0, 0]) is (running_as in viewing_releases)


DRAWN = {
    "uniform": (lambda n: paddle.uniform([n], min=2, max=4), 3, 1 / 3),
    "normal": (lambda n: paddle.normal(paddle.ones([n]), 2.0), 1, 4),
    "randint": (lambda n: paddle.randint(2, 5, [n]), 3, 2 / 3),
    "bernoulli": (lambda n: paddle.bernoulli(paddle.full([n], 0.2)), 0.2, 0.16),
    "poisson": (lambda n: paddle.poisson(paddle.full([n], 3)), 3, 3),
    "binomial": (lambda n: paddle.binomial(paddle.full([n], 8), paddle.full([n], 0.5)), 4, 2),
    "gamma": (lambda n: paddle.standard_gamma(paddle.full([n], 2)), 2, 2),
    "exponential_": (lambda n: paddle.zeros([n]).exponential_(0.5), 2, 4),
    "multinomial": (lambda n: paddle.multinomial(paddle.to_tensor([1.0, 0, 3]), n, True), 1.5, 0.75),
}


@pytest.mark.parametrize("name", DRAWN)
def test_draws_have_their_moments_and_repeat_after_seeding(name):
    draw, mean, variance = DRAWN[name]
    first = draw(20000).numpy()
    np.testing.assert_allclose([first.mean(), first.var()], [mean, variance], rtol=0.06)
    paddle.seed(0)
    np.testing.assert_array_equal(draw(20000), first)


def test_bad_shapes_and_data_are_named():
    with pytest.raises(ValueError, match=r"no negative size, but it is \[-1, 2\]"):
        paddle.zeros([-1, 2])
    with pytest.raises(ValueError, match="equally long"):
        paddle.to_tensor([[1], [2, 3]])
    with pytest.raises(ValueError, match="size 5 cannot be split into 2"):
        paddle.split(paddle.arange(5), 2)


def test_a_saved_model_keeps_the_changes_that_it_makes_to_its_input(tmp_path):
    def change(x):
        x[0] = 5
        return x.scale_(2)

    paddle.jit.save(paddle.jit.to_static(change), str(tmp_path / "model"), [paddle.static.InputSpec([2])])

    assert paddle.jit.load(str(tmp_path / "model"))(paddle.ones([2])).tolist() == [10, 2]


FROM_PADDLES_OPS = {
    "take": (lambda x: x.take(ints([-1, 5], [0, 2])), X.take([[-1, 5], [0, 2]])),
    "take wrapped": (lambda x: x.take(ints(-30, 25), "wrap"), X.take([-30, 25], mode="wrap")),
    "take clipped": (lambda x: x.take(ints(-30, 25), "clip"), X.take([-30, 25], mode="clip")),
    "masked_scatter": (lambda x: x.masked_scatter(x % 2 > 0, -x), np.where(X % 2, -(X // 2), X)),
    "fftshift": (paddle.fft.fftshift, np.fft.fftshift(X)),
    "ifftshift": (lambda x: paddle.fft.ifftshift(x, [0, 1]), np.fft.ifftshift(X, [0, 1])),
    "longer fft": (lambda x: paddle.fft.fft(x, 5, 0).real(), np.fft.fft(X, 5, 0).real),
    "shorter fft": (lambda x: paddle.fft.fft(x, 3).real(), np.fft.fft(X, 3).real),
}


@pytest.mark.parametrize(("function", "expected"), FROM_PADDLES_OPS.values(), ids=FROM_PADDLES_OPS)
def test_functions_that_paddle_composes_are_saved_as_its_ops(run, tmp_path, function, expected):
    np.testing.assert_allclose(run(function, x=X, batched=["x"]).out, expected, atol=1e-4)
    assert b"pw_" not in (tmp_path / "model_0.pdmodel").read_bytes()


def test_saved_operations_hold_only_what_paddle_reads_rightly(static_mode):
    """It misreads these axes if they are negative, capital letters in an equation, and a float's limit as a bound."""
    x, index = paddle.static.data("x", [2, 3, 3]), paddle.static.data("index", [2], "int32")

    assert x.gather(index, -1).op.attr("axis") == x.split(3, -1)[0].op.attr("axis") == 2
    assert x.repeat_interleave(2, -1).op.attr("dim") == x.trace(0, -1, 1).op.attr("axis1") == 2
    assert list(x.narrow(-1, 0, 1).op.attr("axes")) == [2]
    assert paddle.tensordot(x, x, [[0], [0]]).op.attr("equation").islower()
    assert 2**30 < np.float32(index.clip(0).op.attr("max")) < 2**31


@pytest.mark.release("3.3")
def test_lists_and_the_constructor_give_the_types_of_paddle_3():
    single, double = paddle.ones([], "int32"), paddle.ones([], "float64")
    made = [paddle.to_tensor(each) for each in ([np.int32(1)], [np.ones(2, "float16")], [single], [double, 1.0])]
    made += [paddle.Tensor([1, 2]), paddle.Tensor(np.arange(2)), paddle.where(single > 0, 1.0, 0.0)]

    assert " ".join(each.numpy().dtype.name for each in made) == "int64 float32 int32 float64 float32 int64 float32"
    assert paddle.Tensor(2, 3).shape == [2, 3]
    named = paddle.Tensor(np.ones(2), paddle.CPUPlace(), True, False, "w", False)
    assert (named.persistable, named.name, named.stop_gradient) == (True, "w", False)


def test_solve_takes_a_vector_for_each_matrix(run):
    matrices, vectors = np.random.rand(3, 3, 3) + 3 * np.eye(3), np.random.rand(3, 3)

    result = run(paddle.linalg.solve, x=matrices, y=vectors)

    np.testing.assert_allclose(result.out, np.linalg.solve(matrices, vectors[..., None])[..., 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: paddle.inner(x, [1.0]), "`y` of inner must be a tensor, but got list"),
        (lambda x: paddle.narrow(None, 0, 0, 1), "`input` of narrow must be a tensor, but got NoneType"),
        (lambda x: paddle.exp_(M), "`x` of exp_ must be a tensor, but got ndarray"),
        (lambda x: paddle.linalg.lu_unpack(x, paddle.ones([3, 3], "int32")), r"pivots must have the shape \[3\]"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(paddle.to_tensor(M))
