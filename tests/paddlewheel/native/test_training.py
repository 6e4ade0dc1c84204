"""Products and LSTMs on our own kernels, with their gradients, against float64."""

import numpy as np
import pytest
import torch

import paddle
from paddle import fluid
from paddlewheel.backend import blas
from paddlewheel.native.planning import Executable


@pytest.fixture
def runs(instructions, monkeypatch):
    """Has an item for each run of a plan."""
    found, run = [], Executable.__call__
    monkeypatch.setattr(Executable, "__call__", lambda *given: found.append(1) or run(*given))
    monkeypatch.setattr(blas, "OURS_IS_FASTER", True)
    return found


@pytest.fixture(params=[1, 3], ids="{} threads".format)
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=0, atol=3e-6 * max(np.abs(expected).max(), 1))


@pytest.mark.parametrize("seed", range(8))
def test_a_product_and_its_gradients(runs, threads, monkeypatch, seed):
    monkeypatch.setattr(blas, "_LEAST_PRODUCTS", 1)
    monkeypatch.setattr(blas, "_LEAST_RECORDED", 1)
    random = np.random.default_rng(seed)
    rows, depth, columns = random.choice([4, 17, 50, 96, 257, 700], 3)
    a, b, seed_grad = (random.standard_normal(each) for each in ((rows, depth), (depth, columns), (rows, columns)))
    flips = bool(seed & 1), bool(seed & 2)
    x, y = (
        paddle.to_tensor(each.T if flip else each, "float32", stop_gradient=False)
        for each, flip in zip((a, b), flips, strict=True)
    )
    out = paddle.matmul(x, y, *flips)
    out.backward(paddle.to_tensor(seed_grad, "float32"))
    assert len(runs) == 2 + flips[1]  # One plan gives both gradients, unless the right factor is transposed.
    close(out, a @ b)
    close(x.grad.T if flips[0] else x.grad, seed_grad @ b.T)
    close(y.grad.T if flips[1] else y.grad, a.T @ seed_grad)


def test_a_dense_layer_of_strided_rows_and_the_gradient_of_its_sum(runs):
    random = np.random.default_rng(0)
    layer, x = paddle.nn.Linear(150, 130), random.standard_normal((3, 100, 300), "float32")
    layer.bias.set_value(random.standard_normal(130, "float32"))
    out = layer(paddle.to_tensor(x)[..., ::2])
    out.sum().backward()
    assert len(runs) == 2
    close(out, x[..., ::2] @ layer.weight.numpy().astype("float64") + layer.bias.numpy())
    close(layer.weight.grad, np.tile(x[..., ::2].sum((0, 1), "float64")[:, None], 130))


def lstm_results(dtype, width, batch, lengths, again=False, **settings):
    paddle.set_default_dtype(dtype)
    random = np.random.default_rng(0)

    def drawn(*shape):
        return paddle.to_tensor(random.standard_normal(shape, "float32") * 0.3, dtype, stop_gradient=False)

    layer = paddle.nn.LSTM(5, width, **settings)
    for each in layer.parameters():
        each.set_value(drawn(*each.shape))
    x, states = drawn(batch, 6, 5), [drawn(len(layer.parameters()) // 4, batch, width) for _ in range(2)]
    out, last = layer(x, states, None if lengths is None else paddle.to_tensor(lengths))
    loss, sources = sum((each * drawn(*each.shape)).sum() for each in (out, *last)), [x, *states, *layer.parameters()]
    if again:
        loss = paddle.grad(loss, x, create_graph=True)[0].square().sum()
    return [each.numpy() for each in (out, *last, *paddle.grad(loss, sources))]


@pytest.mark.parametrize(
    ("width", "batch", "lengths", "settings"),
    [
        (1, 1, None, {}),
        (20, 150, None, {"direction": "bidirect"}),
        (32, 13, [3, 0, 6, 9, 1, 1, 5, 0, 2, 6, 4, 3, 2], {"direction": "bidirect", "num_layers": 2}),
        (7, 3, [2, 4, 3], {"again": True}),
    ],
)
def test_a_stack_of_lstm_layers(runs, threads, width, batch, lengths, settings):
    expected = lstm_results("float64", width, batch, lengths, **settings)
    assert not runs
    for got, each in zip(lstm_results("float32", width, batch, lengths, **settings), expected, strict=True):
        close(got, each)
    assert runs


@pytest.mark.parametrize("settings", [{"use_peepholes": False}, {"is_reverse": True}])
def test_the_lstm_over_sequences(runs, threads, settings):
    def results(dtype):
        random, program, lengths = np.random.default_rng(0), fluid.Program(), [3, 1, 7, 0, 2, 5, 5, 4, 1, 6, 2, 2, 3]
        with fluid.program_guard(program, fluid.Program()):
            x, h0, c0 = fluid.data("x", [None, 84], dtype, 1), *(fluid.data(name, [13, 21], dtype) for name in "hc")
            x.stop_gradient = h0.stop_gradient = c0.stop_gradient = False
            hidden, cells = fluid.layers.dynamic_lstm(x, 84, h0, c0, dtype=dtype, **settings)
            grads = fluid.gradients(fluid.layers.reduce_sum(hidden * hidden), [x, h0, c0, *program.all_parameters()])
        feed = {
            each.name: (
                random.standard_normal([abs(size) if size > 0 else sum(lengths) for size in each.shape], "float32")
                * 0.4
            ).astype(dtype)
            for each in (x, h0, c0, *program.all_parameters())
        }
        feed["x"] = fluid.create_lod_tensor(feed["x"], [lengths], fluid.CPUPlace())
        return fluid.Executor(fluid.CPUPlace()).run(program, feed, [hidden, cells, *grads], return_numpy=False)

    for got, expected in zip(results("float32"), results("float64"), strict=True):
        close(np.array(got), np.array(expected))
    assert len(runs) == 2
