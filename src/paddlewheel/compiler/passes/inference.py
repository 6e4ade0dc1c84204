"""The passes of a predictor, whose weights are constants."""

from paddlewheel.compiler.passes import (
    cleanup,
    fusion,
    inference_folding,
    inference_nan,
    inference_packing,
    memory_layout,
    native_regions,
)
from paddlewheel.compiler.rewriting import Pass

INFERENCE: tuple[Pass, ...] = (
    inference_folding.fold_weights,
    inference_folding.drop_identities,
    cleanup.merge_common_subexpressions,
    fusion.fuse_attention,
    fusion.products_to_dense,
    fusion.unify_convolutions,
    inference_folding.find_affines,
    inference_folding.fold_into_layer_before,
    inference_folding.fold_into_layer_after,
    memory_layout.choose_layout,
    native_regions.native_regions,
    inference_packing.pack_convolutions,
    inference_packing.pack_dense_layers,
    inference_packing.fuse_residuals,
    inference_packing.fuse_activations,
    fusion.fuse_elewise_add_act_pass,
    inference_nan.keep_nan,
    inference_packing.reuse_memory,
)
