"""Updating only the rows that were looked up gives what a dense gradient gives."""

import contextlib

import numpy as np
import pytest

import paddle
from paddle import nn, optimizer, static

pytestmark = pytest.mark.real_device

ROWS, WIDTH, PADDING = 1 << 18, 4, 7
START = np.random.default_rng(0).normal(size=(ROWS, WIDTH)).astype("float32")
BATCHES = [([[1, 5, 5], [PADDING, 9, 1]], [[5], [2]]), ([[9, 9, 3], [0, 3, 1]], [[PADDING], [ROWS - 1]])]
UPDATERS = {
    "sgd": lambda **given: optimizer.SGD(0.1, **given),
    "decayed": lambda **given: optimizer.SGD(0.1, weight_decay=0.5, **given),
    "adagrad": lambda **given: optimizer.Adagrad(0.1, **given),
    "adam": lambda **given: optimizer.Adam(0.1, **given),
    "lazy": lambda **given: optimizer.Adam(0.1, lazy_mode=True, **given),
}


def expected(kind):
    table, first, second = START.astype("float64"), np.zeros(START.shape), np.zeros(START.shape)
    for step, (words, tags) in enumerate(BATCHES, 1):
        ids, grad = np.concatenate([np.ravel(words), np.ravel(tags)]), np.zeros(START.shape)
        np.add.at(grad, ids, 2 * table[ids])
        grad[PADDING] = 0
        if kind in ("sgd", "decayed"):
            table -= 0.1 * (grad + 0.5 * (kind == "decayed") * table)
        elif kind == "adagrad":
            second += grad**2
            table -= 0.1 * grad / (np.sqrt(second) + 1e-6)
        else:
            rows = grad.any(1) if kind == "lazy" else slice(None)
            first[rows] = 0.9 * first[rows] + 0.1 * grad[rows]
            second[rows] = 0.999 * second[rows] + 0.001 * grad[rows] ** 2
            ahead = step + 1  # As Paddle corrects a sparse table.
            table[rows] -= 0.1 * first[rows] / (1 - 0.9**ahead) / (np.sqrt(second[rows] / (1 - 0.999**ahead)) + 1e-8)
    return table


def table_layer():
    return nn.Embedding(ROWS, WIDTH, padding_idx=PADDING, sparse=True)


def loss_of(layer, words, tags):
    return layer(words).square().sum() + layer(tags).square().sum()


@pytest.mark.parametrize("kind", UPDATERS)
def test_eagerly(kind):
    layer = table_layer()
    layer.weight.set_value(START)
    updater = UPDATERS[kind](parameters=layer.parameters())
    for batch in BATCHES:
        loss_of(layer, *map(paddle.to_tensor, batch)).backward()
        updater.step()
        updater.clear_grad()
    np.testing.assert_allclose(layer.weight, expected(kind), atol=1e-5)


@pytest.fixture
def before_pir(static_mode):
    with paddle.pir_utils.OldIrGuard():
        yield


@pytest.mark.parametrize("kind", UPDATERS)
def test_in_a_program(kind, before_pir, tmp_path):
    layer = table_layer()
    loss = loss_of(layer, static.data("words", [-1, 3], "int64"), static.data("tags", [-1, 1], "int32"))
    UPDATERS[kind]().minimize(loss)
    executor, program, strategy = static.Executor(), static.default_main_program(), static.BuildStrategy()
    executor.run(static.default_startup_program())
    program.set_state_dict({layer.weight.name: START})
    drawing = strategy._finalize_strategy_and_create_passes().append_pass("graph_viz_pass")
    drawing.set("graph_viz_path", str(tmp_path / "graph"))
    for words, tags in BATCHES:
        executor.run(static.CompiledProgram(program, strategy), {"words": words, "tags": tags}, [loss])
    np.testing.assert_allclose(layer.weight.get_value(), expected(kind), atol=1e-5)
    assert ("row_gradient" in (tmp_path / "graph").read_text()) == (kind not in ("decayed", "adam"))


def test_scripts_see_a_dense_gradient():
    layer, ids = nn.Embedding(4, 2, sparse=True), paddle.to_tensor([1, 1, 3])
    counts = np.array([[0, 0], [2, 2], [0, 0], [1, 1]])
    np.testing.assert_array_equal(paddle.grad(layer(ids).sum(), layer.weight)[0], counts)
    layer(ids).sum().backward()
    np.testing.assert_array_equal(layer.weight.grad, counts)
    layer.weight.register_hook(lambda grad: grad + 1)
    layer(ids).sum().backward()
    (layer(ids).sum() + layer.weight.sum()).backward()
    np.testing.assert_array_equal(layer.weight.grad, 3 * counts + 3)


@pytest.mark.parametrize("clip", [None, nn.ClipGradByGlobalNorm(100.0)])
@pytest.mark.parametrize("where", ["eager", "program", pytest.param("pir", marks=pytest.mark.release("3.3"))])
@pytest.mark.parametrize("lazy, tied", [(True, False), (False, False), (True, True)])
def test_adam_moves_the_rows_that_paddle_moves(lazy, tied, where, clip):
    """Row 0 is looked up again with a gradient of zero, and row 1 is not. Recorded on 2.6.2, and for PIR on 3.3.1."""
    recorded = [0.86806, 0.92559 if lazy else 0.86806, 0.93612, 1]
    if tied or where == "pir":
        recorded = [0.83299, 0.83299, 0.92559, 0.8 if tied else 1]
    if where != "eager":
        paddle.enable_static()
    with paddle.pir_utils.OldIrGuard() if where == "program" else contextlib.nullcontext():
        layer = nn.Embedding(4, 1, sparse=True, weight_attr=nn.initializer.Constant(1))
        updater = optimizer.Adam(0.1, parameters=layer.parameters(), lazy_mode=lazy, grad_clip=clip)

        def loss(ids, mask):
            return (layer(ids) * mask).sum() + (layer.weight[3].sum() if tied else 0)

        if where != "eager":
            updater.minimize(loss(static.data("ids", [2], "int64"), static.data("mask", [2, 1])))
            static.Executor().run(static.default_startup_program())
        for ids, mask in (([0, 1], np.float32([[1], [1]])), ([0, 2], np.float32([[0], [1]]))):
            if where == "eager":
                loss(paddle.to_tensor(ids), paddle.to_tensor(mask)).backward()
                updater.step()
                updater.clear_grad()
            else:
                static.Executor().run(feed={"ids": np.array(ids), "mask": mask})
        found = layer.weight if where == "eager" else layer.weight.get_value()
    np.testing.assert_allclose(np.array(found).ravel(), recorded, atol=1e-5)


@pytest.mark.parametrize("width", [1, 3])
def test_a_single_id_gets_the_gradient_of_a_sum(width):
    table = paddle.nn.Embedding(3, width, sparse=True)
    table(paddle.to_tensor([1])).sum().backward()
    np.testing.assert_array_equal(table.weight.grad.numpy(), np.outer([0, 1, 0], np.ones(width)))
