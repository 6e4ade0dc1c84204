"""How 1.x code shares a process with later code: modes, module paths, and the private paths of libraries."""

import importlib
import json
import pickle

import numpy as np
import pytest

import paddle
from paddle import fluid
from paddle.fluid import dygraph, layers

ONES = np.ones((2, 3), "float32")


@pytest.mark.parametrize("name", ["core", "framework", "executor", "unique_name", "layers.tensor", "dygraph.base"])
def test_fluid_and_base_are_two_paths_to_one_module(name):
    assert importlib.import_module(f"paddle.fluid.{name}") is importlib.import_module(f"paddle.base.{name}")


def test_a_module_that_neither_has_is_missing():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("paddle.fluid.nothing")
    assert not hasattr(fluid, "nothing")


def test_a_layer_inside_a_program_guard_is_static_until_the_guard_ends():
    with fluid.program_guard(fluid.Program()):
        assert type(layers.zeros([2], "float32")) is fluid.Variable
        with dygraph.guard():
            assert layers.ones([2], "float32").numpy().tolist() == [1, 1]
        assert not paddle.in_dynamic_mode()
    assert paddle.in_dynamic_mode()
    assert layers.mean(paddle.to_tensor(ONES)).numpy().tolist() == [1]


def test_layers_data_adds_a_batch_axis_and_stays_static():
    assert (layers.data("x", [3]).shape, layers.data("y", [3, None]).shape) == ((-1, 3), (3, -1))
    assert not paddle.in_dynamic_mode()


def test_eager_layers_have_the_recorded_parameters():
    with dygraph.guard():
        made = dygraph.Sequential(dygraph.Conv2D(4, 6, 3, groups=2), dygraph.LayerNorm([3, 4]), dygraph.GRUUnit(12),
                                  dygraph.GroupNorm(4, 2), dygraph.NCE(10, 4), dygraph.PRelu("channel", 3))  # fmt: skip
        found = {each.name: each.shape for each in made.parameters()}
    assert found == {
        "conv2d_0.w_0": [6, 2, 3, 3], "conv2d_0.b_0": [6], "layer_norm_0.w_0": [12], "layer_norm_0.b_0": [12],
        "gru_unit_0.w_0": [4, 12], "gru_unit_0.b_0": [1, 12], "nce_0.w_0": [10, 4], "prelu_0.w_0": [1, 3, 1, 1],
    }  # fmt: skip


def test_every_result_keeps_its_gradient_under_the_guard():
    with dygraph.guard():
        linear = dygraph.Linear(3, 2, fluid.initializer.Constant(0.5), act="relu")
        hidden = linear(dygraph.to_variable(ONES))
        layers.reduce_sum(layers.square(hidden)).backward()
        np.testing.assert_allclose(hidden.gradient(), np.full((2, 2), 3))
        np.testing.assert_allclose(linear.weight.gradient(), np.full((3, 2), 6))


def test_eager_dropout_follows_the_last_eval():
    with dygraph.guard():
        x = dygraph.to_variable(np.ones(100, "float32"))
        assert set(layers.dropout(x, 0.25).numpy()) == {0, 1}
        dygraph.Layer().eval()
        assert set(layers.dropout(x, 0.25).numpy()) == {0.75}


def test_the_basic_cells_match_paddles_recorded_results():
    with dygraph.guard():
        x, state = dygraph.to_variable(ONES[:1]), dygraph.to_variable(ONES[:1, :2])
        gru, lstm = fluid.contrib.BasicGRUUnit("g", 2), fluid.contrib.BasicLSTMUnit("l", 2)
        gru(x, state), lstm(x, state, state)
        for each in gru.parameters() + lstm.parameters():
            each.set_value(np.linspace(-1, 1, np.prod(each.shape), dtype="float32").reshape(each.shape))
        np.testing.assert_allclose(gru(x, state).numpy(), [[0.296201, 0.915437]], rtol=1e-5)
        np.testing.assert_allclose(lstm(x, state, state)[1].numpy(), [[0.693382, 0.8055]], rtol=1e-5)


def test_a_layer_written_with_layer_helper_runs_in_both_modes(run):
    def halved_relu(input, act="relu"):
        helper = fluid.layer_helper.LayerHelper("halved", input=input, act=act)
        out = helper.create_variable_for_type_inference(helper.input_dtype())
        helper.append_op("scale", inputs={"X": input}, outputs={"Out": out}, attrs={"scale": 0.5})
        return helper.append_activation(out)

    result = run(halved_relu, input=np.float32([-2, 4]))
    assert (result.out.tolist(), result.grads["input"].tolist()) == ([0, 2], [0, 0.5])


def test_private_op_entries_take_attributes_in_pairs():
    x = paddle.to_tensor(ONES)
    assert fluid.core.ops.elementwise_add(x, paddle.to_tensor([1.0, 2.0]), "axis", 0).numpy()[:, 0].tolist() == [2, 3]
    with pytest.raises(AttributeError, match="public function"):
        paddle._legacy_C_ops.batch_norm  # noqa: B018


def test_edits_through_desc_change_what_runs():
    out = layers.scale(fluid.data("x", [None, 3]), 2.0)
    executor, block = fluid.Executor(), fluid.default_main_program().desc.block(0)
    assert executor.run(feed={"x": ONES}, fetch_list=[out])[0].max() == 2
    block.op(0)._set_attr("scale", 5.0)
    assert executor.run(feed={"x": ONES}, fetch_list=[out])[0].max() == 5
    assert (block.op(0).type(), block.find_var(b"x").shape()) == ("scale", [-1, 3])


def test_name_scope_labels_operations():
    x = fluid.data("x", [3])
    with fluid.name_scope("outer"), fluid.name_scope("inner"), fluid.device_guard("cpu"):
        op = layers.relu(x).op
    assert (op.attr("op_namescope"), op.attr("op_device")) == ("/outer/inner/", "cpu")


def test_parameter_servers_can_be_imported_and_say_what_to_use():
    with pytest.raises(NotImplementedError, match="collective"):
        fluid.DistributeTranspiler(fluid.DistributeTranspilerConfig())


def test_the_profiler_lists_the_kernels_that_ran(tmp_path, capsys):
    with fluid.profiler.profiler("CPU", "calls", tmp_path / "trace"):
        layers.tanh(layers.tanh(layers.tanh(paddle.to_tensor(ONES))))
    assert ["tanh", "3"] in [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert json.loads((tmp_path / "trace").read_text())["traceEvents"]


def test_distributions_match_paddles_recorded_results():
    def gaussian(loc, variances):
        return layers.MultivariateNormalDiag(np.float32(loc), np.diag(np.float32(variances)))

    first, second = gaussian([0.3, 0.5], [0.4, 0.5]), gaussian([0.2, 0.4], [0.3, 0.4])
    got = [first.entropy(), first.kl_divergence(second), layers.Normal(0.0, 2.0).entropy(),
           layers.Categorical(np.float32([[1, 2]])).entropy()]  # fmt: skip
    np.testing.assert_allclose([float(each) for each in got], [2.033158, 0.0654205, 2.112086, 0.582203], rtol=1e-5)
    assert layers.Uniform([1.0, 2.0], [3.0, 5.0]).sample([4]).shape == [4, 2]


def test_metrics_add_up_batches():
    accuracy, both = fluid.metrics.Accuracy(), fluid.metrics.CompositeMetric()
    accuracy.update(0.5, 10), accuracy.update(1.0, 30)
    both.add_metric(fluid.metrics.Precision()), both.add_metric(fluid.metrics.Recall())
    both.update(np.array([[0.9], [0.8], [0.1], [0.2], [0.3]]), np.array([[1], [0], [1], [1], [0]]))
    assert [accuracy.eval(), *both.eval()] == pytest.approx([0.875, 1 / 2, 1 / 3])


def test_a_script_that_starts_with_constants_still_builds_a_graph():
    weight = layers.create_parameter([3], "float32", default_initializer=fluid.initializer.Constant(2))
    tripled = layers.scale(weight, 3.0)
    assert tripled.numpy().tolist() == [6, 6, 6]
    loss = layers.reduce_sum(fluid.data("x", [None, 3]) * tripled)
    fluid.optimizer.SGD(0.5).minimize(loss)
    executor = fluid.Executor()
    executor.run(fluid.default_startup_program())
    got = executor.run(feed={"x": ONES}, fetch_list=[loss, weight])
    assert (weight.name, got[0].tolist(), got[1].tolist()) == ("create_parameter_0.w_0", [36], [-1, -1, -1])


def test_running_the_default_program_draws_its_first_calls_anew():
    noise = layers.uniform_random([4])
    first, second = (fluid.Executor().run(fetch_list=[noise])[0] for _ in range(2))
    assert first.shape == (4,) and first.tolist() != second.tolist()


def test_eager_results_stay_tensors_when_a_graph_follows():
    of_data, constant = layers.relu(paddle.to_tensor(ONES)), layers.ones([2], "float32")
    paddle.enable_static()
    fluid.data("x", [3])
    assert (of_data.numpy().sum(), constant.numpy().sum()) == (6, 2)


def test_a_data_generator_writes_each_slot_after_its_length(capsys):
    class Words(fluid.incubate.data_generator.MultiSlotDataGenerator):
        def generate_sample(self, line):
            return lambda: [[("words", [7, 8, 9]), ("label", [1])]]

    Words().run_from_memory()
    assert capsys.readouterr().out == "3 7 8 9 1 1\n"


def test_load_reads_its_file_when_the_program_runs(tmp_path):
    out = layers.create_tensor("float32")
    layers.load(out, str(tmp_path / "x"))
    fluid.core.save_func(fluid.create_lod_tensor(ONES, [[2]], fluid.CPUPlace()), "x", str(tmp_path / "x"), True, False)
    np.testing.assert_array_equal(fluid.Executor().run(fetch_list=[out])[0], ONES)


def test_arithmetic_on_the_first_constants_can_be_fetched():
    first = layers.fill_constant([2], "float32", 3)
    total = first + layers.ones([2], "float32")
    assert [each.tolist() for each in fluid.Executor().run(fetch_list=[total, first])] == [[4, 4], [3, 3]]


def test_modules_that_became_functions_can_be_imported_and_stay_functions():
    import paddle.complex as numbers
    from paddle.batch import batch

    z = paddle.complex(paddle.ones([2]), paddle.ones([2]))
    assert numbers.sum(numbers.elementwise_mul(z, z)).numpy().tolist() == [4j]
    assert list(batch(lambda: range(3), 2)()) == list(paddle.batch(lambda: range(3), 2)()) == [[0, 1], [2]]


def test_the_gradient_of_a_sparse_table_comes_as_rows():
    with dygraph.guard():
        table = dygraph.Embedding([6, 2], is_sparse=True)
        table(dygraph.to_variable(np.array([3, 1, 3]))).backward()
        values, rows = table.weight.gradient()
    assert (values.tolist(), rows.tolist()) == ([[1, 1], [2, 2]], [1, 3])


@pytest.mark.parametrize(
    ("name", "expected"), [("Brightness", [4, 23, 42]), ("Contrast", [12, 31, 49]), ("Saturation", [6, 25, 43])]
)
def test_the_first_colour_transforms_match_paddles_recorded_pixels(name, expected):
    from paddle.incubate.hapi.vision import transforms

    np.random.seed(1)
    image = (np.arange(12).reshape(2, 2, 3) * 20 + 5).astype("uint8")
    assert getattr(transforms, f"{name}Transform")(0.4)(image)[0, 0].tolist() == expected


def test_a_data_feed_description_is_edited_as_text(tmp_path):
    (path := tmp_path / "feed.proto").write_text('batch_size: 2 multi_slot_desc { slots { name: "words" } }')
    feed = fluid.DataFeedDesc(path)
    feed.set_batch_size(8), feed.set_use_slots(["words"])
    expected = 'batch_size: 8 multi_slot_desc { slots { name: "words" is_used: true } } pipe_command: "cat"'
    assert feed.desc().split() == expected.split()
    with pytest.raises(ValueError, match="no slot named 'label'"):
        feed.set_dense_slots(["label"])


def test_a_ploter_saves_its_curves(tmp_path):
    pytest.importorskip("matplotlib")
    curves = paddle.utils.Ploter("train cost")
    curves.append("train cost", 0, 2.0), curves.append("train cost", 1, 1.0)
    curves.plot(tmp_path / "costs.svg")
    assert "train cost" in (tmp_path / "costs.svg").read_text()


def test_an_eager_tensor_counts_as_a_variable_but_not_as_a_value():
    x = paddle.ones([1])
    assert isinstance(x, fluid.framework.Variable) and isinstance(x, paddle.static.Variable)
    assert not isinstance(x, paddle.pir.Value) and not isinstance(ONES, fluid.Variable)


def test_a_variable_of_a_fluid_program_is_true_but_no_flag():
    bias = fluid.data("bias", [None, 3])
    assert (bias or None) is bias
    with pytest.warns(UserWarning, match="use cond"):
        assert layers.reduce_sum(bias) > 0
    with pytest.raises(TypeError, match="no value yet"):
        layers.dropout(bias, 0.5, is_test=bias)


def test_eager_dropout_repeats_under_the_default_programs_seed():
    def masks():
        with dygraph.guard():
            fluid.default_main_program().random_seed = 7
            return [layers.dropout(layers.ones([50], "float32"), 0.5).numpy().tolist() for _ in range(2)]

    first, second = masks()
    assert first != second and masks() == [first, second]


def test_penalties_and_error_clipping_can_be_applied_by_hand():
    hidden = layers.fc(fluid.data("x", [None, 3]), 1, param_attr=fluid.initializer.Constant(2), bias_attr=False)
    hidden._set_error_clip(fluid.clip.ErrorClipByValue(0.25))
    pairs = fluid.backward.append_backward(layers.reduce_sum(hidden), callbacks=[fluid.clip.error_clip_callback])
    ((_, grad),) = fluid.regularizer.append_regularization_ops(pairs, fluid.regularizer.L2Decay(10))
    executor = fluid.Executor()
    executor.run(fluid.default_startup_program())
    assert executor.run(feed={"x": ONES}, fetch_list=[grad])[0].tolist() == [[20.5]] * 3


def test_a_handle_goes_through_dlpack_and_gives_single_elements():
    handle = fluid.core.from_dlpack(fluid.create_lod_tensor(ONES, [[2]], fluid.CPUPlace())._to_dlpack())
    handle._set_float_element(4, 7)
    assert (np.array(handle).tolist(), handle._get_float_element(4)) == ([[1, 1, 1], [1, 7, 1]], 7)


def test_the_momentum_of_contrib_rescales_gradients():
    weight = paddle.create_parameter([1], "float32", default_initializer=fluid.initializer.Constant(1))
    (loss := weight * 4).backward()
    fluid.contrib.optimizer.Momentum(1.0, 0.9, [weight], rescale_grad=0.5).minimize(loss)
    assert weight.tolist() == [-1]


def test_an_eager_loss_of_one_element_serves_as_a_number_and_is_stored_as_an_array(tmp_path):
    with dygraph.guard():
        loss = layers.reduce_mean(dygraph.to_variable(np.float32([1, 4]))).numpy()
        paddle.save({"loss": loss}, str(tmp_path / "log"))
    assert (loss.shape, loss[0], float(loss), "%.2f" % (0 + loss)) == ((1,), 2.5, 2.5, "2.50")
    assert type(pickle.loads(pickle.dumps(loss))) is np.ndarray
    assert paddle.load(str(tmp_path / "log"))["loss"].tolist() == [2.5]
    assert float(layers.reduce_sum(paddle.ones([2])).numpy()) == 2
    assert type(paddle.ones([1]).numpy()) is np.ndarray


def test_an_operand_lines_up_with_the_batch_axis_unless_the_script_is_for_2_x():
    states, mask = fluid.data("states", [None, 3, 4]), fluid.data("mask", [None, 3])
    feed = {"states": np.ones((2, 3, 4), "float32"), "mask": np.float32([[1, 1, 0], [1, 0, 0]])}
    assert fluid.Executor().run(feed=feed, fetch_list=[states * mask])[0].sum(2).tolist() == [[4, 4, 0], [4, 0, 0]]
    losses = fluid.data("losses", [None, 3, 1, 1])
    assert (losses * mask).shape == (-1, 3, 1, 1)
    paddle.enable_static()
    with fluid.program_guard(fluid.Program()):
        assert (fluid.data("losses", [None, 3, 1, 1]) * fluid.data("mask", [None, 3])).shape == (-1, 3, -1, 3)
