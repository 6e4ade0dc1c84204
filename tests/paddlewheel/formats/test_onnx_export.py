"""Exported files are run by ONNX Runtime itself, at a batch size that the export never saw."""

import itertools
import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import special

import paddle
from paddle import inference, nn
from paddle.nn import functional as F
from paddle.static import InputSpec
from paddlewheel.formats import onnx_export
from paddlewheel.ops.nn.pool import pool2d

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

UNARY = """abs acos asin asinh atan atanh ceil cos cosh erf exp floor reciprocal sign sin sinh tan tanh square round
    isnan isinf argmax argmin argsort cumsum mean sum max min prod amax amin logsumexp tril triu flatten shape numel
    zeros_like"""
ACTIVATIONS = """relu relu6 sigmoid softsign silu swish mish softplus elu selu leaky_relu hardsigmoid hardtanh hardswish
    gelu softmax log_softmax"""
BINARY = "add subtract multiply divide maximum minimum equal not_equal less_than less_equal greater_than remainder"


def elementwise(x):
    whole = (x * 9).astype("int64")
    return (
        [getattr(paddle, name)(x) for name in UNARY.split()]
        + [getattr(F, name)(x * 8) for name in ACTIVATIONS.split()]
        + [getattr(paddle, name)(x, x[:, :1].cos()) for name in BINARY.split()]
        + [F.gelu(x, True), x.clip(max=0.1), x.abs() ** 1.5, x.abs().rsqrt(), 1 - 2 * x, whole // 4, whole % 4]
        + [paddle.where(paddle.logical_or(x > 0.5, x < 0), x, -x), (x > 0).any(1), x.sum([1, 3], keepdim=True)]
        + [*x.topk(2, axis=1), x.norm(2, axis=1), paddle.matmul(x, x, transpose_y=True), F.one_hot(whole.abs(), 10)]
    )


def moving(x):
    count, index = x.shape[0], paddle.to_tensor([2, 0])
    written = x * 2
    written[:, 1, ::-2], written[count - 1, :, 2:4] = x[0, 0, 0], 5
    return [
        written, x.reshape([count, -1, 0]), x.transpose([0, 2, 3, 1]), x.flatten(1, 2), x.unsqueeze([0, -1]).squeeze(0),
        x[-1], x[count - 1, 1:, ::2], x[:, ::-1], x.flip([1, 2]), x.roll([1, -2], [1, 3]), x.tile([2, 1]),
        *x.split([1, -1], 1), *x.split(2, 2), *x.unbind(1), paddle.concat([x, x], -1), paddle.stack([x, x], 2),
        x[:, :1].expand([-1, 3, -1, -1]), x.gather(index, 1), x.index_select(index, 2), paddle.arange(count),
        paddle.full([count, 2], 1.5), paddle.nonzero(x > 0), x.masked_select(x > 0), *paddle.meshgrid(index, index),
        F.pad(x, [1, 2, 0, 1], "reflect"), F.pad(x, [0, 0, 1, 0, 0, 2, 0, 0], value=3.0), F.pixel_shuffle(x, 2),
    ]  # fmt: skip


def resizing(x):
    return [
        F.interpolate(x, mode=mode, **target, **options)
        for target in ({"scale_factor": 2}, {"scale_factor": 1.3}, {"size": [5, x.shape[0] + 8]})
        for mode, options in [
            ("nearest", {}), ("bicubic", {}), ("bilinear", {}), ("bilinear", {"align_mode": 1}),
            ("bilinear", {"align_corners": True}),
        ]
    ]  # fmt: skip


def deciding(x):
    kept, total = [], x[0]
    for row in x:
        total = total + row if row.mean() > 0 else total * 0.5
        kept.append(total)
    return paddle.stack(kept), kept[0]


class Layers(nn.Layer):
    def __init__(self):
        super().__init__()
        self.images = nn.LayerList([
            nn.Conv2D(4, 6, 3, 2, "SAME", groups=2), nn.Conv2D(6, 2, 2, padding=[0, 1, 1, 0], data_format="NHWC"),
            nn.Conv2DTranspose(4, 2, 3, 2, 1, 1), nn.BatchNorm2D(4), nn.GroupNorm(2, 4), nn.InstanceNorm2D(4),
            nn.LayerNorm([6, 6]), nn.PReLU(4), nn.MaxPool2D(3, 2, ceil_mode=True), nn.AvgPool2D(3, 1, 1),
            nn.AvgPool2D(3, 1, 1, exclusive=False), nn.AdaptiveAvgPool2D(1), nn.AdaptiveAvgPool2D([2, 3]),
            nn.Dropout(0.3, mode="downscale_in_infer"), nn.Linear(6, 2), nn.AvgPool2D(4, 1, "SAME", exclusive=False),
        ])  # fmt: skip
        self.sequences = nn.LayerList([nn.LSTM(6, 3, 2, "bidirect"), nn.GRU(6, 3), nn.SimpleRNN(6, 3)])
        self.encoder, self.words = nn.TransformerEncoderLayer(6, 2, 8), nn.Embedding(10, 3, padding_idx=1)
        for parameter in self.parameters():
            parameter.set_value(paddle.uniform(parameter.shape))

    def forward(self, x):
        outs = [layer(x) for layer in self.images] + [layer(x[:, 0]) for layer in self.sequences]
        return paddle.utils.flatten([outs, self.encoder(x[:, 0]), self.words((x.abs() * 9).astype("int64"))])


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("function", [elementwise, moving, resizing, deciding, Layers])
def test_onnx_runtime_gives_the_eager_results(function, opset, tmp_path):
    function = function().eval() if function is Layers else function
    paddle.onnx.export(
        function, tmp_path / "model", [InputSpec([None, 4, 6, 6], name="x")], opset, enable_onnx_checker=False
    )
    assert onnx.load(tmp_path / "model.onnx").opset_import[0].version == opset
    onnx.checker.check_model(tmp_path / "model.onnx")
    x = np.random.uniform(-1, 1, (3, 4, 6, 6)).astype("float32")
    results = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": x})
    for index, (got, want) in enumerate(zip(results, function(paddle.to_tensor(x)), strict=True)):
        assert (got.shape, got.dtype) == (want.numpy().shape, want.numpy().dtype)
        np.testing.assert_allclose(got, want.numpy(), rtol=1e-4, atol=1e-4, err_msg=f"output {index}")


@pytest.mark.parametrize("opset", [11, 17])
def test_a_list_that_grows_in_a_loop_needs_no_sequence_operators(opset, tmp_path):
    def collecting(x):
        kept, turned = [], []
        for row in x:
            kept.append(row[row[:, 0] > 0])
            turned.append(kept[-1].t())
        kept[0] = x[0] * 2
        return paddle.concat(kept), paddle.concat(turned, 1), kept[1]

    paddle.onnx.export(
        collecting, tmp_path / "model", [InputSpec([None, 3, 2], name="x")], opset, enable_onnx_checker=False
    )
    assert b"Sequence" not in (tmp_path / "model.onnx").read_bytes()
    x = np.float32([[[1, 2], [-3, 4], [5, 6]], [[-1, 0]] * 3, [[7, 8], [-9, 1], [-2, 3]]])
    rows, columns, second = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": x})
    assert rows.tolist() == [[2, 4], [-6, 8], [10, 12], [7, 8]]
    assert (columns.tolist(), second.shape) == ([[1, 5, 7], [2, 6, 8]], (0, 2))


def test_an_output_that_is_a_tensor_array_is_a_sequence(tmp_path):
    def prefixes(x):
        array = paddle.tensor.array_write(x[:1], paddle.full([1], 0, "int64"))
        return paddle.tensor.array_write(x, paddle.full([1], 1, "int64"), array)

    paddle.onnx.export(prefixes, tmp_path / "model", [InputSpec([None], name="x")], enable_onnx_checker=False)
    (got,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": np.float32([4, 5])})
    assert [each.tolist() for each in got] == [[4], [4, 5]]


def test_all_ops_without_a_rule_are_named_and_nothing_is_written(tmp_path):
    with pytest.raises(NotImplementedError, match=r"erfinv \(ONNX lacks this special function\); polygamma"):
        paddle.onnx.export(lambda x: x.erfinv().polygamma(1), tmp_path / "model", [InputSpec([2])])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.softplus(x, 2, 1),
        lambda x: F.sigmoid(x * 10 - 25).log(),
        lambda x: x % 0.1,
        lambda x: paddle.floor_divide(x, paddle.full([1], 0.1)),
        lambda x: (x + 0.49999997 - x).round(),
        lambda x: F.max_pool2d(x, 2, 2, 1, ceil_mode=True),
        lambda x: F.avg_pool2d(x, 7, 7, exclusive=False),
        lambda x: F.interpolate(x, [1, 4], mode="bilinear"),
        lambda x: F.interpolate(x, [55, 74]),
        lambda x: F.interpolate(x, [3, 7], mode="bilinear", antialias=True),
        lambda x: F.interpolate(x, scale_factor=0.7, mode="bicubic", antialias=True),
        lambda x: F.avg_pool2d(x, 4, 3, "SAME", exclusive=False),
        lambda x: F.max_pool2d(x, 2, 3, "SAME"),
        lambda x: F.conv2d(x, paddle.ones([3, 2, 2, 2]), stride=3, padding="SAME"),
        lambda x: F.conv2d_transpose(x, paddle.ones([2, 3, 3, 4]), paddle.ones([3]), stride=2, padding="SAME"),
        lambda x: (x[x > 9] > 0).any(),
        lambda x: x.squeeze(),
        lambda x: x.sqrt().argmax(-1),
        lambda x: (x / 0).clip(min=-1),
        "batch statistics",
    ],
)
def test_where_onnx_defaults_differ_at_open_sizes(function, tmp_path):
    function = function if callable(function) else nn.BatchNorm2D(2, use_global_stats=False).eval()
    paddle.onnx.export(function, tmp_path / "model", [InputSpec([None, 2, None, None], name="x")])
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for shape in ([1, 2, 5, 6], [3, 2, 9, 4]):
        x = np.random.default_rng(0).standard_normal(shape).astype("float32")
        want = function(paddle.to_tensor(x)).numpy()
        (got,) = session.run(None, {"x": x})
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def test_a_1x_average_divides_by_the_whole_window(tmp_path):
    def average(x):
        return pool2d(
            x, pooling_type="avg", ksize=(2, 2), strides=(2, 2), ceil_mode=True, exclusive=False, whole_windows=True
        )

    paddle.onnx.export(average, tmp_path / "model", [InputSpec([1, 1, None, None], name="x")])
    (got,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": np.ones((1, 1, 3, 3), "float32")})
    assert got[0, 0].tolist() == [[1, 0.5], [0.5, 0.25]]


def test_an_attribute_without_an_onnx_form_is_named(tmp_path):
    with pytest.raises(NotImplementedError, match="`antialias` converts only without `align_corners`"):
        paddle.onnx.export(
            lambda x: F.interpolate(x, [2, 2], mode="bilinear", align_corners=True, antialias=True),
            tmp_path / "model",
            [InputSpec([1, 1, 8, 8])],
        )


def test_a_model_whose_open_sizes_cannot_be_guessed_is_exported(tmp_path):
    with pytest.warns(UserWarning, match="made-up inputs"):
        paddle.onnx.export(lambda x: x.reshape([7, 11]), tmp_path / "model", [InputSpec([None], name="x")])
    x = np.arange(77, dtype="float32")
    (result,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": x})
    np.testing.assert_array_equal(result, x.reshape(7, 11))


def test_a_predictor_can_run_in_onnx_runtime(tmp_path):
    paddle.jit.save(lambda x: x * 2 + 1, tmp_path / "model", [InputSpec([None])])
    config = inference.Config(tmp_path)
    config.enable_onnxruntime()
    assert inference.create_predictor(config).run([paddle.to_tensor([1.0, 2.0])])[0].tolist() == [3, 5]


def test_complex_numbers_are_refused(tmp_path):
    network = paddle.jit.to_static(lambda x: x.abs(), input_spec=[InputSpec([2], "complex64")])
    with pytest.raises(NotImplementedError, match="no complex numbers"):
        paddle.onnx.export(network, str(tmp_path / "model"), [InputSpec([2], "complex64")])


def test_running_statistics_are_refused_once_they_were_updated(tmp_path):
    norm, spec = nn.BatchNorm1D(2), [InputSpec([None, 2], name="x")]

    def normalized(x):
        return F.batch_norm(x, norm._mean, norm._variance, norm.weight, norm.bias, use_global_stats=False)

    with pytest.raises(NotImplementedError, match="after an operation has updated it"):
        paddle.onnx.export(lambda x: normalized(x) + norm._mean, tmp_path / "after", spec)
    paddle.onnx.export(lambda x: normalized(normalized(x)), tmp_path / "twice", spec)
    x = np.array([[1, 2], [3, 8]], "float32")
    (got,) = onnxruntime.InferenceSession(tmp_path / "twice.onnx").run(None, {"x": x})
    np.testing.assert_allclose(got, [[-1, -1], [1, 1]], atol=1e-4)


def test_an_opset_that_is_too_old_for_an_op_names_it(tmp_path):
    def masked(x):
        return paddle.bitwise_and(x, x + 1)

    spec = [InputSpec([2], "int32")]
    with pytest.raises(NotImplementedError, match=r"(?s)bitwise_and.*needs opset 18 or later, but opset 17"):
        paddle.onnx.export(masked, tmp_path / "model", spec, 17)
    with pytest.raises(ValueError, match="opset must be from 11 to"):
        paddle.onnx.export(masked, tmp_path / "model", spec, 99)
    assert not list(tmp_path.iterdir())
    paddle.onnx.export(masked, tmp_path / "model", spec)
    assert onnx.load(tmp_path / "model.onnx").opset_import[0].version == 18
    with pytest.warns(UserWarning, match="oldest opset"):
        paddle.onnx.export(lambda x: x + 1, tmp_path / "model", spec, 10)
    assert onnx.load(tmp_path / "model.onnx").opset_import[0].version == 17


def test_parameters_that_are_too_large_for_one_file_go_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_export, "LARGEST_FILE", 2000)
    layers = nn.Sequential(nn.Linear(30, 21), nn.Linear(21, 40))
    paddle.onnx.export(layers, tmp_path / "first" / "net", [InputSpec([None, 30], name="x")])
    folder = (tmp_path / "first").rename(tmp_path / "moved")
    assert (folder / "net.onnx").stat().st_size < 2000 < (folder / "net.onnx.data").stat().st_size
    onnx.checker.check_model(folder / "net.onnx")
    x = np.ones((2, 30), "float32")
    (got,) = onnxruntime.InferenceSession(folder / "net.onnx").run(None, {"x": x})
    np.testing.assert_allclose(got, x @ layers[0].weight.numpy() @ layers[1].weight.numpy(), atol=1e-5)


@pytest.mark.parametrize("opset", [11, 17, 20])
@pytest.mark.parametrize("dims", [2, 3])
def test_grid_sampling_in_every_mode(dims, opset, tmp_path):
    def sampled(x, grid):
        modes = itertools.product(["bilinear", "nearest"], ["zeros", "border", "reflection"], [False, True])
        return [F.grid_sample(x, grid, *each) for each in modes]

    specs = [InputSpec([None] * (dims + 2), name="x"), InputSpec([*[None] * (dims + 1), dims], name="grid")]
    paddle.onnx.export(sampled, tmp_path / "model", specs, opset, enable_onnx_checker=False)
    rng, session = np.random.default_rng(0), onnxruntime.InferenceSession(tmp_path / "model.onnx")
    x, grid = (
        rng.random((2, 3, *[4, 7, 1][:dims]), "float32"),
        rng.random((2, *[5, 6, 2][:dims], dims), "float32") * 7 - 3.5,
    )
    wanted = sampled(paddle.to_tensor(x), paddle.to_tensor(grid))
    np.testing.assert_allclose(session.run(None, {"x": x, "grid": grid}), paddle.stack(wanted).numpy(), atol=1e-5)


def test_adaptive_pooling_at_every_size(tmp_path):
    def pooled(x):
        return F.adaptive_avg_pool2d(x, [3, 1]), *F.adaptive_max_pool2d(x, [3, 1], return_mask=True)

    paddle.onnx.export(pooled, tmp_path / "model", [InputSpec([1, 1, None, 1], name="x")], 11)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for size in range(1, 12):
        x = np.random.default_rng(size).random(size, "float32")
        spans = [(at * size // 3, math.ceil((at + 1) * size / 3)) for at in range(3)]
        want = [(x[start:end].mean(), x[start:end].max(), start + x[start:end].argmax()) for start, end in spans]
        np.testing.assert_allclose(np.squeeze(session.run(None, {"x": x.reshape(1, 1, -1, 1)})).T, want, rtol=1e-6)


def test_special_functions_far_from_and_near_their_poles(tmp_path):
    names = {"lgamma": "gammaln", "digamma": "digamma", "i0": "i0", "i0e": "i0e", "i1": "i1", "i1e": "i1e"}

    def functions(x):
        return [getattr(paddle, name)(x) for name in names]

    paddle.onnx.export(functions, tmp_path / "model", [InputSpec([None], "float64", "x")], 11)
    x = np.array([-40.3, -3, -2.001, -0.5, 0, 1e-9, 0.7, 1, 2, 9.5, 19.99, 20, 300])
    found = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": x})
    np.testing.assert_allclose(found, [getattr(special, name)(x) for name in names.values()], rtol=1e-11, atol=1e-13)


def test_a_model_that_draws_is_checked_by_its_shapes(tmp_path):
    paddle.onnx.export(lambda x: x + paddle.randn(paddle.shape(x)), tmp_path / "model", [InputSpec([None], name="x")])
    (got,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": np.full(4000, 3, "float32")})
    np.testing.assert_allclose([got.mean(), got.std()], [3, 1], atol=0.15)


def test_the_manual_lists_the_ops_without_a_rule():
    tool = runpy.run_path(str(Path(__file__).parents[3] / "tools" / "onnx_ops.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"](), "Run tools/onnx_ops.py."


def test_a_made_up_size_at_which_the_model_overflows_does_not_stop_an_export(tmp_path):
    class Overhanging(paddle.nn.Layer):
        def forward(self, x):  # At an even height the last window is empty, and gives the lowest float.
            pooled = paddle.nn.functional.max_pool2d(x, 1, (2, 1), ceil_mode=True)
            return paddle.nn.functional.adaptive_avg_pool2d(pooled, (1, 3))

    onnxruntime = pytest.importorskip("onnxruntime")
    paddle.onnx.export(Overhanging(), str(tmp_path / "net"), [paddle.static.InputSpec([None, 1, None, None], name="x")])
    x = np.arange(18, dtype="float32").reshape(1, 1, 3, 6)
    (got,) = onnxruntime.InferenceSession(tmp_path / "net.onnx").run(None, {"x": x})
    np.testing.assert_allclose(got.ravel(), [6.5, 8.5, 10.5], rtol=1e-6)
