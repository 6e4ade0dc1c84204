"""Each op and attribute that a predictor may hand to ONNX Runtime gives there what it gives in eager mode."""

import collections
import itertools

import numpy as np
import pytest

import paddle
from paddle import fluid, inference
from paddle.nn import functional as F
from paddlewheel.formats import model
from paddlewheel.ir import binding
from paddlewheel.schema import registry

pytest.importorskip("onnxruntime")
SIZES = [(1, 4, 5, 6), (3, 4, 7, 3), (2, 4, 16, 23)]


def fixed(*shape, low=-1.0):
    return paddle.assign(np.random.default_rng(sum(shape)).uniform(low, 1, shape).astype("float32"))


def convolving(x):
    settings = itertools.product([1, (2, 3)], [1, [0, 2, 2, 1], "SAME", "VALID"], [1, 2, 4])
    outs = [
        F.conv2d(x, fixed(4, 4 // groups, 3, 2), fixed(4), stride, padding, 1, groups)
        for stride, padding, groups in settings
    ]
    outs += [F.conv2d(x, fixed(3, 4, 2, 2), padding=padding, dilation=(2, 1)) for padding in (1, "SAME")]
    outs.append(F.conv2d(x.transpose([0, 2, 3, 1]), fixed(3, 4, 3, 3), padding=[2, 0], data_format="NHWC"))
    settings = itertools.product([(1, 0), (2, 1), ((3, 2), 0)], [0, 1, [1, 0, 0, 1]], [1, 2])
    return outs + [
        F.conv2d_transpose(x, fixed(4, 2, 3, 3), None, stride, padding, more, groups=groups)
        for (stride, more), padding, groups in settings
    ]


def pooling(x):
    outs = [F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool2d(x, [1, x.shape[3]])]
    for (size, stride), padding, ceil in itertools.product(
        [(2, 2), (3, 1), (3, 2), (2, 3)], [0, 1, [0, 1, 1, 0], "SAME"], [False, True]
    ):
        outs.append(F.max_pool2d(x, size, stride, padding, ceil_mode=ceil))
        outs += [F.avg_pool2d(x, size, stride, padding, ceil, exclusive) for exclusive in (True, False)]
    return [*outs, *(fluid.layers.pool2d(x, 2, kind, global_pooling=True) for kind in ("max", "avg"))]


def resizing(x):
    targets = [{"scale_factor": each} for each in (2, 0.5, 1.1, 3, [float(np.float32(1.7)), 4])]
    targets += [{"size": each} for each in ([1, 4], [55, 74], [3, 1], paddle.shape(x)[2:])]
    linear = [{}, {"align_mode": 1}, {"align_corners": True}]
    outs = [F.interpolate(x, mode="bilinear", **target, **options) for target in targets for options in linear]
    return outs + [F.interpolate(x, **target) for target in targets]


def normalizing(x):
    statistics = fixed(4), fixed(4, low=0.1), fixed(4), fixed(4)
    far = fixed(4) + 128
    return [
        F.batch_norm(x, *statistics, momentum=0.5, epsilon=0.1),
        F.batch_norm(x + 128, far, *statistics[1:]),
        F.batch_norm(x.transpose([0, 2, 3, 1]), *statistics, data_format="NHWC"),
        F.batch_norm(x, *statistics, use_global_stats=True),
        F.layer_norm(x, x.shape[3], fixed(x.shape[3]), fixed(x.shape[3]), 0.1),
        F.layer_norm(x + 64, x.shape[1:]),
        *(F.softmax(x * 30, axis) for axis in (1, -1)),
        *(x.mean(axis, keep) for axis in (None, 1, [2, -1]) for keep in (True, False)),
        *(F.dropout(x, 0.3, training=False, mode=mode) for mode in ("upscale_in_train", "downscale_in_infer")),
        fluid.layers.dropout(x, 0.3, is_test=True, seed=3, dropout_implementation="upscale_in_train"),
    ]


def calculating(x):
    wide, matrix = x * 20, fixed(x.shape[3], x.shape[3])
    turns = list(itertools.product([False, True], repeat=2))
    square = paddle.matmul(x, x, transpose_x=True)
    return [
        *(
            getattr(F, name)(wide)
            for name in ["relu", "relu6", "hardswish", "sigmoid", "silu", "swish", "tanh", "gelu"]
        ),
        *(F.gelu(wide, True), F.hardsigmoid(wide, 0.1, 0.3), F.leaky_relu(wide, 1.5), wide.clip(-3, 0.5)),
        *(F.prelu(x, fixed(count)) for count in (1, 4)),
        *(paddle.matmul(square, matrix, *turn) for turn in turns),
        *(fluid.layers.matmul(square, matrix, *turn, alpha=0.3) for turn in turns),
        fluid.layers.mul(x, matrix, x_num_col_dims=3),
        *(getattr(fluid.layers, f"elementwise_{name}")(x, fixed(4), axis=1) for name in ("add", "sub", "mul")),
        *(paddle.scale(x, 3, -0.25, after) for after in (True, False)),
        (1 - F.hardsigmoid(wide) + 1e-8) * 1e8,
    ]


def moving(x):
    return [
        x.reshape([0, -1, 2]), x.reshape(paddle.concat([paddle.shape(x)[:1], paddle.full([1], -1, "int32")])),
        x.flatten(1, 2), x.flatten(2), x.unsqueeze([0, -1]), x.squeeze(), x.squeeze([0, 2]), x.transpose([3, 0, 2, 1]),
        paddle.concat([x, x * 2], -1), paddle.stack([x, x * 2], 2), *x.split(2, 1), *x.split([1, -1], 3),
        x[:, -1], x[:, 1:99, :-2], paddle.assign(x), paddle.shape(x).astype("float32"), (x * 9).astype("int64"),
        paddle.full([2, 3], 1.5),
    ]  # fmt: skip


FAMILIES = [convolving, pooling, resizing, normalizing, calculating, moving]


def save(function, shape, folder):
    class Net(paddle.nn.Layer):
        def forward(self, x):
            return function(x)

    paddle.jit.save(Net().eval(), folder / "model", [paddle.static.InputSpec(shape, name="x")])


@pytest.mark.filterwarnings("error:enable_onnxruntime")
@pytest.mark.parametrize("shape", SIZES, ids=str)
@pytest.mark.parametrize("function", FAMILIES)
def test_onnx_runtime_gives_the_eager_results(function, shape, tmp_path, onnx_runs):
    save(function, [None, *shape[1:]], tmp_path)
    config, x = inference.Config(tmp_path), fixed(*shape)
    config.enable_onnxruntime()
    results = inference.create_predictor(config).run([x])
    assert onnx_runs == [1]
    for index, (got, want) in enumerate(zip(results, function(x), strict=True)):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        np.testing.assert_allclose(got.numpy(), want.numpy(), 1e-4, 2e-5, err_msg=f"output {index}")


def test_the_list_holds_nothing_without_a_case(tmp_path):
    seen = collections.defaultdict(set)
    for function in FAMILIES:
        save(function, [None, *SIZES[0][1:]], tmp_path)
        for operation in model.read_model(tmp_path / "model.pdmodel").program.all_operations():
            if operation.type not in ("feed", "fetch"):
                op, _, _, attrs = binding.bind(operation)
                seen[op.name] |= {
                    key for key, each in op.attributes.items() if not binding.is_default(attrs[key], each)
                }
    exact = [op for op in registry.all_types().values() if op.onnx_rule and op.onnx_rule.exact]
    assert len(exact) > 40 and {op.name for op in exact} <= set(seen)
    for op in exact:
        assert set(op.attributes) - set(op.onnx_rule.exact.unless.split()) <= seen[op.name], op.name
