import numpy as np
import pytest

import paddle
from paddle import incubate, nn
from paddle.incubate.nn import functional as fused


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("before", [False, True])
def test_the_fused_encoder_layer_equals_the_plain_one(before):
    plain = nn.TransformerEncoderLayer(4, 2, 6, normalize_before=before).eval()
    layer = incubate.nn.FusedTransformerEncoderLayer(4, 2, 6, normalize_before=before).eval()
    parts = [each.weight.T for each in plain.self_attn.children()]
    layer.fused_attn.qkv_weight.set_value(paddle.stack(parts[:3]).reshape([3, 2, 2, 4]))
    layer.fused_attn.linear_weight.set_value(parts[3].T)
    layer.ffn._linear1_weight.set_value(plain.linear1.weight)
    layer.ffn._linear2_weight.set_value(plain.linear2.weight)
    x, mask = paddle.randn([2, 3, 4]), paddle.randn([2, 2, 3, 3])
    close(layer(x, mask), plain(x, mask))


@pytest.mark.parametrize(("neighbours", "real", "imaginary"), [(True, [0, 2], [1, 3]), (False, [0, 1], [2, 3])])
def test_rotary_positions_multiply_pairs_by_a_unit_complex_number(run, neighbours, real, imaginary):
    x = np.random.randn(2, 3, 1, 4).astype("float32")
    out = run(lambda x: fused.fused_rotary_position_embedding(x, use_neox_rotary_style=neighbours)[0], x=x).out
    turn = np.exp(1j * np.outer(np.arange(3), [1, 0.01]))[:, None]
    close(out[..., real] + 1j * out[..., imaginary], (x[..., real] + 1j * x[..., imaginary]) * turn)


def test_a_fused_norm_also_gives_the_residual_sum():
    x, ones = paddle.to_tensor([[1.0, 5.0]]), paddle.ones([2])
    out, summed = fused.fused_rms_norm(
        x, ones, ones, 0.0, 1, bias=ones, residual=-ones + paddle.to_tensor([[0.0, 2.0]])
    )
    close([out[0], summed[0]], [[1.2, 2.4], [1, 7]])


def test_padded_positions_neither_attend_nor_are_attended():
    query, value = paddle.zeros([1, 1, 3, 1]), paddle.to_tensor([2.0, 4.0, 100.0]).reshape([1, 1, 3, 1])
    lengths = paddle.to_tensor([2], "int32")
    close(fused.variable_length_memory_efficient_attention(query, query, value, lengths, lengths).flatten(), [3, 3, 0])
    close(incubate.softmax_mask_fuse_upper_triangle(paddle.zeros([1, 1, 2, 2]))[0, 0], [[1, 0], [0.5, 0.5]])


def test_sampling_two_hops_of_a_chain():
    row, starts = paddle.to_tensor([1, 2, 3]), paddle.to_tensor([0, 1, 2, 3, 3])
    found = incubate.graph_khop_sampler(row, starts, paddle.to_tensor([1]), [1, 1])
    assert [each.flatten().tolist() for each in found] == [[1, 2], [0, 1], [1, 2, 3], [0]]


def test_batch_tools():
    x = paddle.arange(40.0).reshape([20, 2])
    shuffled = incubate.layers.shuffle_batch(x).tolist()
    assert shuffled != x.tolist() == sorted(shuffled)
    assert incubate.layers.partial_sum([x, x], -1, 1)[:2].tolist() == [[2], [6]]


@pytest.mark.parametrize("algorithm", ["mask_1d", "mask_2d_greedy", "mask_2d_best"])
def test_pruned_weights_stay_zero_in_training(algorithm):
    layer = nn.Linear(8, 4)
    optimizer = incubate.asp.decorate(paddle.optimizer.SGD(0.1, layer.parameters()))
    (mask,) = incubate.asp.prune_model(layer, mask_algo=algorithm).values()
    layer(paddle.ones([1, 8])).sum().backward()
    optimizer.step()
    assert (layer.weight != 0).tolist() == (mask != 0).tolist()
    assert mask.reshape([2, 4, 4]).sum(1).max() == 2


def test_a_pruned_program_stays_pruned_in_training(static_mode):
    loss = paddle.static.nn.fc(paddle.static.data("x", [-1, 8]), 3).square().mean()
    incubate.asp.decorate(paddle.optimizer.SGD(0.1)).minimize(loss)
    executor, program = paddle.static.Executor(), paddle.static.default_main_program()
    executor.run(paddle.static.default_startup_program())
    assert list(incubate.asp.prune_model(program)) == ["fc_0.w_0"]
    before = np.array(paddle.static.global_scope().find_var("fc_0.w_0").get_tensor())
    (after,) = executor.run(program, {"x": np.ones((2, 8), "float32")}, ["fc_0.w_0"])
    assert ((after.T.reshape(-1, 4) == 0).sum(1) == 2).all()
    assert ((after != before) == (before != 0)).all()


def test_numbered_random_streams_each_go_on_where_they_were_left():
    expected = [paddle.rand([2]).tolist() for _ in range(2)]
    paddle.seed(0)
    first, second = incubate.get_rng_state(use_index=True), incubate.register_rng_state_as_index()
    drawn = []
    for stream in (second, first, second, first):
        incubate.set_rng_state(stream, use_index=True)
        drawn.append(paddle.rand([2]).tolist())
    assert drawn == [expected[0], expected[0], expected[1], expected[1]]


def test_a_bilateral_grid_is_read_at_the_depth_of_the_guide(run):
    x, guide = np.float32([[[[2, 3]]]]), np.float32([[[0.25, 0.5]]])
    grid = np.float32([[10, 20], [1, 5]]).reshape(1, 2, 2, 1, 1)  # A factor and an offset at two depths.
    result = run(lambda **given: incubate.layers.bilateral_slice(**given, has_offset=True), x=x, guide=guide, grid=grid)
    assert result.out.ravel().tolist() == [2 * 10 + 1, 3 * 15 + 3]


def test_derivatives_in_a_program_need_no_declared_gradient(static_mode):
    x = paddle.static.data("x", [1])
    y = (x * x).sin()
    slopes = [incubate.autograd.grad(y, x), incubate.autograd.forward_grad(y, x)]
    found = paddle.static.Executor().run(feed={"x": np.float32([2])}, fetch_list=slopes)
    np.testing.assert_allclose(found, [[4 * np.cos(4)]] * 2, rtol=1e-5)
