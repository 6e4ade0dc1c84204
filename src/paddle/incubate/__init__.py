"""What Paddle calls experimental. Each part is imported when it is first used."""

from typing import TYPE_CHECKING

from paddle._core.importer import lazy as _lazy

if TYPE_CHECKING:
    from paddle._editor.incubate import *

__getattr__ = _lazy(
    __name__,
    {
        "paddle.incubate.checkpoint": "auto_checkpoint",
        "paddle.incubate.nn": "identity_loss",
        "paddle.incubate.operators": """graph_send_recv graph_reindex graph_sample_neighbors graph_khop_sampler
            softmax_mask_fuse softmax_mask_fuse_upper_triangle""",
        "paddle.incubate.optimizer": "LookAhead ModelAverage",
        "paddle.incubate.random": "get_rng_state set_rng_state register_rng_state_as_index",
        "paddle.incubate.tensor": "segment_sum segment_mean segment_max segment_min",
    },
)
