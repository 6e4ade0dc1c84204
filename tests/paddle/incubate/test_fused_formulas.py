"""Fused functions and layers, which Paddle has for GPUs only, against their formulas."""

import numpy as np
from recording import filled, wave

import paddle
from paddle import incubate
from paddle.incubate.nn import functional as fused
from paddle.nn.functional import flash_attention as flash

X, Y, W, B = wave(3, 4), wave(3, 4, phase=1), wave(4, 4, phase=2), wave(4, phase=3)
t = paddle.to_tensor


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def normalized(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def attended(query, key, value):
    """For one head."""
    return softmax(query @ key.T / np.sqrt(query.shape[-1])) @ value


def test_linear_maps():
    close(fused.fused_linear(t(X), t(W), t(B), transpose_weight=True), X @ W.T + B)
    close(fused.fused_linear_activation(t(X), t(W), t(B), activation="relu"), np.maximum(X @ W + B, 0))
    layer = filled(incubate.nn.FusedLinear(4, 2, transpose_weight=True))
    close(layer(t(X)), X @ layer.weight.numpy().T + layer.bias.numpy())


def test_dropout_spares_the_residual():
    close(fused.fused_dropout_add(t(X), t(Y), 1.0), Y)
    layer = incubate.nn.FusedDropoutAdd(0.25, "downscale_in_infer")
    layer.eval()
    close(layer(t(X), t(Y)), 0.75 * X + Y)


def test_norms_of_a_residual_sum():
    close(fused.fused_bias_dropout_residual_layer_norm(t(X), t(Y), t(B), dropout_rate=0.0), normalized(X + Y + B))
    close(incubate.nn.FusedBiasDropoutResidualLayerNorm(4, 0.0)(t(X), t(Y)), normalized(X + Y))
    out, summed = fused.fused_layer_norm(t(X), t(B), t(B), 1e-5, 2.0, residual=t(Y))
    close([out, summed], [normalized(X + 2 * Y) * B + B, X + 2 * Y])


def test_norms_give_their_statistics():
    factor = ((X * X).mean(-1) + 1e-5) ** -0.5
    out, given = fused.fast_rms_norm(t(X), t(B))
    close(out, X * factor[:, None] * B)
    close(given, factor)
    out, *statistics = fused.fast_ln(t(X), t(B), t(B))
    close(out, normalized(X) * B + B)
    close(statistics, [X.mean(-1), (X.var(-1) + 1e-5) ** -0.5])


def test_a_gated_activation_halves_the_last_axis():
    gate, value = np.split(X + B, 2, -1)
    close(fused.fused_bias_act(t(X), t(B), act_method="swiglu"), gate / (1 + np.exp(-gate)) * value)


def test_attention_over_a_batch():
    parts = [t(each).reshape([1, 3, 1, 4]) for each in (X, Y, X + Y)]
    close(fused.fused_dot_product_attention(*parts).squeeze(), attended(X, Y, X + Y))
    close(flash.flash_attn_qkvpacked(paddle.stack(parts, 2))[0].squeeze(), attended(X, Y, X + Y))
    close(incubate.softmax_mask_fuse(t(X)[None, None], t(Y)[None, None]).squeeze(), softmax(X + Y))


def test_attention_stays_within_each_packed_sequence():
    parts, starts = [t(each)[:, None] for each in (X, Y, X + Y)], t([0, 2, 3], "int32")
    want = np.concatenate([attended(X[:2], Y[:2], (X + Y)[:2]), (X + Y)[2:]])
    close(flash.flash_attn_unpadded(*parts, starts, starts, 2, 2, 0.5)[0].squeeze(), want)
    close(flash.flash_attention_v3_varlen(*parts, starts, starts, 2, 2)[0].squeeze(), want)
    close(fused.blha_get_max_len(starts, starts[:2], starts), [[3], [2]])


def test_all_neighbours_are_sampled_by_default():
    neighbours, counts = incubate.graph_sample_neighbors(t([3, 1, 0, 2, 1]), t([0, 2, 3, 4, 5]), t([0, 2]))
    assert (neighbours.tolist(), counts.tolist()) == ([3, 1, 2], [2, 1])
