"""What every test gets: a fresh default state, and `run`, which takes a function through every way of running it."""

import contextlib
import itertools
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import second_device
from hypothesis import HealthCheck, settings

import paddle
from paddle._core import dialect
from paddlewheel.core import unique_name
from paddlewheel.dispatch import eager, mode
from paddlewheel.ir.binding import flatten
from paddlewheel.schema.op import FRESH

settings.register_profile(
    "quick", derandomize=True, max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_addoption(parser):
    meaning = "where tests compute: by default on a GPU if there is one; meta is a stand-in for a GPU"
    parser.addoption("--device", choices=("cpu", "gpu", "meta"), help=meaning)
    parser.addoption("--release", choices=tuple(dialect.RELEASES), help="the release of Paddle that tests start in")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: takes minutes, and runs only with `-m long`")
    config.addinivalue_line("markers", "release(*names): holds in these releases only, and else runs as the last")


def pytest_collection_modifyitems(config, items):
    if "long" not in config.getoption("markexpr"):
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.fixture(autouse=True)
def device(request):
    """A test that is marked `second_device` runs on the stand-in where there is no GPU."""
    chosen = request.config.getoption("--device")
    if chosen == "meta" or (request.node.get_closest_marker("second_device") and not paddle.device.cuda.device_count()):
        if request.node.get_closest_marker("real_device"):
            pytest.skip("the stand-in serves neither other threads or libraries nor sparse tensors")
        with second_device.as_default():
            yield
    else:
        paddle.set_device(chosen or ("gpu" if paddle.device.cuda.device_count() else "cpu"))
        yield


@pytest.fixture(autouse=True)
def fresh_state(device):
    static = paddle.static
    previous = mode.switch_main_program(static.Program()), mode.switch_startup_program(static.Program())
    paddle.seed(0)
    np.random.seed(0)
    with unique_name.guard(), static.scope_guard(static.Scope()):
        yield
    mode.switch_main_program(previous[0])
    mode.switch_startup_program(previous[1])
    paddle.disable_static()
    paddle.set_default_dtype("float32")


def _starting_release(request):
    """That of `--release`, unless the test's marker lacks it. With none named, Paddlewheel computes as 3.3."""
    chosen, marker = request.config.getoption("--release"), request.node.get_closest_marker("release")
    return chosen if marker is None or (chosen or "3.3") in marker.args else marker.args[-1]


@pytest.fixture
def running_as(request):
    """The release whose results a test should expect, such as "2.6"."""
    return _starting_release(request) or "3.3"


@pytest.fixture(autouse=True)
def answer_as(request, fresh_state):
    """`answer_as("1.8")` runs the rest of a test as a script of that release. `--release` keeps the eager mode."""
    with contextlib.ExitStack() as stack:

        def switch(release):
            stack.enter_context(paddle.enable_grad())  # As 1.8, `eval()` turns it off.
            stack.enter_context(dialect.switched(dialect.RELEASES[release]))

        def answer_as(release):
            switch(release)
            (paddle.enable_static if dialect.current.static_at_import else paddle.disable_static)()

        if chosen := _starting_release(request):
            switch(chosen)
        yield answer_as


@pytest.fixture
def static_mode():
    paddle.enable_static()


@dataclass
class Result:
    outs: list
    grads: dict

    @property
    def out(self):
        (only,) = self.outs
        return only


def _listed(outs):
    return list(outs) if isinstance(outs, list | tuple) else [outs]


def _check_aliasing(frame, event, result):
    """The compiler writes in place on the strength of what ops declare. A profile hook changes no call."""
    op = frame.f_globals["_op"] if event == "return" and frame.f_code.co_filename.startswith("<entry of") else None
    if op is not None and op.aliasing is FRESH and result is not None and "_result" in frame.f_locals:
        given = [frame.f_locals[f"_{index}"] for index in range(len(op.inputs))]
        for each in flatten(result if isinstance(result, tuple) else [result]):
            if isinstance(each, paddle.Tensor) and each._torch.numel():
                assert not eager.shares_memory(each._torch, given), f"{op.name} must declare VIEW or MAY_ALIAS"


def _assert_same(got, want, what):
    assert (got.shape, got.dtype) == (want.shape, want.dtype), what
    tolerance = 1e-2 if want.dtype == np.float16 else 1e-4
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance / 10, err_msg=what)


def _eagerly(function, arrays, differentiated):
    tensors = {name: paddle.to_tensor(a, stop_gradient=name not in differentiated) for name, a in arrays.items()}
    hook = sys.getprofile()
    sys.setprofile(_check_aliasing)
    try:
        outs = _listed(function(**tensors))
    finally:
        sys.setprofile(hook)
    assert all(out.place == paddle.empty([0]).place for out in outs), "a result is on another device"
    ends = [out for out in outs if not out.stop_gradient and out.dtype.is_inexact]
    found = []
    if ends and differentiated:
        found = paddle.grad(ends, [tensors[name] for name in differentiated], allow_unused=True)
    grads = {name: grad.numpy() for name, grad in zip(differentiated, found, strict=False) if grad is not None}
    return Result([out.numpy() for out in outs], grads), [
        not out.stop_gradient and out.dtype.is_inexact for out in outs
    ]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """`run(function, x=array, ...)` calls it eagerly, as a program and from saved files, and checks that all agree.

    The result's `.grads` has the gradient of the outputs' sum for each floating input that is not in `constant`.
    The inputs named in `batched` are declared with an unknown first size. Clear `saved` where a program can be neither
    saved nor put in evaluation mode without changing its results.
    """

    exports = itertools.count()

    def run(function, *, constant=(), batched=(), saved=True, **arrays):
        as_array = np.asarray if dialect.current.zero_d else np.atleast_1d
        arrays = {name: as_array(array) for name, array in arrays.items()}
        differentiated = [name for name, array in arrays.items() if array.dtype.kind in "fc" and name not in constant]
        result, has_gradient = _eagerly(function, arrays, differentiated)

        static, program, executor = paddle.static, paddle.static.Program(), paddle.static.Executor()
        paddle.enable_static()
        with static.program_guard(program, static.Program()):
            inputs = {
                name: static.data(name, [-1, *a.shape[1:]] if name in batched else a.shape, a.dtype)
                for name, a in arrays.items()
            }
            for name in differentiated:
                inputs[name].stop_gradient = False
            outs = _listed(function(**inputs))
            ends = [out for out, wanted in zip(outs, has_gradient, strict=True) if wanted]
            grads = static.gradients(ends, [inputs[name] for name in result.grads]) if result.grads else []
        fetched = executor.run(program, arrays, [*outs, *grads])
        for variable, got, want in zip([*outs, *grads], fetched, [*result.outs, *result.grads.values()], strict=True):
            _assert_same(got, want, f"{variable.name} in a program")
            declared = [size if size >= 0 else actual for size, actual in zip(variable.shape, got.shape, strict=True)]
            assert (declared, variable.dtype.numpy) == (list(got.shape), got.dtype), f"the declaration of {variable}"

        if saved:
            prefix = tmp_path / f"model_{next(exports)}"
            if not dialect.current.prefers_json:  # Some ops are Paddle's only in a .json.
                monkeypatch.setenv("PADDLEWHEEL_EXPORT_OWN_OPS", "1")
            with warnings.catch_warnings(action="ignore"):  # Some ops have no spelling that real Paddle reads.
                static.save_inference_model(prefix, list(inputs.values()), outs, executor, program=program)
            for graph in filter(Path.exists, (prefix.with_suffix(".pdmodel"), prefix.with_suffix(".json"))):
                loaded, _, targets = static.load_inference_model(graph, executor)
                for got, want in zip(executor.run(loaded, arrays, targets), result.outs, strict=True):
                    _assert_same(got, want, f"a result of the saved {graph.suffix} file")
        paddle.disable_static()
        return result

    return run
