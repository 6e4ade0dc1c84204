import numpy as np
import pytest
from scipy.special import expit, softmax

import paddle
from paddle import nn, static


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def step(cell, x, h, c):
    new = x @ cell.weight_ih.numpy().T + cell.bias_ih.numpy()
    old = h @ cell.weight_hh.numpy().T + cell.bias_hh.numpy()
    if isinstance(cell, nn.LSTMCell):
        i, f, g, o = np.split(new + old, 4)
        c = expit(f) * c + expit(i) * np.tanh(g)
        return expit(o) * np.tanh(c), c
    if isinstance(cell, nn.GRUCell):
        r, z, _ = np.split(expit(new + old), 3)
        return z * h + (1 - z) * np.tanh(np.split(new, 3)[2] + r * np.split(old, 3)[2]), c
    return np.tanh(new + old), c


def unrolled(cell, sequence):
    states = [(np.zeros(cell.hidden_size),) * 2]
    for x in sequence:
        states.append(step(cell, x, *states[-1]))
    return np.array([h for h, _ in states[1:]]).reshape(-1, cell.hidden_size), states[-1][0]


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.SimpleRNN])
def test_each_sequence_is_run_up_to_its_own_length(kind, fused):
    net, x, lengths = kind(3, 2, 2, "bidirect"), np.random.randn(3, 4, 3).astype("float32"), [2, 4, 0]
    net.could_use_cudnn = fused
    outputs, states = net(paddle.to_tensor(x), sequence_length=paddle.to_tensor(lengths))
    for row, length in enumerate(lengths):
        sequence, last = x[row, :length], []
        for layer in net:
            (ahead, first), (back, second) = unrolled(layer.cell_fw, sequence), unrolled(layer.cell_bw, sequence[::-1])
            sequence, last = np.concatenate([ahead, back[::-1]], 1), [*last, first, second]
        close(outputs[row], np.pad(sequence, [(0, 4 - length), (0, 0)]))
        close((states[0] if kind is nn.LSTM else states)[:, row], last)


@pytest.mark.parametrize("make", [lambda: nn.LSTM(3, 2, 2), lambda: nn.RNN(nn.GRUCell(3, 2), is_reverse=True)])
def test_a_program_with_unknown_batch_and_length_matches_eager_mode(make):
    x, eager = np.random.randn(2, 4, 3).astype("float32"), make()
    want = eager(paddle.to_tensor(x))[0]
    want.sum().backward()
    want_grad = eager.parameters()[0].grad.numpy()
    paddle.enable_static()
    net, executor = make(), static.Executor()
    out = net(static.data("x", [-1, -1, 3]))[0]
    (grad,) = static.gradients(out, net.parameters()[0])
    executor.run(static.default_startup_program())
    net.set_state_dict(eager.state_dict())
    got, got_grad = executor.run(feed={"x": x}, fetch_list=[out, grad])
    close(got, want)
    close(got_grad, want_grad)


def test_dropout_between_layers_follows_the_seed_and_stops_in_evaluation():
    net, x = nn.GRU(2, 8, 2, dropout=0.5), paddle.ones([1, 3, 2])
    outputs = []
    for seed in (1, 1, 2):
        paddle.seed(seed)
        outputs.append(net(x)[0].tolist())
    assert outputs[0] == outputs[1] != outputs[2]
    assert net.eval()(x)[0].tolist() == net(x)[0].tolist()


@pytest.mark.parametrize("need_weights", [False, True])
def test_multi_head_attention_follows_the_formula(need_weights):
    layer, x = nn.MultiHeadAttention(4, 2, need_weights=need_weights), np.random.randn(3, 4).astype("float32")
    q, k, v = ((x @ each.weight.numpy()).reshape(3, 2, 2) for each in (layer.q_proj, layer.k_proj, layer.v_proj))
    weights = softmax(np.where(np.tri(3), np.einsum("qhd,khd->hqk", q, k) / 2**0.5, -np.inf), -1)
    found = layer(paddle.to_tensor(x[None]), attn_mask=paddle.to_tensor(np.tri(3, dtype=bool)))
    close(
        (found[0] if need_weights else found)[0],
        np.einsum("hqk,khd->qhd", weights, v).reshape(3, 4) @ layer.out_proj.weight.numpy(),
    )
    if need_weights:
        close(found[1][0], weights)


@pytest.mark.parametrize("normalize_before", [False, True])
def test_decoding_with_a_cache_equals_decoding_under_a_causal_mask(normalize_before):
    net = nn.Transformer(8, 2, 1, 2, 16, normalize_before=normalize_before).eval()
    source, target = paddle.randn([2, 5, 8]), paddle.randn([2, 3, 8])
    whole, memory = net(source, target, tgt_mask=net.generate_square_subsequent_mask(3)), net.encoder(source)
    cache = net.decoder.gen_cache(memory)
    for time in range(3):
        out, cache = net.decoder(target[:, time : time + 1], memory, cache=cache)
        close(out[:, 0], whole[:, time])
