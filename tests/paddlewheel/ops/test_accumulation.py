"""Reducing ops against their formulas in float64, on data whose rounding errors add up instead of cancelling."""

import numpy as np
import pytest
import torch

import paddle
import paddle.nn.functional as F
from paddle import fluid


def standardized(x, axes, scale, bias):
    centred = x - x.mean(axes, keepdim=True)
    return centred / (centred.square().mean(axes, keepdim=True) + 1e-5).sqrt() * scale + bias


def batch_norm(layout, training=True):
    def function(x, scale, bias):
        if layout == "convolved":  # A compiled convolution leaves its result channels-last in memory.
            x = F.conv2d(x, paddle.eye(4).reshape([4, 4, 1, 1]))
        mean, variance = paddle.full([4], 0.5), paddle.full([4], 4.0)
        return F.batch_norm(x, mean, variance, scale, bias, training, data_format=layout.replace("convolved", "NCHW"))

    def formula(x, scale, bias):
        x = x if layout == "NHWC" else x.movedim(1, -1)
        fixed = (x - 0.5) / (4 + 1e-5) ** 0.5 * scale + bias
        out = standardized(x, tuple(range(x.ndim - 1)), scale, bias) if training else fixed
        return out if layout == "NHWC" else out.movedim(-1, 1)

    return function, formula


def grouped(x, groups, scale, bias):
    normal = standardized(x.reshape(len(x), groups, -1), 2, 1, 0).view(x.shape)
    return normal * scale[:, None, None] + bias[:, None, None]


def same(function):
    return function, function


def first_row(x):
    return paddle.zeros([x.shape[0]], "int64")


def images(n):
    return 2, 4, n // 2048, 256


def rows(n):
    return n // 4, 4


def apart(n):
    """Axes 0 and 2 are not one stretch of memory."""
    return n // 8, 4, 2


def line(n):
    return 1, n


FOUR = lambda n: (4,)  # noqa: E731
LAYER_NORM = lambda x, w, b: F.layer_norm(x, x.shape[1:], w, b), lambda x, w, b: standardized(x, 1, w, b)
LAYER_NORM_OF_RAMPS = (  # A constant row would magnify the last bit of its mean by 1 / sqrt(epsilon).
    lambda x, w, b: F.layer_norm(x + paddle.arange(4.0), 4, w, b),
    lambda x, w, b: standardized(x + torch.arange(4.0), 1, w, b),
)
GROUP_NORM = lambda x, w, b: F.group_norm(x, 2, 1e-5, w, b), lambda x, w, b: grouped(x, 2, w, b)
FIRST_ROW = lambda x, table: table[0] * x, rows, lambda n: (2, 4)
ATTENTION = (
    lambda x: F.scaled_dot_product_attention(paddle.full([1, 1, 1, 2], 0.5), x, x),
    lambda x: ((x.sum(3, True) / 8**0.5).softmax(1) * x).sum(1, True),
)
LENGTH = lambda x: x.square().sum().sqrt()  # noqa: E731

# Each has the function, its formula, and the shape of each input for a total of n elements.
CASES = {
    "sum": (*same(lambda x: x.sum()), line),
    "sum of columns": (*same(lambda x: x.sum(0)), rows),
    "sum over two axes": (*same(lambda x: x.sum((0, 2))), apart),
    "sum of a slice": (*same(lambda x: x[:, :3].sum()), rows),
    "mean over two axes": (*same(lambda x: x.mean((0, 2))), apart),
    "cumsum": (*same(lambda x: x.cumsum(0)), rows),
    "var": (*same(lambda x: x.var((0, 2))), apart),
    "covariance": (lambda x: paddle.linalg.cov(x, False), lambda x: x.T.cov(), rows),
    "logsumexp": (lambda x: x.logsumexp([0, 2]), lambda x: x.exp().sum((0, 2)).log(), apart),
    "norm": (paddle.linalg.norm, LENGTH, line),
    "norm of columns": (lambda x: x.norm(3, 0), lambda x: (x.abs() ** 3).sum(0) ** (1 / 3), rows),
    "norm of rows": (lambda x: x.norm(2, 1), lambda x: LENGTH(x)[None], line),
    "frobenius norm": (lambda x: x.norm("fro", [0, 2]), lambda x: x.square().sum((0, 2)).sqrt(), apart),
    "dist": (lambda x: paddle.dist(x, x * 0.5), lambda x: LENGTH(x) / 2, line),
    "cdist": (lambda x: paddle.cdist(x, x * 0.5), lambda x: LENGTH(x).view(1, 1) / 2, line),
    "normalize": (F.normalize, lambda x: x / LENGTH(x), line),
    "cosine similarity": (
        lambda x: F.cosine_similarity(x, x + 2),
        lambda x: (x * (x + 2)).sum(1) / LENGTH(x) / LENGTH(x + 2),
        line,
    ),
    "clip by norm": (lambda x: paddle.nn.clip.clip_by_norm(x, 1.0), lambda x: x / LENGTH(x), line),
    "softmax": (F.softmax, lambda x: x.exp() / x.exp().sum(), line),
    "softmax of columns": (lambda x: F.softmax(x, 0), lambda x: x.exp() / x.exp().sum(0), rows),
    "log_softmax": (lambda x: F.log_softmax(x, 0), lambda x: x - x.exp().sum(0).log(), rows),
    "many classes": (lambda x: F.cross_entropy(x, first_row(x)), lambda x: x.exp().sum().log() - x[0, 0], line),
    "many samples": (
        lambda x: F.cross_entropy(x, first_row(x)),
        lambda x: (x.exp().sum(1).log() - x[:, 0]).mean(),
        rows,
    ),
    "mse": (lambda x: F.mse_loss(x, x * 0.5), lambda x: x.square().mean() / 4, rows),
    "batch norm": (*batch_norm("NCHW"), images, FOUR, FOUR),
    "batch norm, convolved": (*batch_norm("convolved"), images, FOUR, FOUR),
    "batch norm, NHWC": (*batch_norm("NHWC"), lambda n: (2, n // 2048, 256, 4), FOUR, FOUR),
    "batch norm of rows": (*batch_norm("NCHW"), rows, FOUR, FOUR),
    "frozen batch norm": (*batch_norm("NHWC", False), lambda n: (2, n // 2048, 256, 4), FOUR, FOUR),
    "layer norm, wide": (*LAYER_NORM, lambda n: (2, n // 2), lambda n: (n // 2,), lambda n: (n // 2,)),
    "layer norm, tall": (*LAYER_NORM_OF_RAMPS, rows, FOUR, FOUR),
    "group norm": (*GROUP_NORM, images, FOUR, FOUR),
    "group norm of many": (*GROUP_NORM, lambda n: (n // 64, 4, 4, 4), FOUR, FOUR),
    "instance norm": (
        lambda x, w, b: F.instance_norm(x, weight=w, bias=b),
        lambda x, w, b: grouped(x, 4, w, b),
        images,
        FOUR,
        FOUR,
    ),
    "rms norm": (lambda x: F.rms_norm(x, x.shape[1:]), lambda x: x / (x.square().mean() + 1e-5).sqrt(), line),
    "global pool": (lambda x: F.adaptive_avg_pool2d(x, 1), lambda x: x.mean((2, 3), True), images),
    "adaptive pool": (
        lambda x: F.adaptive_avg_pool2d(x, [1, 2]),
        lambda x: x.unflatten(3, (2, -1)).mean((2, 4))[:, :, None],
        images,
    ),
    "wide pool": (lambda x: F.avg_pool2d(x, x.shape[2:]), lambda x: x.mean((2, 3), True), images),
    "bias": (*same(lambda x, bias: x + bias), rows, FOUR),
    "filter": (F.conv2d, torch.nn.functional.conv2d, images, lambda n: (2, 4, 3, 3), lambda n: (2,)),
    "filter of a signal": (F.conv1d, torch.nn.functional.conv1d, lambda n: (1, 2, n // 2), lambda n: (2, 2, 3)),
    "embedding": (lambda x, table: F.embedding(first_row(x), table) * x, *FIRST_ROW),
    "gather": (lambda x, table: paddle.gather(table, first_row(x)) * x, *FIRST_ROW),
    "gather_nd": (lambda x, table: paddle.gather_nd(table, first_row(x)[:, None]) * x, *FIRST_ROW),
    "take_along_axis": (lambda x, table: table.take_along_axis(paddle.zeros_like(x, "int64"), 0) * x, *FIRST_ROW),
    "attention": (*ATTENTION, lambda n: (1, n // 2, 1, 2)),
    "segment sum": (lambda x: paddle.geometric.segment_sum(x, first_row(x)), lambda x: x.sum(0, True), rows),
    "index_add": (lambda x: paddle.index_add(x[:1], first_row(x), 0, x), lambda x: x[:1] + x.sum(0), rows),
}


NORMALIZATIONS = [name for name, case in CASES.items() if "norm" in name and len(case) > 3]


def page(shape, random):
    """Mostly blank."""
    return np.where(random.rand(*shape) < 0.03, -2.0, 2.3).astype("float32")


def nearly_constant(shape, random):
    return (1.1 + 0.01 * random.randn(*shape)).astype("float32")


def eagerly(function, arrays, seed):
    inputs = [paddle.to_tensor(array, stop_gradient=False) for array in arrays]
    out = function(*inputs)
    return [each.numpy() for each in (out, *paddle.grad(out, inputs, paddle.to_tensor(seed)))]


def compiled(function, arrays, seed):
    feed = {f"input_{index}": array for index, array in enumerate([*arrays, seed])}
    paddle.enable_static()
    with paddle.static.program_guard(program := paddle.static.Program()):
        *inputs, weights = (paddle.static.data(name, array.shape) for name, array in feed.items())
        for each in inputs:
            each.stop_gradient = False
        out = function(*inputs)
        grads = paddle.static.gradients(out, inputs, weights)
    results = paddle.static.Executor().run(program, feed, [out, *grads])
    paddle.disable_static()
    return results


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def check(name, size, data):
    function, formula, *shapes = CASES[name]
    random = np.random.RandomState(0)
    arrays = [data(shapes[0](size), random), *(nearly_constant(shape(size), random) for shape in shapes[1:])]
    wide = [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in arrays]
    out = formula(*wide)
    seed = np.full(out.shape, 0.7, "float32")
    if out.numel() > 8:  # It follows the result, so that no gradient is a small difference of large sums.
        seed[(out < out.mean()).numpy()] = 0.1
    expected = [each.detach().numpy() for each in (out, *torch.autograd.grad(out, wide, torch.tensor(seed).double()))]
    # On two values the result of a normalization hardly depends on them, so the gradient is measured by its terms.
    floors = [0, 0.7 if name in NORMALIZATIONS else 0, 0, 0]
    # The mean of nearly constant data is 110 deviations, so each last bit of it costs a normalization 1e-5.
    limit = 2e-4 if "filter" in name or (name in NORMALIZATIONS and data is nearly_constant) else 5e-5
    for run in (eagerly, compiled):
        for index, (got, want) in enumerate(zip(run(function, arrays, seed), expected, strict=True)):
            error = np.abs(got - want).max() / max(np.abs(want).max(), floors[index])
            assert error < limit, f"result {index}, {run.__name__}"


@pytest.mark.parametrize("name", CASES)
def test_long_sums_keep_their_digits(name, threads):
    threads(2)
    check(name, 2**18 + 2**17 * (name == "filter"), page)


@pytest.mark.parametrize("name", NORMALIZATIONS)
def test_nearly_constant_data_is_normalized_exactly(name, threads):
    threads(1)
    check(name, 2**18, nearly_constant)


@pytest.mark.long
@pytest.mark.parametrize(("data", "count"), [(page, 1), (nearly_constant, 2)])
@pytest.mark.parametrize("name", CASES)
def test_sums_of_16_million_keep_their_digits(name, data, count, threads):
    threads(count)
    check(name, 2**24, data)


def test_gradients_are_clipped_by_their_true_norm():
    x = page((2**21 + 700,), np.random.RandomState(0))
    length = np.linalg.norm(x.astype("float64"))
    weight = paddle.to_tensor(x, stop_gradient=False)
    for clip in (paddle.nn.ClipGradByNorm(1.0), paddle.nn.ClipGradByGlobalNorm(1.0)):
        np.testing.assert_allclose(clip([(weight, paddle.to_tensor(x))])[0][1][:9].numpy(), x[:9] / length, rtol=1e-5)
    weight.grad = paddle.to_tensor(x)
    np.testing.assert_allclose(float(paddle.nn.utils.clip_grad_norm_(weight, 1.0)), length, rtol=1e-5)


def test_lamb_and_lars_trust_the_true_norms():
    x, slope = page((2**21,), np.random.RandomState(0)), np.full(2**21, 0.7, "float32")

    def stepped(optimizer):
        weight = paddle.create_parameter(x.shape, "float32", default_initializer=paddle.nn.initializer.Assign(x))
        (weight * paddle.to_tensor(slope)).sum().backward()
        optimizer([weight]).step()
        return weight.numpy()

    def trusted(step):
        return x - step * np.linalg.norm(x.astype("float64")) / np.linalg.norm(step)

    lamb = stepped(lambda weights: paddle.optimizer.Lamb(1.0, 0.01, epsilon=0.0, parameters=weights))
    np.testing.assert_allclose(lamb, trusted(1 + 0.01 * x.astype("float64")), atol=5e-5)
    lars = stepped(lambda weights: fluid.optimizer.LarsMomentum(1.0, 0.0, 1.0, 0.0, weights))
    np.testing.assert_allclose(lars, trusted(slope.astype("float64")), atol=5e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: paddle.cdist(x, paddle.ones_like(x), np.inf),
        lambda x: F.kl_div(paddle.ones_like(x), x),
        lambda x: F.binary_cross_entropy(paddle.full_like(x, 0.5), x),
        lambda x: F.scaled_dot_product_attention(x[None, None], *[paddle.ones([1, 3, 1, 2])] * 2),
    ],
)
def test_nan_in_gives_nan_out(function):
    assert function(paddle.to_tensor([[np.nan, 0.5]])).isnan().all()


def test_long_sequences_pool_exactly(static_mode):
    x = page((2**18, 1), np.random.RandomState(0))
    rows = fluid.data("x", [-1, 1], lod_level=1)
    outs = [fluid.layers.sequence_pool(rows, "average"), fluid.layers.sequence_softmax(rows)]
    feed = {"x": fluid.create_lod_tensor(x, [[len(x)]], fluid.CPUPlace())}
    mean, shares = map(np.array, fluid.Executor().run(feed=feed, fetch_list=outs, return_numpy=False))
    wide = x.astype("float64")
    np.testing.assert_allclose(mean, [[wide.mean()]], rtol=1e-6)
    np.testing.assert_allclose(shares, np.exp(wide) / np.exp(wide).sum(), rtol=1e-6)


def test_distances_between_close_points_far_from_the_origin():
    points = 100 + nearly_constant((32, 8), np.random.RandomState(0))
    expected = np.linalg.norm(points[:, None].astype("float64") - points, axis=-1)
    np.testing.assert_allclose(paddle.cdist(*[paddle.to_tensor(points)] * 2).numpy(), expected, atol=1e-5)


def test_batch_norm_of_a_blank_image_is_its_bias_and_moves_the_running_statistics():
    layer = paddle.nn.BatchNorm2D(4, data_format="NHWC")
    np.testing.assert_allclose(layer(paddle.full([2, 128, 128, 4], 2.3)).numpy(), 0, atol=5e-4)
    np.testing.assert_allclose([layer._mean.numpy(), layer._variance.numpy()], [[0.23] * 4, [0.9] * 4], rtol=1e-6)


@pytest.mark.parametrize("name", ["batch norm, NHWC", "group norm", "layer norm, wide", "filter"])
def test_long_kernels_have_second_derivatives(name):
    function, formula, *shapes = CASES[name]
    random = np.random.RandomState(0)
    arrays = [random.randn(*shape(2**18 + 2**17)).astype("float32") for shape in shapes]

    def curvature(grad, function, inputs):
        (slope,) = grad([(function(*inputs) ** 3).sum()], inputs[1:2], create_graph=True)
        return grad([slope.square().sum()], inputs[:1])[0].numpy()

    got = curvature(paddle.grad, function, [paddle.to_tensor(each, stop_gradient=False) for each in arrays])
    want = curvature(torch.autograd.grad, formula, [torch.tensor(each).double().requires_grad_() for each in arrays])
    np.testing.assert_allclose(got, want, atol=1e-4 * np.abs(want).max())


@pytest.mark.parametrize("seed", range(12))
def test_filter_gradient_in_blocks_for_any_geometry(seed):
    random = np.random.RandomState(seed)
    transposed, dims = seed % 2, 3 if seed % 3 == 2 else 2
    stride, dilation, padding, size, groups = random.randint([1, 1, 0, 1, 1], [3, 4, 3, 4, 3]).tolist()
    settings = {"stride": stride, "dilation": dilation, "padding": padding, "groups": groups}
    if transposed:
        settings["output_padding"] = max(stride, dilation) - 1
    batch, side = [(2, 200), (24, 61), (2, 39)][seed % 3]
    side = side // stride + 5 if transposed else side * stride + 6
    x, weight = random.randn(batch, 2, *[side] * dims), random.randn(2, 2 // groups, *[size] * dims)
    ours = getattr(F, f"conv{dims}d" + "_transpose" * transposed)
    theirs = getattr(torch.nn.functional, "conv" + "_transpose" * transposed + f"{dims}d")
    wide = [torch.tensor(each, requires_grad=True) for each in (x, weight)]
    out = theirs(*wide, **settings)
    assert out.numel() > 2 * 2**16
    weights = random.randn(*out.shape)
    expected = torch.autograd.grad(out, wide, torch.tensor(weights))
    run = compiled if seed < 6 else eagerly
    found = run(lambda x, w: ours(x, w, **settings), [x.astype("f"), weight.astype("f")], weights.astype("f"))
    for got, want in zip(found[1:], expected, strict=True):
        np.testing.assert_allclose(got, want, atol=2e-5 * float(want.abs().max()))
