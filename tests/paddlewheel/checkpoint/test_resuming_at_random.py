"""Random training set-ups, killed at a random batch and started again, end with the bits of an unbroken run."""

import gc
import os
import pickle
import random
import signal
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import paddle
from paddle import io, nn, optimizer as optim
from paddle.incubate.checkpoint import auto_checkpoint
from paddle.optimizer import lr

ROWS, BATCH, EPOCHS = 12, 3, 3
STEPS = ROWS // BATCH
X = np.random.RandomState(1).randn(ROWS, 4).astype("float32")
Y = X.sum(1, keepdims=True)

OPTIMIZERS = ["SGD", "Momentum", "Adam", "AdamW", "Adamax", "Adagrad", "Adadelta", "RMSProp", "Lamb", "NAdam", "RAdam"]
SCHEDULES = {
    "none": lambda: 0.02,
    "step": lambda: lr.StepDecay(0.02, 2, 0.8),
    "warmup": lambda: lr.LinearWarmup(lr.CosineAnnealingDecay(0.02, 7), 3, 0.001, 0.02),
    "restarts": lambda: lr.CosineAnnealingWarmRestarts(0.02, 2, 2),
    "product": lambda: lr.MultiplicativeDecay(0.02, lambda step: 0.9),
}
LOADERS = ["ordered", "shuffled", "distributed", "weighted", "lazy sampler", "stream", "workers", "stream workers"]


def draw(seed):
    pick = random.Random(seed)
    setup = SimpleNamespace(
        loop=pick.choice(["fit", "inline", "function", "program"]),
        optimizer=pick.choice(OPTIMIZERS),
        schedule=pick.choice(list(SCHEDULES)),
        averaging=pick.choice(["none", "moving", "window", "lookahead"]),
        accumulation=pick.choice([1, 2, 3, 5]),
        callbacks=pick.sample(["freeze", "set rate", "late buffer", "noise"], pick.randrange(4)),
        loader=pick.choice(LOADERS),
        signal=pick.choice([signal.SIGKILL, signal.SIGTERM]),
        within_epoch=pick.random() < 0.6,
        fatal_batch=pick.randrange(EPOCHS * STEPS - 1),
    )
    if setup.loop == "program":
        setup.accumulation, setup.callbacks = 1, [each for each in setup.callbacks if each == "set rate"]
    return setup


class Noisy(io.Dataset):
    def __init__(self):
        self.generator = np.random.default_rng(0)

    def __len__(self):
        return ROWS

    def __getitem__(self, index):
        return X[index] + np.float32(0.1 * (np.random.rand() + self.generator.random())), Y[index]


class Stream(io.IterableDataset):
    """Shuffles through a buffer, from a random stream that training draws from too."""

    def __iter__(self):
        info, waiting = io.get_worker_info(), []
        for index in range(ROWS) if info is None else range(info.id, ROWS, info.num_workers):
            waiting.append(index)
            while len(waiting) > 4:
                yield X[row := waiting.pop(random.randrange(len(waiting)))], Y[row]
        yield from zip(X[waiting], Y[waiting], strict=True)


class LazySampler(io.Sampler):
    def __iter__(self):
        left = list(range(ROWS))
        while left:
            yield left.pop(np.random.randint(len(left)))

    def __len__(self):
        return ROWS


def make_loader(kind):
    data, workers = Noisy(), 2 * ("workers" in kind)
    if "stream" in kind:
        return io.DataLoader(Stream(), batch_size=BATCH, num_workers=workers)
    if kind == "distributed":
        return io.DataLoader(data, batch_sampler=io.DistributedBatchSampler(data, BATCH, shuffle=True))
    samplers = {"weighted": io.WeightedRandomSampler(np.arange(1, ROWS + 1), ROWS), "lazy sampler": LazySampler()}
    if kind in samplers:
        return io.DataLoader(data, batch_sampler=io.BatchSampler(sampler=samplers[kind], batch_size=BATCH))
    return io.DataLoader(data, batch_size=BATCH, shuffle=kind != "ordered", num_workers=workers)


class Meddler(paddle.callbacks.Callback):
    """Changes things as training goes, with no `state_dict` to tell of them. Each batch leaves a byte in `log`."""

    def __init__(self, setup, net, optimizer, average, log):
        super().__init__()
        self.setup, self.net, self.optimizer, self.average, self.log = setup, net, optimizer, average, log
        self.steps, self.losses = 0, []

    def on_train_batch_end(self, step, logs=None):
        chosen = self.setup.callbacks
        if "freeze" in chosen and self.steps in (2, 9):
            self.net[0].weight.stop_gradient = self.steps == 2
        if "set rate" in chosen and self.setup.schedule == "none":
            self.optimizer.set_lr(self.optimizer.get_lr() * (0.9 + 0.1 * random.random()))
        if "late buffer" in chosen and self.steps == 1:
            self.net.register_buffer("drift", paddle.rand([1]), persistable=False)
        if hasattr(self.net, "drift"):
            self.net[3].bias.set_value(self.net[3].bias + 0.01 * self.net.drift)
        if "noise" in chosen:
            self.net[3].bias.set_value(self.net[3].bias + 0.01 * (np.random.rand() + random.random()))
        if self.average is not None and self.setup.loop != "program":
            (self.average.update if self.setup.averaging == "moving" else self.average.step)()
        self.losses.append((step, float(logs["loss"][0])))
        self.log.write(bytes([self.steps]))
        self.steps += 1
        if self.log.tell() == self.setup.fatal_batch + 1:
            os.kill(os.getpid(), self.setup.signal)


def train_one_epoch(net, optimizer, schedule, loader, meddler, accumulation):
    total = 0.0
    for step, (x, y) in enumerate(loader, 1):
        (loss := nn.functional.mse_loss(net(x), y)).backward()
        total += loss.item()
        if (meddler.steps + 1) % accumulation == 0:
            optimizer.step()
            optimizer.clear_grad()
            getattr(schedule, "step", int)()
        meddler.on_train_batch_end(step, {"loss": [total]})
    return total / step


def train(setup, log):
    paddle.seed(1), np.random.seed(1), random.seed(1)
    if is_program := setup.loop == "program":
        paddle.enable_static()
    net = nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1D(5), nn.Dropout(0.3), nn.Linear(5, 1))
    schedule, loader, average, executor = SCHEDULES[setup.schedule](), make_loader(setup.loader), None, None
    optimizer = getattr(optim, setup.optimizer)(schedule, parameters=net.parameters())
    if setup.averaging == "lookahead":
        optimizer = paddle.incubate.LookAhead(optimizer, 0.5, 3)
    if is_program:
        cost = nn.functional.mse_loss(net(paddle.static.data("x", [None, 4])), paddle.static.data("y", [None, 1]))
        optimizer.minimize(cost)
    if setup.averaging == "moving":
        average = paddle.static.ExponentialMovingAverage(0.8, parameters=net.parameters())
        average.update()
    elif setup.averaging == "window":
        average = paddle.incubate.ModelAverage(0.5, net.parameters(), 2, 4)
    meddler, results = Meddler(setup, net, optimizer, average, log), []

    if setup.loop == "fit":
        model = paddle.Model(net)
        model.prepare(optimizer, nn.MSELoss())
        callbacks = [meddler, *[paddle.callbacks.ReduceLROnPlateau(patience=1)] * (setup.schedule == "none")]
        model.fit(
            loader, Noisy(), 6, EPOCHS, verbose=0, callbacks=callbacks, accumulate_grad_batches=setup.accumulation
        )
    elif setup.loop == "function":
        for _ in auto_checkpoint.train_epoch_range(EPOCHS):
            getattr(schedule, "step", int)()
            results.append(train_one_epoch(net, optimizer, schedule, loader, meddler, setup.accumulation))
    elif is_program:
        (executor := paddle.static.Executor()).run(paddle.static.default_startup_program())
        for _ in auto_checkpoint.train_epoch_range(EPOCHS):
            for step, (x, y) in enumerate(loader()):
                (loss,) = executor.run(feed={"x": x, "y": y}, fetch_list=[cost])
                getattr(schedule, "step", int)()
                meddler.on_train_batch_end(step, {"loss": np.ravel(loss)})
    else:
        waiting, best = 0, np.inf
        for _ in auto_checkpoint.train_epoch_range(EPOCHS):
            net.train()
            for step, (x, y) in enumerate(loader):
                (loss := nn.functional.mse_loss(net(x), y)).backward()
                if (waiting := (waiting + 1) % setup.accumulation) == 0:
                    optimizer.step()
                    optimizer.clear_grad()
                getattr(schedule, "step", int)()
                meddler.on_train_batch_end(step, {"loss": [loss.item()]})
            net.eval()
            results.append(best := min(best, net(paddle.to_tensor(X)).abs().mean().item()))

    def weights():
        state = paddle.static.default_main_program().state_dict() if is_program else net.state_dict()
        return [np.array(each).tobytes() for each in state.values()]

    results += [meddler.losses, weights()]
    if average is not None:
        with average.apply(executor):
            results.append(weights())
    return results


@pytest.fixture(scope="module", autouse=True)
def warm(tmp_path_factory):
    """Imports and generated code are made once, for all the forked jobs."""
    setup = draw(0)
    setup.loop, setup.loader, setup.optimizer, setup.fatal_batch = "fit", "workers", "Adam", -1
    with open(tmp_path_factory.mktemp("warm") / "log", "wb") as log:
        train(setup, log)


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(each, marks=pytest.mark.long) for each in range(8, 200))])
def test_a_killed_job_ends_with_the_bits_of_an_unbroken_one(seed, tmp_path, killed_at):
    setup = draw(seed)

    def job(name, fatal_batch=-1):
        gc.freeze()  # Searches of the heap pass over what the child has inherited.
        warnings.filterwarnings("error", ".*(checkpoint|Checkpoint)")
        paddle.utils.unique_name.switch()
        auto_checkpoint.generator = paddle.utils.unique_name.UniqueNameGenerator()
        if name != "unbroken":
            os.environ["PADDLEWHEEL_CHECKPOINT"] = str(tmp_path / "job")
            os.environ["PADDLEWHEEL_CHECKPOINT_WITHIN_EPOCH"] = "0" if setup.within_epoch and name == "killed" else ""
        setup.fatal_batch = fatal_batch
        with open(tmp_path / f"{name}.log", "wb", buffering=0) as log:
            (tmp_path / name).write_bytes(pickle.dumps(train(setup, log)))

    assert not killed_at(-1, lambda: job("unbroken")), setup
    assert killed_at(-1, lambda: job("killed", setup.fatal_batch), setup.signal), setup
    assert not killed_at(-1, lambda: job("resumed")), setup

    assert pickle.loads((tmp_path / "resumed").read_bytes()) == pickle.loads((tmp_path / "unbroken").read_bytes()), (
        setup
    )
    first = setup.fatal_batch if setup.within_epoch else setup.fatal_batch // STEPS * STEPS
    first = setup.fatal_batch + 1 if setup.signal == signal.SIGTERM else first
    assert list((tmp_path / "resumed.log").read_bytes()) == list(range(first, EPOCHS * STEPS)), setup
