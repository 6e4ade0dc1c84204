import runpy
from pathlib import Path

import numpy as np
import pytest

cases = runpy.run_path(str(Path(__file__).with_name("math_cases.py")))


@pytest.mark.parametrize("name", cases["CASES"])
def test_results_and_gradients_are_those_of_paddle_3_3(run, name):
    with np.load(cases["RECORDING"]) as recording:
        expected = {key.split(".")[1]: recording[key] for key in recording if key.split(".")[0] == name}

    result = run(cases["CASES"][name], **cases["arrays_of"](name))

    found = {str(index): out for index, out in enumerate(result.outs)} | result.grads
    assert expected
    for key, want in expected.items():
        assert (found[key].shape, found[key].dtype) == (want.shape, want.dtype), key
        np.testing.assert_allclose(found[key], want, rtol=1e-5, atol=1e-6, err_msg=key)
