"""Our own kernels against NumPy in float64, on random settings and at several sizes for each."""

import gc

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

import paddle
from paddle.nn import functional
from paddlewheel.native import memory

IMAGE = [None, None, None, None]


def normal(random, *shape):
    return random.standard_normal(shape).astype("float32")


def close(got, expected, tolerance=2e-6):
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * max(np.nanmax(np.abs(expected)), 1))


def convolved(x, weight, bias=None, strides=(1, 1), pads=(0, 0, 0, 0), dilations=(1, 1), groups=1):
    x = np.pad(x.astype("float64"), [(0, 0), (0, 0), pads[:2], pads[2:]])
    extents = [(size - 1) * step + 1 for size, step in zip(weight.shape[2:], dilations, strict=False)]
    patches = sliding_window_view(x, extents, (2, 3))[
        :, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]
    ]
    patches = patches.reshape(len(x), groups, -1, *patches.shape[2:])
    out = np.einsum("ngchwij,gocij->ngohw", patches, weight.reshape(groups, -1, *weight.shape[1:]), optimize=True)
    return out.reshape(len(x), -1, *out.shape[3:]) + (0 if bias is None else bias[:, None, None])


@pytest.mark.parametrize("seed", range(24))
def test_a_convolution_of_any_geometry(serve, weight, seed):
    random = np.random.default_rng(seed)
    pick = random.choice
    groups = int(pick([1, 1, 1, 2, 3]))
    depth, outputs = int(pick([1, 3, 5, 16, 37, 130])), int(pick([8, 9, 24, 33, 50, 70, 100] + [1, 2] * (groups == 1)))
    kernel, strides, dilations = (pick(each, 2).tolist() for each in ([1, 1, 2, 3, 5], [1, 1, 2, 3], [1, 1, 2]))
    pads = pick([0, 0, 1, 3], 4).tolist()
    if seed % 3 == 0:  # Depthwise. Each setting along a row is a kernel of its own.
        groups, depth, outputs = depth + 1, 1, 1
        kernel[1], strides[1], dilations[1] = [(3, 1, 1), (5, 2, 1), (2, 3, 2), (1, 1, 1)][seed // 3 % 4]
    filters, bias = normal(random, groups * outputs, depth, *kernel), normal(random, groups * outputs)
    settings = strides, pads, dilations, groups
    run = serve(
        lambda x: functional.relu(functional.conv2d(x, weight(filters), weight(bias), *settings)),
        [None, groups * depth, None, None],
    )
    for batch, height, width in [(1, 9, 9), (3, 10, 23), (2, 17, 40)]:
        x = normal(random, batch, groups * depth, height, width)
        close(run(x), np.maximum(convolved(x, filters, bias, *settings), 0))


@pytest.mark.parametrize(
    ("channels", "outputs", "pads"), [(16, 16, [1] * 4), (45, 70, [0, 2, 1, 0]), (96, 200, [1] * 4)]
)
def test_large_images_under_3x3_filters_with_a_residual(serve, weight, channels, outputs, pads):
    random = np.random.default_rng(0)
    filters, bias = normal(random, outputs, channels, 3, 3), normal(random, outputs)
    run = serve(
        lambda x, other: functional.relu(functional.conv2d(x, weight(filters), weight(bias), padding=pads) + other),
        [None, channels, None, None],
        [None, outputs, None, None],
    )
    for size in [(1, 21, 30), (2, 16, 19), (1, 3, 3)]:
        x = normal(random, size[0], channels, *size[1:])
        plain = convolved(x, filters, bias, pads=pads)
        other = normal(random, *plain.shape)
        close(run(x, other), np.maximum(plain + other, 0), 5e-6)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("place", [(0, 0), (7, 8), (11, 3), (23, 23)])
def test_a_bad_pixel_spoils_only_the_windows_that_hold_it(serve, weight, bad, place):
    random = np.random.default_rng(0)
    filters, x = np.abs(normal(random, 32, 32, 3, 3)), normal(random, 1, 32, 24, 24)
    x[0, 5, *place] = bad
    run = serve(lambda x: functional.relu(functional.conv2d(x, weight(filters), padding=1)), x.shape)
    expected = np.maximum(convolved(np.nan_to_num(x, posinf=0), filters, pads=[1] * 4), 0)
    expected[..., max(place[0] - 1, 0) : place[0] + 2, max(place[1] - 1, 0) : place[1] + 2] = bad
    np.testing.assert_allclose(run(x), expected, atol=1e-4)


def test_same_padding_follows_the_size(serve, weight):
    random = np.random.default_rng(0)
    filters = normal(random, 12, 9, 3, 3)
    run = serve(lambda x: functional.conv2d(x, weight(filters), stride=2, padding="SAME"), [None, 9, None, None])
    x = normal(random, 2, 9, 8, 11)
    close(run(x), convolved(x, filters, strides=(2, 2), pads=(0, 1, 1, 1)))


@pytest.mark.parametrize(("outputs", "kernel"), [(1, (2, 2)), (24, (2, 2)), (5, (3, 4))])
def test_a_transposed_convolution_makes_a_tile_of_each_pixel(serve, weight, outputs, kernel):
    random = np.random.default_rng(0)
    filters, bias = normal(random, 20, outputs, *kernel), normal(random, outputs)
    run = serve(
        lambda x: functional.sigmoid(functional.conv2d_transpose(x, weight(filters), weight(bias), stride=kernel)),
        [None, 20, None, None],
    )
    for size in [(2, 5, 7), (1, 1, 1), (3, 4, 1), (2, 1, 3)]:
        x = normal(random, size[0], 20, *size[1:])
        tiles = np.einsum("nchw,coij->nohiwj", x.astype("float64"), filters)
        close(run(x), special.expit(tiles.reshape(size[0], outputs, size[1] * kernel[0], -1) + bias[:, None, None]))


@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (7, 130), (1500, 81), (64, 48)])
def test_a_dense_layer_with_what_follows_it(serve, weight, inputs, outputs):
    random = np.random.default_rng(0)
    matrix, bias = normal(random, inputs, outputs), normal(random, outputs)
    run = serve(
        lambda x, gate: functional.relu(functional.linear(x, weight(matrix), weight(bias))) * gate,
        [None, None, inputs],
        [None, None, outputs],
    )
    # The last two gates are broadcast, and the very last is larger than the layer's result.
    for rows, gated in [((1, 1), (1, 1)), ((3, 50), (3, 50)), ((4, 9), (4, 1)), ((1, 5), (2, 5))]:
        x, gate = normal(random, *rows, inputs), normal(random, *gated, outputs)
        close(run(x, gate), np.maximum(x.astype("float64") @ matrix + bias, 0) * gate)


@pytest.mark.parametrize("seed", range(10))
def test_pooling(serve, seed):
    random = np.random.default_rng(seed)
    kernel, strides = random.choice([2, 3, 4], 2).tolist(), random.choice([1, 2, 3], 2).tolist()
    pads = random.choice([0, 1], 2).tolist()

    def build(x):
        averages = [functional.avg_pool2d(x, kernel, strides, pads, exclusive=each) for each in (True, False)]
        whole = functional.adaptive_avg_pool2d(x, 1)
        return [functional.max_pool2d(x, kernel, strides, pads), *averages, whole]

    run = serve(build, IMAGE)
    for shape in [(2, 19, 7, 9), (1, 1, 5, 5), (1, 3, 150, 131)]:
        x = normal(random, *shape)
        padded = np.pad(x.astype("float64"), [(0, 0), (0, 0), *([each] * 2 for each in pads)], constant_values=np.nan)
        cells = sliding_window_view(padded, kernel, (2, 3))[:, :, :: strides[0], :: strides[1]]
        expected = np.nanmax(cells, (4, 5)), np.nanmean(cells, (4, 5)), np.nan_to_num(cells).mean((4, 5))
        for got, each in zip(run(x), (*expected, x.mean((2, 3), "float64", keepdims=True)), strict=True):
            close(got, each)


def test_max_pooling_keeps_nan(serve):
    x = np.zeros((1, 4, 2, 2), "float32")
    x.reshape(4, 4)[range(4), range(4)] = np.nan
    assert np.isnan(serve(lambda x: functional.max_pool2d(x, 2), IMAGE)(x)).all()


def test_a_feature_pyramid(serve):
    def build(small, large):
        enlarged = functional.interpolate(functional.max_pool2d(small, 1), scale_factor=[2, 3], mode="nearest")
        gate = functional.adaptive_avg_pool2d(large, 1)
        return paddle.concat([enlarged + large, large * gate, large], 1)

    run, random = serve(build, IMAGE, IMAGE), np.random.default_rng(0)
    for batch, channels, height, width in [(1, 24, 30, 17), (3, 5, 2, 1), (2, 1, 3, 3)]:
        small, large = (
            normal(random, batch, channels, height, width),
            normal(random, batch, channels, height * 2, width * 3),
        )
        parts = small.repeat(2, 2).repeat(3, 3) + large, large * large.mean((2, 3), keepdims=True), large
        close(run(small, large), np.concatenate(parts, 1))


@pytest.mark.parametrize("width", [1, 15, 120, 6625])
def test_layer_norm_and_softmax(serve, weight, width):
    random = np.random.default_rng(0)
    scale, bias, x = normal(random, width), normal(random, width), normal(random, 3, 4, width)
    x[0] = x[0] * 30 + 1e4
    x[1, 0] = 1000.1
    run = serve(
        lambda x: [functional.layer_norm(x, width, weight(scale), weight(bias)), functional.softmax(x)],
        [None, None, width],
    )
    normalized, shares = run(x)
    x = x.astype("float64")
    close(normalized, (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale + bias)
    np.testing.assert_allclose(shares, np.maximum(special.softmax(x, -1), np.exp(-64)), rtol=1e-5)


def test_softmax_over_channels_and_the_mean_of_each(serve):
    run = serve(lambda x: [functional.softmax(x, 1), x.mean([2, 3]), x.mean([-1, -2], keepdim=True)], IMAGE)
    x = normal(np.random.default_rng(0), 2, 19, 4, 5)
    for got, expected in zip(
        run(x), [special.softmax(x, 1), x.mean((2, 3)), x.mean((2, 3), keepdims=True)], strict=True
    ):
        close(got, expected)


def test_softmax_of_a_row_without_a_finite_peak_is_nan(serve):
    x = np.array([[0, np.nan, 1], [-np.inf] * 3, [0, np.inf, 1], [0, -np.inf, 0]], "float32")
    np.testing.assert_allclose(
        serve(functional.softmax, [None, 3])(x), [*[[np.nan] * 3] * 3, [0.5, 0, 0.5]], atol=1e-20
    )


@pytest.mark.parametrize("masked", [False, True])
def test_attention(serve, masked):
    def build(query, key, value, *mask):
        scores = query @ key.transpose([0, 1, 3, 2]) * 0.25 if masked else paddle.matmul(query * 0.25, key, False, True)
        return paddle.matmul(functional.softmax(sum(mask, scores)), value)

    run, random = serve(build, *[IMAGE] * (3 + masked), kernels=["transpose"]), np.random.default_rng(0)
    sizes = [(2, 3, 50, 50, 15, 15), (1, 1, 130, 700, 64, 100), (1, 2, 1, 1, 1, 1), (3, 2, 7, 33, 32, 8)]
    for index, (batch, heads, queries, keys, depth, width) in enumerate(sizes):
        shapes = (queries, depth), (keys, depth), (keys, width)
        query, key, value = (normal(random, batch, heads, *each) for each in shapes)
        mask = np.float32(-1e9) * (random.random((batch, 1, queries if index % 2 else 1, keys)) < 0.3) * masked
        mask[..., 0] = 0
        expected = special.softmax(0.25 * query.astype("float64") @ key.swapaxes(2, 3) + mask, -1) @ value
        close(run(query, key, value, *[mask] * masked), expected)


def small_network(weight, random):
    filters = normal(random, 40, 3, 3, 3), normal(random, 40, 1, 3, 3), normal(random, 40, 40, 3, 3)

    def build(x):
        for each in filters:
            x = functional.relu(functional.conv2d(x, weight(each), padding=1, groups=x.shape[1] // each.shape[1]))
        return x

    return filters, build


def test_results_do_not_depend_on_the_number_of_threads(serve, weight):
    random, before = np.random.default_rng(0), torch.get_num_threads()
    run, x = serve(small_network(weight, random)[1], [None, 3, None, None]), normal(random, 2, 3, 40, 50)
    results = []
    try:
        for threads in (1, 2, 5):
            torch.set_num_threads(threads)
            results.append(run(x))
    finally:
        torch.set_num_threads(before)
    assert results[0].any() and all(np.array_equal(each, results[0]) for each in results)


def test_inputs_that_our_kernels_do_not_take_get_the_usual_result_or_error(serve, weight):
    random = np.random.default_rng(0)
    filters, build = small_network(weight, random)
    run = serve(build, [None, 3, None, None], plain=True)
    assert run(np.zeros((0, 3, 8, 8), "float32")).shape == (0, 40, 8, 8)
    with pytest.raises(ValueError, match=r"(?s)conv2d.*channels"):
        run(normal(random, 1, 4, 8, 8))
    with pytest.MonkeyPatch.context() as patch:  # The packed weights are all that is left, so this unpacks each kind.
        patch.setattr("paddlewheel.native.planning._MOST_SLOTS", 3)
        x = expected = normal(random, 1, 3, 6, 7)
        for each in filters:
            expected = np.maximum(convolved(expected, each, pads=[1] * 4, groups=expected.shape[1] // each.shape[1]), 0)
        close(run(x), expected)


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize("value", [1.0, 1 / 576])
def test_the_holes_in_a_partial_convolutions_mask_stay_zero(serve, weight, served, value):
    mask, ones = np.ones((2, 64, 32, 32), "float32"), np.full((64, 64, 3, 3), value, "float32")
    mask[..., 5:14, 6:17] = 0

    def count(x):
        return functional.conv2d(x, weight(ones))

    found = serve(count, mask.shape)(mask) if served else count(paddle.to_tensor(mask)).numpy()
    expected = sliding_window_view(mask, (3, 3), (2, 3)).sum((1, 4, 5))[:, None] * value
    np.testing.assert_allclose(found, np.broadcast_to(expected, found.shape), rtol=0 if value == 1 else 1e-4)


def test_a_dropped_model_leaves_no_arena(serve, weight):
    run = serve(lambda x: functional.conv2d(x, weight(np.ones((8, 8, 3, 3)))), (1, 8, 9, 9))
    gc.collect()
    run(np.ones((1, 8, 9, 9), "float32"))
    assert memory.release_idle()
    run(np.ones((1, 8, 9, 9), "float32"))
    del run
    gc.collect()
    assert not memory.release_idle()
