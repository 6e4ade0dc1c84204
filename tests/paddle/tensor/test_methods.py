import copy
import json
import pickle

import numpy as np
import pytest

import paddle


@pytest.mark.parametrize(
    ("values", "text"),
    [  # Printed by Paddle 3.3.1.
        pytest.param(1.5, "1.50000000", marks=pytest.mark.release("2.6", "3.3")),
        ([[1e-5, 1000.0]], "[[0.00001000, 1000.     ]]"),
        ([1.5, -22.25, np.nan, np.inf], "[ 1.50000000 , -22.25000000,  nan        ,  inf.       ]"),
        ([True, False], "[True , False]"),
        (
            np.arange(2000).reshape(2, 1000),
            "[[0   , 1   , 2   , ..., 997 , 998 , 999 ],\n        [1000, 1001, 1002, ..., 1997, 1998, 1999]]",
        ),
    ],
)
def test_printing(values, text):
    x = paddle.to_tensor(values, place="cpu")
    facts = f"shape={x.shape}, dtype={x.numpy().dtype}, place=Place(cpu), stop_gradient=True"
    assert repr(x) == f"Tensor({facts},\n       {text})"


@pytest.mark.real_device
def test_to_tensor_and_from_numpy_copy_and_dlpack_shares():
    array = np.zeros(2)
    copied, converted, imported = paddle.to_tensor(array), paddle.from_numpy(array), paddle.from_dlpack(array)
    array[0] = 1
    assert [each.tolist() for each in (copied, converted, imported)] == [[0, 0], [0, 0], [1, 0]]
    assert paddle.utils.dlpack.from_dlpack(paddle.utils.dlpack.to_dlpack(copied)).data_ptr() == copied.data_ptr()


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copied_parameter_is_a_separate_trainable_one(twin_of):
    weight = paddle.create_parameter([2], "bfloat16", attr=paddle.ParamAttr(learning_rate=0.5))
    values, twin = weight.tolist(), twin_of(weight)
    weight.set_value(paddle.zeros([2], "bfloat16"))
    assert (twin.tolist(), twin.dtype, twin.trainable) == (values, paddle.bfloat16, True)
    assert twin.optimize_attr == {"learning_rate": 0.5}


def test_set_value_is_seen_by_views_and_refuses_another_shape(running_as):
    x = paddle.zeros([2])
    view = x[1:]
    x.set_value(np.array([1, 2], "float32"))
    assert view.tolist() == [0 if running_as < "2.6" else 2]
    with pytest.raises(ValueError, match=r"shape \[2\].*shape \[3\]"):
        x.set_value(np.zeros(3, "float32"))
    x.value().get_tensor().set(np.zeros(3, "float32"), paddle.CPUPlace())
    assert x.shape == [3]


def test_conversions():
    x = paddle.to_tensor([[1.9, -2.5]])
    assert (x.clone().to("cpu", "int32").tolist(), x.to(x) is x, x.long().dtype) == ([[1, -2]], True, paddle.int64)
    assert (x.item(1), f"{x[0, 0]:.1f}", [7, 8][paddle.to_tensor(1)], x.size, len(x)) == (-2.5, "1.9", 8, 2, 1)
    assert (paddle.finfo("bfloat16").eps, paddle.iinfo("int8").min) == (2**-7, -128)


def test_the_flag_for_nan_names_the_op():
    paddle.set_flags({"FLAGS_check_nan_inf": 1})
    try:
        assert paddle.get_flags("FLAGS_check_nan_inf") == {"FLAGS_check_nan_inf": True}
        with pytest.raises(RuntimeError, match="result of log"):
            paddle.log(paddle.zeros([1]))
    finally:
        paddle.set_flags({"FLAGS_check_nan_inf": False})
    assert paddle.log(paddle.zeros([1])).item() == -np.inf
    with pytest.raises(ValueError, match="FLAGS_no_such"):
        paddle.set_flags({"FLAGS_no_such": 1})


def test_devices_and_utilities(capsys, running_as):
    with pytest.raises(ValueError, match="'tpu'"):
        paddle.set_device("tpu")
    assert paddle.utils.map_structure(abs, {"b": (-1,), "a": [-2]}) == {"b": (1,), "a": [2]}
    with pytest.raises(ImportError, match="pip install absent_package"):
        paddle.utils.try_import("absent_package")
    with pytest.warns(DeprecationWarning, match="since 1.6"):
        paddle.utils.deprecated(since="1.6", level=1)(lambda: None)()
    paddle.utils.run_check()
    assert f"answering as Paddle {running_as}." in capsys.readouterr().out


def test_compat_functions_answer_as_pytorch_does():
    x = paddle.to_tensor([[3.0, 1.0, 2.0]])
    assert [each.tolist() for each in paddle.compat.max(x, dim=1)] == [[3], [0]]
    assert paddle.compat.sort(x).indices.tolist() == [[1, 2, 0]]
    assert [each.tolist() for each in paddle.compat.split(x, 2, 1)] == [[[3, 1]], [[2]]]
    assert paddle.compat.nn.functional.pad(x, [1, 0, 0, 1]).tolist() == [[0, 3, 1, 2], [0] * 4]


def test_the_profiler_records_only_the_scheduled_steps(tmp_path, capsys):
    profiling = paddle.profiler
    with profiling.Profiler(scheduler=(1, 3), on_trace_ready=profiling.export_chrome_tracing(tmp_path)) as profiler:
        for step in range(4):
            with profiling.RecordEvent(f"step {step}"):
                paddle.ones([2]).tile([2])
            profiler.step()
    (trace,) = tmp_path.iterdir()
    names = [event["name"] for event in json.loads(trace.read_text())["traceEvents"]]
    assert (sorted(name for name in names if name.startswith("step ")), names.count("tile")) == (
        ["step 1", "step 2"],
        2,
    )
    profiler.summary()
    assert "step 2" in capsys.readouterr().out


def test_a_programs_tensor_array_can_be_appended_to(static_mode):
    items = paddle.tensor.create_array("float32", [paddle.zeros([1])])

    items.append(paddle.ones([1]))

    assert paddle.static.Executor().run(fetch_list=[paddle.concat(items)])[0].tolist() == [0, 1]


@pytest.mark.parametrize("to_parameter", [False, True])
def test_a_tensor_declares_its_twin_in_the_default_program(to_parameter):
    x, program = paddle.ones([2, 3], "float64"), paddle.static.default_main_program()

    twin = x._to_static_var(to_parameter)

    assert program.global_block().var(x.name) is twin
    assert (list(twin.shape), twin.dtype, len(program.all_parameters())) == ([2, 3], paddle.float64, to_parameter)


@pytest.mark.release("3.3")
def test_an_empty_tensor_has_data_unless_it_was_only_declared_or_was_cleared():
    cleared = paddle.ones([2])
    cleared._clear_data()
    tensors = [paddle.zeros([0]), paddle.ones([2]).set_(), paddle.Tensor(), paddle.create_tensor("int32"), cleared]

    assert [each._is_initialized() for each in tensors] == [True, True, False, False, False]
