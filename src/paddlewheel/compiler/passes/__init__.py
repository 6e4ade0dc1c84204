"""The optimizing passes. Each leaves a graph's results as they are, to rounding."""

from paddlewheel.compiler.passes import cleanup
from paddlewheel.compiler.rewriting import Pass

TRAINING: tuple[Pass, ...] = (
    cleanup.fold_constants,
    cleanup.merge_common_subexpressions,
    cleanup.batch_updates,
)
