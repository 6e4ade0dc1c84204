"""Exports hold what Paddle has, by `kernels.tsv`, a recording of its releases, and compute what the program did."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import paddle
from paddle import static
from paddlewheel.formats import for_paddle
from paddlewheel.formats.model import read_model
from paddlewheel.schema import RANDOM
from paddlewheel.transforms.exporting import lowering, rules, targets

suite = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "ops/test_every_op.py")))
RULED = {
    name: case
    for name, case in suite.NUMBERED.items()
    if suite.OPS[case.name] in rules.RULES and case.only in (None, "program")
}
ONLY_IN_JSON = {"binomial", "fractional_max_pool", "gammainc", "gammaincc", "standard_gamma"}

pytestmark = [pytest.mark.real_device, pytest.mark.filterwarnings("ignore:The model has no parameters")]


@pytest.fixture(autouse=True)
def on_the_cpu(fresh_state):
    paddle.set_device("cpu")


def types_of(program):
    return tuple(each.type for each in program.all_operations())


@pytest.mark.parametrize("case", RULED.values(), ids=RULED)
def test_a_rule_computes_what_its_op_does(case):
    program, feed = suite.exported(case)
    lowered = {types_of(each): each for each in (lowering.lowered(program, target) for target in targets.Target)}
    lowered.pop(types_of(program), None)
    wanted = suite.run_loaded(program, feed) if lowered else []
    for each in lowered.values():
        found = suite.run_loaded(suite.through_pdmodel(each), feed)
        if case.holds:
            assert case.holds(found[0].array)
        elif RANDOM in suite.OPS[case.name].effects:
            assert [got.array.shape for got in found] == [want.array.shape for want in wanted]
            suite.assert_expected(case, found)
        else:
            suite.assert_same(found, wanted, "in an export")


def test_only_training_and_a_few_ops_of_paddle_3_are_left_as_our_own():
    left = {
        name
        for name, op in suite.OPS.items()
        if not op.is_paddles and not op.decomposition and suite.FAMILY_OF[name] not in ("collective", "optimizers")
        if op.own_type in types_of(for_paddle.lowered(suite.exported(suite.CASES_OF[name][0])[0], targets.MODERN))
    }
    assert left - {"batch_norm_over_ranks", "rectified_batch_norm"} == ONLY_IN_JSON | {"view_dtype"}


def saved(folder, function, *specs):
    layer = paddle.jit.to_static(function, input_spec=[static.InputSpec(*each) for each in specs])
    paddle.jit.save(layer, str(folder / "model"))
    return read_model(folder / "model.pdmodel").program


def input_type(program, type_, slot):
    (operation,) = [each for each in program.all_operations() if each.type == type_]
    return operation.block.var(operation.input(slot)[0]).dtype


def in_json(folder):
    document = json.loads((folder / "model.json").read_text())
    return document["base_code"]["version"], document["program"]["regions"][0]["blocks"][0]["ops"]


def test_rules_hold_for_open_sizes(tmp_path):
    def function(x):
        return x.median(0), x.quantile(0.3, 0), paddle.linalg.cov(x, rowvar=False), x.unfold(0, 2, 2)

    assert not [each for each in types_of(saved(tmp_path, function, ([None, 3],))) if each.startswith("pw_")]
    for rows in (4, 7):
        x = np.random.default_rng(rows).normal(size=(rows, 3)).astype("float32")
        windows = np.lib.stride_tricks.sliding_window_view(x, 2, 0)[::2]
        wanted = np.median(x, 0), np.quantile(x, 0.3, 0), np.cov(x.T), windows
        for got, want in zip(paddle.jit.load(str(tmp_path / "model"))(paddle.to_tensor(x)), wanted, strict=True):
            np.testing.assert_allclose(got.numpy(), want, rtol=1e-4, atol=1e-6)


def test_counts_of_regions_are_int32(tmp_path):
    def split(rois):
        return paddle.vision.ops.distribute_fpn_proposals(rois, 2, 5, 4, 224, rois_num=paddle.shape(rois)[0:1])[1]

    assert input_type(saved(tmp_path, split, ([None, 4],)), "distribute_fpn_proposals", "RoisNum") == paddle.int32


def test_a_type_without_a_kernel_is_widened(tmp_path):
    program = saved(tmp_path, lambda x: paddle.gather(x, paddle.to_tensor([1, 0])), ([2], "bool"))
    assert input_type(program, "gather", "X") == paddle.int32
    assert paddle.jit.load(str(tmp_path / "model"))(paddle.to_tensor([True, False])).tolist() == [False, True]


@pytest.mark.parametrize(("dtype", "version", "width"), [("float32", 1, "0.a_f32"), ("float64", 4, "0.a_f64")])
def test_json_has_the_oldest_version_that_holds_the_model(tmp_path, dtype, version, width):
    saved(tmp_path, lambda x: paddle.nn.functional.leaky_relu(x, 0.1), ([2], dtype))
    found, nodes = in_json(tmp_path)
    assert (found, [each["A"][0]["AT"]["#"] for each in nodes if each["#"] == "1.leaky_relu"]) == (version, [width])


def test_a_lone_operand_of_einsum_is_a_copy_in_json(tmp_path):
    saved(tmp_path, lambda x: paddle.einsum("ab->ab", x), ([2, 2],))
    assert [each["#"] for each in in_json(tmp_path)[1]][1:4] == ["1.assign", "0.combine", "1.einsum"]


def test_json_holds_an_assertion_and_gives_a_branch_lists_of_its_own(tmp_path):
    def function(x):
        if x.sum() > 0:
            assert x.sum() < 9
            x = x[paddle.shape(x)[0] // 2 :]
        return x

    saved(tmp_path, function, ([None],))
    inner = [
        node for each in in_json(tmp_path)[1] if each["#"] == "1.if" for node in each["regions"][0]["blocks"][0]["ops"]
    ]
    assert "1.assert" in [each["#"] for each in inner]
    copies = {each["O"][0]["%"] for each in inner if each["#"] == "1.assign"}
    items = {item["%"] for each in inner if each["#"] == "0.combine" for item in each["I"]}
    assert items and items <= copies


def test_a_fluid_model_has_the_operators_of_1_8(tmp_path, static_mode):
    x = static.data("x", [None, 2, 3])
    out = paddle.tile(paddle.matmul(x, x, transpose_y=True).flatten(1), [1, 2]) + x.max()
    paddle.fluid.io.save_inference_model(str(tmp_path), ["x"], [out], static.Executor())
    program = read_model(tmp_path).program
    assert {"matmul", "expand"} <= set(types_of(program))
    assert targets.ABSENT not in [targets.kernel_letters(targets.FLUID, each) for each in types_of(program)]
    assert [each.attr("dim") for each in program.all_operations() if each.type == "reduce_max"] == [[0]]


def test_what_no_paddle_runs_is_refused_unless_allowed_but_never_in_a_checkpoint(tmp_path, static_mode, monkeypatch):
    x = static.data("x", [2])
    arguments = (str(tmp_path / "model"), [x], [x.view("int32")], static.Executor())
    with pytest.raises(NotImplementedError, match=r"(?s)view_dtype.*PADDLEWHEEL_EXPORT_OWN_OPS"):
        static.save_inference_model(*arguments)
    assert not list(tmp_path.iterdir())
    static.save(static.default_main_program(), str(tmp_path / "state"))
    assert b"pw_view_dtype" in (tmp_path / "state.pdmodel").read_bytes()
    monkeypatch.setenv("PADDLEWHEEL_EXPORT_OWN_OPS", "1")
    with pytest.warns(UserWarning, match="no model.json"):
        static.save_inference_model(*arguments)
    program, _, outputs = static.load_inference_model(arguments[0], arguments[3])
    assert arguments[3].run(program, {"x": np.ones(2, "float32")}, outputs)[0].tolist() == [0x3F800000] * 2
