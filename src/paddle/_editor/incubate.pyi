# Written by tools/editor_stubs.py.
from paddle.incubate.checkpoint import auto_checkpoint as auto_checkpoint
from paddle.incubate.nn import identity_loss as identity_loss
from paddle.incubate.operators import (
    graph_khop_sampler as graph_khop_sampler,
    graph_reindex as graph_reindex,
    graph_sample_neighbors as graph_sample_neighbors,
    graph_send_recv as graph_send_recv,
    softmax_mask_fuse as softmax_mask_fuse,
    softmax_mask_fuse_upper_triangle as softmax_mask_fuse_upper_triangle,
)
from paddle.incubate.optimizer import LookAhead as LookAhead, ModelAverage as ModelAverage
from paddle.incubate.random import (
    get_rng_state as get_rng_state,
    register_rng_state_as_index as register_rng_state_as_index,
    set_rng_state as set_rng_state,
)
from paddle.incubate.tensor import (
    segment_max as segment_max,
    segment_mean as segment_mean,
    segment_min as segment_min,
    segment_sum as segment_sum,
)
