"""The dialects: their page in the manual, and that switching one is the same as starting in it."""

import json
import os
import re
import runpy
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle import fluid
from paddle._core import dialect

ROOT = Path(__file__).parents[3]

# What does not read its field on each call, and so has to be installed again by a switch.
INSTALLED = """
import numpy as np, paddle
from paddle import fluid

paddle.disable_static()
paddle.seed(0)
x = paddle.zeros([2, 2])
results = {"reshape": x.reshape([4]), "transpose": x.transpose([1, 0]), "detach": x.detach()}
x[0, 0] = 1.0
seen = {
    "version": paddle.__version__,
    "views": [name for name, each in results.items() if each.numpy().any()],
    "plain shape": type(x.shape) is list,
    "plain array": type(paddle.ones([1]).numpy()) is np.ndarray,
    "floor": (paddle.to_tensor([-7]) // paddle.to_tensor([2])).item(),
    "negative draws": bool(paddle.uniform([100]).numpy().min() < 0),
}
"""
EXPECTED = {
    "1.8": ["1.8.5", [], True, False, -3, True],
    "2.4": ["2.4.2", ["reshape", "detach"], True, False, -3, True],
    "2.6": ["2.6.2", ["reshape", "transpose", "detach"], True, False, -4, True],
    "3.3": ["3.3.1", ["reshape", "transpose", "detach"], False, True, -4, False],
}


def test_the_page_of_releases_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "releases.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"](), "Run tools/releases.py."


def test_every_field_decides_something():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    assert {each.name for each in fields(dialect.Dialect)} - set(re.findall(r'[."](\w+)', source)) == set()


@pytest.mark.real_device
def test_switching_back_and_forth_leaves_nothing_behind(answer_as):
    for release in ["3.3", "1.8", "2.6", "2.4", "3.3"]:
        answer_as(release)
        exec(INSTALLED, names := {})
        assert list(names["seen"].values()) == EXPECTED[release]


@pytest.mark.release(None)
def test_the_variable_chooses_the_release_that_a_process_starts_in():
    script = f"import paddle; assert not paddle.in_dynamic_mode()\n{INSTALLED}np.int, np.float_\n"
    command = [sys.executable, "-c", f"{script}import json; print(json.dumps(list(seen.values())))"]
    assert json.loads(subprocess.check_output(command, env={**os.environ, "PADDLEWHEEL_AS": "1.8"})) == EXPECTED["1.8"]


def _lines_that_releases_disagree_on(n, x):
    return [paddle.mean(x), paddle.shape(x), n // 2, n % 2, n[1:-1:-1], x * 1e-9 == 0]


def _fetched(variables):
    feed = {"n": np.array([-7, 7]), "x": np.array([1, 3], "float32")}
    return [(each.dtype.name, each.tolist()) for each in paddle.static.Executor().run(feed=feed, fetch_list=variables)]


@pytest.mark.release("3.3")
def test_a_fluid_call_leaves_the_arithmetic_of_a_later_program_alone(static_mode):
    n, x = paddle.static.data("n", [2], "int64"), paddle.static.data("x", [2])
    before = _lines_that_releases_disagree_on(n, x)
    own = [fluid.layers.reduce_mean(x), fluid.layers.shape(x), fluid.layers.elementwise_floordiv(n, n * 0 + 2)]
    after = _lines_that_releases_disagree_on(n, x)

    as_3_3 = [("float32", 2), ("int64", [2]), ("int64", [-4, 3]), ("int64", [1, 1]), ("int64", [])]
    assert _fetched(before) == _fetched(after) == [*as_3_3, ("bool", [False, False])]
    assert _fetched(own) == [("float32", [2]), ("int32", [2]), ("int64", [-3, 3])]


def test_a_script_of_2_4_that_mixes_in_fluid_can_index_its_loss(static_mode):
    loss = paddle.mean(fluid.layers.relu(paddle.static.data("x", [2])))
    (found,) = paddle.static.Executor().run(feed={"x": np.array([-1, 3], "float32")}, fetch_list=[loss])
    assert (found[0], f"{found:.1f}") == (1.5, "1.5")


@pytest.mark.release("1.8", "3.3")
def test_a_program_that_fluid_began_keeps_the_arithmetic_of_1_8():
    n, x = fluid.data("n", [2], "int64"), fluid.data("x", [2])
    before = [n / 2, *_lines_that_releases_disagree_on(n, x)]
    paddle.enable_static()
    after = [n / 2, *_lines_that_releases_disagree_on(n, x)]

    as_1_8 = [("int64", [-3, 3]), ("float32", [2]), ("int32", [2]), ("int64", [-3, 3]), ("int64", [-1, 1])]
    assert _fetched(before) == _fetched(after) == [*as_1_8, ("int64", [7, -7]), ("bool", [True, True])]


@pytest.mark.release("2.6", "3.3")
def test_a_layer_helper_leaves_reductions_0_d(static_mode):
    x = paddle.static.data("x", [2])
    paddle.base.layer_helper.LayerHelper("custom", x=x)
    assert paddle.mean(x).shape == []


def _lines_that_the_old_ir_computes_otherwise(n, x):
    count = paddle.zeros([1], "int64")
    paddle.static.nn.while_loop(lambda i: i < 3, lambda i: [i + 1], [count])
    return [paddle.static.nn.cond(x.sum() > 0, lambda: n, lambda: x), count, x * 2]


@pytest.mark.release("3.3")
def test_a_fluid_call_leaves_later_control_flow_and_flags_alone(static_mode):
    n, x = paddle.static.data("n", [2], "int64"), paddle.static.data("x", [2])
    before = _lines_that_the_old_ir_computes_otherwise(n, x)
    fluid.layers.relu(x)
    after = _lines_that_the_old_ir_computes_otherwise(n, x)

    assert before[-1].stop_gradient and after[-1].stop_gradient
    assert _fetched(before) == _fetched(after) == [("float32", [-7, 7]), ("int64", [0]), ("float32", [2, 6])]


@pytest.mark.release("3.3")
@pytest.mark.parametrize("calls_fluid", [False, True])
def test_a_fluid_call_leaves_the_update_of_a_table_alone(static_mode, calls_fluid):
    ids = paddle.static.data("ids", [1], "int64")
    if calls_fluid:
        fluid.layers.shape(ids)
    table = paddle.nn.Embedding(2, 1, sparse=True, weight_attr=paddle.nn.initializer.Constant(0.0))
    paddle.optimizer.Adam(1.0, lazy_mode=True).minimize(table(ids).sum())
    executor = paddle.static.Executor()
    executor.run(paddle.static.default_startup_program())
    for row in (0, 1):
        executor.run(feed={"ids": np.array([row])})

    second_step = (0.09 / 0.19) / np.sqrt(0.000999 / 0.001999)  # The moments move a row that was not looked up.
    np.testing.assert_allclose(np.array(table.weight.get_value())[0], -1 - second_step, rtol=1e-4)


@pytest.mark.parametrize("module", ["__main__", "paddle.some_plugin"])
def test_results_do_not_depend_on_the_module_that_asks(answer_as, module):
    answer_as("1.8")
    names = {"__name__": module, "paddle": paddle, "steps": fluid.layers.range(0, 4, 1, "int32")}
    assert tuple(eval("steps.shape", names)) == (-1,)
    with fluid.dygraph.guard():
        names.update(n=paddle.to_tensor([-7]), x=paddle.to_tensor([0.5]))
        found = eval("n // 2, n % 2, n + x, x * 1e-9 == 0, x.detach()", names)
        names["x"][0] = 2.0
        assert [each.item() for each in found] == [-3, -1, -7, True, 0.5]


@pytest.mark.parametrize("release", list(dialect.RELEASES))
def test_formulas_keep_fractions_beside_integers_and_tiny_numbers(answer_as, release):
    answer_as(release)
    paddle.disable_static()
    functional, laws = paddle.nn.functional, paddle.distribution
    n, x = np.array([0, 1]), np.array([0.25, 0.75], "float32")
    whole, real, tiny = map(paddle.to_tensor, (n, x, x * 1e-9))
    pairs = [
        (functional.l1_loss(whole, real, "none"), abs(n - x)),
        (functional.poisson_nll_loss(real, whole, reduction="none"), np.exp(x) - n * x),
        (functional.cosine_similarity(whole, real, 0), n @ x / np.linalg.norm(x)),
        (laws.Bernoulli(real).log_prob(whole), np.log([0.75, 0.75])),
        (laws.Laplace(real, paddle.ones([2])).log_prob(whole), -abs(n - x) - np.log(2)),
        (laws.AffineTransform(real, real).forward(whole), n * x + x),
        (paddle.vision.transforms.normalize(whole.reshape([2, 1, 1]), [0.25, 0.75], [1, 1]).flatten(), n - x),
        (paddle.round(paddle.to_tensor([17]), decimals=-1), 20),
        (paddle.isreal(paddle.complex(real, tiny)), False),
        (tiny.to_sparse_coo(1).to_dense(), x * 1e-9),
    ]
    for found, expected in pairs:
        np.testing.assert_allclose(found.numpy(), expected, rtol=1e-5)


def test_take_wraps_a_negative_index_in_a_fluid_program():
    n, x = fluid.data("n", [2], "int64"), fluid.data("x", [2])
    assert _fetched([paddle.take(x, n, mode="wrap")]) == [("float32", [3, 3])]
