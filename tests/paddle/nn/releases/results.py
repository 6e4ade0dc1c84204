"""Layers whose results differ between releases, or from their formulas. It runs on Paddle itself too.

`python results.py FILE` writes what the installed release gives.
"""

import json
import sys
from pathlib import Path

import numpy as np

import paddle

RELEASE = paddle.__version__[:3]
CASES = {}


def case(*releases):
    return lambda function: RELEASE in releases and CASES.setdefault(function.__name__, function)


def array(*shape):
    return np.sin(np.arange(1, np.prod(shape) + 1) * 1.7).reshape(shape).astype("float32")


def tensor(*shape):
    return paddle.to_tensor(array(*shape), stop_gradient=False)


def plain(value):
    if isinstance(value, (list, tuple)):
        return [plain(each) for each in value]
    if value is None or isinstance(value, (str, bool)):
        return value
    return np.array(value.numpy() if hasattr(value, "numpy") else value, "float64").round(5).tolist()


if RELEASE == "1.8":
    from paddle import fluid
    from paddle.fluid import dygraph, layers
else:
    import paddle.nn.functional as F
    from paddle import nn


def fetched(build, **feed):
    main, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup), fluid.unique_name.guard(), fluid.scope_guard(fluid.Scope()):
        outs = build(**{name: fluid.data(name, each.shape, each.dtype) for name, each in feed.items()})
        executor = fluid.Executor(fluid.CPUPlace())
        executor.run(startup)
        return executor.run(main, feed, outs)


@case("1.8")
def averages_of_overhanging_windows():
    def build(x, volume):
        return [
            layers.pool2d(x, 3, "avg", 2, ceil_mode=True, exclusive=False),
            layers.pool2d(x, 3, "avg", 3, 1, ceil_mode=True, exclusive=False),
            layers.pool2d(x, 3, "avg", 2, "SAME", exclusive=False),
            layers.pool2d(x, 3, "avg", 2, [0, 2, 1, 0], exclusive=False),
            layers.pool2d(x, 3, "avg", 2, ceil_mode=True),
            layers.pool3d(volume, 2, "avg", 2, ceil_mode=True, exclusive=False),
        ]

    return fetched(build, x=array(1, 1, 6, 6), volume=array(1, 1, 3, 3, 3))


@case("1.8")
def gradient_of_overhanging_windows():
    def build(x):
        x.stop_gradient = False
        return fluid.gradients(layers.pool2d(x, 3, "avg", 2, ceil_mode=True, exclusive=False), x)

    return fetched(build, x=array(1, 1, 4, 4))


@case("1.8")
def swish_ignores_beta():
    return fetched(lambda x: [layers.swish(x, 3.0)], x=array(4))


@case("1.8")
def batch_norm_in_place():
    def build(x):
        hidden = x * 2
        return [layers.batch_norm(hidden, "relu", in_place=True), hidden + 0]

    return fetched(build, x=array(3, 2))


@case("1.8")
def inplace_abn():
    def build(x):
        hidden = x * 2
        return [layers.inplace_abn(hidden, "leaky_relu", act_alpha=0.1), hidden + 0]

    return fetched(build, x=array(3, 2, 1, 1))


@case("1.8")
def data_norm_in_place():
    def build(x):
        hidden = x * 2
        return [layers.data_norm(hidden, param_attr={"batch_sum": 5e3}, in_place=True) + 0, hidden + 0]

    return fetched(build, x=array(3, 2))


@case("1.8")
def auc_is_always_of_the_roc():
    scores, labels = np.abs(array(8, 2)), np.array([[1, 0, 0, 1, 1, 0, 0, 0]], "int64").T
    metric = fluid.metrics.Auc("auc", curve="PR")
    metric.update(scores, labels)
    return metric.eval(), fetched(lambda x, y: [layers.auc(x, y, "PR")[0]], x=scores, y=labels)[0].ravel()


@case("1.8")
def metrics_that_keep_their_counts():
    auc, both = fluid.metrics.Auc("auc"), fluid.metrics.CompositeMetric()
    both.add_metric(fluid.metrics.Precision())
    for labels in ([1, 0, 0, 1], [0, 1, 1, 1]):
        auc.reset(), both.reset()
        auc.update(np.abs(array(4, 2)), np.array([labels]).T)
        both.update(np.abs(array(4, 1)), np.array([labels]).T)
    return auc.eval(), both.eval()


@case("1.8")
def divergence_of_diagonal_normals():
    def build(a, b):
        first, second = (layers.MultivariateNormalDiag(layers.reduce_sum(each, 0), each) for each in (a, b))
        return [first.kl_divergence(second)]

    return fetched(build, a=np.diag(np.float32([1, 2])), b=np.diag(np.float32([3, 0.5])))


@case("1.8")
def is_test_in_eager_mode():
    with dygraph.guard():
        ones = dygraph.to_variable(np.ones(200, "float32"))
        dropped = dygraph.Dropout(0.5, is_test=True)(ones), layers.dropout(ones, 0.5, is_test=True)
        normalized = dygraph.BatchNorm(2, is_test=True)(dygraph.to_variable(array(3, 2)))
        return plain([[np.unique(each.numpy()) for each in dropped], normalized])


@case("1.8")
def eval_stops_recording_until_train():
    with dygraph.guard():
        teacher, student = dygraph.Linear(2, 2), dygraph.Linear(2, 2)
        teacher.eval()
        hidden = teacher(dygraph.to_variable(array(3, 2)))
        student.train()
        layers.reduce_sum(student(hidden)).backward()
        found = [teacher.weight.gradient() is None, student.weight.gradient() is None]
        student.eval()
    with dygraph.guard():
        layer = dygraph.Linear(2, 2)
        layers.reduce_sum(layer(dygraph.to_variable(array(3, 2)))).backward()
        return [*found, layer.bias.gradient()]


@case("1.8", "2.6", "3.3")
def bilinear_initializer():
    if RELEASE == "1.8":
        start = fluid.initializer.Bilinear()
        return fetched(lambda: [layers.create_parameter([2, 1, 4, 4], "float32", default_initializer=start)])[0]
    return paddle.create_parameter([2, 1, 4, 4], "float32", default_initializer=nn.initializer.Bilinear())


@case("2.6", "3.3")
def batch_norm_made_for_tests():
    layer = nn.BatchNorm(2, is_test=True)
    first = layer(tensor(3, 2)), layer._mean.numpy().copy()
    layer.train()
    return first, layer(tensor(3, 2)), layer._mean


@case("2.6", "3.3")
def divisor_override():
    x = tensor(1, 1, 4, 4)
    return [
        F.avg_pool2d(x, 3, 2, padding, ceil, exclusive, 2)
        for padding in (0, 1)
        for ceil in (False, True)
        for exclusive in (False, True)
    ], F.avg_pool3d(tensor(1, 1, 3, 3, 3), 2, 2, 1, divisor_override=3)


@case("2.6", "3.3")
def max_pool_with_a_mask():
    x = tensor(1, 1, 6, 6)
    return F.max_pool2d(x, 3, 2, "SAME", return_mask=True), F.max_pool2d(x, 3, 2, return_mask=True, ceil_mode=True)


@case("2.6", "3.3")
def cosine_similarity_of_broadcast_inputs():
    shapes = [((2, 3), (2, 1), 1), ((2, 1), (2, 3), 1), ((2, 3), (1, 3), 1), ((2, 3), (3,), -1), ((2, 3, 3), (3, 3), 1)]
    return [F.cosine_similarity(tensor(*a), tensor(*b) + 0.5, axis) for a, b, axis in shapes]


@case("2.6", "3.3")
def bicubic_to_one_pixel():
    return [F.interpolate(tensor(1, 1, 4, 5), size, mode="bicubic") for size in ([1, 1], [1, 3], [6, 1])]


@case("3.3")
def edit_distance_in_eager_mode():
    guess, truth, lengths = paddle.to_tensor([[1, 2, 3]]), paddle.to_tensor([[1, 4, 5]]), paddle.to_tensor([3])
    return F.loss.edit_distance(guess, truth, False, None, lengths, lengths)


@case("2.6", "3.3")
def labels_get_no_gradient():
    found = []
    for loss in (F.kl_div, F.binary_cross_entropy, F.binary_cross_entropy_with_logits):
        x, label = tensor(2, 2), tensor(2, 2)
        loss(x.abs(), label.abs() / 2).backward()
        found.append([x.grad, label.grad is None or not label.grad.numpy().any()])
    return found


@case("2.6", "3.3")
def scales_that_float32_rounds():
    x = paddle.arange(0, 160, dtype="float32").reshape([1, 1, 16, 10]) / 16
    modes = [(1.7, "nearest"), (0.7, "nearest"), (0.7, "bilinear"), (1.1, "bicubic")]
    return [[each[0, 0, :, 0], each[0, 0, 0]] for each in (F.interpolate(x, None, *pair) for pair in modes)]


@case("1.8")
def divergence_with_matrices_of_means():
    def build(a, b, means):
        return [layers.MultivariateNormalDiag(means, a).kl_divergence(layers.MultivariateNormalDiag(means * 3, b))]

    return fetched(build, a=np.diag(np.float32([1, 2])), b=np.diag(np.float32([3, 0.5])), means=array(2, 2))


@case("1.8")
def labels_of_programs_get_no_gradient():
    def build(x):
        x.stop_gradient = False
        loss = layers.kldiv_loss(x, x * x, "none") + layers.sigmoid_cross_entropy_with_logits(x, x * x)
        return fluid.gradients(loss, x)

    return fetched(build, x=array(2, 2))


@case("1.8")
def all_blank_decoding():
    main, place = fluid.Program(), fluid.CPUPlace()
    with fluid.program_guard(main, fluid.Program()):
        decoded = layers.ctc_greedy_decoder(fluid.data("scores", [None, 3], lod_level=1), blank=2)
        distances, _ = layers.edit_distance(decoded, fluid.data("truth", [None, 1], "int64", 1), normalized=False)
    feed = {
        "scores": fluid.create_lod_tensor(np.tile(np.float32([0, 0, 1]), (5, 1)), [[2, 3]], place),
        "truth": fluid.create_lod_tensor(np.int64([[0], [1], [1]]), [[1, 2]], place),
    }
    found = fluid.Executor(place).run(main, feed, [decoded, distances], return_numpy=False)
    return np.array(found[0]), found[0].lod(), np.array(found[1])


def stored_names(build):
    """The parameters of a program in which `build` is called twice, on an image of one channel and on a matrix."""
    if RELEASE != "1.8":
        paddle.enable_static()
    static, names = (fluid, fluid.unique_name) if RELEASE == "1.8" else (paddle.static, paddle.utils.unique_name)
    main = static.Program()
    with static.program_guard(main, static.Program()), names.guard():
        image, matrix = static.data("image", [2, 1, 4, 4]), static.data("matrix", [2, 4])
        build(image, matrix), build(image, matrix)
    if RELEASE != "1.8":
        paddle.disable_static()
    return " ".join(sorted(each.name for each in main.global_block().all_parameters()))


@case("1.8", "2.6")
def names_of_convolutions():
    made = layers if RELEASE == "1.8" else paddle.static.nn
    builds = [
        lambda x, _: made.conv2d(made.conv2d(x, 2, 1, use_cudnn=False), 2, 1),
        lambda x, _: made.conv2d(made.conv2d(x, 2, 1, groups=1, use_cudnn=False), 2, 1, groups=2, use_cudnn=False),
        lambda x, _: made.conv2d_transpose(x, 1, filter_size=1, use_cudnn=False),
    ]
    return [stored_names(each) for each in builds]


@case("1.8")
def names_of_layer_classes():
    builds = [
        lambda x, _: dygraph.BatchNorm(1)(x),
        lambda x, _: dygraph.Conv2D(1, 1, 1)(x),
        lambda x, _: dygraph.InstanceNorm(1)(x),
        lambda x, _: dygraph.PRelu("all")(x),
        lambda _, x: dygraph.LayerNorm(4)(x),
    ]
    return [stored_names(each) for each in builds]


@case("2.6", "3.3")
def names_of_layers_that_were_called():
    builds = [
        lambda x, _: nn.BatchNorm(1)(x),
        lambda x, _: nn.Conv2D(1, 1, 1)(x),
        lambda x, _: nn.Conv2D(2, 2, 1, groups=2)(nn.Conv2D(1, 2, 1)(x)),
        lambda x, _: nn.Conv2DTranspose(1, 1, 1)(x),
        lambda x, _: nn.Conv3D(1, 1, 1)(x.unsqueeze(2)),
        lambda x, _: nn.GroupNorm(1, 1)(x),
        lambda _, x: nn.Bilinear(4, 4, 1)(x, x),
        lambda _, x: nn.LayerNorm(4)(x),
        lambda _, x: nn.Linear(4, 1)(x),
        lambda _, x: nn.LSTMCell(4, 1)(x),
    ]
    return [stored_names(each) for each in builds]


@case("2.6")
def instance_norm_without_settings():
    return stored_names(lambda x, _: paddle.static.nn.instance_norm(x))


@case("2.6", "3.3")
def rates_that_freeze():
    still, fixed = paddle.ParamAttr(learning_rate=0.0), paddle.ParamAttr(trainable=False)
    made = [nn.GroupNorm(1, 1, weight_attr=each) for each in (still, fixed)]
    made.append(nn.BatchNorm(1, param_attr=still, use_global_stats=True))
    return [[each.weight.stop_gradient, each.bias.stop_gradient] for each in made]


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(plain(function()))}" for name, function in CASES.items())
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(lines) + "\n}\n")
