"""The expected numbers of whole networks are recordings of Paddle 3.3.1."""

import numpy as np
import pytest

import paddle
from paddle import nn, quantization
from paddle.nn import quant
from paddle.quantization import PTQ, QAT, QuantConfig, observers, quanters

X = [[[[1.0, -2.0], [0.37, 3.0]]]]


def network():
    linear = nn.Linear(2, 2, nn.initializer.Assign([[0.3, -0.7], [0.11, 0.9]]))
    return nn.Sequential(nn.Conv2D(1, 1, 1, weight_attr=nn.initializer.Constant(0.5)), nn.ReLU(), linear)


def close(got, want):
    np.testing.assert_allclose(got.numpy().ravel(), want, atol=1e-5)


def test_training_with_simulated_quantization():
    quanter, x = quanters.FakeQuanterWithAbsMaxObserver(), paddle.to_tensor(X)
    model = QAT(QuantConfig(quanter, quanter)).quantize(network())
    close(model(x), [0.149009, -0.350171, 0.167044, 0.780819])
    out = model(2 * x)
    close(out, [0.299246, -0.700673, 0.234838, 0.735822])
    close(model.state_dict()["0.activation_quanter._scale"], 3.509225)
    out.sum().backward()
    assert model[0].weight.grad.item() != 0


def test_a_calibrated_network_has_integer_weights_and_can_be_exported(tmp_path):
    method, x = PTQ(QuantConfig(observers.AbsmaxObserver(), observers.AbsmaxObserver())), paddle.to_tensor(X)
    model = method.quantize(network().eval())
    with pytest.raises(RuntimeError, match="has seen no data"):
        method.convert(model)
    model(2 * x)
    converted = method.convert(model)
    close(converted[2].weight, [42, -99, 16, 127])
    paddle.jit.save(converted, str(tmp_path / "net"), [x])
    for each in (converted, paddle.jit.load(str(tmp_path / "net"))):
        close(each(x), [0.147647, -0.348025, 0.227664, 1.228049])


def test_a_setting_for_one_layer_leaves_the_others_alone():
    model, config = network(), QuantConfig(None, None)
    config.add_layer_config(model[2], weight=quanters.FakeQuanterWithAbsMaxObserver())
    assert [type(each).__name__ for each in QAT(config).quantize(model)] == ["Conv2D", "ReLU", "QuantedLinear"]


@pytest.mark.parametrize(
    ("kinds", "want"),
    [
        (("abs_max", "abs_max"), [0.06763, -2.503137, 0.45265, 2.434838]),
        (("channel_wise_abs_max", "moving_average_abs_max"), [0.078114, -2.506758, 0.339412, 1.586567]),
    ],
)
def test_a_layer_with_scales_of_its_own(kinds, want):
    close(quant.quant_layers.QuantizedLinear(network()[2], 8, 8, 0.9, *kinds)(paddle.to_tensor(X)), want)


@pytest.mark.parametrize(("bits", "group", "rows"), [(8, -1, 6), (4, -1, 3), (4, 64, 3)])
def test_a_stored_weight_is_within_half_a_step(bits, group, rows):
    weight = paddle.randn([128, 6])
    integers, step = quant.weight_quantize(weight, f"weight_only_int{bits}", group_size=group)
    restored = quant.weight_only_linear(paddle.eye(128), integers, None, step, f"int{bits}", group_size=group)
    assert (integers.shape, integers.dtype) == ([rows, 128], paddle.int8)
    assert 0 < (restored - weight).abs().max() <= weight.abs().max() / (2**bits - 2) + 1e-6


def test_the_interface_of_paddle_2_exports_what_it_trained(tmp_path):
    method, model, x = paddle.quantization.ImperativeQuantAware(), network(), paddle.to_tensor(X)
    model[0].skip_quant = True
    method.quantize(model)(x)
    assert [type(each).__name__ for each in model] == ["Conv2D", "ReLU", "QuantizedLinear"]
    method.save_quantized_model(model, str(tmp_path / "net"), [x])
    close(paddle.jit.load(str(tmp_path / "net"))(x), model.eval()(x).numpy().ravel())


def test_calibration_finds_bounds_that_leave_out_a_few_large_values():
    values = np.append(np.random.uniform(-1, 1, 20000), 1.8).astype("float32")
    bounds = []
    for quantizer in (quantization.AbsmaxQuantizer(), quantization.HistQuantizer(hist_percent=0.9)):
        for batch in (values[:100] / 2, values):
            quantizer.sample_data(None, [paddle.to_tensor(batch)])
        quantizer.cal_thresholds()
        bounds += quantizer.thresholds
    np.testing.assert_allclose(bounds, [1.8, 0.9], atol=0.01)


def test_histogram_quantizers_choose_the_thresholds_of_paddle_2_6():
    random = np.random.RandomState(0)
    batches = [(random.standard_t(4, 8000) * spread).astype("float32") for spread in (0.3, 1, 0.7, 2)]
    found = []
    for count in (1, 4):
        for quantizer in (quantization.KLQuantizer(), quantization.HistQuantizer(hist_percent=0.99)):
            for batch in batches[:count]:
                quantizer.sample_data(None, (paddle.to_tensor(batch),))
            quantizer.cal_thresholds()
            found += quantizer.thresholds
    np.testing.assert_allclose(found, [6.419580, 1.278775, 29.836704, 6.089643], rtol=1e-5)


def test_an_imperative_export_folds_batch_norm_and_rounds_by_the_calibration(tmp_path):
    model = nn.Sequential(nn.Linear(1, 1, nn.initializer.Constant(3.0), False), nn.BatchNorm1D(1, epsilon=0.0))
    model[1].set_state_dict({"weight": [1.0], "bias": [0.5], "_mean": [2.0], "_variance": [4.0]})
    ptq = quantization.ImperativePTQ(quantization.PTQConfig(*[quantization.AbsmaxQuantizer()] * 2))
    observed = ptq.quantize(model, fuse=True, fuse_list=[["0", "1"]])
    with pytest.raises(RuntimeError, match="no data"):
        ptq.save_quantized_model(observed, str(tmp_path / "net"), [paddle.static.InputSpec([None, 1])])
    close(observed(paddle.to_tensor([[127.0]])), [(3 * 127 - 2) / 2 + 0.5])
    ptq.save_quantized_model(observed, str(tmp_path / "net"), [paddle.static.InputSpec([None, 1])])
    close(paddle.jit.load(str(tmp_path / "net"))(paddle.to_tensor([[2.4], [500.0]])), [1.5 * 2 - 0.5, 1.5 * 127 - 0.5])


def test_functions_as_layers():
    assert quant.subtract()(paddle.ones([1]), paddle.full([1], 3.0)).item() == -2


def test_a_checkpoint_of_paddles_quantization_aware_training_loads():
    model = quantization.ImperativeQuantAware().quantize(nn.Sequential(nn.Linear(1, 1)))
    inner = [
        "weight",
        "bias",
        "_fake_quant_weight._scale",
        *(f"_fake_quant_input._{k}" for k in ("scale", "state", "accum")),
    ]
    state = {f"0._layer.{key}": np.full([1] * (1 + (key == "weight")), 2.0) for key in inner}
    missing, unused = model.set_state_dict({**state, "0._ma_output_scale._scale": np.ones(1)})
    assert (missing, unused) == ([], ["0._ma_output_scale._scale"])
    assert {each.item() for each in model.parameters()} == {2}


def test_a_tool_can_trace_eager_layers_into_a_program():
    layer, program = nn.Linear(2, 3), paddle.static.Program()
    paddle.enable_static()
    with paddle.static.program_guard(program), paddle.base.dygraph.base._to_static_mode_guard_():
        layer(paddle.static.data("x", [1, 2]))
    assert [each.name for each in program.all_parameters()] == [layer.weight.name, layer.bias.name]


def test_a_pass_on_each_sub_graph_changes_the_whole_graph(static_mode):
    from paddle.static import quantization as passes

    paddle.static.nn.fc(paddle.static.data("x", [1, 2]), 1)
    graph = paddle.framework.IrGraph(paddle.base.core.Graph(paddle.static.default_main_program().desc))
    types = passes.quant_config.BaseQuantizer().weight_quant_operation_types
    for part in graph.all_sub_graphs():
        passes.QuantizationTransformPass(paddle.static.global_scope(), "cpu", quantizable_op_type=types).apply(part)
    assert any(each.type.startswith("fake_quantize") for each in graph.to_program().global_block().ops)


@pytest.mark.parametrize("peak", [1.0, 2**-10])
def test_half_precision_is_rounded_to_the_nearest_step(peak):
    x = (np.linspace(-1, 1, 1001) * peak).astype("float16")
    got = quant.quant_layers.FakeQuantAbsMax(dtype="float16")(paddle.to_tensor(x)).numpy()
    steps = x.astype("float64") / peak * 127
    np.testing.assert_array_equal(np.round(got.astype("float64") / peak * 127), np.trunc(steps + np.sign(steps) / 2))
