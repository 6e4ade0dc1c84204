"""The optimizing passes. Each leaves a graph's results as they are, to rounding."""

from paddlewheel.compiler.passes import (
    averaged_loss,
    batch_norm_fusion,
    cleanup,
    clipping,
    fusion,
    memory_layout,
    native_training,
    projected_lstm,
    sparse_tables,
)
from paddlewheel.compiler.rewriting import Pass

TRAINING: tuple[Pass, ...] = (
    cleanup.fold_constants,
    cleanup.merge_common_subexpressions,
    fusion.skip_idle_dropout,
    fusion.fuse_attention,
    fusion.products_to_dense,
    fusion.unify_convolutions,
    fusion.fuse_bias,
    projected_lstm.fuse_projected_lstm,
    fusion.fuse_softmax_with_cross_entropy,
    averaged_loss.fuse_averaged_loss,
    fusion.pool_before_relu,
    batch_norm_fusion.fuse_bn_act_pass,
    fusion.fuse_elewise_add_act_pass,
    memory_layout.choose_layout,
    sparse_tables.update_rows_only,
    cleanup.batch_updates,
    clipping.clip_in_update,
    native_training.train_on_own_kernels,
)
