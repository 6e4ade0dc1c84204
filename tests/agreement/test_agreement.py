"""Every way of running a random network computes the same thing. `make agree` checks many more."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from agreement.comparing import disagreement


@pytest.mark.parametrize("release", ["1.8", "2.4", "2.6", "3.3"])
def test_every_path_agrees_on_random_networks(release):
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    settings = {"PADDLEWHEEL_AS": release, "PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, "-m", "agreement", "--seeds", "0:48"]
    done = subprocess.run(command, env={**os.environ, **settings}, capture_output=True, text=True)
    assert f"As {release}, 12 of 12 networks agree." in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("got", [[1.0, 2.01, np.inf], [1.0, np.nan, np.inf], [1.0, 2.0, 0.0], [1.0, 2.0]])
def test_the_comparison_notices_a_difference(got):
    want = {"output": np.array([1.0, 2.0, np.inf])}
    assert disagreement(want, want, []) is None
    assert disagreement({"output": np.array(got)}, want, [want])
