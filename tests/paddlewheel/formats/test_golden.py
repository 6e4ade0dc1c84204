"""Files that real Paddle wrote load through every API, and give what real Paddle computed."""

import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle import fluid, inference, static

GOLDEN = Path(__file__).parents[2] / "formats/golden"
CASES = {path.parent: json.loads(path.read_text("utf-8")) for path in sorted(GOLDEN.glob("*/*/case.json"))}


def resolve(dotted):
    module, _, name = dotted.rpartition(".")
    return getattr(importlib.import_module(module), name)


def outline(value, path, arrays):
    """The structure of a nest, in the terms of `case.json`. Its arrays go into `arrays`."""
    if isinstance(value, dict):
        return {"dict": {repr(key): outline(item, f"{path}/{key}", arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return {type(value).__name__: [outline(item, f"{path}/{n}", arrays) for n, item in enumerate(value)]}
    if isinstance(value, fluid.core.SelectedRows):
        arrays.update({path: np.array(value.get_tensor()), f"{path}#rows": np.array(value.rows())})
        arrays[f"{path}#height"] = np.array(value.height())
    elif isinstance(value, np.ndarray | paddle.Tensor | fluid.LoDTensor):
        arrays[path] = np.array(value)
        for level, offsets in enumerate(value.lod() if isinstance(value, fluid.LoDTensor) else ()):
            arrays[f"{path}#lod{level}"] = np.array(offsets)
    else:
        return value
    return {"array": type(value).__name__}


def assert_matches(value, expected, prefix, exact=False):
    structure = outline(value, prefix, arrays := {})
    wanted = {key: array for key, array in expected.items() if key.startswith(prefix)}
    assert sorted(arrays) == sorted(wanted)
    for key, want in wanted.items():
        got = arrays[key]
        assert (got.dtype, got.shape) == (want.dtype, want.shape), key
        if exact or want.dtype.kind != "f":
            assert got.tobytes() == want.tobytes(), key
        else:
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, err_msg=key)
    return structure


def assert_computes(compute, case, expected):
    for run in range(case["runs"]):
        feed = {}
        for name in case["feed_names"]:
            key, feed[name] = f"run{run}/feed/{name}", fluid.LoDTensor()
            feed[name].set(expected[key])
            feed[name].set_lod([expected[each] for each in sorted(expected) if each.startswith(f"{key}#lod")])
        assert_matches(list(compute(feed)), expected, f"run{run}/fetch")


def inference_model(case, reader, expected):
    executor = static.Executor()
    program, feed_names, targets = resolve(reader["api"])(reader["path"], executor, **reader["kwargs"])
    assert feed_names == case["feed_names"]
    assert_computes(lambda feed: executor.run(program, feed, targets, return_numpy=False), case, expected)


def jit_layer(case, reader, expected):
    layer = paddle.jit.load(reader["path"], **reader["kwargs"])
    layer.eval()

    def compute(feed):
        outputs = layer(*(paddle.to_tensor(np.array(each)) for each in feed.values()))
        return outputs if isinstance(outputs, list | tuple) else [outputs]

    assert_computes(compute, case, expected)


def predictor(case, reader, expected):
    engine = inference.create_predictor(inference.Config(*reader["path"]))

    def compute(feed):
        for name, value in feed.items():
            engine.get_input_handle(name).copy_from_cpu(np.array(value))
            engine.get_input_handle(name).set_lod(value.lod())
        engine.run()
        for handle in map(engine.get_output_handle, engine.get_output_names()):
            result = fluid.LoDTensor()
            result.set(handle.copy_to_cpu())
            result.set_lod(handle.lod())
            yield result

    assert_computes(compute, case, expected)


def training_state(case, reader, expected):
    """Nothing is named here, so the checkpoint loads only if our generated names are Paddle's."""
    paddle.enable_static()
    if "fluid" in reader["api"]:
        x, y = fluid.data("x", [None, 3]), fluid.data("y", [None, 1])
        guess = fluid.layers.fc(fluid.layers.fc(x, 4, act="tanh"), 1)
        fluid.optimizer.Adam(0.05).minimize(loss := fluid.layers.reduce_mean(fluid.layers.square_error_cost(guess, y)))
    else:
        x, y = static.data("x", [None, 3]), static.data("y", [None, 1])
        guess = static.nn.fc(static.nn.fc(x, 4, activation="tanh"), 1)
        paddle.optimizer.Adam(0.05).minimize(loss := paddle.mean(paddle.nn.functional.square_error_cost(guess, y)))
    executor, main = static.Executor(), static.default_main_program()
    executor.run(static.default_startup_program())
    ends = (executor, main) if reader["api"].endswith("persistables") else (main, executor)
    resolve(reader["api"])(ends[0], reader["path"], ends[1], **reader["kwargs"])
    assert_computes(lambda feed: executor.run(main, feed, [loss]), case, expected)


def training_program(case, reader, expected):
    paddle.enable_static()
    executor, program = static.Executor(), paddle.load(reader["path"] + ".pdmodel")
    resolve(reader["api"])(program, reader["path"], executor)
    assert_computes(lambda feed: executor.run(program, feed, case["fetch_order"]), case, expected)


def objects(case, reader, expected):
    if reader.get("mode") == "static":
        paddle.enable_static()
    load, path, options = resolve(reader["api"]), reader["path"], reader["kwargs"]
    value = {name: load(name, **options) for name in path} if isinstance(path, list) else load(path, **options)
    if "parts" in reader:
        value = dict(zip(reader["parts"], value, strict=True))
    structure = assert_matches(value, expected, "stored", exact=True)
    assert structure == reader.get("outline", structure)


def distributed_checkpoint(case, reader, expected):
    state = {key.removeprefix("stored/"): paddle.to_tensor(np.zeros_like(value)) for key, value in expected.items()}
    resolve(reader["api"])(state, reader["path"], **reader["kwargs"])
    assert_matches(state, expected, "stored", exact=True)


def expected_of(folder):
    with np.load(folder / "expected.npz") as archive:
        return dict(archive)


@pytest.mark.parametrize(
    ("folder", "reader"),
    [
        pytest.param(folder, reader, id=f"{folder.parent.name}/{folder.name}/{reader['api']}")
        for folder, case in CASES.items()
        for reader in case["readers"]
    ],
)
def test_what_paddle_wrote_loads(folder, reader, monkeypatch):
    monkeypatch.chdir(folder)
    globals()[reader["kind"]](CASES[folder], reader, expected_of(folder))


@pytest.mark.parametrize("suffix", [".pdmodel", ".json"])
@pytest.mark.parametrize(
    "name",
    ["1.8.5/infer_conv_bn", "1.8.5/infer_while"]
    + [f"{release}/jit_{model}" for release in ("2.6.2", "3.3.1") for model in ("conv_bn", "text", "control_flow")],
)
def test_a_model_that_paddle_wrote_can_be_saved_again_in_either_format(name, suffix, tmp_path):
    executor, case = static.Executor(), CASES[GOLDEN / name]
    program, feed_names, targets = static.load_inference_model(GOLDEN / name / "model", executor)
    feeds = [program.global_block().var(each) for each in feed_names]
    static.save_inference_model(tmp_path / "again", feeds, targets, executor)

    with static.scope_guard(static.Scope()):
        reader = {"api": "paddle.static.load_inference_model", "path": tmp_path / f"again{suffix}", "kwargs": {}}
        inference_model(case, reader, expected_of(GOLDEN / name))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_older_json_versions_differ_only_in_the_width_of_numbers(version, tmp_path):
    folder = GOLDEN / "3.3.1/jit_conv_bn"
    shutil.copy(folder / "model.pdiparams", tmp_path)
    document = json.loads((folder / "model.json").read_text())
    document["base_code"]["version"] = version
    narrowed = {"1.leaky_relu": ("a_f64", "a_f32"), **({"1.pool2d": ("a_i64", "a_i32")} if version < 2 else {})}
    operations = [each for each in document["program"]["regions"][0]["blocks"][0]["ops"] if each["#"] in narrowed]
    for each in operations:
        each["A"] = json.loads(json.dumps(each["A"]).replace(*narrowed[each["#"]]))
    (tmp_path / "model.json").write_text(json.dumps(document, indent=2), encoding="utf-8-sig")

    assert operations
    reader = {"api": "paddle.static.load_inference_model", "path": tmp_path, "kwargs": {}}
    inference_model(CASES[folder], reader, expected_of(folder))
