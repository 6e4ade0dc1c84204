"""What the scripts of public projects read and call beside the documented API. Texts are those of Paddle 1.8.5."""

import subprocess
import sys
import threading

import numpy as np
import pytest

import paddle
from paddle import fluid


@pytest.fixture(autouse=True)
def as_1_8(answer_as):
    answer_as("1.8")


def test_enumerations_print_their_names(answer_as):
    x = fluid.data("x", [None, 3])
    shown = f"{x.type} {x.dtype} {fluid.BuildStrategy.ReduceStrategy.Reduce}"
    assert shown == "VarType.LOD_TENSOR VarType.FP32 ReduceStrategy.Reduce"
    assert str(fluid.core.op_proto_and_checker_maker.OpRole.Forward) == "OpRole.Forward"
    answer_as("3.3")
    assert f"{x.type} {x.dtype}" == "VarType.DENSE_TENSOR paddle.float32"


def test_a_readers_queue_counts_the_batches_that_are_ready():
    reader = fluid.layers.py_reader(4, [[-1, 1]], ["float32"])
    doubled, all_read = fluid.layers.read_file(reader) * 2, threading.Event()

    def batches():
        yield from [[np.ones((2, 1), "float32")]] * 3
        all_read.set()

    reader.decorate_tensor_provider(batches)
    assert (reader.queue.size(), reader.queue.capacity()) == (0, 4)
    reader.start()
    fluid.Executor().run(fetch_list=[doubled])
    assert all_read.wait(60) and reader.queue.size() == 2
    reader.reset()


def test_a_script_stamps_and_serializes_a_program():
    fluid.layers.fc(fluid.layers.data("x", [3]), 2)
    desc = fluid.default_main_program().desc
    desc._set_version()
    fluid.core.save_op_compatible_info(desc)
    assert fluid.core.ProgramDesc(desc.serialize_to_string())._version() == 1008005
    with pytest.raises(ValueError, match="cannot state 7"):
        desc._set_version(7)


def test_layers_can_be_built_but_not_run_under_a_label():
    with fluid.scope_guard("label"):
        y = fluid.layers.fc(fluid.layers.data("x", [3]), 2)
        with pytest.raises(TypeError, match="'label'"):
            fluid.Executor().run(fluid.default_startup_program())
    fluid.Executor().run(fluid.default_startup_program())
    assert fluid.Executor().run(feed={"x": np.ones((4, 3), "float32")}, fetch_list=[y])[0].shape == (4, 2)


def test_data_inside_a_guard_describes_a_readers_fields():
    with fluid.dygraph.guard():
        field = fluid.layers.data("a", [3])
        assert fluid.in_dygraph_mode() and (field.name, list(field.shape)) == ("a", [-1, 3])
        reader = fluid.io.PyReader([field], capacity=4, return_list=True)
        reader.decorate_batch_generator(lambda: iter([[np.ones((2, 3), "float32")]]), fluid.CPUPlace())
        assert [fluid.layers.reduce_sum(x).numpy().item() for (x,) in reader()] == [6]


def test_the_summary_counts_parameters_and_arithmetic(capsys):
    from paddle.fluid.contrib.model_stat import summary

    y = fluid.layers.batch_norm(fluid.layers.conv2d(fluid.layers.data("image", [3, 8, 8]), 4, 3))
    fluid.layers.fc(fluid.layers.pool2d(y, 2, pool_stride=2), 5)
    summary(fluid.default_main_program())
    printed = capsys.readouterr().out
    assert "|   0 |     conv2d | (3, 8, 8) | (4, 6, 6) |    108 |  7776 |" in printed
    assert f"PARAMs: {108 + 8 + 181}(" in printed and f"FLOPs: {7776 + 288 + 144 + 180}(" in printed


def test_minimize_clips_that_step_only():
    from paddle.fluid.dygraph_grad_clip import GradClipByGlobalNorm
    from paddle.fluid.initializer import init_on_cpu

    with fluid.dygraph.guard():
        with init_on_cpu():
            layer = fluid.dygraph.Linear(2, 1, fluid.initializer.Constant(0), bias_attr=False)
        optimizer = fluid.optimizer.SGD(1.0, parameter_list=layer.parameters())
        for clip, expected in [(GradClipByGlobalNorm(1.0), [-0.6, -0.8]), (None, [-3.6, -4.8])]:
            loss = layer(fluid.dygraph.to_variable(np.array([[3, 4]], "float32")))
            loss.backward()
            optimizer.minimize(loss, grad_clip=clip)
            layer.clear_gradients()
            np.testing.assert_allclose(layer.weight.numpy().ravel(), expected, rtol=1e-6)


def test_a_jit_layer_runs_a_saved_model(answer_as, tmp_path):
    from paddle.jit.layer import Layer

    answer_as("2.6")
    linear, x = paddle.nn.Linear(3, 2), paddle.ones([1, 3])
    paddle.jit.save(linear, str(tmp_path / "model"), [paddle.static.InputSpec([None, 3])])
    loaded = Layer()
    loaded.load(str(tmp_path / "model"), paddle.CPUPlace())
    (y,) = loaded.forward(x)
    np.testing.assert_allclose(y.numpy(), linear.weight.numpy().sum(0, keepdims=True), atol=1e-6)


def test_submodules_that_importing_1_x_loaded_are_there():
    script = "import paddle.fluid, xml, PIL; print(xml.etree.ElementTree.XML('<a/>').tag, PIL.Image.NEAREST)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "a 0\n"
