"""Compiled training steps on our own kernels, against the same networks in float64 and without any pass."""

import itertools

import numpy as np
import pytest
import torch

import paddle
import paddle.nn.functional as F
from paddle import fluid, nn, static
from paddle.fluid import layers
from paddlewheel.backend import blas
from paddlewheel.compiler.passes import native_forms, native_training
from paddlewheel.compiler.stretch import Stretch
from paddlewheel.native import updates
from paddlewheel.native.planning import Executable

pytestmark = pytest.mark.usefixtures("instructions")


@pytest.fixture
def runs(monkeypatch):
    """Has an item for each run of a plan. Work of any size goes to our own kernels."""
    found, run = [], Executable.__call__
    monkeypatch.setattr(Executable, "__call__", lambda *given: found.append(1) or run(*given))
    monkeypatch.setattr(blas, "OURS_IS_FASTER", True)
    monkeypatch.setattr(native_training, "_LEAST_WITH_LAYERS", 0)
    monkeypatch.setattr(native_training, "_LEAST_WITHOUT", 0)
    monkeypatch.setattr(native_forms, "_LEAST_ELEMENTS", 0)
    monkeypatch.setattr(updates, "_LEAST_ELEMENTS", 1)
    return found


def differentiate(build, arrays, dtype, passes=True, batched=False):
    """The result of `build` and the gradients of the sum of its sines. Also the kernels that were called."""
    feed = {f"x{n}": each.astype(dtype) if each.dtype.kind == "f" else each for n, each in enumerate(arrays)}
    paddle.enable_static()
    with static.program_guard(main := static.Program(), static.Program()):
        inputs = [static.data(name, [-1, *x.shape[1:]] if batched else x.shape, x.dtype) for name, x in feed.items()]
        floats = [each for each in inputs if each.dtype.is_floating_point]
        for each in floats:
            each.stop_gradient = False
        out = build(*inputs)
        fetches = [out, *filter(lambda each: each is not None, static.gradients(paddle.sin(out).sum(), floats))]
    strategy = static.BuildStrategy()
    builder = strategy._finalize_strategy_and_create_passes()
    while builder.all_passes() and not passes:
        builder.remove_pass(0)
    paddle.seed(1)
    found = static.Executor().run(static.CompiledProgram(main, strategy), feed, fetches)
    paddle.disable_static()
    (plan,) = main.compiled.values()
    return found, {name for name, *_ in plan.function.__globals__["__calls__"]}


@pytest.fixture
def check(runs, monkeypatch):
    def check(build, *arrays, plain=False, **settings):
        random = np.random.default_rng(0)
        arrays = [random.standard_normal(each).astype("float32") if type(each) is tuple else each for each in arrays]
        expected, _ = differentiate(build, arrays, "float64", passes=False, **settings)
        with monkeypatch.context() as patch:
            if not plain:
                patch.setattr(Stretch, "_plain", property(lambda _: pytest.fail("PyTorch's kernels ran")))
            found, called = differentiate(build, arrays, "float32", **settings)
        assert runs or plain
        for got, want in zip(found, expected, strict=True):
            scale = np.abs(want[np.isfinite(want)]).max(initial=1)
            np.testing.assert_allclose(got, want, rtol=0, atol=4e-5 * scale, strict=False)
            assert got.shape == want.shape
        return called

    return check


ACTIVATIONS = [paddle.tanh, F.relu, F.sigmoid, F.gelu, lambda x: F.gelu(x, approximate=True)]


@pytest.mark.parametrize("seed", range(len(ACTIVATIONS)))
def test_dense_layers_with_a_residual(check, seed):
    rows, width, hidden = np.random.default_rng(seed).choice([1, 7, 33, 300], 3).tolist()

    def build(x, first, bias, second):
        return F.linear(ACTIVATIONS[seed](F.linear(x, first * width**-0.5, bias)), second * hidden**-0.5) + x

    assert not {"fc", "fc_grad"} & check(build, (2, rows, width), (width, hidden), (hidden,), (hidden, width))


@pytest.mark.parametrize("shape", [(5,), (3, 1, 1), (4, 1, 20, 1), (4, 3, 1, 5), (1,), (1, 3, 20, 5)])
def test_the_gradient_of_a_broadcast(check, shape):
    check(lambda x, y: paddle.tanh(x * y - y).transpose([0, 2, 3, 1]), (4, 3, 20, 5), shape)


def test_a_long_sum_keeps_its_digits(check):
    check(lambda x, y: paddle.tanh(x + y), np.full((200_000, 2), 0.1, "float32"), (2,))


@pytest.mark.parametrize("flips", range(4))
@pytest.mark.parametrize("batches", [((2, 3), (2, 3)), ((3,), (2, 1)), ((2,), ())])
def test_products_of_batches(check, flips, batches):
    turn_x, turn_y = bool(flips & 1), bool(flips & 2)
    rows, depth, columns = [(1, 40, 9), (200, 5, 70), (9, 300, 1), (13, 17, 19)][flips]
    left, right = (rows, depth)[:: -1 if turn_x else 1], (depth, columns)[:: -1 if turn_y else 1]
    check(lambda x, y: layers.matmul(x, y, turn_x, turn_y, alpha=0.1), batches[0] + left, batches[1] + right)


@pytest.mark.parametrize(("shape", "axes"), [((70, 33), 1), ((3, 2, 1100), 1), ((600, 4, 5), 2)])
def test_layer_norm_and_softmax(check, shape, axes):
    def build(x, scale, bias):
        return F.softmax(F.layer_norm(x + 10, shape[-axes:], scale, bias)) * 3

    size = (int(np.prod(shape[-axes:])),)
    assert not {"layer_norm", "layer_norm_grad", "softmax_grad"} & check(build, shape, size, size)


@pytest.mark.parametrize(("queries", "keys", "depth", "width"), [(1, 1, 4, 4), (13, 50, 20, 7), (100, 530, 8, 70)])
@pytest.mark.parametrize("masked", [False, True])
def test_attention(check, queries, keys, depth, width, masked):
    def build(query, key, value, hidden):
        scores = paddle.matmul(query.transpose([0, 2, 1, 3]) * depth**-0.5, key, transpose_y=True)
        shares = F.softmax(scores + hidden.astype(scores.dtype) * -1e4 if masked else scores)
        return paddle.matmul(layers.dropout(shares, 0.0), value)

    hidden = np.arange(2 * keys).reshape(2, 1, 1, keys) % 3 == 2
    shapes = (2, queries, 3, depth), (2, 3, keys, depth), (2, 3, keys, width)
    assert check(build, *shapes, hidden, plain=keys == 1).isdisjoint({"attention", "replay"} if keys > 1 else ())


@pytest.mark.parametrize("mode", ["upscale_in_train", "downscale_in_infer"])
def test_dropout_draws_the_same_masks_in_the_same_order(check, mode):
    def build(x, weight):
        first = F.dropout(paddle.tanh(paddle.matmul(x, weight)).transpose([1, 0]), 0.3, mode=mode)
        noise = paddle.rand([1], "float32").astype(x.dtype)
        return F.dropout(paddle.matmul(weight, F.dropout(first, 0.005, mode=mode)), 0.5, mode=mode) * noise

    assert "dropout" not in check(build, (30, 9), (9, 20))


def test_parts_of_tensors(check):
    def build(x, y):
        first, _, third = paddle.split(paddle.tanh(x), [2, -1, 3], axis=1)
        joined = paddle.concat([first * y, third[:, 1:], paddle.tanh(y)], axis=1)
        return paddle.add_n([joined, joined]).transpose([1, 0, 2]).reshape([6, -1])[1:4]

    check(build, (4, 9, 5), (4, 2, 5), batched=True)


def test_more_operands_than_a_formula_takes(check):
    check(lambda *terms: paddle.add_n([paddle.tanh(a) * b for a, b in itertools.pairwise(terms)]), *[(9,)] * 24)


def test_nan_reaches_only_what_depends_on_it(check):
    x = np.ones((6, 20), "float32")
    x[2, 3] = np.nan
    check(lambda x, weight: F.softmax(paddle.tanh(paddle.matmul(F.relu(x), weight))), x, (20, 4))


def test_shapes_that_do_not_fit_raise_the_usual_error(runs):
    arrays = [np.ones((4, 3), "float32"), np.ones((5, 3), "float32")]
    with pytest.raises(ValueError, match="elementwise_add"):
        differentiate(lambda x, y: paddle.tanh(paddle.tanh(x) + y), arrays, "float32", batched=True)


def test_cross_entropy_of_many_classes(check):
    label = np.array([[[3], [-100]], [[76], [0]]])
    check(lambda x, label: layers.softmax_with_cross_entropy(x * 30, label), (2, 2, 77), label, plain=True)
    with pytest.raises((IndexError, ValueError), match="77"):
        differentiate(layers.softmax_with_cross_entropy, [np.ones((1, 77)), np.array([[77]])], "float32")


@pytest.mark.parametrize(("steps", "batch", "size"), [(1, 1, 3), (5, 9, 20), (3, 100, 270)])
def test_a_loop_with_a_cell_written_out(check, steps, batch, size):
    def build(x, start, weight, bias, memory, projection, running):
        weight, loop = weight * size**-0.5, layers.StaticRNN()
        with loop.step():
            now, goes_on = loop.step_input(x), loop.step_input(running)
            hidden, cell = loop.memory(init=start), loop.memory(init=start)
            keep, new, _ = layers.split(F.linear(layers.concat([now, hidden], 1), weight, bias), 3, 1)
            updated = cell * layers.sigmoid(keep) + layers.tanh(new)
            keys = paddle.matmul(memory, projection * size**-0.5)  # The same in every step.
            shares = F.softmax(layers.matmul(layers.unsqueeze(updated, [1]), keys, transpose_y=True, alpha=0.1))
            read = layers.squeeze(layers.matmul(shares, keys), [1])
            loop.update_memory(cell, paddle.where(goes_on, updated, cell))
            loop.update_memory(hidden, F.dropout(read, 0.2))
            loop.output(read, updated)
        return loop()[0]

    running = np.arange(steps * batch).reshape(steps, batch, 1) % 4 < 3
    shapes = (steps, batch, size), (batch, size), (2 * size, 3 * size), (3 * size,), (batch, 4, size), (size, size)
    assert "recurrent_grad" in check(build, *shapes, running)


def test_a_loop_with_ops_that_have_no_rule_and_a_stopped_gradient(check):
    def build(x, start, weight):
        loop = layers.StaticRNN()
        with loop.step():
            now, hidden = loop.step_input(x), loop.memory(init=start)
            stopped = hidden * 2
            stopped.stop_gradient = True
            new = paddle.atan(paddle.matmul(hidden, weight) + paddle.matmul(now, weight)) + stopped * now.mean()
            loop.update_memory(hidden, new)
            loop.output(new)
        return loop()[-1]

    assert "recurrent_grad" in check(build, (4, 2, 3), (2, 3), (3, 3), plain=True)


def test_to_static_has_the_gradients_of_eager_mode(runs):
    paddle.seed(0)
    layer, x, found = nn.TransformerEncoderLayer(16, 2, 40, dropout=0.0), paddle.randn([3, 5, 16]), []
    for run in (layer, paddle.jit.to_static(lambda x: layer(x))):
        layer.clear_gradients()
        runs.clear()
        (out := run(x)).sin().sum().backward()
        found.append([out.numpy(), *(each.grad.numpy() for each in layer.parameters())])
    assert len(runs) >= 2
    for want, got in zip(*found, strict=True):
        np.testing.assert_allclose(got, want, rtol=0, atol=3e-5)


def test_a_step_repeats_bit_for_bit_on_any_number_of_threads(runs):
    arrays = [np.random.default_rng(0).standard_normal(each) for each in ((600, 500), (500, 40), (500,), (500,))]
    found, before = [], torch.get_num_threads()
    for threads in (1, 3, 3):
        torch.set_num_threads(threads)
        try:
            build = lambda x, weight, *affine: paddle.matmul(F.layer_norm(x, [500], *affine), weight)  # noqa: E731
            found.append(differentiate(build, arrays, "float32")[0][0])
        finally:
            torch.set_num_threads(before)
    assert all(np.array_equal(found[0], each) for each in found)


def adam(rate, decay=0.0):
    def update(p, g, state, step):
        m, v = state[:] = 0.9 * state[0] + 0.1 * g, 0.999 * state[1] + 0.001 * g * g
        return p * (1 - rate * decay) - rate * m / (1 - 0.9**step) / (np.sqrt(v / (1 - 0.999**step)) + 1e-3)

    return update


def momentum(rate, mu, decay=0.0, nesterov=False):
    def update(p, g, state, step):
        g = g + decay * p
        state[0] = mu * state[0] + g
        return p - rate * (g + mu * state[0] if nesterov else state[0])

    return update


OPTIMIZERS = {
    "sgd": (lambda **given: paddle.optimizer.SGD(0.1, **given), momentum(0.1, 0)),
    "momentum": (lambda **given: paddle.optimizer.Momentum(0.1, weight_decay=0.3, **given), momentum(0.1, 0.9, 0.3)),
    "nesterov": (
        lambda **given: paddle.optimizer.Momentum(0.1, use_nesterov=True, **given),
        momentum(0.1, 0.9, 0, True),
    ),
    "adam": (lambda **given: paddle.optimizer.Adam(0.1, epsilon=1e-3, **given), adam(0.1)),
    "adamw": (lambda **given: paddle.optimizer.AdamW(0.1, epsilon=1e-3, weight_decay=0.2, **given), adam(0.1, 0.2)),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("compiled", [False, True])
def test_updates_with_clipping(runs, weight, name, compiled):
    (make, update), random = OPTIMIZERS[name], np.random.default_rng(0)
    expected = [random.standard_normal(each) for each in ((70_001,), (3, 5), (1,))]
    clip, states = nn.ClipGradByGlobalNorm(260.0), [[0, 0] for _ in expected]
    if compiled:
        paddle.enable_static()
        with static.program_guard(main := static.Program(), startup := static.Program()):
            weights = list(map(weight, expected))
            make(grad_clip=clip).minimize(sum((each * each).sum() for each in weights) / 2)
        (executor := fluid.Executor()).run(startup)
        found = [executor.run(main, fetch_list=weights) for _ in range(3)][-1]
        paddle.disable_static()
    else:
        optimizer = make(parameters=(found := list(map(weight, expected))), grad_clip=clip)
        for _ in range(3):
            (sum((each * each).sum() for each in found) / 2).backward()
            optimizer.step()
            optimizer.clear_grad()
    for step in (1, 2, 3):  # The first step is clipped, and the last is not.
        factor = min(260 / np.sqrt(sum((each**2).sum() for each in expected)), 1)
        expected = [update(each, each * factor, state, step) for each, state in zip(expected, states, strict=True)]
    assert len(runs) >= 6
    for got, want in zip(found, expected, strict=True):
        np.testing.assert_allclose(np.array(got), want, rtol=0, atol=1e-5)


@pytest.mark.parametrize("kind", [paddle.optimizer.Adam, paddle.optimizer.AdamW])
def test_an_infinite_parameter_stays_so(runs, weight, kind):
    mask = weight(np.array([-np.inf, np.inf, 0]))
    mask[2].backward()
    kind(0.1, parameters=[mask]).step()
    assert runs
    np.testing.assert_allclose(mask.numpy(), [-np.inf, np.inf, -0.1], rtol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_parameter_that_is_listed_twice_takes_two_steps_of_adam(runs, dtype):
    twice = paddle.create_parameter([5], dtype, default_initializer=nn.initializer.Constant(1.0))
    optimizer = paddle.optimizer.Adam(0.1, parameters=[twice, twice])
    for step in range(3):
        (twice * (step * step - 0.5)).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    np.testing.assert_allclose(twice.numpy(), 1.0905213, rtol=1e-5)  # Recorded from Paddle 3.3.


@pytest.mark.parametrize("tied", [False, True])
def test_parameters_in_the_same_memory_are_updated_by_one_thread(instructions, weight, monkeypatch, tied):
    threads, run = [], Executable.__call__
    monkeypatch.setattr(Executable, "__call__", lambda plan, given: threads.append(plan._threads) or run(plan, given))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    first, second = (weight(np.zeros(1 << 18)) for _ in range(2))
    if tied:
        first._share_buffer_to(second)
    (first.sum() + second.sum()).backward()
    paddle.optimizer.SGD(1.0, parameters=[first, second]).step()
    assert threads == [1 if tied else 2]
    np.testing.assert_array_equal(first.numpy(), -2 if tied else -1)
