"""Cases whose expected values are what real Paddle gives. This file and the cases run on Python 3.7 too.

`/envs/paddle-3.3.1/bin/python tests/recording.py TEST_FILE...` writes that release's results to the JSON file beside
each. A case that the release cannot run is reported and gets no recording.
"""

# ruff: noqa: B905
import contextlib
import inspect
import json
import os
import re
import runpy
import sys
import tempfile
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import paddle


def wave(*shape, phase=0.0):
    """Distinct numbers between -1 and 1 that depend on no generator."""
    return np.sin(np.arange(1, int(np.prod(shape)) + 1) * 1.7 + phase).reshape(shape).astype("float32")


# A case names its inputs from these.
ARRAYS = {
    "x": wave(3, 4),
    "y": wave(3, 4, phase=1),
    "z": wave(3, 4, phase=2.5),
    "p": wave(3, 4, phase=2) * 0.4 + 0.5,
    "v": wave(4, phase=3),
    "square": wave(3, 3) + 2 * np.eye(3, dtype="float32"),
    "line": wave(2, 2, 4),
    "image": wave(1, 2, 4, 4),
    "volume": wave(1, 2, 2, 2, 4),
    "label": np.array([1, 0, 3], "int64"),
    "column": np.array([[1], [0], [3]], "int64"),
    "ints": np.array([[3, 0, 2, 1], [1, 1, 0, 3], [2, 3, 3, 0]], "int64"),
}


def plain(value):
    """A result as JSON. An array keeps its type and shape."""
    if hasattr(value, "numpy") and callable(value.numpy):
        value = value.numpy()
    if isinstance(value, np.ndarray):
        flat = np.stack([value.real, value.imag], -1) if value.dtype.kind == "c" else value
        return {f"{value.dtype}{list(value.shape)}": plain(flat.ravel().tolist())}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return float(f"{value:.6g}")
    if isinstance(value, bytes):
        return repr(value)
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    return [plain(each) for each in value]


def differences(got, want, where="result"):
    if isinstance(got, dict) and isinstance(want, dict) and got.keys() == want.keys():
        for key in want:
            yield from differences(got[key], want[key], f"{where}.{key}")
    elif isinstance(got, list) and isinstance(want, list) and len(got) == len(want):
        if all(type(each) is float for each in got + want):
            if not np.allclose(got, want, rtol=2e-4, atol=2e-5, equal_nan=True):
                yield f"{where} is {got}, not {want}"
        else:
            for index, pair in enumerate(zip(got, want)):
                yield from differences(*pair, f"{where}[{index}]")
    elif type(got) in (int, float) and type(want) in (int, float) and float in (type(got), type(want)):
        yield from differences([float(got)], [float(want)], where)
    elif got != want:
        yield f"{where} is {got!r}, not {want!r}"


def refused(function, *arguments, **keywords):
    """Whether a call raises. Releases disagree on the types of most errors."""
    try:
        function(*arguments, **keywords)
    except Exception:
        return True
    return False


def filled(layer):
    """The layer, with parameters that depend on no generator. Variances and norms stay positive."""
    for index, each in enumerate(layer.parameters()):
        if each.trainable or len(each.shape) > 1:
            each.set_value(wave(*each.shape, phase=index + 0.5).astype(each.numpy().dtype) * 0.5)
    return layer


def listed(outs):
    return [each for out in outs for each in listed(out)] if isinstance(outs, (list, tuple)) else [outs]


def _weighted_sum(outs, constant, total):
    """A loss in which each element counts differently, so that a gradient that goes astray shows."""
    ends = [
        (out, shape) for out, shape in outs if not out.stop_gradient and re.search("(?i)f(p|loat)32", str(out.dtype))
    ]
    terms = [total(out * constant(wave(*shape, phase=0.3))) for out, shape in ends]
    return sum(terms[1:], terms[0]) if terms else None


def _arrays_of(case):
    return {
        name: ARRAYS[name] for name, each in inspect.signature(case).parameters.items() if each.default is each.empty
    }


def eagerly(case):
    """The results of a case, and the gradients of its inputs."""
    is_fluid = not hasattr(paddle, "Tensor") or not paddle.in_dynamic_mode()
    with paddle.fluid.dygraph.guard() if is_fluid else contextlib.ExitStack():
        tensor = paddle.fluid.dygraph.to_variable if is_fluid else paddle.to_tensor
        inputs = {name: tensor(array.copy()) for name, array in _arrays_of(case).items()}
        floating = {name: each for name, each in inputs.items() if ARRAYS[name].dtype.kind == "f"}
        for each in floating.values():
            each.stop_gradient = False
        outs = case(**inputs)
        found = plain(outs)
        tensors = [(out, out.shape) for out in listed(outs) if hasattr(out, "stop_gradient")]
        loss = _weighted_sum(tensors, tensor, paddle.fluid.layers.reduce_sum if is_fluid else paddle.sum)
        if not floating or loss is None:
            return found
        loss.backward()
        grads = {name: each.gradient() if is_fluid else each.grad for name, each in floating.items()}
        return {"outs": found, "grads": plain({name: each for name, each in grads.items() if each is not None})}


@contextlib.contextmanager
def fresh_program():
    """Static mode with new programs, names and scope. It gives the namespace of the release's static API."""
    was_eager = hasattr(paddle, "Tensor") and paddle.in_dynamic_mode()
    static = paddle.static if was_eager else paddle.fluid
    names = paddle.utils.unique_name if was_eager else paddle.fluid.unique_name
    if was_eager:
        paddle.enable_static()
    try:
        programs = static.program_guard(static.Program(), static.Program())
        with programs, static.scope_guard(static.Scope()), names.guard():
            yield static
    finally:
        if was_eager:
            paddle.disable_static()


def started(static):
    """An executor after the startup program, with parameters that depend on no generator."""
    executor = static.Executor(static.CPUPlace() if hasattr(static, "CPUPlace") else paddle.CPUPlace())
    executor.run(static.default_startup_program())
    parameters = static.default_main_program().global_block().all_parameters()
    for index, each in enumerate(sorted(parameters, key=lambda each: each.name)):
        if each.trainable or len(each.shape) > 1:
            held = static.global_scope().find_var(each.name).get_tensor()
            held.set(wave(*each.shape, phase=index + 0.5) * 0.5, executor.place)
    return executor


def in_program(case):
    """The results of a case that is built as a program, and the gradients of its inputs."""
    arrays = _arrays_of(case)
    with fresh_program() as static:
        inputs = {name: static.data(name, array.shape, str(array.dtype)) for name, array in arrays.items()}
        floating = {name: each for name, each in inputs.items() if arrays[name].dtype.kind == "f"}
        for each in floating.values():
            each.stop_gradient = False
        outs = listed(case(**inputs))
        found = started(static).run(feed=arrays, fetch_list=outs)
        ops = getattr(static, "layers", paddle)
        shaped = [(out, value.shape) for out, value in zip(outs, found)]
        loss = _weighted_sum(shaped, ops.assign, getattr(ops, "reduce_sum", None) or paddle.sum)
        if not floating or loss is None:
            return plain(found)
        grads = dict(zip(floating, static.gradients(loss, list(floating.values()))))
        grads = {name: each for name, each in grads.items() if each is not None}
        values = started(static).run(feed=arrays, fetch_list=list(grads.values())) if grads else []
        return {"outs": plain(found), "grads": plain(dict(zip(grads, values)))} if grads else plain(found)


def as_script(case):
    """What a case gives that makes and runs a program itself. It is handed the namespace of the static API."""
    with fresh_program() as static:
        return plain(case(static))


class Cases:
    """The cases of a test file. Each is a function that returns or yields its results."""

    def __init__(self, file, releases):
        self.path, self.releases, self.cases = Path(file).with_suffix(".json"), releases, {}

    def add(self, way=eagerly, releases=None, **cases):
        assert not cases.keys() & self.cases.keys(), "a name is taken"
        self.cases.update({name: (way, releases or self.releases, case) for name, case in cases.items()})

    def __call__(self, way=eagerly, releases=None):
        return lambda case: self.add(way, releases, **{case.__name__: case})

    def recorded(self):
        return json.loads(self.path.read_text()) if self.path.exists() else {}

    def test(self):
        """The test of every case under each release that it names."""
        pytest = sys.modules.get("pytest")
        if pytest is None:
            return None
        recorded = self.recorded()
        pairs = [
            pytest.param(name, release, marks=pytest.mark.release(release))
            for name, (_, releases, _) in self.cases.items()
            for release in releases.split()
        ]

        @pytest.mark.parametrize(("name", "release"), pairs)
        def test(name, release, answer_as, tmp_path, monkeypatch):
            answer_as(release)
            monkeypatch.chdir(tmp_path)
            way, _, case = self.cases[name]
            found = list(differences(way(case), recorded[f"{name} {release}"]))
            assert not found, "\n".join(found)

        return test


def _attempt(name):
    way, _, case = _cases.cases[name]
    try:
        return way(case)
    except Exception as error:
        lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if "test_" in each.filename]
        cause = " ".join(str(error).rpartition("Error Message Summary")[2].split())
        raise RuntimeError(f"lines {lines}: {type(error).__name__}: {cause[:200]}") from None


def _record(release):
    """Cases run in a child, and a new one follows a failure, which can crash Paddle or leave it in another mode."""
    found = {key: value for key, value in _cases.recorded().items() if not key.endswith(" " + release)}
    child = ProcessPoolExecutor(1)
    for name in (name for name, (_, releases, _) in _cases.cases.items() if release in releases.split()):
        try:
            found[f"{name} {release}"] = child.submit(_attempt, name).result()
        except RuntimeError as error:
            print(name, release, error, flush=True)
            child.shutdown()
            child = ProcessPoolExecutor(1)
    child.shutdown()
    lines = (f"{json.dumps(key)}: {json.dumps(found[key], separators=',:')}" for key in sorted(found))
    _cases.path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for file in [Path(each).resolve() for each in sys.argv[1:]]:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            _cases = runpy.run_path(str(file))["cases"]
            _record(paddle.__version__[:3])
