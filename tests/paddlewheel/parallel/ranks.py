"""What each rank runs: `ranks.py FOLDER CASE...` writes the cases' results to `FOLDER/<rank>.json`."""

import json
import os
import signal
import sys
from pathlib import Path

import numpy as np

import paddle
import paddle.distributed as dist
from paddle import nn, static
from paddle.distributed import fleet
from paddle.distributed.fleet import auto, meta_parallel
from paddle.distributed.fleet.utils.hybrid_parallel_util import fused_allreduce_gradients

RANDOM = np.random.RandomState(0)
X, Y = RANDOM.randn(3, 4, 6).astype("float32"), RANDOM.randint(4, size=(3, 4, 1))
WEIGHTS = [RANDOM.randn(*shape).astype("float32") / 2 for shape in ((6, 6), (6,), (6, 4), (4,))]
RANK, SIZE = dist.get_rank(), dist.get_world_size()


def network():
    model = nn.Sequential(nn.Linear(6, 6), nn.Tanh(), nn.Linear(6, 4))
    for parameter, value in zip(model.parameters(), WEIGHTS, strict=True):
        parameter.set_value(value)
    return model


def adam(model=None):
    return paddle.optimizer.Adam(0.05, parameters=model and model.parameters(), grad_clip=nn.ClipGradByGlobalNorm(0.5))


def own(batch):
    return np.split(batch, SIZE)[RANK]


def train(model, optimizer, share=lambda batch: batch, loss_of=nn.functional.cross_entropy):
    losses = []
    for x, y in zip(X, Y, strict=True):
        loss = loss_of(model(paddle.to_tensor(share(x))), paddle.to_tensor(share(y))).mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(float(loss))
    return losses


def started(**degrees):
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = degrees
    fleet.init(is_collective=True, strategy=strategy)
    return strategy


def serial(folder):
    model = network()
    return train(model, adam(model))


def collectives(folder):
    def mine():
        return paddle.to_tensor([1.0, 2.0]) * (RANK + 1)

    found = {
        name: mine() for name in ("all_reduce", "reduce", "broadcast", "scatter", "reduce_scatter", "recv", "irecv")
    }
    found.update(all_gather=[], alltoall=[])
    dist.all_reduce(found["all_reduce"], dist.ReduceOp.PROD)
    dist.reduce(found["reduce"], 1)
    dist.broadcast(found["broadcast"], 1)
    dist.scatter(found["scatter"], [mine() + 10, mine() + 20], 0)
    dist.reduce_scatter(found["reduce_scatter"], [mine(), -mine()])
    dist.all_gather(found["all_gather"], mine())
    dist.alltoall(found["alltoall"], [mine(), -mine()])
    dist.send(mine(), 1) if RANK == 0 else dist.recv(found["recv"], 0)
    for task in [dist.isend(mine(), 1 - RANK), dist.irecv(found["irecv"], 1 - RANK)]:
        task.wait()
    objects = []
    dist.all_gather_object(objects, {"rank": RANK})
    with static.program_guard(static.Program()):
        paddle.enable_static()
        x = static.data("x", [2])
        dist.all_reduce(x)
        (found["in_a_program"],) = static.Executor().run(feed={"x": np.float32([1, 2]) * (RANK + 1)}, fetch_list=[x])
        paddle.disable_static()
    return {"objects": objects, **{name: np.array(value).tolist() for name, value in found.items()}}


def data_parallel(folder):
    model = network()
    if RANK:
        model[0].weight.set_value(np.zeros((6, 6), "float32"))
    return train(paddle.DataParallel(model), adam(model), own)


class Lookup(nn.Layer):
    def __init__(self, tied):
        super().__init__()
        self.table, self.tied = nn.Embedding(6, 6, sparse=True), tied
        self.table.weight.set_value(WEIGHTS[0])

    def forward(self, ids):
        rows = self.table(ids)
        return paddle.matmul(rows, self.table.weight[:2], transpose_y=True) if self.tied else rows


def lazy_adam(folder):
    """In the second step, the row 1 is looked up by one rank, and its gradient is zero."""
    found = []
    for tied, by_hand in ((False, False), (True, False), (False, True)):
        model = Lookup(tied)
        optimizer = paddle.optimizer.Adam(0.05, parameters=model.parameters(), lazy_mode=True)
        wrapped = paddle.DataParallel(model, find_unused_parameters=tied) if folder and not by_hand else model
        for step in ([[[3, 1], [1, 1]]], [[[2, 1], [1, 0]], [[4, 5], [1, 1]]], [[[0, 0], [1, 1]]]):
            for batch in np.array(step):
                ids, weights = (paddle.to_tensor(own(each) if folder else each) for each in batch)
                (wrapped(ids).square().sum(1) * weights.astype("float32")).mean().backward()
            if by_hand and folder:
                fused_allreduce_gradients(model.parameters(), None)
            optimizer.step()
            optimizer.clear_grad()
        found.append(model.table.weight.tolist())
    return found


def no_sync(folder):
    model = paddle.DataParallel(nn.Linear(1, 1))
    with model.no_sync():
        model(paddle.full([1, 1], RANK)).backward()
    local = float(model._layers.weight.grad)
    model(paddle.full([1, 1], RANK)).backward()
    return [local, float(model._layers.weight.grad)]


def sync_batch_norm(folder):
    return nn.SyncBatchNorm(6)(paddle.to_tensor(own(X[0]))).tolist()


def sharded_state(folder):
    started(sharding_degree=SIZE)
    model = network()
    optimizer = fleet.distributed_optimizer(adam(model))
    return {"losses": train(fleet.distributed_model(model), optimizer, own), "state": len(optimizer.state_dict())}


def static_fleet(folder):
    paddle.enable_static()
    with static.program_guard(static.Program(), static.Program()):
        started()
        starts = [nn.initializer.Assign(each + RANK) for each in WEIGHTS]
        model = nn.Sequential(nn.Linear(6, 6, *starts[:2]), nn.Tanh(), nn.Linear(6, 4, *starts[2:]))
        loss = nn.functional.cross_entropy(model(static.data("x", [None, 6])), static.data("y", [None, 1], "int64"))
        fleet.distributed_optimizer(adam()).minimize(loss)
        executor = static.Executor()
        executor.run(static.default_startup_program())
        losses = [
            float(executor.run(feed={"x": own(x), "y": own(y)}, fetch_list=[loss])[0])
            for x, y in zip(X, Y, strict=True)
        ]
    paddle.disable_static()
    return losses


def tensor_parallel(folder):
    started(mp_degree=SIZE)
    column = meta_parallel.ColumnParallelLinear(6, 6, has_bias=True, gather_output=False)
    row = meta_parallel.RowParallelLinear(6, 4, input_is_parallel=True)
    for parameter, value in zip([*column.parameters(), row.weight], WEIGHTS, strict=False):
        parameter.set_value(np.split(value, SIZE, parameter.split_axis)[RANK])
    row.bias.set_value(WEIGHTS[3])
    model = fleet.distributed_model(nn.Sequential(column, nn.Tanh(), row))
    dist.save_state_dict(model.state_dict(), folder / "split")
    loss = meta_parallel.ParallelCrossEntropy()
    optimizer = fleet.distributed_optimizer(adam(model))
    losses = train(model, optimizer, loss_of=lambda out, y: loss(dist.collective._c_split(out), y))
    table = meta_parallel.VocabParallelEmbedding(6, 6)
    table.weight.set_value(own(WEIGHTS[0]))
    return {"losses": losses, "shape": column.weight.shape, "rows": table(paddle.to_tensor([5, 0])).tolist()}


def spread(model):
    mesh = dist.ProcessMesh(list(range(SIZE)), ["mp"])

    def shard(name, layer, mesh):
        if name in ("0", "2"):
            layer.weight = dist.shard_tensor(layer.weight, mesh, [dist.Shard(name == "0")])

    return dist.shard_layer(model, mesh, shard)


def auto_parallel(folder):
    model = spread(network())
    dist.save_state_dict(model.state_dict(), folder / "spread")
    optimizer = dist.shard_optimizer(adam(model))
    losses, weight = train(model, optimizer), model[0].weight
    turned = dist.reshard(weight, weight.process_mesh, [dist.Shard(0)])
    state = optimizer._get_accumulator("moment1", weight)
    return {"losses": losses, "shapes": [each._local_value().shape for each in (weight, state, turned)]}


def planned(folder):
    mesh, plan = (
        dist.ProcessMesh([list(range(SIZE))], ["dp", "mp"]),
        {"0": dist.ColWiseParallel(), "2": dist.RowWiseParallel()},
    )
    model = network()
    model, optimizer = dist.parallelize(model, adam(model), mesh, {"mp_config": {"parallelize_plan": plan}})
    x, _ = next(iter(dist.shard_dataloader(paddle.io.DataLoader(Samples(), batch_size=4), mesh, shard_dims="mp")))
    return {"losses": train(model, optimizer), "shapes": [model[2].weight._local_shape, x._local_shape]}


def stages(folder):
    found, mesh = {}, dist.ProcessMesh(list(range(SIZE)), ["dp"])
    for level in (1, 3):
        model = network()
        model, optimizer = dist.parallelize(model, adam(model), mesh, {"dp_config": {"sharding_level": level}})
        losses = train(model, optimizer, lambda batch: dist.shard_tensor(batch, mesh, [dist.Shard(0)]))
        held = model[0].weight, optimizer._get_accumulator("moment1", model[0].weight)
        found[level] = {"losses": losses, "shapes": [each._local_shape for each in held]}
    return found


def sequences(folder):
    mesh, model, seen = dist.ProcessMesh(list(range(SIZE)), ["mp"]), network(), []
    model.extend([nn.Identity(), nn.Identity()])
    watch = dist.PrepareLayerInput(lambda process_mesh: lambda layer, inputs: seen.append(inputs[0]._local_shape))
    plan = {
        "0": dist.SequenceParallelBegin(),
        "2": dist.SequenceParallelDisable(),
        "3": dist.SequenceParallelEnd(),
        "4": dist.SequenceParallelEnable(),
        "[1-4]": watch,
    }
    dist.parallelize(model, None, mesh, {"mp_config": {"parallelize_plan": plan}})
    return {"out": model(paddle.to_tensor(X)).numpy().tolist(), "shapes": seen}


def local_parts(folder):
    mesh = dist.ProcessMesh(list(range(SIZE)), ["x"])

    class Total(dist.LocalLayer):
        def forward(self, x):
            return x.square().sum()

    x = dist.shard_tensor(X[0], mesh, [dist.Shard(0)], stop_gradient=False)
    total = Total([(mesh, [dist.Partial()])], [None])(x) * 1
    total.backward()
    centre = dist.local_map(lambda x: x - x.mean(), [[dist.Shard(1)]], [[dist.Shard(1)]], reshard_inputs=True)
    return {"total": float(total), "grad": x.grad.tolist(), "centred": centre(x).tolist()}


def one_callable(folder):
    model = spread(network())
    run = dist.to_static(model, None, nn.CrossEntropyLoss(), dist.shard_optimizer(adam(model)))
    losses = [float(run(paddle.to_tensor(x), paddle.to_tensor(y))) for x, y in zip(X, Y, strict=True)]
    model, scaler = spread(network()), dist.shard_scaler(paddle.amp.GradScaler(init_loss_scaling=8))
    optimizer, scaled = adam(model), []
    for x, y in zip(X, Y, strict=True):
        loss = nn.functional.cross_entropy(model(paddle.to_tensor(x)), paddle.to_tensor(y))
        scaler.scale(loss).backward()
        scaler.step(optimizer), scaler.update(), optimizer.clear_grad()
        scaled.append(float(loss))
    return [losses, scaled]


def split_layers(folder):
    x, start = paddle.to_tensor(X[0]), nn.initializer.Assign
    weights = [start(np.split(WEIGHTS[0], SIZE, axis)[RANK]) for axis in (0, 1)]
    return [dist.split(x, (6, 6), "linear", axis, SIZE, weight_attr=weights[axis]).tolist() for axis in (0, 1)]


def load(folder):
    found = {}
    for name in ("split", "spread"):
        model = spread(nn.Sequential(nn.Linear(6, 6), nn.Tanh(), nn.Linear(6, 4)))
        dist.load_state_dict(model.state_dict(), folder / name)
        found[name] = all(
            np.array_equal(p.numpy(), value) for p, value in zip(model.parameters(), WEIGHTS, strict=True)
        )
    return {**found, "shape": model[0].weight._local_value().shape}


class Samples(paddle.io.Dataset):
    def __len__(self):
        return 12

    def __getitem__(self, index):
        return X.reshape(12, 6)[index], Y.reshape(12, 1)[index]


def engines(folder):
    def early(model):
        specs = static.InputSpec([None, 6], "float32", "x"), static.InputSpec([None, 1], "int64", "y")
        engine = auto.engine.Engine(model, *specs)
        engine.prepare(adam(), nn.CrossEntropyLoss(), metrics=paddle.metric.Accuracy())
        return engine

    def late(model):
        return auto.Engine(model, nn.CrossEntropyLoss(), adam(model), paddle.metric.Accuracy())

    found = {}
    for name, make in {"early": early, "late": late, "sharded": lambda model: late(spread(model))}.items():
        engine, twin, path = make(network()), make(network()), str(folder / name)
        history = engine.fit(Samples(), batch_size=4, verbose=0)
        engine.save(path)
        twin.load(path)
        scores, outputs = twin.evaluate(Samples(), batch_size=6), twin.predict(Samples(), batch_size=12)[0][0]
        engine.save(path + "_served", training=False)
        served = paddle.jit.load(f"{path}_served_dist{RANK}")(paddle.to_tensor(X[0])).numpy()
        later = [each.fit(Samples(), batch_size=4, verbose=0) for each in (engine, twin)]
        steps = [np.ravel(each if name == "early" else each.history["loss"]).tolist() for each in (history, *later)]
        found[name] = {"steps": steps, "scores": scores, "outputs": outputs.tolist(), "served": served.tolist()}
    return found


def high_level(folder):
    model = paddle.Model(network())
    model.prepare(adam(model), nn.CrossEntropyLoss())
    model.fit(Samples(), batch_size=4 // SIZE, shuffle=False, verbose=0)
    return model.network[0].weight.tolist()


def resumable(folder):
    from paddle.incubate.checkpoint.auto_checkpoint import train_epoch_range

    paddle.seed(RANK)
    layers = network()
    model, optimizer = paddle.DataParallel(layers), adam(layers)
    for epoch in train_epoch_range(4, 0):
        train(model, optimizer, own)
        if (epoch, RANK) == (2, 1) and (folder / "doomed").exists():
            (folder / "doomed").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        train(model, optimizer, own)
    return layers[0].weight.tolist()


def dies(folder):
    if RANK == 1:
        raise ValueError("rank one gives up")
    signal.pause()


def streams(folder):
    """The spellings of `distributed.stream`. Each rank starts from [1, 2] times its number from 1."""
    stream, found = dist.stream, {}

    def fresh():
        return paddle.to_tensor([1.0, 2.0]) * (RANK + 1)

    for name, call in {
        "all_reduce": stream.all_reduce,
        "broadcast": lambda x: stream.broadcast(x, 1),
        "reduce": lambda x: stream.reduce(x, 1),
        "scatter": lambda x: stream.scatter(x, [x * 10, x * 20], 0),
        "reduce_scatter": lambda x: stream.reduce_scatter(x, [x + 0, -x]),
        "alltoall_single": lambda x: stream.alltoall_single(x, x + RANK),
        "send": lambda x: stream.recv(x, 0) if RANK else stream.send(x, 1),
    }.items():
        call(x := fresh())
        dist.wait(x)
        found[name] = x.tolist()
    for name, call in {
        "all_gather": lambda parts: stream.all_gather(parts, fresh()),
        "gather": lambda parts: stream.gather(fresh(), parts, 1),
        "alltoall": lambda parts: stream.alltoall(parts, [fresh(), -fresh()]),
    }.items():
        call(parts := [])
        found[name] = [each.tolist() for each in parts]
    steps = [dist.P2POp(dist.isend, fresh(), 1 - RANK), dist.P2POp(dist.irecv, x := paddle.zeros([2]), 1 - RANK)]
    for task in dist.batch_isend_irecv(steps):
        task.wait()
    dist.broadcast_object_list(told := [f"from {RANK}"], 1)
    dist.scatter_object_list(dealt := [], ["a", "b"], 0)
    return found | {"exchanged": x.tolist(), "objects": told + dealt}


def roles(folder):
    started(mp_degree=2)
    layout, group = fleet.get_hybrid_communicate_group(), dist.new_group([0, 1])
    paddle.seed(RANK)
    dist.parallel.sync_params_buffers(layer := nn.Linear(1, 1))
    fleet.barrier_worker()
    return {
        "first": fleet.is_first_worker(),
        "ranks": [fleet.local_rank(), layout.get_global_rank(), group.get_global_rank(RANK)],
        "files": fleet.util.get_file_shard(["a", "b", "c"]),
        "job": [fleet.is_worker(), fleet.is_server(), dist.is_initialized(), fleet.node_num(), layout.get_stage_id()],
        "sizes": [len(fleet.worker_endpoints()), layout.topology().get_dim("model")],
        "backends": [dist.get_backend().lower(), group.backend.lower()],
        "weight": layer.weight.item(),
    }


def listeners(folder):
    """The local addresses, in hexadecimal, on which this rank and its launcher listen."""
    sockets = {
        os.path.realpath(fd).rpartition("/")[2]
        for pid in (os.getpid(), os.getppid())
        for fd in Path(f"/proc/{pid}/fd").iterdir()
    }
    rows = [line.split() for table in ("tcp", "tcp6") for line in Path("/proc/net", table).read_text().splitlines()[1:]]
    return sorted({row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets})


def run(folder, cases):
    dist.init_parallel_env()
    results = {case: globals()[case](Path(folder)) for case in cases}
    Path(folder, f"{dist.get_rank()}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    run(sys.argv[1], sys.argv[2:])
