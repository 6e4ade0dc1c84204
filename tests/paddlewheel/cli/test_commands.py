import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from safetensors.numpy import load_file

import paddle
from paddle import inference, nn
from paddlewheel.cli import main

NAME = "<x&>"
WEIGHT = np.arange(6, dtype="float32").reshape(3, 2)


@pytest.fixture
def model(tmp_path):
    net = nn.Sequential(nn.Linear(3, 2), nn.ReLU())
    net[0].weight.set_value(WEIGHT)
    paddle.jit.save(net, tmp_path / "source" / "net", [paddle.static.InputSpec([None, 3], name=NAME)])
    return str(tmp_path / "source")


def test_inspect(model, tmp_path, capsys):
    assert main(["inspect", model, "--json", "--graph", str(tmp_path / "graph.svg")]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["inputs"] == [{"name": NAME, "dtype": "float32", "shape": [-1, 3]}]
    assert (facts["parameter_values"], facts["ops"]["relu"], facts["unsupported"]) == (8, 1, {})
    labels = [each.text for each in ElementTree.parse(tmp_path / "graph.svg").iter() if each.tag.endswith("text")]
    assert {NAME, "relu", "[-1, 2]"} <= set(labels)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_inspect_prints_no_control_character_of_a_file(options, tmp_path, capsys):
    name = "x\x1b]0;title\x07\x9b2J\r\x7f\u202e"
    paddle.jit.save(nn.Linear(3, 2), tmp_path / "net", [paddle.static.InputSpec([None, 3], name=name)])
    assert main(["inspect", str(tmp_path), *options]) == 0
    assert main(["inspect", str(tmp_path / name), *options]) != 0
    for text in capsys.readouterr():
        assert "]0;title" in text and text.replace("\n", "").isprintable()


@pytest.mark.parametrize("to", ["pdmodel", "json"])
def test_convert_between_paddles_formats(model, tmp_path, to):
    assert main(["convert", model, "--to", to, "-o", str(tmp_path / "out" / "net")]) == 0
    predictor = inference.create_predictor(inference.Config(tmp_path / "out" / f"net.{to}"))
    assert predictor.run([paddle.ones([1, 3])])[0].tolist() == [[6, 9]]


def test_convert_to_onnx_and_safetensors(model, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    for to in ("onnx", "safetensors"):
        assert main(["convert", model, "--to", to, "-o", str(tmp_path / f"net.{to}"), "--shape", f"{NAME}=4,3"]) == 0
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    assert session.run(None, {NAME: np.ones((1, 3), "float32")})[0].tolist() == [[6, 9]]
    np.testing.assert_array_equal(load_file(tmp_path / "net.safetensors")["0.weight"], WEIGHT)


def test_convert_keeps_what_exists_and_writes_nothing_unchecked(model, tmp_path, capsys):
    assert main(["convert", model, "--to", "json", "-o", f"{model}/net"]) == 2
    assert "net.pdmodel" in capsys.readouterr().err
    assert main(["convert", model, "--to", "json", "-o", str(tmp_path / "new"), "--shape", f"{NAME}=4,5"]) == 2
    assert sorted(os.listdir(tmp_path)) == ["source"]


def test_bench(model, capsys):
    assert main(["bench", model, "--runs", "2", "--shape", f"{NAME}=5,3", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    (ours,) = facts["results"]
    assert facts["inputs"] == {NAME: [5, 3]}
    assert ours["samples_per_second"] * ours["median_ms"] == pytest.approx(5000)
    assert "relu" in facts["kernel_ms"]


def test_run_puts_our_paddle_first_in_child_processes_too(tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "paddle.py").write_text("raise SystemExit('not ours')")
    child = "import os, numpy, paddle, PIL.Image as image; assert image.ANTIALIAS == image.LANCZOS; "
    child += "print(paddle.__version__, numpy.int(2.5), os.environ['PADDLEWHEEL_CHECKPOINT'])"
    script = f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {child!r}])\nprint(sys.argv[1:])\nexit(7)"
    (tmp_path / "job.py").write_text(script)
    path = os.pathsep.join([str(tmp_path / "other"), *sys.path])
    command = [
        sys.executable,
        "-m",
        "paddlewheel",
        "run",
        "--as",
        "1.8",
        "--checkpoint",
        "saves",
        "job.py",
        "--as",
        "-m",
    ]
    done = subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": path}, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()) == (7, [f"1.8.5 2 {tmp_path / 'saves'}", "['--as', '-m']"])
