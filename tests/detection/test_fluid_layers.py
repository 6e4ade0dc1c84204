import runpy
from pathlib import Path

import numpy as np
import pytest

cases = runpy.run_path(str(Path(__file__).with_name("fluid_cases.py")))


@pytest.mark.parametrize("name", cases["CASES"])
def test_layer_gives_what_paddle_1_8_gave(name):
    with np.load(cases["RECORDING"]) as recording:
        expected = {key: recording[key] for key in recording if key.split(".")[0] == name}

    found = cases["results"](name)

    assert expected
    for key, want in expected.items():
        assert (found[key].shape, found[key].dtype) == (want.shape, want.dtype), key
        np.testing.assert_allclose(found[key], want, rtol=1e-4, atol=2e-5, err_msg=key)
