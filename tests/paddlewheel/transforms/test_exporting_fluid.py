"""A `__model__` keeps to what Paddle 1.8.5 was seen to compute rightly, and computes what the program did."""

import itertools
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from op_cases import Case, lod

import paddle
from paddlewheel.formats import for_paddle
from paddlewheel.ir import binding
from paddlewheel.transforms.exporting.targets import ABSENT, FLUID, kernel_letters

suite = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "ops/test_every_op.py")))
pytestmark = pytest.mark.real_device
RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def on_the_cpu(fresh_state):
    paddle.set_device("cpu")


def real(*shape):
    return RNG.uniform(-1, 1, shape).astype("float32")


def ragged(array, lengths):
    return lod(array, lengths)(None)


def export(name, *inputs, open_sizes=(), via=None, fed=None, **attrs):
    """The results of the export, which must be those of the program, and its operations by type."""
    program, feed = suite.exported(Case(name, list(inputs), attrs, via=via), open_sizes=open_sizes)
    feed.update(fed or {})
    saved = suite.through_pdmodel(for_paddle.lowered(program, FLUID))
    found, wanted = suite.run_loaded(saved, feed), suite.run_loaded(program, feed)
    suite.assert_same(found, wanted, "in an export")
    assert found[0].lod == wanted[0].lod
    operations = {}
    for each in saved.all_operations():
        operations.setdefault(each.type, []).append(each)
    return [each.array for each in found], operations


def given(operation, slot):
    return operation.block.var(operation.input(slot)[0])


@pytest.mark.parametrize(("start", "end", "step"), [(3, -99, -2), (-1, 0, -2), (99, 1, -3), (4, -99, -5)])
@pytest.mark.parametrize("open_sizes", [(), (6,)])
def test_no_backward_step_is_longer_than_one(start, end, step, open_sizes):
    x = real(2, 6, 4)
    bounds = {"axes": [0, 1, 2], "starts": [1, start, 0], "ends": [2, end, 4], "strides": [1, step, 3]}
    (found,), operations = export("strided_slice", x, **bounds, decrease_axis=[0], open_sizes=open_sizes)
    np.testing.assert_array_equal(found, x[1, start:end:step, ::3])
    assert min(min(each.attributes["strides"]) for each in operations["strided_slice"]) == -1


@pytest.mark.parametrize("step", [-3, 2])
def test_a_computed_step_has_either_sign(step):
    def via(op, x, strides):
        return op(x, axes=[0], starts=[4], ends=[0 if step < 0 else 9], strides=strides)

    x = real(9)
    (found,), operations = export("strided_slice", x, np.array([step]), via=via)
    np.testing.assert_array_equal(found, x[4 : 0 if step < 0 else 9 : step])
    assert len(operations["strided_slice"]) == 2


@pytest.mark.parametrize(
    "window",
    [
        {"paddings": [1, 1], "ceil_mode": True},
        {"paddings": [0, 2, 1, 0], "ceil_mode": True},
        {"paddings": [0, 1, 0, 2], "data_format": "NHWC"},
        {"paddings": [2, 2], "ceil_mode": True, "ksize": [2, 2]},
        {"padding_algorithm": "SAME"},
    ],
)
@pytest.mark.parametrize("open_sizes", [(), (5, 6)])
def test_no_average_counts_what_overhangs(window, open_sizes):
    settings = {"pooling_type": "avg", "ksize": [3, 3], "strides": [2, 2], "exclusive": False, **window}
    _, operations = export("pool2d", real(2, 6, 5, 6), **settings, open_sizes=open_sizes)
    assert operations["pool2d"][0].attributes["exclusive"]


def test_an_average_without_overhang_stays():
    _, operations = export("pool2d", real(1, 1, 4, 4), pooling_type="avg", ksize=[2, 2], exclusive=False)
    assert operations.keys() == {"feed", "pool2d", "fetch"}


def test_a_deformable_convolution_takes_one_image_at_a_time():
    x, weight = real(3, 2, 4, 4), real(1, 2, 1, 1)
    (found,), operations = export("deformable_conv", x, real(3, 2, 4, 4) * 0, weight, modulated=False)
    np.testing.assert_allclose(found, (x * weight).sum(1, keepdims=True), atol=1e-5)
    assert operations["deformable_conv_v1"][0].attributes["im2col_step"] == 1


BOXES = np.array([[0, 0, 3, 3], [1, 1, 4, 3], [2, 0, 4, 4]], "float32")


@pytest.mark.parametrize("name", ["roi_pool", "roi_align", "psroi_pool"])
@pytest.mark.parametrize("counts", [None, [2, 1], [0, 1, 2]])
def test_regions_have_offsets_or_a_lod(name, counts):
    x, attrs = real(len(counts or [3]), 2, 5, 5), {"output_channels": 2} if name == "psroi_pool" else {}
    _, operations = export(name, x, BOXES, counts and np.array(counts), open_sizes=(3,), **attrs)
    (operation,) = operations[name]
    if name == "psroi_pool":
        assert operation.input("ROIs") == operations["lod_reset"][0].output("Out")
    else:
        assert given(operation, "RoisLod").dtype == paddle.int64


@pytest.mark.parametrize("lengths", [[3], [1, 2]])
def test_regions_keep_a_lod_that_was_not_declared(lengths):
    x, fed = real(len(lengths), 2, 5, 5), {"input_1": ragged(BOXES, lengths)}
    _, operations = export("psroi_pool", x, BOXES, output_channels=2, fed=fed)
    assert ("lod_reset" in operations) == (len(lengths) == 1)


def test_collected_regions_are_counted_from_their_lod():
    scores = np.array([[0.1], [0.9], [0.5]], "float32")
    levels = [BOXES, BOXES + 1], [scores, scores / 2], [np.array([2, 1]), np.array([1, 2])]
    (found, counts), operations = export("collect_fpn_proposals", *levels, post_nms_top_n=3)
    assert (found.tolist(), counts.tolist()) == ([[1, 1, 4, 3], [2, 0, 4, 4], [2, 2, 5, 4]], [1, 2])
    (operation,) = operations["collect_fpn_proposals"]
    reset = {each.output("Out")[0] for each in operations["lod_reset"]}
    assert reset > {*operation.input("MultiLevelRois"), *operation.input("MultiLevelScores")}


@pytest.mark.parametrize(("lengths", "width"), list(itertools.product([None, [2, 1, 1]], [1, 2])))
def test_tags_have_a_lod_and_one_column(lengths, width):
    x, tags = real(3 if lengths else 4, 2), np.array([[9, 1], [9, 2], [9, 3], [9, 2]])[:, -width:].copy()
    fed = lengths and {"input_1": ragged(tags, lengths)}
    (found, *_), operations = export("filter_by_instag", x, tags, np.array([2, 7], "int32"), is_lod=False, fed=fed)
    np.testing.assert_array_equal(found, x[[0, 2] if lengths else [1, 3]])
    assert operations["lod_reset"][0].attributes["append"]
    assert given(operations["filter_by_instag"][0], "Ins_tag").shape[1] == 1


@pytest.mark.parametrize("name", ["var_conv_2d", "sequence_topk_avg_pooling"])
def test_rows_and_columns_have_the_type_of_the_data(name):
    case = suite.CASES_OF[name][0]
    (operation,) = export(name, *case.inputs, **case.attrs)[1][name]
    assert given(operation, "ROW").dtype == given(operation, "COLUMN").dtype == paddle.float32


@pytest.mark.parametrize("shape", [(2, 2), (7, 5)])
def test_a_grid_is_as_large_as_its_image(shape):
    _, operations = export("grid_sample", real(6, 2, 3, 4), real(6, *shape, 2) * 1.2, open_sizes=(6,))
    assert list(given(operations["grid_sampler"][0], "Grid").shape[1:]) == [3, 4, 2]


def test_integers_are_scattered_by_one_column():
    x, index, updates = np.arange(24).reshape(3, 4, 2), np.array([[2, 1], [0, -1], [2, 1]]), np.ones((3, 2), "int64")
    (found,), operations = export("scatter_nd_add", x, index, updates + 2**60, open_sizes=(4,))
    np.add.at(x, tuple(index.T), updates + 2**60)
    np.testing.assert_array_equal(found, x)
    assert given(operations["scatter_nd_add"][0], "Index").shape[-1] == 1


def test_booleans_and_integers_are_reduced_as_floats():
    (found,), operations = export("mean", np.array([[True, False], [False, False]]), axis=[1])
    assert found.tolist() == [True, False]
    assert given(operations["reduce_mean"][0], "X").dtype == paddle.float64
    _, operations = export("logsumexp", np.array([[1, 5], [2, 2]], "int32"), axis=[1])
    assert given(operations["log"][0], "X").dtype == paddle.float64


def test_bytes_are_filled_as_int32():
    for name, inputs, attrs in (("full", [], {"shape": [2]}), ("full_like", [real(2)], {})):
        (found,), operations = export(name, *inputs, **attrs, value=200, dtype="uint8")
        assert found.tolist() == [200, 200]
        assert given(operations["cast"][0], "X").dtype == paddle.int32


@pytest.mark.parametrize("equal_nan", [False, True])
def test_closeness_needs_no_tolerance_as_text(equal_nan):
    values = np.array([0, 1e-9, 1, 1.05, 1.2, np.inf, -np.inf, np.nan], "float32")
    x, y, settings = *np.meshgrid(values, values), {"rtol": 0.1, "atol": 0, "equal_nan": equal_nan}
    np.testing.assert_array_equal(export("isclose", x, y, **settings)[0][0], np.isclose(x, y, **settings))
    (found,), operations = export("allclose", x, x, **settings)
    assert found == equal_nan
    assert "allclose" not in operations


@pytest.mark.parametrize(("mode", "kept"), [("upscale_in_train", 4), ("downgrade_in_infer", 3)])
def test_a_computed_probability_is_no_attribute(mode, kept):
    inputs = [np.full(4000, 3, "float32"), np.array([0.25], "float32")]
    program, feed = suite.exported(Case("dropout", inputs, {}, via=lambda op, x, p: op(x, p=p, mode=mode)))
    saved = for_paddle.lowered(program, FLUID)
    found, mask = (each.array for each in suite.run_loaded(saved, feed))
    np.testing.assert_allclose(found, mask * kept)
    assert 0.7 < mask.mean() < 0.8
    assert "dropout" not in [each.type for each in saved.all_operations()]


def test_given_samples_are_the_results_of_their_operator():
    labels, samples = np.array([[2], [0]], "int32"), np.array([[2, 1], [0, 3]], "int32")
    logits, chances = real(2, 4), np.full((2, 2), 0.5, "float32")
    found, operations = export(
        "sample_logits", logits, labels, samples, chances, num_samples=1, use_customized_samples=True
    )
    np.testing.assert_allclose(found[2], np.take_along_axis(logits, samples, 1) + np.log(2), rtol=1e-5)
    (operation,) = operations["sample_logits"]
    assert operation.input("CustomizedSamples") == operation.output("Samples")
    assert operation.input("CustomizedProbabilities") == operation.output("Probabilities")
    assert given(operation, "Labels").dtype == paddle.int64


@pytest.mark.parametrize(
    ("name", "attrs", "wanted"),
    [
        ("flip", {"axis": [2]}, {"dims": [2]}),
        ("roll", {"shifts": [1], "axis": [1]}, {"dims": [1]}),
        ("trace", {"axis1": 1, "axis2": 2}, {"dim1": 1, "dim2": 2}),
    ],
)
def test_axes_have_their_old_names_too(name, attrs, wanted):
    (operation,) = export(name, real(2, 3, 4), **attrs)[1][name]
    assert {key: operation.attributes[key] for key in (*attrs, *wanted)} == {**attrs, **wanted}


@pytest.mark.filterwarnings("error:Paddle 1.8 has no")
@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "later"),
    [
        ("softplus", [real(9) * 9], {}, {"beta": 0.5, "threshold": 2.0}),
        ("prelu", [real(2, 3, 4, 5), real(5)], {"mode": "channel"}, {"data_format": "NHWC"}),
        ("pixel_shuffle", [real(1, 2, 3, 8)], {"upscale_factor": 2}, {"data_format": "NHWC"}),
        ("temporal_shift", [real(4, 2, 3, 8)], {"seg_num": 2}, {"data_format": "NHWC"}),
        ("conv2d_transpose", [real(1, 2, 3, 4), real(2, 1, 3, 3)], {"strides": [2, 2]}, {"output_padding": [1, 0]}),
        ("conv2d_transpose", [real(1, 2, 3, 4), real(2, 1, 3, 3)], {}, {"output_padding": [0, 0]}),
    ],
)
def test_a_later_attribute_is_left_at_its_default(name, inputs, attrs, later):
    (operation,) = export(name, *inputs, **attrs, **later)[1][name]
    call = binding.bind(operation)
    assert all(binding.is_default(call.attrs[key], call.op.attributes[key]) for key in later)


@pytest.mark.parametrize(("align_corners", "area"), [(False, [3, 5]), (True, [1, 4]), (False, [2, 1, 3])])
def test_an_affine_grid_is_spelled_out(align_corners, area):
    theta = real(2, len(area), len(area) + 1)
    _, operations = export("affine_grid", theta, output_shape=[2, 1, *area], align_corners=align_corners)
    assert "affine_grid" not in operations


def test_a_linspace_is_computed_in_the_type_of_its_ends():
    ends = np.array([[0], [1]], "float32")
    (found,), operations = export("linspace", *ends, np.array([4], "int32"), dtype="float64")
    np.testing.assert_allclose(found, np.linspace(0, 1, 4))
    assert given(operations["linspace"][0], "Start").dtype == paddle.float64


def test_the_window_of_an_unpooling_gives_its_size():
    x, places = real(1, 1, 1, 2), np.array([[[[1, 13]]]], "int32")
    settings = {"ksize": [2, 2], "strides": [2, 2], "paddings": [0, 0], "output_size": [3, 5]}
    _, operations = export("unpool", x, places, **settings)
    assert "flatten_contiguous_range" not in operations
    stored = operations["unpool"][0].attributes
    assert ((np.array(x.shape[2:]) - 1) * stored["strides"] + stored["ksize"]).tolist() == [3, 5]
    with pytest.warns(UserWarning, match="no `output_size` of unpool"):
        assert "flatten_contiguous_range" in export("unpool", x, places, **settings, open_sizes=(2,))[1]


def test_the_axes_of_a_trace_ascend():
    x = real(3, 2, 4)
    (found,), operations = export("trace", x, offset=-1, axis1=-1, axis2=0)
    np.testing.assert_allclose(found, x.trace(-1, 2, 0), rtol=1e-5)
    assert operations["trace"][0].attributes["dim1"] == 0


def test_an_attribute_that_would_be_passed_over_needs_a_later_release():
    with pytest.warns(UserWarning, match="Paddle 1.8 has no `aligned` of roi_align"):
        _, operations = export("roi_align", real(1, 1, 5, 5), BOXES, aligned=True)
    assert kernel_letters(FLUID, "flatten_contiguous_range") == ABSENT
    assert "flatten_contiguous_range" in operations
    assert "flatten_contiguous_range" not in export("roi_align", real(1, 1, 5, 5), BOXES)[1]
