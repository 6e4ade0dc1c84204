import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle.utils import cpp_extension

SOURCE = Path(__file__).with_name("bound.cc")
X = np.array([[1.5, -2.0, 0.5], [-1.0, 3.0, -0.25]], "float32")

pytestmark = pytest.mark.skipif(shutil.which("c++") is None, reason="needs a C++ compiler")


@pytest.fixture(scope="module")
def bound(tmp_path_factory):
    return cpp_extension.load("bound", [SOURCE], ["-O0"], build_directory=tmp_path_factory.mktemp("built"))


def test_gradients_flow_through_the_built_in_operations_of_a_function(bound):
    x = paddle.to_tensor(X, stop_gradient=False)
    out = bound.grown(x.T, y=paddle.to_tensor([2.0, 3.0]))
    out.backward()
    np.testing.assert_allclose(out, np.exp(X.T) * [2, 3], rtol=1e-6)
    np.testing.assert_allclose(x.grad, np.exp(X) * [[2], [3]], rtol=1e-6)
    with paddle.no_grad():
        out = bound.grown(x)
    assert out.stop_gradient
    np.testing.assert_allclose(out, np.exp(X), rtol=1e-6)


def test_lists_pass_both_ways_and_a_function_may_release_the_interpreter(bound):
    assert [each.tolist() for each in bound.reversed([bound.counted(2), bound.counted(3)])] == [[0, 1, 2], [0, 1]]


def test_an_object_keeps_its_tensors(bound):
    total = bound.Total()
    assert total.value is None
    for _ in range(3):
        total.add(paddle.to_tensor(X))
    np.testing.assert_array_equal(total.value, 3 * X)


def test_operators_come_from_the_same_library(bound):
    np.testing.assert_array_equal(bound.bound_doubled(paddle.to_tensor(X)), 2 * X)


def test_wrong_arguments_and_failed_checks_raise(bound):
    with pytest.raises(TypeError, match=r"x: paddle\.Tensor"):
        bound.grown(X)
    with pytest.raises(RuntimeError, match="cannot be negative"):
        bound.counted(-1)


@pytest.mark.long
def test_setup_installs_what_is_bound(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("one.cc").write_text(
        '#include "paddle/extension.h"\n'
        'PYBIND11_MODULE(bound_package, m) { m.def("ones", [](int count) { return paddle::ones({count}); }); }\n'
    )
    cpp_extension.setup(
        name="bound_package",
        ext_modules=cpp_extension.CppExtension(["one.cc"], extra_compile_args=["-O0"]),
        script_args=["-q", "install", "--prefix", "prefix", "--install-lib", "site"],
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert importlib.import_module("bound_package").ones(2).tolist() == [1, 1]
