"""Quantizing programs. The expected values come from NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import paddle
from paddle import static
from paddle.framework import IrGraph, core
from paddle.static import quantization
from paddlewheel.cli import main

pytestmark = pytest.mark.usefixtures("static_mode")

RANDOM = np.random.RandomState(0)
X, W = RANDOM.randn(8, 4).astype("float32"), RANDOM.randn(4, 3).astype("float32")
PRODUCTS = {"quantizable_op_type": ["matmul_v2"]}


def rounded(values, scale):
    return np.round(np.clip(values / scale, -1, 1) * 127) * scale / 127


def product(x=X, peak=None, axis=0):
    return rounded(x, peak or abs(x).max()) @ rounded(W, abs(W).max(axis))


def network():
    weight = static.create_parameter([4, 3], "float32", "w", default_initializer=paddle.nn.initializer.Assign(W))
    return paddle.matmul(static.data("x", [-1, 4]), weight), weight


def started():
    executor = static.Executor()
    executor.run(static.default_startup_program())
    return executor


def graph_of(program=None, for_test=False):
    return IrGraph(core.Graph((program or static.default_main_program()).desc), for_test=for_test)


@pytest.mark.parametrize("gradients_first", [True, False])
@pytest.mark.parametrize("kind", ["abs_max", "range_abs_max"])
def test_training_sees_rounded_values_and_updates_the_exact_weights(kind, gradients_first):
    out, weight = network()
    loss = out.sum()
    if gradients_first:
        paddle.optimizer.SGD(1.0).minimize(loss)
    graph = quantization.QuantizationTransformPass(activation_quantize_type=kind, **PRODUCTS).apply(graph_of())
    program = static.CompiledProgram(graph.graph)
    if not gradients_first:
        with static.program_guard(program := graph.to_program(), static.default_startup_program()):
            paddle.optimizer.SGD(1.0).minimize(program.global_block().var(loss.name))
    got, updated = started().run(program, {"x": X}, [out.name, weight.name])
    assert_allclose(got, product(axis=None), atol=1e-5)
    assert_allclose(updated, W - rounded(X, abs(X).max()).sum(0)[:, None], atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "peak"),
    [("range_abs_max", 3), ("moving_average_abs_max", (((0.5 + 9) * 0.5 + 3) * 0.5 + 2) / 1.875)],
)
@pytest.mark.parametrize(("weights", "axis"), [("abs_max", None), ("channel_wise_abs_max", 0)])
def test_a_frozen_graph_uses_the_scales_found_in_training(kind, peak, weights, axis, tmp_path):
    out, _ = network()
    executor, train, test = started(), graph_of(), graph_of(for_test=True)
    transform = quantization.QuantizationTransformPass(None, None, 8, 8, kind, weights, 2, 0.5, **PRODUCTS)
    transform.apply(train), transform.apply(test)
    for size in (9, 3, 2):
        executor.run(train.to_program(), {"x": np.full((1, 4), size, "float32")}, [out.name])
    quantization.QuantizationFreezePass(None, None).apply(test)
    quantization.ConvertToInt8Pass(None, None).apply(test)
    block = test.to_program().global_block()
    static.save_inference_model(tmp_path / "model", [block.var("x")], [block.var(out.name)], executor)
    with static.scope_guard(static.Scope()):
        program, _, targets = static.load_inference_model(tmp_path / "model.pdmodel", executor)
        assert_allclose(executor.run(program, {"x": X}, targets)[0], product(peak=peak, axis=axis), atol=1e-5)
        assert [each.dtype for each in program.list_vars() if each.persistable and each.ndim == 2] == [paddle.int8]


def test_freezing_leaves_a_tied_weight_to_its_other_use():
    out, weight = network()
    total, executor, graph = weight.sum(), started(), graph_of(for_test=True)
    quantization.QuantizationTransformPass(**PRODUCTS).apply(graph)
    quantization.QuantizationFreezePass(None, None).apply(graph)
    got = executor.run(graph.to_program(), {"x": X}, [out.name, total.name])
    assert_allclose(got[0], product(axis=None), atol=1e-5)
    assert_allclose(got[1], W.sum(), rtol=1e-6)


def test_operations_without_weights_are_quantized_unless_their_scope_says_to_skip():
    x = static.data("x", [-1, 4])
    with static.name_scope("skip_quant"):
        skipped = x + x
    doubled = x + x
    graph = quantization.AddQuantDequantPassV2(scale_dict={"x": 1.0}).apply(graph_of(for_test=True))
    got = started().run(graph.to_program(), {"x": X.clip(-1, 9)}, [skipped.name, doubled.name])
    assert_allclose(got, [2 * X.clip(-1, 9), 2 * rounded(X, 1)], atol=1e-6)


def test_the_scales_of_results_are_averaged_and_noted():
    out, _ = network()
    executor, train = started(), quantization.OutScaleForTrainingPass().apply(graph_of())
    executor.run(train.to_program(), {"x": X})
    test = quantization.OutScaleForInferencePass().apply(graph_of(for_test=True))
    peak = (0.9 + abs(X @ W).max()) / 1.9
    assert test.topology_sort()[0].op().attr("out_threshold") == pytest.approx(peak)
    quantization.AddQuantDequantForInferencePass(None, None, only_observer=False).apply(test)
    got = executor.run(test.to_program(), {"x": X}, [out.name])[0]
    assert_allclose(got, np.round(X @ W / peak * 127).clip(-128, 127) * peak / 127, atol=1e-5)


def calibrated(tmp_path, data, maker=quantization.PostTrainingQuantization, **options):
    out, executor = network()[0], started()
    static.save_inference_model(tmp_path / "float", [out.block.var("x")], [out], executor)
    files = {"model_dir": tmp_path, "model_filename": "float.pdmodel", "params_filename": "float.pdiparams"}
    quantizer = maker(executor, **files, sample_generator=lambda: zip(data), **PRODUCTS, **options)
    quantizer.quantize()
    quantizer.save_quantized_model(tmp_path / "int8")
    return paddle.inference.create_predictor(paddle.inference.Config(str(tmp_path / "int8")))


def predicted(predictor, x):
    predictor.get_input_handle("x").copy_from_cpu(x)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


@pytest.mark.parametrize("onnx_format", [False, True])
@pytest.mark.parametrize("maker", [quantization, paddle.fluid.contrib.slim.quantization])
def test_a_saved_model_is_calibrated_and_served(tmp_path, onnx_format, maker):
    predictor = calibrated(tmp_path, X, maker.PostTrainingQuantization, algo="abs_max", onnx_format=onnx_format)
    assert_allclose(predicted(predictor, X), product(), atol=1e-5)


@pytest.mark.parametrize(
    ("algo", "onnx_format", "long_tailed", "shifted"),
    [  # What Paddle 2.6.2 chose.
        ("KL", False, 21.4093, 7.40885), ("hist", False, 4.53033, 4.89652), ("avg", False, 1.93595, 5.17898),
        ("mse", False, 15.28737, 10.10459), ("mse", True, 14.97538, 10.10459),
        ("emd", False, 15.28737, 11.14071), ("emd", True, 16.75036, 11.14071),
    ],
)  # fmt: skip
def test_calibration_chooses_paddles_thresholds(tmp_path, algo, onnx_format, long_tailed, shifted):
    out, executor, random = network()[0], started(), np.random.RandomState(0)
    static.save_inference_model(tmp_path / "float", [out.block.var("x")], [out], executor)
    first = [random.standard_t(4, (2000, 4)) * spread for spread in (1, 0.7, 1.2)]
    for data, want in ((first, long_tailed), ([3 + random.exponential(1, (500, 4)) for _ in range(2)], shifted)):
        program = quantization.PostTrainingQuantization(
            executor, tmp_path, scope := static.Scope(), "float.pdmodel", "float.pdiparams",
            data_loader=([each.astype("float32")] for each in data),
            algo=algo, hist_percent=0.99, onnx_format=onnx_format, **PRODUCTS,
        ).quantize()  # fmt: skip
        op = next(each for each in program.global_block().ops if "quantize" in each.type and each.input("X") == ["x"])
        (name,) = op.input("Scale" if onnx_format else "InScale")
        assert_allclose(np.array(scope.find_var(name).get_tensor()), want, rtol=1e-5)


def test_calibration_without_data_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no batches"):
        calibrated(tmp_path, [])


def test_quantized_weights_load_as_paddle_declares_and_stores_them(tmp_path):
    out, executor, graph = network()[0], started(), graph_of(for_test=True)
    quantization.QuantizationTransformPassV2(weight_quantize_type="channel_wise_abs_max", **PRODUCTS).apply(graph)
    block = quantization.QuantWeightPass(None, None).apply(graph).to_program().global_block()
    quantization.utils.set_variable_data(static.global_scope(), executor.place, "w@scale", abs(W).max(0)[None])
    block.var("w").desc.set_dtype("float32")
    ends = [block.var("x")], [block.var(out.name)]
    files = static.serialize_program(*ends), static.serialize_persistables(*ends, executor)
    program, _, targets = static.load_inference_model(None, executor, model_filename=files[0], params_filename=files[1])
    assert_allclose(executor.run(program, {"x": X}, targets)[0], product(), atol=1e-5)


@pytest.mark.parametrize("form", ["linear", "simulated", "frozen"])
def test_a_quantized_model_converts_to_onnx(form, tmp_path):
    onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    out, _ = network()
    executor, train, test = started(), graph_of(), graph_of(for_test=True)
    kind = quantization.QuantizationTransformPassV2 if form == "linear" else quantization.QuantizationTransformPass
    transform = kind(None, None, 8, 8, "moving_average_abs_max", "channel_wise_abs_max", 2, 0.0, **PRODUCTS)
    transform.apply(train), transform.apply(test)
    executor.run(train.to_program(), {"x": np.full((1, 4), 1.5, "float32")}, [out.name])
    if form != "simulated":
        (quantization.QuantWeightPass if form == "linear" else quantization.QuantizationFreezePass)(None, None).apply(
            test
        )
    block = test.to_program().global_block()
    static.save_inference_model(tmp_path / "model", [block.var("x")], [block.var(out.name)], executor)
    assert main(["convert", str(tmp_path), "--to", "onnx", "--opset", "13", "-o", str(tmp_path / "net")]) == 0
    graph, x = onnx.load(tmp_path / "net.onnx").graph, X.clip(-1.5, 9)
    if form != "frozen":
        kinds = [node.op_type for node in graph.node if node.op_type not in ("Identity", "Clip")]
        assert sorted(kinds) == ["DequantizeLinear", "DequantizeLinear", "MatMul", "QuantizeLinear"]
        assert [each.data_type for each in graph.initializer if each.dims == [4, 3]] == [onnx.TensorProto.INT8]
    (got,) = onnxruntime.InferenceSession(tmp_path / "net.onnx").run(None, {"x": x})
    assert_allclose(got, product(x, 1.5), atol=1e-5)
