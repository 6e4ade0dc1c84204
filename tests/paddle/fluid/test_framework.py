"""Programs, variables and handles, and the entries below `fluid.layers` that libraries build on."""

import numpy as np
import pytest

import paddle
from paddle import fluid
from paddle.fluid import layers

ONES = np.ones((2, 3), "float32")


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
        paddle._legacy_C_ops.no_such_op()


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


def test_a_variable_of_a_fluid_program_is_true_but_no_flag():
    bias = fluid.data("bias", [None, 3])
    assert (bias or None) is bias
    with pytest.warns(UserWarning, match="use cond"):
        assert layers.reduce_sum(bias) > 0
    with pytest.raises(TypeError, match="no value yet"):
        layers.dropout(bias, 0.5, is_test=bias)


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


def test_load_reads_its_file_when_the_program_runs(tmp_path):
    out = layers.create_tensor("float32")
    layers.load(out, str(tmp_path / "x"))
    fluid.core.save_func(fluid.create_lod_tensor(ONES, [[2]], fluid.CPUPlace()), "x", str(tmp_path / "x"), True, False)
    np.testing.assert_array_equal(fluid.Executor().run(fetch_list=[out])[0], ONES)
