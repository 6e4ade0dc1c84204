"""VisualDL 2.5, unchanged, logs scalars from tensors and from `Model.fit`."""

from visualdl import LogReader, LogWriter

import paddle


def logged(folder, tag):
    return [each.value for each in LogReader(file_path=str(next(folder.glob("vdlrecords.*")))).get_data("scalar", tag)]


def test_logs_tensors(tmp_path):
    with LogWriter(str(tmp_path)) as writer:
        for step in range(3):
            writer.add_scalar("loss", paddle.full([2], step).sum(), step)
    assert logged(tmp_path, "loss") == [0, 2, 4]


def test_logs_the_losses_of_fit(tmp_path):
    layer = paddle.nn.Linear(1, 1, weight_attr=paddle.nn.initializer.Constant(1.0), bias_attr=False)
    model = paddle.Model(layer)
    model.prepare(paddle.optimizer.SGD(0.25, layer.parameters()), paddle.nn.MSELoss())
    data = paddle.io.TensorDataset([paddle.ones([3, 1]), paddle.zeros([3, 1])])
    model.fit(data, verbose=0, callbacks=[paddle.callbacks.VisualDL(str(tmp_path))])
    assert logged(tmp_path, "train/loss") == [1, 0.25, 0.0625]  # Each step halves the weight.
