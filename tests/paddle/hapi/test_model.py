import numpy as np
import pytest

import paddle
from paddle import callbacks, metric, nn
from paddle.static import InputSpec

X = np.random.RandomState(0).randn(10, 3).astype("float32")
Y = X @ np.float32([[1], [2], [3]])
DATA = paddle.io.TensorDataset([X, Y])


def new_model(rate=0.1, momentum=0.5, **settings):
    network = nn.Linear(3, 1, nn.initializer.Constant(0), False)
    model = paddle.Model(network, InputSpec([None, 3], name="x"), InputSpec([None, 1], name="y"))
    model.prepare(paddle.optimizer.Momentum(rate, momentum, model.parameters()), nn.MSELoss(), **settings)
    return model


def by_hand(epochs, size=4):
    weight = velocity = np.zeros((3, 1))
    for start in [*range(0, 10, size)] * epochs:
        x, y = X[start : start + size], Y[start : start + size]
        velocity = 0.5 * velocity + 2 * x.T @ (x @ weight - y) / len(x)
        weight = weight - 0.1 * velocity
    return X @ weight


def predictions(model):
    return model.predict(DATA, 4, stack_outputs=True, verbose=0)[0]


@pytest.mark.parametrize("static", [False, True])
def test_fit_saves_resumes_and_exports(static, tmp_path, capsys):
    (paddle.enable_static if static else paddle.disable_static)()
    new_model().fit(DATA, DATA, 4, shuffle=False, save_dir=str(tmp_path), log_freq=2)
    assert "step 3/3 - loss: " in capsys.readouterr().out
    model = new_model()
    model.load(str(tmp_path / "final"))
    model.fit(DATA, batch_size=4, shuffle=False, verbose=1)
    np.testing.assert_allclose(predictions(model), by_hand(2), atol=1e-5)
    assert model.evaluate(DATA, 10, verbose=0)["loss"] == [pytest.approx(((by_hand(2) - Y) ** 2).mean(), rel=1e-3)]
    model.save(str(tmp_path / "served"), training=False)
    paddle.disable_static()
    np.testing.assert_allclose(paddle.jit.load(str(tmp_path / "served"))(paddle.to_tensor(X)), by_hand(2), atol=1e-5)


def test_accumulated_batches_add_their_gradients():
    model = new_model(rate=0.05)
    model.fit(DATA, batch_size=5, epochs=9, shuffle=False, verbose=0, accumulate_grad_batches=2, num_iters=4)
    np.testing.assert_allclose(predictions(model), by_hand(2, 10), atol=1e-5)


def test_mixed_precision_trains_alike():
    model = new_model(amp_configs={"level": "O1", "dtype": "bfloat16"})
    model.fit(DATA, batch_size=4, shuffle=False, verbose=0)
    assert 1e-4 < np.abs(predictions(model) - by_hand(1)).max() < 0.2


def test_callbacks_lower_the_rate_and_stop(tmp_path):
    model = new_model(rate=1e-9)
    watchers = [callbacks.ReduceLROnPlateau(factor=0.5, patience=1), callbacks.EarlyStopping(patience=2, min_delta=0.1)]
    model.fit(DATA, DATA, 10, epochs=9, verbose=0, save_dir=str(tmp_path), callbacks=watchers)
    assert sorted(path.stem for path in tmp_path.glob("*.pdparams")) == ["0", "1", "2", "best_model", "final"]
    assert model._optimizer.get_lr() == 0.25e-9


def test_loading_another_network_names_the_weight(tmp_path):
    paddle.Model(nn.Linear(2, 1)).save(str(tmp_path / "other"))
    with pytest.raises(ValueError, match=r"'weight' has the shape \[3, 1\], but .* has the shape \[2, 1\]"):
        new_model().load(str(tmp_path / "other"))


def test_summary_and_flops_count(capsys):
    net = nn.Sequential(nn.Conv2D(1, 2, 3), nn.BatchNorm2D(2), nn.AvgPool2D(2), nn.Flatten(), nn.Linear(18, 3))
    assert paddle.summary(net, (None, 1, 8, 8)) == {"total_params": 20 + 8 + 57, "trainable_params": 20 + 4 + 57}
    assert "[1, 2, 6, 6]" in capsys.readouterr().out
    assert paddle.flops(net, [1, 1, 8, 8]) == 72 * 10 + 72 * 2 + 18 + 18 * 3
    assert net.training


def test_metrics_add_up_over_batches():
    scores, labels = np.float32([0.9, 0.6, 0.55, 0.4, 0.2]), np.array([1, 0, 0, 1, 0])
    table = np.stack([1 - scores, scores], 1)
    accuracy, precision, recall, auc = metric.Accuracy((1, 2)), metric.Precision(), metric.Recall(), metric.Auc()
    for part in (slice(2), slice(2, 5)):
        accuracy.update(accuracy.compute(paddle.to_tensor(table[part]), paddle.to_tensor(labels[part])))
        precision.update(scores[part], labels[part])
        recall.update(scores[part], labels[part])
        auc.update(table[part], labels[part])
    assert [each.accumulate() for each in (accuracy, precision, recall, auc)] == [[0.4, 1], 1 / 3, 1 / 2, 4 / 6]


def test_accuracy_of_one_batch(run):
    scores = np.float32([[0.1, 0.5, 0.4], [0.7, 0.2, 0.1]])
    assert run(lambda x, y: metric.accuracy(x, y, 2), x=scores, y=np.array([[2], [2]]), constant=["x"]).out == 0.5


def test_num_iters_counts_across_the_epochs_of_a_stream():
    class Stream(paddle.io.IterableDataset):
        def __iter__(self):
            return zip(X, Y, strict=True)

    model = new_model()
    model.fit(Stream(), batch_size=4, epochs=5, verbose=0, num_iters=6)
    np.testing.assert_allclose(predictions(model), by_hand(2), atol=1e-5)


def test_summary_takes_nested_sizes():
    found = paddle.summary(nn.LSTM(2, 3), [(-1, 5, 2), ((1, None, 3), (1, -1, 3))])
    assert found["total_params"] == 4 * 3 * (2 + 3 + 2)


def test_a_script_builds_its_own_counter_from_the_hooks(capsys):
    counting, layer = paddle.hapi.dynamic_flops, nn.Linear(2, 3)
    for name in ("total_ops", "total_params"):
        layer.register_buffer(name, paddle.zeros([1], "int64"))
    for hook in (counting.register_hooks[nn.Linear], counting.count_parameters, counting.count_io_info):
        layer.register_forward_post_hook(hook)
    layer(paddle.ones([4, 2]))
    table = paddle.hapi.static_flops.Table(["in", "out", "size", "ops"])
    table.add_row(
        [layer.input_shape.tolist(), layer.output_shape.tolist(), int(layer.total_params), int(layer.total_ops)]
    )
    table.print_table()
    assert "[4, 2] [4, 3] 9 24" in " ".join(capsys.readouterr().out.split())
