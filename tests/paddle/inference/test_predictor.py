from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import paddle
from paddle import fluid, inference, nn

WEIGHT = np.arange(6, dtype="float32").reshape(3, 2)


@pytest.fixture
def prefix(tmp_path):
    linear = nn.Linear(3, 2)
    linear.weight.set_value(WEIGHT)
    paddle.jit.save(linear, tmp_path / "net", [paddle.static.InputSpec([None, 3], name="x")])
    return tmp_path / "net"


def predict(predictor, x):
    predictor.get_input_handle("x").copy_from_cpu(x)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def test_every_way_to_name_a_model(prefix):
    graph, weights = prefix.with_suffix(".pdmodel"), prefix.with_suffix(".pdiparams")
    in_memory = inference.Config()
    in_memory.set_model_buffer(graph.read_bytes(), graph.stat().st_size, weights.read_bytes(), weights.stat().st_size)
    x = np.random.rand(4, 3).astype("float32")
    for names in ([graph, weights], [str(prefix)], [prefix.parent], [prefix.parent, "net"], [in_memory]):
        got = predict(inference.create_predictor(inference.Config(*names)), x)
        np.testing.assert_allclose(got, x @ WEIGHT, rtol=1e-5)


def test_handles_copy_both_ways_and_stay_valid(prefix):
    predictor = inference.create_predictor(inference.Config(prefix))
    source, sink = predictor.get_input_handle("x"), predictor.get_output_handle(predictor.get_output_names()[0])
    x = np.ones((1, 3), "float32")
    source.copy_from_cpu(x)
    x[:] = 0
    predictor.run()
    first = sink.copy_to_cpu()
    source.share_external_data(paddle.zeros([5, 3]))
    predictor.run()
    assert (first.tolist(), sink.shape(), sink.type()) == ([[6, 9]], [5, 2], inference.DataType.FLOAT32)


def test_each_thread_gets_its_own_answers(prefix):
    pool = inference.PredictorPool(inference.Config(prefix), 3)

    def work(index):
        x = np.full((index + 1, 3), index, "float32")
        return all(np.array_equal(predict(pool.retrieve(index), x), x @ WEIGHT) for _ in range(50))

    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(work, range(3)))


def test_wrong_inputs_are_named(prefix):
    predictor = inference.create_predictor(inference.Config(prefix))
    with pytest.raises(RuntimeError, match=r"\['x'\] have no data"):
        predictor.run()
    with pytest.raises(
        ValueError, match=r"'x' must be float32 of shape \[-1, 3\], but it is float64 of shape \[1, 3\]"
    ):
        predict(predictor, np.ones((1, 3)))
    with pytest.raises(ValueError, match=r"no input named 'image'; its inputs are \['x'\]"):
        predictor.get_input_handle("image")


def test_switches_for_other_engines_are_accepted_and_other_devices_refused(prefix):
    config = inference.Config(prefix)
    config.delete_pass("conv_transpose_eltwiseadd_bn_fuse_pass")
    config.enable_tensorrt_engine(precision_mode=inference.Config.Precision.Half)
    assert not config.tensorrt_engine_enabled()
    assert predict(inference.create_predictor(config), np.ones((1, 3), "float32")).tolist() == [[6, 9]]
    with pytest.raises(NotImplementedError, match="enable_xpu"):
        config.enable_xpu()


def test_the_1x_predictor_takes_sequences(tmp_path, static_mode):
    words = fluid.data("words", [None, 1], lod_level=1)
    outs = [fluid.layers.sequence_pool(words, "sum"), words * 2]
    fluid.io.save_inference_model(str(tmp_path), ["words"], outs, fluid.Executor())
    predictor = fluid.core.create_paddle_predictor(fluid.core.AnalysisConfig(str(tmp_path)))
    data = np.array([[1], [2], [4]], "float32")
    sums, doubled = predictor.run([fluid.core.PaddleTensor(data, lod=[[0, 2, 3]])])
    assert (sums.data.float_data(), doubled.lod) == ([3, 4], [[0, 2, 3]])

    source = predictor.get_input_tensor("words")
    source.copy_from_cpu(data)
    source.set_lod([[0, 1, 3]])
    predictor.zero_copy_run()
    assert predictor.get_output_tensor(predictor.get_output_names()[0]).copy_to_cpu().tolist() == [[1], [6]]
