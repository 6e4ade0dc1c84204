"""The dialects: their page in the manual, and that switching one is the same as starting in it."""

import json
import os
import re
import runpy
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from paddle._core import dialect

ROOT = Path(__file__).parents[1]

# What does not read its field on each call, and so has to be installed again by a switch.
INSTALLED = """
import numpy as np, paddle
from paddle import fluid

paddle.disable_static()
paddle.seed(0)
x = paddle.zeros([2, 2])
results = {"reshape": x.reshape([4]), "transpose": x.transpose([1, 0]), "detach": x.detach()}
x[0, 0] = 1.0
seen = {
    "version": paddle.__version__,
    "views": [name for name, each in results.items() if each.numpy().any()],
    "plain shape": type(x.shape) is list,
    "plain array": type(paddle.ones([1]).numpy()) is np.ndarray,
    "floor": (paddle.to_tensor([-7]) // paddle.to_tensor([2])).item(),
    "negative draws": bool(paddle.uniform([100]).numpy().min() < 0),
}
"""
EXPECTED = {
    "1.8": ["1.8.5", [], True, False, -3, True],
    "2.4": ["2.4.2", ["reshape", "detach"], True, False, -3, True],
    "2.6": ["2.6.2", ["reshape", "transpose", "detach"], True, False, -4, True],
    "3.3": ["3.3.1", ["reshape", "transpose", "detach"], False, True, -4, False],
}


def test_the_page_of_releases_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "releases.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"](), "Run tools/releases.py."


def test_every_field_decides_something():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src" / "paddle").rglob("*.py"))
    assert {each.name for each in fields(dialect.Dialect)} - set(re.findall(r'[."](\w+)', source)) == set()


@pytest.mark.real_device
def test_switching_back_and_forth_leaves_nothing_behind(answer_as):
    for release in ["3.3", "1.8", "2.6", "2.4", "3.3"]:
        answer_as(release)
        exec(INSTALLED, names := {})
        assert list(names["seen"].values()) == EXPECTED[release]


def test_the_variable_chooses_the_release_that_a_process_starts_in():
    script = f"import paddle; assert not paddle.in_dynamic_mode()\n{INSTALLED}np.int, np.float_\n"
    command = [sys.executable, "-c", f"{script}import json; print(json.dumps(list(seen.values())))"]
    assert json.loads(subprocess.check_output(command, env={**os.environ, "PADDLEWHEEL_AS": "1.8"})) == EXPECTED["1.8"]
