import io
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import paddle
from paddle import nn, static
from paddle.incubate.checkpoint import auto_checkpoint as acp

X = np.random.RandomState(1).randn(8, 4).astype("float32")
Y = X.sum(1, keepdims=True)


def restart():
    """Forget what a new process would not know."""
    acp.generator = paddle.utils.unique_name.UniqueNameGenerator()
    paddle.utils.unique_name.switch()
    paddle.seed(3)
    np.random.seed(3)
    random.seed(3)


def network(width=6):
    return nn.Sequential(nn.Linear(4, width), nn.BatchNorm1D(width), nn.Dropout(0.3), nn.Linear(width, 1))


def batches():
    order = np.random.permutation(8)
    for rows in random.sample([order[:4], order[4:]], 2):
        for _ in range(10):  # So that kills fall in training steps as well as in saves.
            sys.audit("tick")
        yield X[rows], Y[rows]


def train_eagerly(epochs=8, stop=None, width=6):
    """The epochs that ran are noted in a file, since a list would be restored."""
    restart()
    net, schedule, ran = network(width), paddle.optimizer.lr.StepDecay(0.05, 3, 0.9), io.BytesIO()
    optimizer = paddle.optimizer.Adam(schedule, parameters=net.parameters())
    for epoch in acp.train_epoch_range(epochs):
        if epoch == stop:
            break
        ran.write(bytes([epoch]))
        for x, y in batches():
            nn.functional.mse_loss(net(paddle.to_tensor(x)), paddle.to_tensor(y)).backward()
            optimizer.step()
            optimizer.clear_grad()
            schedule.step()
    return list(ran.getvalue()), np.concatenate([each.numpy().ravel() for each in net.state_dict().values()])


def train_a_program(epochs=8, stop=None, width=6):
    restart()
    paddle.enable_static()
    main, startup, executor, ran = static.Program(), static.Program(), static.Executor(), io.BytesIO()
    main.random_seed = 5
    with static.program_guard(main, startup), static.scope_guard(static.Scope()):
        guess = network(width)(static.data("x", [None, 4]))
        schedule = paddle.optimizer.lr.StepDecay(0.05, 3, 0.9)
        paddle.optimizer.Adam(schedule).minimize(nn.functional.mse_loss(guess, static.data("y", [None, 1])))
        executor.run(startup)
        for epoch in acp.train_epoch_range(epochs):
            if epoch == stop:
                break
            ran.write(bytes([epoch]))
            for x, y in batches():
                executor.run(main, {"x": x, "y": y})
                schedule.step()
        return list(ran.getvalue()), np.concatenate([np.array(each).ravel() for each in main.state_dict().values()])


both_modes = pytest.mark.parametrize("train", [train_eagerly, train_a_program])


@pytest.fixture
def turn_on(tmp_path, monkeypatch):
    def turn_on(location=tmp_path / "job"):
        monkeypatch.setenv("PADDLEWHEEL_CHECKPOINT", str(location))
        return tmp_path / "job" / "range" / "_range__0"

    return turn_on


@both_modes
def test_twenty_sigkills_change_no_bit_of_the_result(train, turn_on, killed_at, tmp_path):
    # This runs in a child too: a forked process has one thread, and the number of threads decides the last bits.
    assert not killed_at(-1, lambda: np.save(tmp_path / "uninterrupted", train(52)[1]))
    uninterrupted = np.load(tmp_path / "uninterrupted.npy")
    folder, moments, inside_a_save = turn_on(), random.Random(0), 0
    for _ in range(20):
        assert killed_at(moments.randrange(20, 300), lambda: train(52))
        inside_a_save += any((tmp_path / "job").rglob("*.tmp"))
    assert not killed_at(-1, lambda: np.savez(tmp_path / "result", *train(52)))

    with np.load(tmp_path / "result.npz") as result:
        assert result["arr_0"][0] > 5, "the killed runs must have made progress"
        assert result["arr_1"].tobytes() == uninterrupted.tobytes()
    assert inside_a_save >= 5
    assert len(list(folder.glob("__paddle*"))) == 3


def test_sigterm_during_a_save_waits_for_it(turn_on, killed_at):
    turn_on()
    train_eagerly(stop=1)

    def terminated_while_saving():
        sys.addaudithook(lambda event, _: event == "os.rename" and os.kill(os.getpid(), signal.SIGTERM))
        train_eagerly()

    assert killed_at(-1, terminated_while_saving, signal.SIGTERM)
    assert train_eagerly()[0][0] == 2


@pytest.mark.parametrize(("train", "file"), [(train_eagerly, "objects.pdstate"), (train_a_program, "_paddle_fleet_*")])
def test_a_damaged_checkpoint_is_stepped_past_with_a_warning(train, file, turn_on, tmp_path):
    _, uninterrupted = train()
    turn_on()
    train(stop=4)
    (victim,) = (tmp_path / "job").glob(f"*/*/*.3/{file}")
    victim.write_bytes(victim.read_bytes()[:-20] + bytes(range(20)))

    with pytest.warns(UserWarning, match=r"__paddle_checkpoint__\.3 is damaged"):
        ran, weights = train()
    assert (ran[0], weights.tobytes()) == (3, uninterrupted.tobytes())


def test_training_never_restarts_silently_when_all_checkpoints_are_damaged(turn_on):
    folder = turn_on()
    train_eagerly(stop=1)
    status = folder / "__paddle_checkpoint__.0" / "range_train_status"
    status.write_text(status.read_text().replace('"epoch_no": 0', '"epoch_no": 4'))
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="no older one is whole"):
        train_eagerly()


@both_modes
def test_the_checkpoint_of_another_model_is_refused(train, turn_on):
    turn_on()
    train(stop=2)
    with pytest.raises(ValueError, match=r"shape \[.*7"):
        train(width=7)


def test_a_second_job_on_one_folder_is_refused(turn_on, killed_at):
    turn_on()

    def second_job():
        acp.g_train_epoch_range = None
        with pytest.raises(RuntimeError, match="Another running job"):
            train_eagerly()

    restart()
    for _ in acp.train_epoch_range(1):
        assert not killed_at(-1, second_job)


def test_model_fit_resumes(turn_on):
    class Watch(paddle.callbacks.Callback):
        def __init__(self, stop):
            super().__init__()
            self.stop, self.begun = stop, io.BytesIO()

        def on_epoch_begin(self, epoch, logs=None):
            if epoch == self.stop:
                raise KeyboardInterrupt
            self.begun.write(bytes([epoch]))

    def fit(stop=None):
        restart()
        model, schedule = paddle.Model(network()), paddle.optimizer.lr.StepDecay(0.05, 3)
        model.prepare(paddle.optimizer.Adam(schedule, parameters=model.parameters()), nn.MSELoss())
        data = paddle.io.TensorDataset([paddle.to_tensor(X), paddle.to_tensor(Y)])
        model.fit(data, batch_size=4, epochs=4, verbose=0, callbacks=[watch := Watch(stop)])
        return list(watch.begun.getvalue()), [each.numpy().tobytes() for each in model.parameters()]

    _, uninterrupted = fit()
    turn_on()
    with pytest.raises(KeyboardInterrupt):
        fit(stop=2)
    assert fit() == ([2, 3], uninterrupted)


@pytest.mark.filterwarnings("error")
def test_engine_fit_resumes_with_its_history_and_merged_gradients(turn_on):
    def fit(stop=None):
        class Watch(paddle.callbacks.Callback):
            def on_epoch_begin(self, epoch, logs=None):
                if epoch == stop:
                    raise KeyboardInterrupt

        restart()
        layers, auto = network(), paddle.distributed.fleet.auto
        optimizer = paddle.optimizer.Adam(paddle.optimizer.lr.StepDecay(0.05, 3), parameters=layers.parameters())
        strategy = auto.Strategy({"gradient_merge": {"enable": True, "k_steps": 3}})
        engine = auto.Engine(layers, nn.MSELoss(), optimizer, strategy=strategy)
        data = paddle.io.TensorDataset([paddle.to_tensor(X), paddle.to_tensor(Y)])
        history = engine.fit(data, batch_size=4, epochs=4, valid_data=data, verbose=0, callbacks=[Watch()])
        return history.history, [each.numpy().tobytes() for each in layers.parameters()]

    uninterrupted = fit()
    turn_on()
    with pytest.raises(KeyboardInterrupt):
        fit(stop=2)
    assert fit(stop=1) == uninterrupted  # It would stop again if it began anew.


def test_objects_of_the_scripts_own_are_covered(turn_on):
    class Best(dict):
        state_dict, set_state_dict = dict.copy, dict.update

    turn_on()
    for stop in (2, None):
        restart()
        best = Best()
        for epoch in acp.train_epoch_range(4, state=[best]):
            if epoch == stop:
                break
            best[epoch] = np.full(2, epoch)
    np.testing.assert_equal(dict(best), {epoch: np.full(2, epoch) for epoch in range(4)})


def test_the_interval_spaces_saves(turn_on):
    folder = turn_on()
    restart()
    assert list(acp.train_epoch_range(3, 3600)) == [0, 1, 2]
    assert not list(folder.glob("__paddle*"))


def test_a_tree_that_paddle_wrote_resumes(turn_on, static_mode, tmp_path):
    golden = Path(__file__).parents[2] / "formats/golden/2.6.2/auto_checkpoint"
    shutil.copytree(golden / "store/job", tmp_path / "job")
    turn_on()
    restart()
    x, y = static.data("x", [None, 3]), static.data("y", [None, 1])
    guess = static.nn.fc(static.nn.fc(x, 4, activation="tanh"), 1)
    paddle.optimizer.Adam(0.05).minimize(loss := paddle.mean(nn.functional.square_error_cost(guess, y)))
    (executor := static.Executor()).run(static.default_startup_program())

    with np.load(golden / "expected.npz") as expected:
        for epoch in acp.train_epoch_range(3):
            found = executor.run(feed={name: expected[f"run0/feed/{name}"] for name in "xy"}, fetch_list=[loss])
            assert epoch == 2
        np.testing.assert_allclose(found[0], expected["run0/fetch/0"], rtol=1e-5)


def test_a_cluster_job_resumes_through_hadoop(hadoop, tmp_path, monkeypatch):
    _, uninterrupted = train_a_program(3)
    for name, value in {
        "RUNNING_ENV": "PADDLE_EDL_AUTO_CHECKPOINT", "RUNNING_PLATFORM": "PADDLE_CLOUD", "JOB_ID": "job",
        "TRAINER_ID": "0", "EDL_HDFS_HOME": hadoop, "EDL_HDFS_NAME": "name", "EDL_HDFS_UGI": "user,secret",
        "EDL_HDFS_CHECKPOINT_PATH": str(tmp_path / "store"), "EDL_SAVE_CHECKPOINT_INTER": "0",
    }.items():  # fmt: skip
        monkeypatch.setenv(f"PADDLE_{name}", value)
    train_a_program(3, stop=1)
    ran, weights = train_a_program(3)
    assert (ran, weights.tobytes()) == ([1, 2], uninterrupted.tobytes())

    monkeypatch.delenv("PADDLE_JOB_ID")
    with pytest.raises(ValueError, match="PADDLE_JOB_ID"):
        train_a_program()


def test_a_program_resumes_from_a_url(turn_on, tmp_path):
    _, uninterrupted = train_a_program(4)
    turn_on(f"memory://{tmp_path.name}")
    train_a_program(4, stop=2)
    ran, weights = train_a_program(4)
    assert (ran, weights.tobytes()) == ([2, 3], uninterrupted.tobytes())


def test_on_remote_storage_the_older_of_two_jobs_stops(turn_on, tmp_path):
    turn_on(f"memory://{tmp_path.name}")
    restart()
    older = acp.train_epoch_range(5)
    assert [next(older), next(older)] == [0, 1]

    acp.g_train_epoch_range = None
    restart()
    assert list(acp.train_epoch_range(3)) == [1, 2]
    with pytest.raises(RuntimeError, match="newer job has taken over"):
        next(older)


@pytest.mark.skipif(sys.platform != "linux", reason="needs to know who sent a signal")
def test_a_sigterm_for_the_whole_job_is_answered_with_a_save(turn_on, killed_at, tmp_path):
    class Numbers(paddle.io.Dataset):
        def __len__(self):
            return 12

        def __getitem__(self, index):
            return np.float32([index])

    def train(terminated):
        restart()
        os.setpgid(0, 0)
        total = 0
        for _ in acp.train_epoch_range(1):
            for batch in paddle.io.DataLoader(Numbers(), batch_size=1, num_workers=1):
                total += int(batch)
                with open(tmp_path / "ran", "ab") as ran:
                    ran.write(bytes([total]))
                if terminated and int(batch) == 3:
                    subprocess.run([shutil.which("sh"), "-c", "trap '' TERM; kill -TERM 0; sleep 0.3"], check=True)

    turn_on()
    assert killed_at(-1, lambda: train(True), signal.SIGTERM)
    assert not killed_at(-1, lambda: train(False))
    assert list((tmp_path / "ran").read_bytes()) == np.arange(12).cumsum().tolist()


@pytest.mark.parametrize("lag", [0, 1])
def test_each_trainer_resumes_with_its_own_random_state(lag, turn_on, monkeypatch):
    """With a lag, trainer 1 ends before it has saved the last epoch that trainer 0 saved."""

    def train(trainer, stop=None):
        restart()
        monkeypatch.setenv("PADDLE_TRAINER_ID", str(trainer))
        for seed in (paddle.seed, np.random.seed, random.seed):
            seed(trainer)
        own, log = np.random.default_rng(trainer), io.StringIO()
        for epoch in acp.train_epoch_range(8):
            if epoch == stop:
                break
            print(epoch, paddle.rand([1]).item(), np.random.rand(), random.random(), own.random(), file=log)
        return log.getvalue().splitlines()

    monkeypatch.setenv("PADDLE_TRAINERS_NUM", "2")
    unbroken = [train(0), train(1)]
    turn_on()
    train(1, stop=5 - lag)
    train(0, stop=5)
    assert train(1) == unbroken[1][5 - lag :]
    assert train(0) == unbroken[0][5:]
