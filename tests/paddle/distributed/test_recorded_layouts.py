"""Meshes, topologies and what one rank is told of its job, against recordings of Paddle 3.3.1."""

from recording import Cases, refused

import paddle
from paddle import distributed as dist
from paddle.distributed import fleet

cases = Cases(__file__, "3.3")


@cases()
def topology():
    layout = fleet.CommunicateTopology(["data", "pipe", "model"], [2, 3, 2])
    yield layout.get_hybrid_group_names(), layout.get_dim("pipe"), layout.world_size()
    yield (
        layout.get_rank(data=1, pipe=2, model=0),
        layout.get_coord(7),
        layout.get_axis_list("pipe", 1),
        layout.get_comm_list("pipe"),
    )


@cases()
def placements():
    made = [dist.Shard(1), dist.Replicate(), dist.Partial()]
    return [[each.is_shard(), each.is_replicated(), each.is_partial()] for each in made], made[0].get_dim()


@cases()
def mesh():
    whole = dist.ProcessMesh([[0, 1, 2], [3, 4, 5]], ["x", "y"])
    yield whole.shape, whole.get_dim_size("y"), whole[1].process_ids, whole[:, 1:].shape
    yield whole.get_mesh_with_dim("y").process_ids, whole.get_mesh_with_dim("y", 2).dim_names
    yield whole.get_rank_by_dim_and_process_id("x", 9)
    twin = dist.ProcessMesh([[0, 1, 2], [3, 4, 5]], ["x", "y"])
    yield whole == twin, whole == whole[0], dist.in_auto_parallel_align_mode()


@cases()
def group():
    from paddle.distributed.communication.group import Group

    inside, outside = Group(1, 7, [2, 4, 6]), Group(-1, 8, [2, 4])
    return inside.is_member(), outside.is_member(), inside.get_group_rank(6), outside.get_group_rank(4), inside.nranks


@cases()
def one_rank():
    env, layer = dist.ParallelEnv(), paddle.nn.Linear(1, 1)
    return (
        env.rank,
        env.world_size,
        env.nranks,
        env.local_rank,
        len(
            fleet.utils.hybrid_parallel_util.obtain_optimizer_parameters_list(
                paddle.optimizer.SGD(0.1, layer.parameters())
            )
        ),
    )


@cases()
def tracked_generators():
    from paddle.distributed.fleet.layers.mpu.random import RNGStatesTracker

    tracker = RNGStatesTracker()
    tracker.add("own", 3)
    yield refused(tracker.add, "own", 4), refused(tracker.add, "other", 3)
    before, draws = tracker.get_states_tracker(), []
    for _ in range(2):
        with tracker.rng_state("own"):
            draws.append(float(paddle.rand([])))
    yield list(before), draws[0] == draws[1]
    tracker.reset()
    yield tracker.get_states_tracker()


@cases()
def sequence_parallel_marks():
    from paddle.distributed.fleet.utils import sequence_parallel_utils as marks, timer_helper

    layer = paddle.nn.Linear(1, 1)
    marks.mark_as_sequence_parallel_parameter(layer.bias)
    yield [marks.is_sequence_parallel_parameter(each) for each in layer.parameters()]
    yield timer_helper.is_timer_initialized(), refused(timer_helper.get_timers)


test_as_recorded = cases.test()
