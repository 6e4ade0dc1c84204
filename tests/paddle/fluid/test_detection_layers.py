import runpy
from pathlib import Path

import numpy as np
import pytest

from paddle import fluid

cases = runpy.run_path(str(Path(__file__).with_name("detection_cases.py")))


@pytest.mark.parametrize("name", cases["CASES"])
def test_layer_gives_what_paddle_1_8_gave(name):
    with np.load(cases["RECORDING"]) as recording:
        expected = {key: recording[key] for key in recording if key.split(".")[0] == name}

    found = cases["results"](name)

    assert expected
    for key, want in expected.items():
        assert (found[key].shape, found[key].dtype) == (want.shape, want.dtype), key
        np.testing.assert_allclose(found[key], want, rtol=1e-4, atol=2e-5, err_msg=key)


def test_a_cascade_drops_the_last_stages_true_boxes_as_paddle_2_6_does():
    def rows(name, values, dtype="float32"):
        feed[name] = fluid.create_lod_tensor(array := np.array(values, dtype), [[len(values)]], fluid.CPUPlace())
        return fluid.data(name, [None, *array.shape[1:]], dtype, lod_level=1)

    feed = {}
    regions = rows("regions", [[0, 0, 20, 20], [2, 2, 20, 20], [40, 40, 60, 60], [9, 9, 2, 2]])
    truth = rows("classes", [[1]], "int32"), rows("crowd", [[0]], "int32"), rows("boxes", [[0, 0, 10, 10]])
    stage = {"is_cascade_rcnn": True, "max_overlap": rows("overlaps", [1, 0.8, 0, 0]), "return_max_overlap": True}
    outs = fluid.layers.generate_proposal_labels(regions, *truth, rows("info", [[99, 99, 2]]), class_nums=2, **stage)
    chosen, overlaps = fluid.Executor().run(feed=feed, fetch_list=[outs[0], outs[5]])
    assert chosen.tolist() == [[0, 0, 20, 20], [2, 2, 20, 20], [40, 40, 60, 60]]
    np.testing.assert_allclose(overlaps, [1, 0.826446, 0], rtol=1e-5)
