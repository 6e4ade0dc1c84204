import itertools
import warnings

import numpy as np
import pytest

import paddle
from paddle import inference
from paddlewheel.compiler.region import Region
from paddlewheel.native import target, team


@pytest.fixture(params=[target.AVX2, target.AVX512], ids=["avx2", "avx512"])
def instructions(request, monkeypatch):
    if not team.available() or request.param.lanes > target.CURRENT.lanes:
        pytest.skip("this processor cannot run these kernels")
    paddle.set_device("cpu")
    monkeypatch.setattr(target, "CURRENT", request.param)


@pytest.fixture
def serve(instructions, tmp_path, monkeypatch):
    """`serve(build, *shapes)` gives a function of arrays that runs what `build` makes of inputs with those shapes.

    Unless `plain` is set, our own kernels must do the work: `kernels` names all others that the model may call.
    """
    numbers = itertools.count()
    monkeypatch.setattr("paddlewheel.compiler.passes.native_regions._LEAST_WEIGHTS", 0)

    def serve(build, *shapes, plain=False, kernels=(), threads=None):
        prefix, static = str(tmp_path / f"model{next(numbers)}"), paddle.static
        paddle.enable_static()
        with static.program_guard(static.Program(), static.Program()):
            inputs = [static.data(f"x{index}", shape) for index, shape in enumerate(shapes)]
            outputs = build(*inputs)
            executor = static.Executor(paddle.CPUPlace())
            executor.run(static.default_startup_program())
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The model has no parameters")
                static.save_inference_model(prefix, inputs, outputs, executor)
        paddle.disable_static()
        config = inference.Config(prefix)
        if threads:
            config.set_cpu_math_library_num_threads(threads)
        predictor = inference.create_predictor(config)
        called = {name for name, *_ in predictor._server.function.__globals__["__calls__"]}
        assert called - {*kernels} == {"native_region"}
        if not plain:
            monkeypatch.setattr(Region, "_plain", property(lambda _: pytest.fail("PyTorch's kernels ran")))

        def run(*arrays):
            results = [each.numpy() for each in predictor.run([paddle.to_tensor(each) for each in arrays])]
            return results if isinstance(outputs, list) else results[0]

        return run

    return serve


@pytest.fixture
def weight():
    def weight(array):
        initializer = paddle.nn.initializer.Assign(np.asarray(array, "float32"))
        return paddle.create_parameter(array.shape, "float32", default_initializer=initializer)

    return weight
