import importlib

import pytest

import paddle
from paddle import fluid


@pytest.mark.parametrize("name", ["core", "framework", "executor", "unique_name", "layers.tensor", "dygraph.base"])
def test_fluid_and_base_are_two_paths_to_one_module(name):
    assert importlib.import_module(f"paddle.fluid.{name}") is importlib.import_module(f"paddle.base.{name}")


def test_a_module_that_neither_has_is_missing():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("paddle.fluid.nothing")
    assert not hasattr(fluid, "nothing")


def test_parameter_servers_can_be_imported_and_say_what_to_use():
    with pytest.raises(NotImplementedError, match="collective"):
        fluid.DistributeTranspiler(fluid.DistributeTranspilerConfig())


def test_modules_that_became_functions_can_be_imported_and_stay_functions():
    import paddle.complex as numbers
    from paddle.batch import batch

    z = paddle.complex(paddle.ones([2]), paddle.ones([2]))
    assert numbers.sum(numbers.elementwise_mul(z, z)).numpy().tolist() == [4j]
    assert list(batch(lambda: range(3), 2)()) == list(paddle.batch(lambda: range(3), 2)()) == [[0, 1], [2]]
