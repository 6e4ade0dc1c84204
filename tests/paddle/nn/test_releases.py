"""Each release's own results and names. `releases/results.py` recorded them on Paddle 1.8.5, 2.6.2 and 3.3.1."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle import fluid

FOLDER = Path(__file__).with_name("releases")
RECORDED = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}


def nearly(value):
    if isinstance(value, list):
        return [nearly(each) for each in value]
    return pytest.approx(value, rel=1e-4, abs=2e-5) if isinstance(value, float) else value


@pytest.mark.real_device
@pytest.mark.parametrize(("release", "case"), [(release, case) for release in RECORDED for case in RECORDED[release]])
def test_the_result_is_that_of_the_release(answer_as, release, case):
    answer_as(release)
    script = runpy.run_path(str(FOLDER / "results.py"))
    assert script["plain"](script["CASES"][case]()) == nearly(RECORDED[release][case])


@pytest.mark.release(None)
def test_an_average_on_which_releases_disagree_asks_for_the_release():
    x = fluid.data("x", [None, 1, 6, 6])
    with pytest.raises(ValueError, match=r"--as 1\.8"):
        fluid.layers.pool2d(x, 3, "avg", 2, ceil_mode=True, exclusive=False)
    assert fluid.layers.pool2d(x, 2, "avg", 2, ceil_mode=True, exclusive=False).shape[2:] == (3, 3)


@pytest.mark.real_device
def test_a_model_of_1_8_keeps_its_divisor_when_loaded_served_and_saved_again(tmp_path, static_mode):
    """Paddle 1.8.5 wrote the file, with windows of 3 and a stride of 2 that overhang an input of 4 by one."""
    ones, expected = np.ones((1, 1, 4, 4), "float32"), np.array([[[[9, 6], [6, 4]]]]) / 9
    executor = paddle.static.Executor()
    program, _, outs = fluid.io.load_inference_model(str(FOLDER / "average_of_1.8"), executor)
    np.testing.assert_allclose(executor.run(program, {"x": ones}, outs)[0], expected, rtol=1e-6)

    fluid.io.save_inference_model(str(tmp_path), ["x"], outs, executor, program)
    for folder in (FOLDER / "average_of_1.8", tmp_path):
        predictor = paddle.inference.create_predictor(paddle.inference.Config(str(folder)))
        predictor.get_input_handle("x").copy_from_cpu(ones)
        predictor.run()
        found = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_our_own_legacy_program_keeps_the_later_divisor_through_bytes():
    x = fluid.data("x", [1, 1, 4, 4])
    out = paddle.nn.functional.avg_pool2d(x, 3, 2, ceil_mode=True, exclusive=False)
    twin = fluid.Program.parse_from_string(fluid.default_main_program().desc.serialize_to_string())
    (found,) = fluid.Executor().run(twin, {"x": np.ones((1, 1, 4, 4), "float32")}, [out.name])
    np.testing.assert_allclose(found, np.ones((1, 1, 2, 2)))


@pytest.mark.parametrize(
    ("model", "recorded"),
    [
        ("arithmetic_of_1.8", {0: [[-3, -2], [3, 2]], 1: [[-1, 1], [1, -1]], 3: [[1, 0], [0, 0]], 4: [[0, 1], [1, 1]]}),
        ("arithmetic_of_2.6", {0: [[-4, -3], [3, 2]], 1: [[1, -2], [1, -1]], 2: [[1, 0], [0, 0]], 3: [[0, 1], [1, 1]]}),
    ],
)
@pytest.mark.filterwarnings("ignore:The model has no parameters")
def test_a_model_divides_and_compares_as_the_release_that_wrote_it(model, recorded, tmp_path, static_mode):
    """The outputs are `x // y`, `x % y`, `a == b` and `a != b`, as 1.8.5 and 2.6.2 computed them."""
    feed = {"x": np.int64([[-7, 7], [7, -7]]), "y": np.int64([2, -3])}
    feed |= {"a": np.float32([[1e-9, -3], [np.inf, 2e-8]]), "b": np.float32([0, 0])}
    executor, path = paddle.static.Executor(), FOLDER / model
    for _ in ("as written", "saved again"):
        program, names, outs = paddle.static.load_inference_model(str(path), executor)
        found = executor.run(program, feed, outs)
        assert {index: found[index].tolist() for index in recorded} == recorded
        inputs, path = [program.global_block().var(name) for name in names], tmp_path / "m"
        paddle.static.save_inference_model(str(path), inputs, outs, executor, program=program)
