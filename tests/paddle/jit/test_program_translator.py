"""`ProgramTranslator`, by which scripts for 1.8 to 2.4 convert functions."""

import numpy as np
import pytest

import paddle
from paddle import fluid

pytestmark = pytest.mark.release("1.8", "2.4")


def towards_zero(x):
    if x.sum() > 0:
        return x - 1
    return x + 1


@pytest.fixture
def translator():
    return fluid.dygraph.ProgramTranslator.get_instance()


@pytest.mark.parametrize(("given", "want"), [(3.0, 2.0), (-3.0, -2.0)])
def test_a_translated_function_takes_both_branches(translator, given, want):
    assert translator.enable_to_static
    assert translator.get_output(towards_zero, paddle.to_tensor([given])).tolist() == [want]


def test_its_program_takes_the_branch_that_the_example_did_not(translator):
    main, _, (x,), outs = translator.get_program(towards_zero, paddle.to_tensor([3.0]))
    paddle.enable_static()
    assert fluid.Executor().run(main, {x.name: np.float32([-3])}, outs)[0].tolist() == [-2.0]


def test_its_function_builds_a_branch_into_a_program(translator, static_mode):
    out = translator.get_func(towards_zero)(fluid.data("x", [1]))
    found = [fluid.Executor().run(feed={"x": np.float32([each])}, fetch_list=[out])[0].item() for each in (3, -3)]
    assert found == [2, -2]
    assert "def towards_zero" in translator.get_code(towards_zero)
