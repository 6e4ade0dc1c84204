"""Casts around the operations whose element types Paddle's kernels do not take. Half precision is left to GPUs."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, Kind
from paddlewheel.ir import Operation, Variable
from paddlewheel.ir.binding import flatten, map_operand
from paddlewheel.schema import Op, registry
from paddlewheel.transforms.exporting.rules import cast, least, most
from paddlewheel.transforms.exporting.targets import FLUID, LETTERS, Target, kernel_letters

_DATA = ("x", "input", "y", "value", "updates", "sorted_sequence", "values", "vec", "operands")
_SMALL = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64)
# Each holds every value of its key, but for int64, which is therefore widened only where no integer comes out.
_WIDER = {**dict.fromkeys((dtypes.bool_, dtypes.uint8, dtypes.int8, dtypes.int16), _SMALL),
          dtypes.int32: (dtypes.int64, dtypes.float64), dtypes.int64: (dtypes.float64,)}  # fmt: skip
_OF_BYTES = ("cast", "view_dtype", "hash_rows", "decode_jpeg")

# The slots that kernels read in one type, whatever their variables are declared as: of any operator, or of one.
_INT32 = """RoisNum MultiLevelRoIsNum OutSize SizeTensor ImgSize GtClasses GtLabels IsCrowd LabelsInt32 MatchIndices
    NegIndices Pivots crop.Offsets graph_reindex.Count linspace.Num logspace.Num multiplex.Ids select_input.Mask
    sequence_mask.MaxLenTensor sigmoid_focal_loss.FgNum sigmoid_focal_loss.Label top_k.K tree_conv.EdgeSet warpctc.Label
    warprnnt.input_lengths warprnnt.label warprnnt.label_lengths yolov3_loss.GTLabel unpool.Indices unpool3d.Indices
    precision_recall.Indices precision_recall.Labels"""
_INT64 = """accuracy.Indices accuracy.Label auc.Label beam_search.ids beam_search.pre_ids bpr_loss.Label
    center_loss.Label chunk_eval.Inference chunk_eval.Label chunk_eval.SeqLength crf_decoding.Label crf_decoding.Length
    cross_entropy.Label cross_entropy2.Label edit_distance.Hyps edit_distance.HypsLength edit_distance.Refs
    edit_distance.RefsLength filter_by_instag.Filter_tag filter_by_instag.Ins_tag fused_embedding_fc_lstm.Ids
    fused_embedding_seq_pool.Ids hierarchical_sigmoid.Label hierarchical_sigmoid.PathCode hierarchical_sigmoid.PathTable
    linear_chain_crf.Label linear_chain_crf.Length lookup_table.Ids lookup_table_dequant.Ids nce.Label nll_loss.Label
    prroi_pool.BatchRoINums sequence_slice.Length sequence_slice.Offset sequence_unpad.Length shrink_rnn_memory.I
    sequence_scatter.Ids viterbi_decode.Length warpctc.LabelLength warpctc.LogitsLength"""
_SLOTS = {
    **dict.fromkeys(_INT32.split(), dtypes.int32),
    **dict.fromkeys(_INT64.split(), dtypes.int64),
    **dict.fromkeys(["Rtol", "Atol"], dtypes.float64),
}
_FLUID_SLOTS = dict.fromkeys(["lookup_table_v2.Ids", "softmax_with_cross_entropy.Label"], dtypes.int64)


def _data(operation: Operation, op: Op) -> list[Variable]:
    spelling = registry.lookup(operation.type)[1]
    names = [name for port in op.inputs if port.name in _DATA for name in operation.input(spelling.slot(port.name))]
    return list(filter(lambda each: each is not None, map(operation.block.find, names)))  # type: ignore[arg-type]


def widening(operation: Operation, op: Op, target: Target) -> Callable[..., Any] | None:
    """A rule that computes the operation in a type that has a kernel, if its own has none."""
    data = _data(operation, op)
    if not data or op.writes or op.body_attribute or op.name in _OF_BYTES or data[0].type is not Kind.LOD_TENSOR:
        return None
    narrow, letters = data[0].dtype, kernel_letters(target, operation.type)
    if narrow not in _WIDER or LETTERS[narrow.label] in letters:
        return None
    results = operation.output(registry.lookup(operation.type)[1].out[0])
    if narrow is dtypes.int64 and any(operation.block.var_recursive(name).dtype.is_integer for name in results):
        return None
    wide = next((each for each in _WIDER[narrow] if LETTERS[each.label] in letters), None)
    return None if wide is None else functools.partial(_in_type, op, narrow, wide)


def _in_type(op: Any, narrow: DType, wide: DType, /, *inputs: Any, **attrs: Any) -> Any:
    def widened(x: Variable) -> Variable:
        return cast(x, wide) if x.dtype is narrow else x

    pairs = zip(op.inputs, inputs, strict=True)
    return op(*(map_operand(widened, each) if port.name in _DATA else each for port, each in pairs), **attrs)


def _slot_type(operation: Operation, slot: str, target: Target) -> DType | None:
    key = f"{operation.type}.{slot}"
    if found := _SLOTS.get(key) or _SLOTS.get(slot) or (_FLUID_SLOTS.get(key) if target is FLUID else None):
        return found
    op, spelling = registry.lookup(operation.type)
    sources = map(spelling.attribute, op.attributes.keys() - spelling.fixed.keys())
    is_size = target is FLUID and slot in flatten([*each.tensor_slots, each.items] for each in sources if each.attr)
    return dtypes.int32 if is_size else None


def convert_indices(operation: Operation, target: Target) -> None:
    """Give it the counts, sizes and indices in the width that its kernel reads."""
    for slot, names in operation.input_slots.items():
        for at, variable in enumerate(map(operation.block.find, names)):
            wanted = _slot_type(operation, slot, target)
            if variable is not None and wanted is not None and variable.dtype.is_inexact == wanted.is_inexact:
                if "slice" in operation.type and (variable.dtype, wanted) == (dtypes.int64, dtypes.int32):
                    variable = least(most(variable, -(2**31)), 2**31 - 1)  # A bound may stand for the end.
                names[at] = cast(variable, wanted).name
