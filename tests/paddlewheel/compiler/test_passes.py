"""Each network is run with all passes and with none, and must give the same outputs, gradients and updates."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import paddle
import paddle.nn.functional as F
from paddle import fluid, nn, static
from paddle.fluid import layers

pytestmark = pytest.mark.usefixtures("static_mode")


def compare(build, feed, tmp_path=None):
    """`build` takes the fed variables and returns a loss and further fetches. Returns the optimized graph's drawing."""
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup):
        inputs = {name: static.data(name, [-1, *array.shape[1:]], array.dtype) for name, array in feed.items()}
        floats = [each for each in inputs.values() if each.dtype.is_floating_point]
        for each in floats:
            each.stop_gradient = False
        loss, *others = build(**inputs)
        paddle.optimizer.Momentum(0.01).minimize(loss)
    gradients = [each.grad_name for each in floats if each.grad_name in main.global_block().vars]
    fetches, results = [loss, *others, *gradients, *main.all_parameters()], []
    for optimized in (False, True):
        strategy = static.BuildStrategy()
        builder = strategy._finalize_strategy_and_create_passes()
        while builder.all_passes() and not optimized:
            builder.remove_pass(0)
        if tmp_path:
            builder.append_pass("graph_viz_pass").set("graph_viz_path", str(tmp_path / "graph"))
        paddle.seed(1)
        executor, scope = static.Executor(), static.Scope()
        executor.run(startup, scope=scope)
        results.append(
            [executor.run(static.CompiledProgram(main, strategy), feed, fetches, scope=scope) for _ in range(2)]
        )
    for want, got in zip(results[0][-1], results[1][-1], strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-3, atol=2e-5)
    return (tmp_path / "graph").read_text() if tmp_path else None


def normal(*shape):
    return np.random.RandomState(len(shape)).randn(*shape).astype("float32")


def uneven_mean(x):
    return paddle.sin(x * 3).mean()


STEPS = {
    "conv": lambda x: nn.Conv2D(x.shape[1], 8, 3, padding=1)(x),
    "fluid_conv": lambda x: layers.conv2d(x, 4, 3, padding=[0, 2, 1, 1]),
    "grouped": lambda x: nn.Conv2D(x.shape[1], x.shape[1], 3, padding="SAME", groups=x.shape[1], bias_attr=False)(x),
    "transposed": lambda x: nn.Conv2DTranspose(x.shape[1], 3, 2)(x),
    "relu": F.relu,
    "max": lambda x: F.max_pool2d(x, 3, 2, padding=1),
    "average": lambda x: F.avg_pool2d(x, 3, 1, padding=1),
    "norm": lambda x: nn.BatchNorm2D(x.shape[1], epsilon=0.1)(x),
    "residual": lambda x: F.relu(nn.Conv2D(x.shape[1], x.shape[1], 1)(x) + x),
    "twice": lambda x: paddle.tanh(x) + paddle.tanh(x),
    "dense": lambda x: nn.Linear(x.shape[-1], 5)(x),
    "reshape": lambda x: x.flatten(1).reshape([-1, *x.shape[1:]]),
}


@settings(max_examples=40)
@given(steps=st.lists(st.sampled_from(sorted(STEPS)), min_size=1, max_size=5), fetched=st.integers(0, 5))
def test_any_chain_of_layers(steps, fetched):
    def build(x):
        values = [STEPS["conv"](x)]
        for step in steps:
            values.append(STEPS[step](values[-1]))
        return uneven_mean(values[-1]), values[fetched % len(values)]

    compare(build, {"x": normal(3, 1, 7, 6)})


def test_a_classifier_is_fused(tmp_path):
    def build(x, label):
        pooled = fluid.nets.simple_img_conv_pool(x, 4, 3, 2, 2, act="relu")
        probabilities = layers.fc(pooled, 3, act="softmax")
        return layers.mean(layers.cross_entropy(probabilities, label)), layers.accuracy(probabilities, label)

    graph = compare(build, {"x": normal(4, 2, 6, 6), "label": np.array([[0], [2], [1], [1]])}, tmp_path)

    assert [graph.count(f'"{name}"') for name in ("add", "softmax", "averaged_loss", "momentum_")] == [
        0,
        0,
        1,
        1,
    ]
    assert graph.index('"pool2d"') < graph.index('"relu"')


@pytest.mark.parametrize("case", ["pseudo_label", "second_use"])
def test_probabilities_that_are_used_elsewhere(case):
    def build(x, label):
        probabilities = layers.fc(x, 3, act="softmax")
        if case == "pseudo_label":
            return [layers.mean(layers.cross_entropy(probabilities, probabilities.argmax(1, keepdim=True)))]
        return [layers.mean(layers.cross_entropy(probabilities, label)) + uneven_mean(probabilities)]

    compare(build, {"x": normal(2, 5), "label": np.array([[0], [2]])})


@pytest.mark.parametrize("mask_shape", [None, (2, 1, 1, 5), (2, 3, 5, 5)])
@pytest.mark.parametrize("by_hand", [False, True])
def test_attention_is_fused(mask_shape, by_hand, tmp_path):
    def build(x, mask=None):
        if mask is not None:
            mask.stop_gradient = mask_shape[1] == 1
        if not by_hand:
            return [uneven_mean(nn.MultiHeadAttention(6, 3)(x, attn_mask=mask))]
        query, key, value = (nn.Linear(6, 6)(x).reshape([0, 5, 3, 2]).transpose([0, 2, 1, 3]) for _ in range(3))
        scores = query @ key.transpose([0, 1, 3, 2]) * 0.7
        return [uneven_mean(F.softmax(scores if mask is None else scores + mask) @ value)]

    feed = {"x": normal(2, 5, 6)} | ({"mask": normal(*mask_shape)} if mask_shape else {})
    assert '"attention"' in compare(build, feed, tmp_path)


def test_a_gradient_penalty():
    def build(x):
        (slope,) = static.gradients(nn.Linear(4, 1)(paddle.tanh(nn.Linear(5, 4)(x))), x)
        return [(slope**2).mean()]

    compare(build, {"x": normal(3, 5)})


LOSSES = {
    "counted": lambda scores, label: (F.cross_entropy(scores, label, ignore_index=2),),
    "flat": lambda scores, label: (F.cross_entropy(scores, label[:, 0]) * 3,),
    "all": lambda scores, label: (layers.mean(layers.softmax_with_cross_entropy(scores, label, ignore_index=2)),),
    "shown": lambda scores, label: (layers.reduce_mean(layers.cross_entropy(p := F.softmax(scores), label)), p),
}


@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("labels", [[0, 2, 1, 3], [2, 2, 2, 2]])
def test_an_averaged_loss_is_fused(kind, labels, tmp_path):
    feed = {"x": normal(4, 3), "label": np.array(labels)[:, None]}
    assert "averaged_loss" in compare(lambda x, label: LOSSES[kind](nn.Linear(3, 4)(x), label), feed, tmp_path)


def test_probabilities_that_also_enter_the_loss_keep_their_gradient():
    def build(x, label):
        loss, probabilities = LOSSES["shown"](nn.Linear(3, 4)(x), label)
        return (loss + uneven_mean(probabilities),)

    compare(build, {"x": normal(4, 3), "label": np.array([[0], [2], [1], [3]])})


@pytest.mark.parametrize("averaged", [False, True])
def test_a_fused_loss_keeps_the_floor_of_softmax(run, averaged):
    def loss(logits, label):
        losses = paddle.fluid.layers.cross_entropy(paddle.nn.functional.softmax(logits), label)
        return paddle.fluid.layers.mean(losses) if averaged else losses

    paddle.disable_static()
    result = run(loss, logits=np.array([[200, 0]], "float32"), label=np.array([[1]]))

    np.testing.assert_allclose(result.out.item(), 64, rtol=1e-6)  # As Paddle 1.8.5 and 3.3.1 give on a CPU.
    np.testing.assert_allclose(result.grads["logits"], [[1, -1]], rtol=1e-6)
