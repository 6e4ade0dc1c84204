import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle import fluid, static
from paddle.base import core


def all_equal(values, number):
    return len(values) > 2 and all((array == number).all() for array in values.values())


def test_an_export_is_found_by_prefix_folder_or_either_file(dense, tmp_path):
    folder = tmp_path / "模型 é"
    dense.export(folder / "net.v1")
    (folder / "config.json").write_text("{}")

    assert sorted(os.listdir(folder)) == ["config.json", "net.v1.json", "net.v1.pdiparams", "net.v1.pdmodel"]
    for name in ("", "net.v1", "net.v1.json", "net.v1.pdmodel", "net.v1.pdiparams"):
        assert dense.served(folder / name) == dense.served(str(folder / name)) == [[4, 4]]
    graph, parameters = ((folder / name).read_bytes() for name in ("net.v1.json", "net.v1.pdiparams"))
    assert dense.served(None, model_filename=graph, params_filename=parameters) == [[4, 4]]
    dense.export(folder / "other")
    with pytest.raises(ValueError, match="several models"):
        dense.served(folder)


@pytest.mark.parametrize("stale", ["pdmodel", "json"])
@pytest.mark.parametrize("date", [1, 2**32])
def test_of_two_graphs_from_different_saves_that_of_the_parameters_is_loaded(stale, date, dense, tmp_path):
    dense.export(tmp_path / "a")
    static.save_inference_model(tmp_path / "b", [dense.x], [-dense.out], dense.executor)
    os.utime(shutil.copy(tmp_path / f"b.{stale}", tmp_path / f"a.{stale}"), (date, date))
    assert dense.served(tmp_path / "a") == [[4, 4]]
    (tmp_path / "a.pdiparams").write_bytes(static.serialize_persistables([dense.x], [dense.out], None))
    with pytest.raises(ValueError, match="nothing says which belongs"):
        dense.served(tmp_path / "a")


def test_what_paddle_saved_over_our_export_is_loaded(dense, tmp_path):
    theirs = Path(__file__).parents[2] / "formats/golden" / "3.3.1" / "jit_control_flow"
    dense.export(tmp_path / "model")
    for path in theirs.glob("model.*"):
        os.utime(shutil.copy(path, tmp_path), (1, 1))
    np.testing.assert_equal(paddle.load(tmp_path / "model"), paddle.load(theirs / "model"))


@pytest.mark.parametrize(("release", "graph"), [("2.6", "model.pdmodel"), ("3.3", "model.json")])
def test_of_two_graphs_that_paddle_wrote_each_loader_reads_that_of_the_release(release, graph, tmp_path, answer_as):
    for folder in ("2.6.2", "3.3.1"):
        shutil.copytree(
            Path(__file__).parents[2] / "formats/golden" / folder / "jit_conv_bn", tmp_path, dirs_exist_ok=True
        )
    (tmp_path / graph).write_bytes((tmp_path / graph).read_bytes()[:200])  # So that the error tells which was read.
    answer_as(release)
    for load in (
        paddle.load,
        paddle.jit.load,
        lambda prefix: static.load_inference_model(prefix, None),
        lambda prefix: paddle.inference.create_predictor(paddle.inference.Config(prefix)),
    ):
        with pytest.raises(ValueError, match=f"Cannot read .*{graph}"):
            load(str(tmp_path / "model"))


def test_a_json_that_was_edited_by_hand_is_the_graph_that_is_loaded(dense, tmp_path):
    dense.export(tmp_path / "a")
    document = json.loads((tmp_path / "a.json").read_text().replace("1.add", "1.subtract"))
    del document["base_code"]["crc32"]
    (tmp_path / "a.json").write_text(json.dumps(document))
    assert dense.served(tmp_path / "a") == [[2, 2]]


def test_half_a_checkpoint_is_refused(dense, tmp_path):
    static.save(dense.main, tmp_path / "a")
    (tmp_path / "a.pdopt").unlink()
    dense.fill(0)
    with pytest.raises(AssertionError, match=r"(?s)no value for .*moment.*a\.pdopt"):
        static.load(dense.main, tmp_path / "a")
    assert all_equal(dense.values(), 0)
    static.load(dense.main, tmp_path / "a", var_list=dense.main.all_parameters())
    assert dense.values()["b"].tolist() == [1, 1]


def test_a_global_variable_that_the_program_assigns_is_no_obstacle(static_mode, tmp_path):
    x, executor = fluid.data("x", [None, 3]), static.Executor()
    result = fluid.layers.create_global_var([1], 0.0, "float32", name="result")
    fluid.layers.assign(fluid.layers.fc(x, 5), result)
    executor.run(static.default_startup_program())
    fluid.io.save_inference_model(tmp_path, ["x"], [result], executor, params_filename="params")
    static.save(static.default_main_program(), tmp_path / "run" / "a")
    (tmp_path / "run" / "a.pdopt").unlink()  # Paddle does not store the variable.
    static.load(static.default_main_program(), tmp_path / "run" / "a")
    program, _, outputs = fluid.io.load_inference_model(tmp_path, executor, params_filename="params")
    assert executor.run(program, {"x": np.ones((2, 3), "float32")}, outputs)[0].shape == (2, 5)


def test_a_value_that_would_not_load_again_replaces_nothing(dense, tmp_path):
    dense.export(tmp_path / "a")
    static.global_scope().find_var("w").get_tensor().set(np.ones((5, 5), "float32"))
    with pytest.raises(ValueError, match=r"would not load again.*'w' has the shape \[3, 2\]"):
        dense.export(tmp_path / "a")
    assert dense.served(tmp_path / "a") == [[4, 4]]


def test_a_graph_that_would_not_load_again_replaces_nothing(dense, tmp_path):
    static.save(dense.main, tmp_path / "a")
    before = (tmp_path / "a.pdmodel").read_bytes()
    for _ in range(251):
        dense.main._create_block()
    with pytest.raises(NotImplementedError, match="nested more than 250 deep"):
        static.save(dense.main, tmp_path / "a")
    assert (tmp_path / "a.pdmodel").read_bytes() == before


def test_a_long_chain_of_cases_loads_and_takes_the_first_that_holds(static_mode, tmp_path):
    x, count = static.data("x", [1]), 40
    out = static.nn.case([(x < n, lambda n=n: x * 0 + n) for n in range(count)], lambda: x * 0 - 1)
    with pytest.warns(UserWarning, match="no parameters"):
        static.save_inference_model(tmp_path / "a", [x], [out], None)
    for graph in ("a.pdmodel", "a.json"):
        program, _, outputs = static.load_inference_model(tmp_path / graph, executor := static.Executor())
        got = [executor.run(program, {"x": np.float32([n - 0.5])}, outputs)[0].item() for n in range(count + 1)]
        assert got == [*range(count), -1]


def test_a_model_without_a_pir_form_warns_and_leaves_no_stale_json(dense, tmp_path):
    dense.export(tmp_path / "a")
    words = fluid.layers.data("words", [3], lod_level=1)
    with pytest.warns(UserWarning, match=r"Only a\.pdmodel is written"):
        static.save_inference_model(
            tmp_path / "a", [words], [static.nn.fc(words, 2, weight_attr="w", bias_attr="b")], dense.executor
        )
    assert sorted(os.listdir(tmp_path)) == ["a.pdiparams", "a.pdmodel"]


def test_an_input_that_the_outputs_need_must_be_listed(dense, tmp_path):
    with pytest.raises(ValueError, match="depend on the inputs 'x'"):
        static.save_inference_model(tmp_path / "a", [], [dense.out], dense.executor)


@pytest.mark.parametrize("suffix", [".pdmodel", ".json"])
def test_inputs_keep_their_order_and_numbers_their_precision(suffix, static_mode, tmp_path):
    a, b, executor = static.data("a", [1], "float64"), static.data("b", [1], "float64"), static.Executor()
    with pytest.warns(UserWarning, match="no parameters"):
        static.save_inference_model(tmp_path / "m", [b, a], [paddle.scale(a, 1 / 3) - b], executor)
    program, names, targets = static.load_inference_model(tmp_path / f"m{suffix}", executor)
    assert names == ["b", "a"]
    assert executor.run(program, {"a": np.ones(1), "b": np.zeros(1)}, targets)[0].item() == 1 / 3


def test_all_unknown_operators_are_listed_at_once(dense, tmp_path):
    dense.export(tmp_path / "a")
    document = json.loads((tmp_path / "a.json").read_text().replace("1.add", "1.plus").replace("1.matmul", "1.times"))
    del document["base_code"]["crc32"]
    (tmp_path / "a.json").write_text(json.dumps(document))
    with pytest.raises(NotImplementedError, match=r"pd_op\.plus, pd_op\.times"):
        dense.served(tmp_path / "a.json")


@pytest.mark.parametrize("names", [{}, {"model_filename": "graph", "params_filename": "weights"}])
def test_fluid_exports_a_folder_and_leaves_the_program_alone(names, dense, tmp_path):
    before = str(dense.main)
    outputs = fluid.io.save_inference_model(tmp_path, ["x"], [dense.out], dense.executor, **names)
    assert (outputs, str(dense.main)) == (["save_infer_model/scale_0.tmp_0"], before)
    assert sorted(os.listdir(tmp_path)) == (sorted(names.values()) or ["__model__", "b", "w"])
    assert dense.served(tmp_path, **names) == [[4, 4]]
    assert sorted(paddle.load(tmp_path, **names)) == ["b", "w"]


@pytest.mark.parametrize(
    ("save", "load"),
    [
        (lambda d, p: static.save(d.main, p / "a"), lambda d, p: static.load(d.main, p / "a.pdparams")),
        (
            lambda d, p: static.save(d.main, p / "a"),
            lambda d, p: static.set_program_state(d.main, static.load_program_state(p / "a")),
        ),
        (lambda d, p: static.save_vars(d.executor, p), lambda d, p: static.load_vars(d.executor, p)),
        (lambda d, p: static.save_vars(d.executor, p), lambda d, p: static.load(d.main, p, d.executor)),
        (
            lambda d, p: fluid.io.save_persistables(d.executor, p, filename="all"),
            lambda d, p: fluid.load(d.main, p / "all"),
        ),
        (
            lambda d, p: paddle.save(d.main.state_dict(), p / "a"),
            lambda d, p: d.main.set_state_dict(paddle.load(p / "a")),
        ),
    ],
)
def test_a_checkpoint_restores_parameters_and_optimizer_state(save, load, dense, tmp_path):
    save(dense, tmp_path)
    dense.fill(0)
    load(dense, tmp_path)
    assert all_equal(dense.values(), 1)


def test_a_failed_load_changes_nothing(dense, tmp_path):
    static.save_vars(dense.executor, tmp_path)
    paddle.save(np.ones((5, 5), "float32"), tmp_path / "w", use_binary_format=True)
    dense.fill(0)
    with pytest.raises(ValueError, match=r"'w' has the shape \[3, 2\] in the program, but \[5, 5\]"):
        static.load_vars(dense.executor, tmp_path)
    assert all_equal(dense.values(), 0)


def test_a_variable_cannot_name_a_file_outside_the_folder(dense, tmp_path):
    dense.main.global_block()._rename_var("w", "../w")
    static.global_scope().var("../w").get_tensor().set(np.ones((3, 2), "float32"))
    with pytest.raises(ValueError, match="cannot be the name of a file"):
        static.save_vars(dense.executor, tmp_path / "inner")
    assert [path.name for path in tmp_path.rglob("*")] == ["inner"]


def test_a_parsed_training_program_trains_the_same(dense):
    feed = {"x": np.eye(3, dtype="float32"), "label": np.arange(6, dtype="float32").reshape(3, 2)}
    results = []
    for program in (dense.main, static.Program.parse_from_string(dense.main.desc.serialize_to_string())):
        dense.fill(0.5)
        results.append(dense.executor.run(program, feed, ["w"])[0])
    assert (results[0] != 0.5).all()
    np.testing.assert_array_equal(*results)


def test_serialized_parts_make_a_model(dense):
    graph = static.serialize_program([dense.x], [dense.out])
    parameters = static.serialize_persistables([dense.x], [dense.out], dense.executor)
    dense.fill(0)
    static.deserialize_persistables(program := static.deserialize_program(graph), parameters, dense.executor)
    assert dense.executor.run(program, {"x": np.ones((1, 3), "float32")}, [dense.out.name])[0].tolist() == [[4, 4]]


def test_core_functions_fill_handles(tmp_path):
    source, target, path = core.LoDTensor(), core.LoDTensor(), str(tmp_path / "new" / "t")
    source.set(np.arange(6, dtype="float32"))
    core.save_func(source, "t", path, False, True)
    with pytest.raises(RuntimeError, match="overwrite"):
        core.save_func(source, "t", path, False, False)
    core.load_func(path, 2, [2, 2], False, target, paddle.CPUPlace())
    np.testing.assert_array_equal(np.array(target), np.array([[2, 3], [4, 5]], "float16"), strict=True)

    core.save_combine_func([target, source], ["z", "a"], path, True, False, False)
    core.load_combine_func(path, ["z", "a"], both := [core.LoDTensor(), core.LoDTensor()], False, paddle.CPUPlace())
    assert [np.array(each).tolist() for each in both] == [[[2, 3], [4, 5]], [0, 1, 2, 3, 4, 5]]


def test_ir_guards_switch_the_face_of_programs_and_restore_the_mode():
    for guard, declared in ((paddle.pir_utils.IrGuard, ["pd_op.data"]), (paddle.pir_utils.OldIrGuard, [])):
        with guard(), static.program_guard(program := static.Program()):
            assert isinstance(static.data("x", [1]), paddle.pir.Value)
            assert [op.name() for op in program.global_block().ops] == declared
        assert paddle.in_dynamic_mode()


def test_a_sum_of_bools_as_paddle_2_6_writes_it_counts(static_mode):
    count = static.data("x", [3], "bool").sum()
    count.op._set_attr("out_dtype", -1)
    program = static.deserialize_program(static.default_main_program().serialize_to_string())
    assert count.op.type == "reduce_sum"
    assert static.Executor().run(program, {"x": np.ones(3, bool)}, [count.name])[0].item() == 3


def test_dot_products_declared_as_a_column_stay_one(static_mode):
    x = static.data("x", [-1, 2])
    products = paddle.dot(x, x)
    products.desc.set_shape([-1, 1])
    name, program = (products - x[:, :1]).name, static.default_main_program()
    for _ in range(2):
        program = static.deserialize_program(program.serialize_to_string())
        assert static.Executor().run(program, {"x": np.float32([[1, 2], [3, 4]])}, [name])[0].tolist() == [[4], [22]]


@pytest.mark.parametrize(
    "attrs, expected",
    [
        ({"fuse_relu": True}, [0, 6]),
        ({"fuse_activation": "relu6", "fuse_alpha": 5.0}, [0, 5]),
        ({"fuse_activation": "leaky_relu", "fuse_alpha": 0.5, "fuse_residual_connection": True}, [-1.5, 9]),
    ],
)
def test_what_onednn_fused_into_a_convolution_is_applied(attrs, expected, static_mode):
    x, program = static.data("x", [1, 1, 1, 2]), static.default_main_program()
    out = paddle.nn.functional.conv2d(x, paddle.full([1, 1, 1, 1], 2.0))
    for name, value in {"use_mkldnn": True, **attrs}.items():
        out.op._set_attr(name, value)
    out.op.desc.set_input("ResidualData", ["x"] * ("fuse_residual_connection" in attrs))
    for _ in range(2):
        program = static.deserialize_program(program.serialize_to_string())
        (found,) = static.Executor().run(program, {"x": np.float32([[[[-1, 3]]]])}, [out.name])
        assert found.ravel().tolist() == expected


def test_what_onednn_fused_after_a_product_is_applied(static_mode):
    x, values = static.data("x", [1, 2, 3, 3]), np.arange(18, dtype="float32").reshape(1, 2, 3, 3)
    out = paddle.matmul(x, x)
    out.op._set_attr("fused_transpose_Out", [0, 2, 1, 3])
    out.op._set_attr("fused_reshape_Out", [0, 0, 6])
    out.desc.set_shape([1, 3, 6])
    program = static.default_main_program()
    for _ in range(2):
        program = static.deserialize_program(program.serialize_to_string())
        (found,) = static.Executor().run(program, {"x": values}, [out.name])
        assert found.tolist() == (values @ values).swapaxes(1, 2).reshape(1, 3, 6).tolist()
