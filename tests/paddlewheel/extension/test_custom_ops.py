import importlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle import static
from paddle.utils import cpp_extension

HERE = Path(__file__).parent
X = np.array([[1.5, -2.0, 0.5], [-1.0, 3.0, -0.25]], "float32")

pytestmark = pytest.mark.skipif(shutil.which("c++") is None, reason="needs a C++ compiler")


def load(folder):
    sources = [HERE / "operators.cc", HERE / "operators.cu"]
    return cpp_extension.load("test_ops", sources, ["-O0", "-std=c++14"], build_directory=folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("built with spaces")


@pytest.fixture(scope="module")
def ops(folder):
    with ThreadPoolExecutor(2) as pool:  # Two builders at once must agree on one library.
        first, second = pool.map(load, [folder, folder])
    assert first.__file__ == second.__file__
    return first


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_kernel_and_its_gradient_run_eagerly_in_programs_and_from_files(ops, run, dtype):
    result = run(lambda x: ops.rectify(x), x=X.astype(dtype), batched=["x"])
    np.testing.assert_array_equal(result.out, np.maximum(X, 0))
    np.testing.assert_array_equal(result.grads["x"], X > 0)


def test_a_strided_input_reaches_the_kernel_in_row_major_order(ops):
    np.testing.assert_array_equal(ops.rectify(x=paddle.to_tensor(X).T), np.maximum(X.T, 0))


def test_the_second_gradient_comes_from_the_double_grad_op(ops, run):
    def slope(x):
        return paddle.grad(ops.cube(x), x, create_graph=True)[0]

    result = run(slope, x=X, saved=False)
    np.testing.assert_allclose(result.out, 3 * X**2)
    np.testing.assert_allclose(result.grads["x"], 6 * X)


def test_a_missing_second_gradient_is_named(ops):
    x = paddle.to_tensor(X, stop_gradient=False)
    (slope,) = paddle.grad(ops.rectify(x), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="rectify_grad has no gradient"):
        slope.backward()


@pytest.mark.parametrize("biased", [True, False])
def test_built_in_calls_and_an_optional_input(ops, run, biased):
    weight, bias = np.random.randn(3, 4).astype("float32"), np.random.randn(4).astype("float32")
    result = run(lambda x, w, b: ops.dense(x, w, b if biased else None), x=X, w=weight, b=bias)
    product = paddle.matmul(paddle.to_tensor(X), paddle.to_tensor(weight)).numpy()
    np.testing.assert_array_equal(result.out, product + bias if biased else product)
    np.testing.assert_allclose(result.grads["w"], X.T @ np.ones((2, 4)))
    np.testing.assert_array_equal(result.grads.get("b"), [2] * 4 if biased else None)


def test_a_list_input_gets_a_gradient_for_each_item(ops, run):
    weights = np.arange(8, dtype="float32").reshape(2, 4)
    result = run(lambda a, b: ops.join([a, b], 1) * paddle.assign(weights), a=X, b=X[:, :1])
    np.testing.assert_array_equal(result.grads["a"], weights[:, :3])
    np.testing.assert_array_equal(result.grads["b"], weights[:, 3:])


def test_integer_inputs_get_integer_gradients(ops):
    a, b = (paddle.to_tensor(each, "int32", stop_gradient=False) for each in ([1, 2], [3]))
    (ops.join([a, b], axis=0) * paddle.to_tensor([4, 5, 6], "int32")).sum().backward()
    assert (a.grad.tolist(), b.grad.tolist(), a.grad.dtype) == ([4, 5], [6], paddle.int32)


def test_complex_numbers(ops, run):
    z = np.array([1 + 2j, -3j], "complex64")
    result = run(lambda z: ops.mirror(z).imag(), z=z)
    np.testing.assert_array_equal(result.out, [-2, 3])
    np.testing.assert_array_equal(result.grads["z"], [-1j, -1j])


def test_an_in_place_map_changes_the_input(ops, run):
    def doubled(x):
        y = x + 1
        ops.twice(y)
        return y

    result = run(doubled, x=X)
    np.testing.assert_array_equal(result.out, 2 * X + 2)
    np.testing.assert_array_equal(result.grads["x"], np.full_like(X, 2))


def test_attributes_keep_their_precision_in_files(ops, run):
    result = run(lambda x: ops.weigh(x, True, 0.1, [0, 2**40], ["a", "né"]) - 2.0**40, x=X.astype("float64"))
    np.testing.assert_allclose(result.out, 3 - 0.1 * X, atol=1e-3)


def test_float16_rounds_as_numpy_does_and_no_output_aliases_an_input(ops):
    halves = np.arange(0x7C00, dtype="uint16").view("float16").astype("float32")
    values = np.concatenate([halves, -(halves[1:] + halves[:-1]) / 2, [65519.9, np.inf, np.nan]]).astype("float32")
    x = paddle.to_tensor(values)
    rounded, same = ops.halve(x)
    np.testing.assert_array_equal(rounded, values.astype("float16"))
    assert same.data_ptr() != x.data_ptr()


def test_to_static_runs_the_op_and_its_gradient(ops):
    x = paddle.to_tensor(X, stop_gradient=False)
    paddle.jit.to_static(lambda x: ops.rectify(x) * 3, full_graph=True)(x).backward()
    np.testing.assert_array_equal(x.grad, 3 * (X > 0))


def test_a_loss_that_is_no_scalar_on_two_places(ops, static_mode):
    x = static.data("x", [None, 3])
    x.stop_gradient = False
    out = ops.rectify(x)
    static.append_backward(out)
    assert "rectify_grad" in str(static.default_main_program())
    program = static.CompiledProgram(static.default_main_program())
    program = program.with_data_parallel(loss_name=out.name, places=static.cpu_places(2))
    got, grad = static.Executor().run(program, feed={"x": X}, fetch_list=[out.name, "x@GRAD"])
    np.testing.assert_array_equal(got, np.maximum(X, 0))
    np.testing.assert_array_equal(grad, (X > 0) / 2)


def test_a_trained_model_is_served_by_the_predictor(ops, static_mode, tmp_path):
    x = static.data("x", [None, 3])
    weight = paddle.create_parameter([3, 1], "float32", default_initializer=paddle.nn.initializer.Constant(1))
    out = ops.rectify(ops.dense(x, weight, None))
    paddle.optimizer.SGD(0.1).minimize(out.sum())
    executor = static.Executor()
    executor.run(static.default_startup_program())
    executor.run(feed={"x": X})
    static.save_inference_model(str(tmp_path / "m"), [x], [out], executor)

    config = paddle.inference.Config(str(tmp_path / "m.pdmodel"), str(tmp_path / "m.pdiparams"))
    predictor = paddle.inference.create_predictor(config)
    predictor.get_input_handle("x").copy_from_cpu(X)
    predictor.run()
    got = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
    np.testing.assert_allclose(got, np.maximum(X @ (1 - 0.1 * X[1:].T), 0), rtol=1e-6)  # Only row 1 was active.


def test_failures_in_cpp_say_what_and_where(ops):
    with pytest.raises(OSError, match=r"In rectify: .*`int64`\n.*operators.cc:\d+"):
        ops.rectify(paddle.to_tensor([1]))
    with pytest.raises(OSError, match="A tensor of float64 was read as float32"):
        ops.twice(paddle.ones([1], "float64"))
    with pytest.raises(OSError, match="In paddle::matmul"):
        ops.dense(paddle.ones([2, 3]), paddle.ones([2, 3]), None)
    with pytest.raises(TypeError, match="`parts` of join must be a list"):
        ops.join(paddle.ones([1]), 0)
    paddle.enable_static()
    x = static.data("x", [3])
    with pytest.raises(OSError, match="its rank is 1"):
        ops.dense(x, x, None)
    with pytest.raises(ValueError, match="needs its SetInferShapeFn"):
        ops.halve(x)


def test_a_cached_load_needs_no_compiler_and_a_new_build_says_so(ops, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CXX", raising=False)
    assert load(folder).__file__ == ops.__file__
    with pytest.raises(RuntimeError, match=r"need a C\+\+17 compiler"):
        load(tmp_path)


def test_a_failed_build_shows_the_compilers_error(tmp_path):
    (tmp_path / "bad.cc").write_text("int f() { return undeclared_thing; }")
    with pytest.raises(RuntimeError, match=r"bad.cc:1.*undeclared_thing"):
        cpp_extension.load("bad", [tmp_path / "bad.cc"], build_directory=tmp_path)
    with pytest.raises(ValueError, match=r"absent\.cc does not exist"):
        cpp_extension.load("bad", [tmp_path / "absent.cc"], build_directory=tmp_path)


def test_a_changed_header_is_compiled_again(tmp_path):
    (tmp_path / "plain.cc").write_text('#include "my header.h"\n')
    (tmp_path / "my header.h").write_text("")
    with pytest.raises(ValueError, match="was not built against"):
        cpp_extension.load("plain", [tmp_path / "plain.cc"], build_directory=tmp_path)
    (tmp_path / "my header.h").write_text("#error the header was read again\n")
    with pytest.raises(RuntimeError, match="the header was read again"):
        cpp_extension.load("plain", [tmp_path / "plain.cc"], build_directory=tmp_path)


@pytest.mark.filterwarnings("ignore:setup.py install is deprecated")
def test_setup_installs_one_importable_package(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = HERE.parents[2] / "examples" / "custom_op" / "softsign.cc"
    cpp_extension.setup(
        name="softsign_package",
        ext_modules=cpp_extension.CppExtension([source], extra_compile_args={"cxx": ["-O0"]}),
        script_args=["-q", "install", "--prefix", "prefix", "--install-lib", "site"],
    )
    assert [entry.name for entry in (tmp_path / "site").iterdir()] == ["softsign_package"]
    monkeypatch.syspath_prepend(tmp_path / "site")
    x = paddle.to_tensor(X, stop_gradient=False)
    out = importlib.import_module("softsign_package").my_softsign(x)
    out.backward()
    np.testing.assert_allclose(out, X / (1 + abs(X)), rtol=1e-6)
    np.testing.assert_allclose(x.grad, 1 / (1 + abs(X)) ** 2, rtol=1e-5)


def test_integer_inputs_get_gradients_in_programs(ops, static_mode):
    a, weights = static.data("a", [2], "int64"), paddle.to_tensor([1, 2, 30, 40])
    a.stop_gradient = False
    static.append_backward((ops.join([a, a], 0) * weights).sum())
    (grad,) = static.Executor().run(feed={"a": np.array([5, 6])}, fetch_list=["a@GRAD"])
    np.testing.assert_array_equal(grad, np.array([31, 42]), strict=True)


def test_calls_on_equal_shapes_may_allocate_fail_and_keep_differently(ops):
    rows = [[1, -1, 2], [3, 4, -1], [5, 6, 7], [8, 9, 1], [-1, -1, -1], [1, 2, 3], [101, 1, 1], [4, 5, 6], [7, -8, 9]]
    found = []
    for row in rows:
        try:
            found.append(ops.positives(paddle.to_tensor(row, "float32")))
        except OSError:
            assert max(row) < 0
    assert [out.tolist() for out, _ in found] == [[x for x in row if x > 0] for row in rows if max(row) > 0]
    assert [earlier.item() for _, earlier in found] == [0] * 6 + [101] * 2


def test_threads_share_an_operator(ops):
    def right(value):
        return all(ops.rectify(paddle.to_tensor([value, -value])).tolist() == [value, 0] for _ in range(300))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(right, [1.0, 2.0, 3.0, 4.0]))


def test_a_repeated_call_notices_other_attributes_strides_and_a_wish_for_gradients(ops):
    square = np.arange(-4, 5, dtype="float64").reshape(3, 3)
    x = paddle.to_tensor(square)
    for factor in (0.5, 0.5, 2.0, 0.5):
        np.testing.assert_allclose(ops.weigh(x, True, factor, [0, 0], ["a", "né"]), 3 - factor * square)
    for turned in (False, False, True, False):
        np.testing.assert_array_equal(ops.rectify(x.T if turned else x), np.maximum(square.T if turned else square, 0))
    x.stop_gradient = False
    ops.rectify(x).sum().backward()
    np.testing.assert_array_equal(x.grad, square > 0)
