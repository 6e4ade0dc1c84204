import runpy
from pathlib import Path

import numpy as np
import pytest

cases = runpy.run_path(str(Path(__file__).with_name("math_cases.py")))
MARKS = {
    "integers_become_floats": pytest.mark.release("2.4", "2.6", "3.3"),
    "integer_operators": pytest.mark.release("2.6", "3.3"),
    "spectra": pytest.mark.release("3.3"),
}


@pytest.mark.parametrize("name", [pytest.param(name, marks=MARKS.get(name, ())) for name in cases["CASES"]])
def test_results_and_gradients_are_paddles(run, name, running_as):
    is_earlier = running_as < "3.3" and name in cases["CHANGED_IN_3"]
    with np.load(cases["EARLIER_RECORDING" if is_earlier else "RECORDING"]) as recording:
        expected = {key.split(".")[1]: recording[key] for key in recording if key.split(".")[0] == name}

    result = run(cases["CASES"][name], **cases["arrays_of"](name))

    found = {str(index): out for index, out in enumerate(result.outs)} | result.grads
    assert expected
    for key, want in expected.items():
        want = np.atleast_1d(want) if running_as < "2.6" else want
        assert (found[key].shape, found[key].dtype) == (want.shape, want.dtype), key
        np.testing.assert_allclose(found[key], want, rtol=1e-5, atol=1e-6, err_msg=key)
