"""Exports keep clear of what real Paddle was seen to refuse, or to compute otherwise."""

import dataclasses
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from op_cases import lod

import paddle
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats import for_paddle, program_desc
from paddlewheel.transforms.exporting.targets import FLUID, MODERN, PIR

suite = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "ops/test_every_op.py")))
pytestmark = pytest.mark.real_device


@pytest.fixture(autouse=True)
def on_the_cpu(fresh_state):
    paddle.set_device("cpu")


def changed(name, inputs=None, **attrs):
    case = suite.NUMBERED[name]
    return dataclasses.replace(case, inputs=inputs or case.inputs, attrs={**case.attrs, **attrs}, want=None)


def retyped(name, old, new):
    inputs = suite.mapped(lambda x: x.astype(new) if x.dtype == old else x, list(suite.NUMBERED[name].inputs))
    return changed(name, inputs)


def operations(case, target, type_):
    case = suite.NUMBERED[case] if isinstance(case, str) else case
    return [each for each in for_paddle.lowered(suite.exported(case)[0], target).all_operations() if each.type == type_]


def declared(operation, slot):
    return operation.block.var(operation.input(slot)[0])


@pytest.mark.parametrize(
    "name, type_",
    [
        ("box_clip-1", "box_clip"),
        ("check_finite_and_unscale-0", "check_finite_and_unscale"),
        ("cudnn_lstm-1", "cudnn_lstm"),
        ("dequantize_abs_max-0", "dequantize_abs_max"),
        ("expand_concat_fc-0", "fusion_seqexpand_concat_fc"),
        ("fc_gru-0", "fusion_gru"),
        ("fc_lstm-0", "fusion_lstm"),
        ("get_tensor_from_selected_rows-0", "get_tensor_from_selected_rows"),
        ("lrn-2", "lrn"),
        ("merge_selected_rows-0", "merge_selected_rows"),
        ("temporal_shift-0", "temporal_shift"),
    ],
)
def test_an_operator_that_fails_on_such_a_call_is_replaced(name, type_):
    assert type_ in [each.type for each in suite.exported(suite.NUMBERED[name])[0].all_operations()]
    assert not operations(name, MODERN, type_) + operations(name, PIR, type_)


@pytest.mark.parametrize(
    "name, type_, holds",
    [
        ("batch_norm-0", "batch_norm", lambda op: op.attr("epsilon") <= 1e-3 and op.output("ReserveSpace")),
        ("deformable_psroi_pooling-1", "deformable_psroi_pooling", lambda op: declared(op, "ROIs").lod_level),
        ("detection_map-2", "detection_map", lambda op: op.attr("background_label") == -1),
        ("distribute_fpn_proposals-1", "distribute_fpn_proposals", lambda op: op.input("RoisNum")),
        ("fold-0", "fold", lambda op: op.attr("paddings")[:2] == op.attr("paddings")[2:]),
        ("legacy_matmul-1", "matmul", lambda op: declared(op, "X").ndim == 2),
        ("nearest_interp_v1-4", "nearest_interp", lambda op: declared(op, "X").ndim == 4),
        ("pool2d-9", "pool2d", lambda op: not op.attr("ceil_mode") and not any(op.attr("paddings"))),
        ("precision_recall-0", "precision_recall", lambda op: declared(op, "MaxProbs").dtype is paddle.float32),
        ("sequence_scatter-0", "sequence_scatter", lambda op: declared(op, "Updates").lod_level),
        ("unique-0", "unique", lambda op: op.attr("is_sorted")),
    ],
)
def test_an_operator_is_given_only_what_it_takes(name, type_, holds):
    found = operations(name, MODERN, type_)
    assert found and all(map(holds, found))


@pytest.mark.parametrize(
    "name, old, new, type_, slot, wanted",
    [
        ("auc-0", "int64", "int32", "auc", "StatPos", "int64"),
        ("flatten-0", "float32", "bool", "flatten_contiguous_range", "X", "int32"),
        ("unbind-0", "float32", "uint8", "unbind", "X", "int32"),
    ],
)
def test_a_kernel_is_given_a_type_that_it_reads(name, old, new, type_, slot, wanted):
    (operation,) = operations(retyped(name, old, new), MODERN, type_)
    assert declared(operation, slot).dtype.label == wanted


def test_boxes_with_a_lod_keep_their_operator():
    assert operations("box_clip-0", MODERN, "box_clip")


def test_a_cascade_of_1_8_is_refused_only_for_later_releases(monkeypatch):
    program = suite.exported(suite.NUMBERED["generate_proposal_labels-1"])[0]
    assert for_paddle.desc(program, program_desc.FLUID_VERSION)
    with pytest.raises(Unimplemented, match="generate_proposal_labels with `is_cascade_rcnn` and no `max_overlap`"):
        for_paddle.desc(program, program_desc.MODERN_VERSION)
    monkeypatch.setenv(for_paddle.ALLOW_VARIABLE, "1")
    assert for_paddle.desc(program, program_desc.MODERN_VERSION)


ROWS = np.arange(4, dtype="float32")[None]
VERDICTS = [lod(np.array([[0.5, each], [0.7, each]], "float32"), [1, 1, 0])(None) for each in (1, 0)]
STATE = [np.array([1], "int32"), np.array([[2], [1], [0]], "int32"), *VERDICTS]
VARIED = {
    "same-padding": (changed("pool2d-9", padding_algorithm="SAME", ceil_mode=False), (5, 6)),
    "overhang": (changed("pool2d-9"), (5, 6)),
    "short-input": (changed("pool2d-9", ksize=[6, 3], paddings=[0, 1], ceil_mode=False), (5,)),
    "volume": (changed("nearest_interp_v1-6"), (3, 4, 5)),
    "empty-sum": (changed("logcumsumexp-1", [ROWS], axis=1), (4,)),
    "one-value": (changed("batch_norm-0", [ROWS, *suite.NUMBERED["batch_norm-0"].inputs[1:]]), (1,)),
    "earlier-batches": (changed("detection_map-2", [*suite.NUMBERED["detection_map-2"].inputs, *STATE], class_num=3,
                                background_label=0), ()),
    "unique-rows": (changed("unique-0", [np.array([[3, 1], [0, 2], [3, 1]])], axis=[0]), (3,)),
}  # fmt: skip


@pytest.mark.parametrize("case, open_sizes", VARIED.values(), ids=VARIED)
def test_rules_hold_off_the_cases_and_with_open_sizes(case, open_sizes):
    wanted = suite.eagerly(case, gradients=False)[0]
    for sizes in {(), open_sizes}:
        program, feed = suite.exported(case, open_sizes=sizes)
        for target in (FLUID, MODERN):
            lowered = for_paddle.lowered(program, target)
            suite.assert_same(suite.run_loaded(lowered, feed), wanted, "in an export")
        assert len(list(lowered.all_operations())) > len(list(program.all_operations()))


def test_kernels_give_what_paddle_2_6_gave():
    assert suite.eagerly(suite.NUMBERED["cross_entropy2-0"])[0][1].array[1, 0] == 0
    assert suite.eagerly(suite.NUMBERED["sampling_id-0"])[0][0].array.dtype == "int64"
    assert suite.eagerly(changed("scale-0", [np.array([False, True])]))[0][0].array.tolist() == [True, True]
    merged = suite.eagerly(suite.NUMBERED["locality_aware_nms-0"])[0][0].array
    np.testing.assert_allclose(merged[[0, 4], 2], 0.5882353, rtol=1e-6)
