import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import signal, special

import paddle
import paddle.nn.functional as F
from paddle import nn


def normal(*shape):
    return np.random.randn(*shape).astype("float32")


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


ACTIVATIONS = [
    (nn.ReLU6(), lambda x: x.clip(0, 6)),
    (nn.LeakyReLU(0.3), lambda x: np.maximum(x, 0.3 * x)),
    (nn.ELU(2), lambda x: np.where(x > 0, x, 2 * np.expm1(x))),
    (nn.CELU(2), lambda x: np.where(x > 0, x, 2 * np.expm1(x / 2))),
    (nn.SELU(2, 3), lambda x: 2 * np.where(x > 0, x, 3 * np.expm1(x))),
    (nn.GELU(), lambda x: x * special.ndtr(x)),
    (nn.Hardsigmoid(), lambda x: (x / 6 + 0.5).clip(0, 1)),
    (nn.Hardswish(), lambda x: x * (x + 3).clip(0, 6) / 6),
    (nn.Hardtanh(-2, 1), lambda x: x.clip(-2, 1)),
    (nn.Hardshrink(2), lambda x: x * (abs(x) > 2)),
    (nn.Softshrink(2), lambda x: x - x.clip(-2, 2)),
    (nn.Tanhshrink(), lambda x: x - np.tanh(x)),
    (nn.Softplus(2), lambda x: np.logaddexp(0, 2 * x) / 2),
    (nn.Softsign(), lambda x: x / (1 + abs(x))),
    (nn.LogSigmoid(), special.log_expit),
    (nn.Mish(), lambda x: x * np.tanh(np.logaddexp(0, x))),
    (nn.Silu(), lambda x: x * special.expit(x)),
    (nn.Swish(), lambda x: x * special.expit(x)),
    (nn.ThresholdedReLU(2.0), lambda x: x * (x > 2)),
    (nn.RReLU(0.2, 0.4).eval(), lambda x: np.maximum(x, 0.3 * x)),
    (nn.GLU(), lambda x: x[..., :2] * special.expit(x[..., 2:])),
    (nn.Maxout(2), lambda x: np.maximum(x[:, ::2], x[:, 1::2])),
    (nn.Softmax2D(), lambda x: special.softmax(x, 1)),
]


def test_activations_follow_their_formulas(run):
    x = 4 * normal(2, 4, 3, 4)
    result = run(lambda x: [layer(x) for layer, _ in ACTIVATIONS], x=x, batched=["x"])
    for out, (layer, formula) in zip(result.outs, ACTIVATIONS, strict=True):
        np.testing.assert_allclose(out, formula(x), rtol=1e-4, atol=1e-5, err_msg=repr(layer))


def test_prelu_finds_the_channels_last(run):
    x, slopes = normal(2, 3, 4), normal(4)
    result = run(lambda x, slopes: F.prelu(x, slopes, "NLC"), x=x, slopes=slopes)
    close(result.out, np.where(x > 0, x, x * slopes))
    close(result.grads["slopes"], np.minimum(x, 0).sum((0, 1)))


def test_conv1d_pads_each_end_on_its_own(run):
    x, weight = normal(1, 6, 1), normal(1, 1, 3)
    result = run(lambda x, w: F.conv1d(x, w, stride=2, padding=[2, 1], data_format="NLC"), x=x, w=weight)
    close(result.out.ravel(), signal.correlate(np.pad(x.ravel(), (2, 1)), weight.ravel(), "valid")[::2])


def test_a_transposed_convolution_is_the_gradient_of_the_plain_one(run):
    x, y, weight = normal(2, 4, 6), normal(2, 6, 3), normal(6, 2, 3)
    plain = run(lambda x, y, w: F.conv1d(x, w, None, 2, 1, groups=2) * y, x=x, y=y, w=weight)
    close(run(lambda y, w: F.conv1d_transpose(y, w, None, 2, 1, 1, 2), y=y, w=weight).out, plain.grads["x"])


def test_a_convolution_can_pad_by_reflection():
    layer, x = nn.Conv2D(1, 1, 3, padding=[1, 2], padding_mode="reflect"), normal(4, 5)
    want = signal.correlate(np.pad(x, [(1, 1), (2, 2)], "reflect"), layer.weight.numpy()[0, 0], "valid")
    close(layer(paddle.to_tensor(x[None, None])).numpy()[0, 0], want)


@given(st.integers(3, 9), st.integers(1, 3), st.integers(1, 3), st.integers(0, 2), st.booleans())
def test_a_mask_points_at_each_maximum(running_as, size, window, stride, padding, ceil_mode):
    x, settings = paddle.randn([1, 2, size, size + 1]), (window, stride, min(padding, window - 1))
    out, mask = F.max_pool2d(x, *settings, True, ceil_mode)
    plain = F.max_pool2d(x, *settings, False, ceil_mode and running_as == "3.3").numpy()
    inside = plain > -1e30
    close(out.numpy()[inside], plain[inside])
    close(
        np.take_along_axis(x.numpy().reshape(1, 2, -1), mask.numpy().reshape(1, 2, -1), 2).ravel(), out.numpy().ravel()
    )


def test_unpooling_puts_maxima_back(run):
    x = np.array([[[1, 5, 7, 2]]], "float32")
    assert run(lambda x: F.max_unpool1d(*F.max_pool1d(x, 2, return_mask=True), 2), x=x).out.tolist() == [[[0, 5, 7, 0]]]


def test_the_variants_of_pooling(run):
    x = np.arange(1, 17, dtype="float32").reshape(1, 1, 4, 4)
    summed, norms, rows, (largest, mask) = (lambda outs: (*outs[:3], outs[3:]))(
        run(
            lambda x: [
                F.avg_pool2d(x, 2, padding=1, divisor_override=1),
                F.lp_pool2d(x, 2, 4),
                F.adaptive_avg_pool2d(x, [None, 1]),
                *F.adaptive_max_pool2d(x, [3, 1], True),
            ],
            x=x,
        ).outs
    )
    close(summed[0, 0], [[4, 10, 16], [28, 34, 40], [52, 58, 64]])  # Four times the mean, at the edges too.
    close([norms.item(), *rows.ravel()], [np.linalg.norm(x), 2.5, 6.5, 10.5, 14.5])
    assert (largest.ravel().tolist(), mask.ravel().tolist()) == ([8, 12, 16], [7, 11, 15])


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def test_norms_follow_their_formulas(run):
    x, bias = normal(2, 4, 3), normal(4)
    result = run(
        lambda x, bias: [
            F.group_norm(x, 2, bias=bias),
            F.instance_norm(x, data_format="NLC"),
            F.layer_norm(x, [4, 3]),
            F.rms_norm(x, [3]),
            F.normalize(x, 1),
            F.local_response_norm(x, 2, 1.0, 1.0),
        ],
        x=x,
        bias=bias,
        batched=["x"],
    )
    squares = x**2 + np.pad(x**2, [(0, 0), (1, 0), (0, 0)])[:, :-1]
    wanted = [
        standardized(x.reshape(2, 2, 6), 2).reshape(x.shape) + bias[:, None],
        standardized(x, 2),
        standardized(x, (1, 2)),
        x / np.sqrt((x**2).mean(2, keepdims=True) + 1e-5),
        x / abs(x).sum(1, keepdims=True),
        x / (1 + squares / 2),
    ]
    for got, want in zip(result.outs, wanted, strict=True):
        close(got, want)


def test_batch_norm_keeps_the_biased_variance_and_uses_it_in_evaluation():
    layer, x = nn.SyncBatchNorm.convert_sync_batchnorm(nn.BatchNorm1D(2, momentum=0.75)), normal(4, 2)
    layer(paddle.to_tensor(x))
    assert type(layer) is nn.SyncBatchNorm
    close(layer.eval()(paddle.to_tensor(x)), (x - x.mean(0) / 4) / np.sqrt(0.75 + x.var(0) / 4 + 1e-5))


def test_the_padding_row_reads_zero_and_gets_no_gradient(run):
    table = normal(3, 2)
    result = run(lambda ids, table: F.embedding(ids, table, padding_idx=-1), ids=[[0, 2], [0, 1]], table=table)
    close(result.out, [[table[0], [0, 0]], [table[0], table[1]]])
    close(result.grads["table"], [[2, 2], [1, 1], [0, 0]])


def test_looking_up_shrinks_long_rows():
    layer = nn.Embedding(2, 2, max_norm=1.0, _weight=paddle.to_tensor([[3.0, 4.0], [6.0, 8.0]]))
    layer(paddle.to_tensor([0]))
    close(layer.weight, [[0.6, 0.8], [6, 8]])


@pytest.mark.parametrize("wrong", [-7, 12])
@pytest.mark.parametrize("function", [lambda ids: nn.Embedding(5, 2)(ids), lambda ids: F.one_hot(ids, 5)])
def test_an_error_quotes_the_wrong_id(function, wrong):
    with pytest.raises(ValueError, match=f"from 0 to 4, but one is {wrong}"):
        function(paddle.to_tensor([1, wrong]))


def test_dropout_in_a_program_sends_gradients_through_what_it_kept(static_mode):
    x = paddle.static.data("x", [4000])
    x.stop_gradient = False
    out = F.dropout(x, 0.25)
    test_program = paddle.static.default_main_program().clone(for_test=True)
    feed, executor = {"x": np.ones(4000, "float32")}, paddle.static.Executor()
    value, grad = executor.run(feed=feed, fetch_list=[out, *paddle.static.gradients(out, x)])
    close(np.unique(value), [0, 4 / 3])
    close(grad, value)
    assert value.mean() == pytest.approx(1, abs=0.04)
    close(executor.run(test_program, feed, [out])[0], 1)


def test_dropout_variants():
    x = paddle.ones([8, 8, 2, 2])
    channels = F.dropout2d(x).numpy()
    assert set(channels.sum((2, 3)).ravel()) == {0, 8}
    close(F.dropout(x, 0.25, training=False, mode="downscale_in_infer"), 0.75)
    kept = F.alpha_dropout(paddle.randn([20000]), 0.3).numpy()
    assert (kept.mean(), kept.var()) == pytest.approx((0, 1), abs=0.04)


@pytest.mark.parametrize(
    ("mode", "like"), [("reflect",) * 2, ("replicate", "edge"), ("circular", "wrap"), ("constant",) * 2]
)
def test_padding_starts_at_the_last_spatial_axis(run, mode, like):
    x = normal(2, 3, 4, 2)
    result = run(lambda x: F.pad(x, [1, 2, 0, 1], mode, data_format="NHWC"), x=x, batched=["x"])
    close(result.out, np.pad(x, [(0, 0), (0, 1), (1, 2), (0, 0)], like))


def test_padding_of_all_axes_starts_at_the_first(run):
    x = normal(2, 3)
    close(run(lambda x: F.pad(x, [1, 0, 0, 2], value=7), x=x).out, np.pad(x, [(1, 0), (0, 2)], constant_values=7))


def test_padding_can_come_from_a_tensor(run):
    x = normal(1, 1, 3)
    close(run(lambda x, pad: F.pad(x, pad), x=x, pad=np.array([2, 1], "int32")).out.ravel(), np.pad(x.ravel(), (2, 1)))


@given(st.integers(2, 7), st.integers(2, 9), st.sampled_from([(True, 0), (False, 0), (False, 1)]))
def test_linear_resizing_samples_where_the_alignment_says(size, wanted, alignment):
    x, steps = normal(size), np.arange(wanted)
    points = {
        (True, 0): steps * (size - 1) / (wanted - 1),
        (False, 0): (steps + 0.5) * size / wanted - 0.5,
        (False, 1): steps * size / wanted,
    }[alignment]
    got = F.interpolate(paddle.to_tensor(x[None, None]), [wanted], None, "linear", *alignment)
    close(got.numpy().ravel(), np.interp(points, np.arange(size), x))


def test_nearest_resizing_keeps_to_its_scale_where_the_size_doubles():
    """Recorded from Paddle 3.3.1."""
    got = F.interpolate(paddle.to_tensor(np.float32([[[[0, 1, 2, 3]]]])), scale_factor=2.1)
    assert got.numpy()[0, 0, 0].tolist() == [0, 0, 0, 1, 1, 2, 2, 3]


def test_resizing_by_a_scale_and_to_a_size_from_a_tensor(run):
    x = normal(2, 1, 2, 3)
    by_scale, by_size, listed = run(
        lambda x, size: [F.interpolate(x, scale_factor=2), F.interpolate(x, size), F.interpolate(x, [size[0], 6])],
        x=x,
        size=np.array([4, 6], "int32"),
        batched=["x"],
    ).outs
    for got in (by_scale, by_size, listed):
        close(got, x.repeat(2, 2).repeat(2, 3))


def test_moving_pixels(run):
    x = normal(2, 4, 2, 2)

    def moved(x, theta):
        spread = F.pixel_shuffle(x, 2)
        mirrored = F.grid_sample(x, F.affine_grid(theta, [2, 4, 2, 2]))
        folded = F.fold(F.unfold(x, 2, paddings=1), 2, 2, paddings=1)
        return [spread, F.pixel_unshuffle(spread, 2), F.channel_shuffle(x, 2), mirrored, folded, F.temporal_shift(x, 2)]

    outs = run(moved, x=x, theta=np.array([[[-1, 0, 0], [0, 1, 0]]] * 2, "float32"), constant=["theta"]).outs
    shifted = x.copy()
    shifted[:, 0], shifted[:, 1] = [0 * x[0, 0], x[0, 0]], [x[1, 1], 0 * x[0, 0]]
    spread = x.reshape(2, 2, 2, 2, 2).transpose(0, 3, 1, 4, 2).reshape(2, 1, 4, 4)
    for got, want in zip(outs, [spread, x, x[:, [0, 2, 1, 3]], x[..., ::-1], 4 * x, shifted], strict=True):
        close(got, want)


def attention(query, key, value, allowed):
    scores = np.einsum("bqhd,bkhd->bhqk", query, key) / math.sqrt(query.shape[-1])
    return np.einsum("bhqk,bkhd->bqhd", special.softmax(np.where(allowed, scores, -np.inf), -1), value)


def test_causal_attention_with_shared_key_heads(run):
    q, k, v = normal(2, 3, 4, 8), normal(2, 3, 2, 8), normal(2, 3, 2, 8)
    result = run(lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True), q=q, k=k, v=v)
    close(result.out, attention(q, k.repeat(2, 2), v.repeat(2, 2), np.tri(3)))


def test_the_forms_of_masked_attention_agree():
    q, k, v = (paddle.randn([1, 4, 1, 8]) for _ in range(3))
    want = attention(q.numpy(), k.numpy(), v.numpy(), np.kron(np.eye(2), np.tri(2)))
    offsets, packed = paddle.to_tensor([0, 2, 4], "int32"), paddle.stack([q, k, v], 2)
    close(F.flash_attn_varlen_qkvpacked(packed[0], offsets, offsets, 2, 2, 8**-0.5, causal=True)[0], want[0])
    close(F.flashmask_attention(q, k, v, paddle.to_tensor([2, 2, 4, 4]).reshape([1, 1, 4, 1]), causal=True), want)
    pattern = paddle.to_tensor([[[0, 1, 3, 4, 6]]], "int32"), paddle.to_tensor([[[0, 0, 1, 2, 2, 3]]], "int32")
    close(F.sparse_attention(*(each.swapaxes(1, 2) for each in (q, k, v)), *pattern).swapaxes(1, 2), want)


def test_padding_that_counts_in_an_average_is_as_wide_after_as_before(run):
    # Recorded from Paddle 2.6.2 and 3.3.1.
    result = run(lambda x: F.avg_pool1d(x, 4, 1, [1, 2], exclusive=False), x=np.ones((1, 1, 5), "float32"))
    close(result.out.ravel(), [3 / 4, 1, 1, 3 / 4, 2 / 3])


@given(st.integers(3, 8), st.integers(1, 3), st.integers(1, 3), st.booleans())
def test_windows_that_overhang_are_summed_as_they_are(size, window, stride, ceil_mode):
    x = np.arange(1.0, size + 1)
    count = (math.ceil if ceil_mode else math.floor)((size - window) / stride) + 1
    sums = [np.square(x[start * stride :][:window]).sum() for start in range(count)]
    close(F.lp_pool1d(paddle.to_tensor(x[None, None]), 2, window, stride, 0, ceil_mode).numpy().ravel(), np.sqrt(sums))


def test_maxima_that_come_with_their_positions_ignore_the_same_padding(run):
    x = np.array([[[1, 5, 2, 0, 7]]], "float32")
    values, positions = run(lambda x: F.max_pool1d(x, 2, 2, "SAME", True), x=x, saved=False).outs
    assert (values.ravel().tolist(), positions.ravel().tolist()) == ([5, 2], [1, 2])


def test_batch_norm_passes_on_a_single_value_and_keeps_its_statistics(run):
    def normalized(x, mean, variance, weight):
        return F.batch_norm(x, mean, variance, weight, weight, training=True), mean * 1, variance * 1

    x, ones = normal(1, 3, 1, 1), np.ones(3, "float32")
    result = run(normalized, x=x, mean=ones, variance=ones, weight=ones, constant=["mean", "variance"], saved=False)
    for got, want in zip([*result.outs, result.grads["x"]], [x, ones, ones, np.ones_like(x)], strict=True):
        close(got, want)


def test_a_bias_that_broadcasts_is_added_to_a_convolution(run):
    result = run(
        F.conv2d,
        x=np.ones((1, 1, 2, 2), "float32"),
        weight=np.ones((2, 1, 2, 2), "float32"),
        bias=np.float32([[[[1]], [[2]]]]),
    )
    assert result.out.ravel().tolist() == [5, 6]


def test_class_ids_may_be_stored_as_floats(run):
    x = normal(3, 4)
    result = run(lambda x, label: F.cross_entropy(x, label), x=x, label=np.float32([2, 0, 3]), constant=["label"])
    close(result.out, -special.log_softmax(x, 1)[range(3), [2, 0, 3]].mean())
    with pytest.raises(ValueError, match="soft_label"):
        F.cross_entropy(paddle.to_tensor(x), paddle.to_tensor(x))


def test_a_short_padding_list_starts_at_the_last_axis_in_any_format():
    assert F.pad(paddle.ones([1, 1, 1, 1]), [1, 2], data_format="NHWC").shape == [1, 1, 1, 4]


@pytest.mark.parametrize("shape", [(2, 3, 3, 1), (2, 1, 1, 4)])
def test_group_norm_with_the_channels_last_trains_on_a_constant_input(shape):
    x = np.random.randn(*shape).astype("float32")
    layer = paddle.nn.GroupNorm(1, shape[-1], data_format="NHWC")
    layer(paddle.to_tensor(x)).sum().backward()
    np.testing.assert_allclose(layer.bias.grad.numpy(), x.size / shape[-1])


def test_max_pooling_with_a_window_that_is_too_tall_but_not_too_wide(run):
    x = np.arange(8, dtype="float32").reshape(1, 1, 2, 4)
    result = run(lambda x: paddle.nn.functional.max_pool2d(x, 3, 2), x=x)
    np.testing.assert_array_equal(result.out, [[[[6]]]])
    np.testing.assert_array_equal(result.grads["x"], x == 6)
