"""What an automatic checkpoint holds, what it says that it cannot hold, and running a loop again in one process."""

import collections
import copy
import gc
import io
import itertools
import queue
import random
import signal
import subprocess
import sys
import types
import warnings

import numpy as np
import pytest
from tqdm import tqdm

import paddle
from paddle import nn
from paddle.incubate.checkpoint import auto_checkpoint as acp


class Crash(Exception):
    pass


def restart():
    acp.generator = paddle.utils.unique_name.UniqueNameGenerator()
    paddle.seed(1)
    np.random.seed(1)
    random.seed(1)


@pytest.fixture(autouse=True)
def job(tmp_path, monkeypatch):
    monkeypatch.setenv("PADDLEWHEEL_CHECKPOINT", str(tmp_path / "job"))
    monkeypatch.setenv("PADDLEWHEEL_CHECKPOINT_WITHIN_EPOCH", "0")
    restart()
    gc.collect()
    gc.freeze()  # The loops search the heap.
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*checkpoint")
        yield tmp_path / "job"
    gc.unfreeze()


def falling(rate=1.0):
    """A weight that starts at zero, and that each `step` lowers by `rate`."""
    net = nn.Linear(1, 1, nn.initializer.Constant(0.0), bias_attr=False)
    return net, paddle.optimizer.SGD(rate, parameters=net.parameters())


def step(net, optimizer):
    net(paddle.ones([1, 1])).sum().backward()
    optimizer.step()
    optimizer.clear_grad()


def crashed_and_resumed(train):
    with pytest.raises(Crash):
        train(True)
    restart()
    return train(False)


def loader(count=4):
    return paddle.io.DataLoader(paddle.io.TensorDataset([paddle.arange(count)]))


def test_variables_closures_and_plain_objects_come_back():
    def train(crash):
        count, recent, order = 0, collections.deque(maxlen=2), np.arange(4)
        kept = types.SimpleNamespace(half=paddle.zeros([2], "bfloat16"), pair=("name", np.zeros(1)), table={})

        def tally():
            nonlocal count
            count += 1

        for epoch in acp.train_epoch_range(4):
            if crash and epoch == 3:
                raise Crash
            tally()
            recent.append(epoch)
            order[:] = np.roll(order, 1)
            kept.half += 1
            kept.pair, kept.table[epoch] = ("name", kept.pair[1] + 1), {epoch}
        return count, recent, order.tolist(), kept.half.astype("int32").tolist(), kept.pair[1].tolist(), kept.table

    table = {epoch: {epoch} for epoch in range(4)}
    assert crashed_and_resumed(train) == (4, collections.deque([2, 3]), [0, 1, 2, 3], [4, 4], [4.0], table)


def test_an_optimizer_that_is_made_inside_the_loop_keeps_its_state():
    def train(crash):
        net, optimizer = falling()
        for epoch in acp.train_epoch_range(4):
            if crash and epoch == 3:
                raise Crash
            if epoch == 1:
                optimizer = paddle.optimizer.Momentum(1.0, 0.5, net.parameters())
            step(net, optimizer)
        return net.weight.item()

    assert crashed_and_resumed(train) == -(1 + 1 + 1.5 + 1.75)


def test_the_rows_of_a_sparse_gradient_come_back():
    def train(crash):
        table = nn.Embedding(3, 1, sparse=True)
        for epoch in acp.train_epoch_range(3):
            if crash and epoch == 2:
                raise Crash
            table(paddle.to_tensor([epoch % 2])).sum().backward()
        return table.weight.grad.numpy().tolist()

    assert crashed_and_resumed(train) == [[2], [1], [0]]


def test_a_flag_is_saved_beside_an_open_file():
    def train(crash):
        trainer = types.SimpleNamespace(is_frozen=False)
        for epoch in acp.train_epoch_range(3):
            if crash and epoch == 2:
                raise Crash
            trainer.log, trainer.is_frozen = io.StringIO(), trainer.is_frozen or epoch == 0
        return trainer.is_frozen

    assert crashed_and_resumed(train)


def test_a_setting_that_the_loop_leaves_alone_can_be_changed_between_runs():
    def train(crash):
        net, optimizer = falling(1.0 if crash else 10.0)
        for epoch in acp.train_epoch_range(3):
            if crash and epoch == 2:
                raise Crash
            step(net, optimizer)
        return net.weight.item()

    assert crashed_and_resumed(train) == -12


def test_fit_over_a_stream_counts_its_steps_across_a_restart():
    class Stream(paddle.io.IterableDataset):
        def __iter__(self):
            return iter([(np.ones(1, "float32"), np.ones(1, "float32"))] * 3)

    def train(crash):
        class Stop(paddle.callbacks.Callback):
            def on_train_batch_begin(self, step, logs=None):
                if crash and net.weight.item() == -7:
                    raise Crash

        net, optimizer = falling()
        (model := paddle.Model(net)).prepare(optimizer, lambda out, label: out.sum())
        model.fit(Stream(), epochs=9, num_iters=11, verbose=1, callbacks=[Stop()])
        return net.weight.item()

    assert crashed_and_resumed(train) == -11


def test_a_pass_resumes_through_a_progress_bar_after_an_evaluation():
    log = io.BytesIO()

    def train(crash):
        (net, optimizer), data, seen = falling(), loader(), []
        for epoch in acp.train_epoch_range(2):
            seen.append([net.weight.item() for _ in loader(1)])
            for index, (row,) in enumerate(tqdm(data, file=io.StringIO())):
                if crash and (epoch, index) == (1, 2):
                    raise Crash
                step(net, optimizer)
                seen.append(10 * index + row.item())
                log.write(b".")
        return seen

    with pytest.warns(UserWarning, match="not taken by a `for` statement"):
        assert crashed_and_resumed(train) == [[0], 0, 11, 22, 33, [-4], 0, 11, 22, 33]
    assert log.tell() == 8


@pytest.mark.parametrize("wrap", [lambda data: itertools.islice(data, 3), lambda data: zip(range(3), data)])  # noqa: B905
def test_a_pass_that_cannot_be_entered_says_so_and_is_run_again(wrap):
    def train(crash):
        net, optimizer = falling()
        for _ in acp.train_epoch_range(2):
            for _ in wrap(loader()):
                if crash and net.weight.item() == -5:
                    raise Crash
                step(net, optimizer)
        return net.weight.item()

    with pytest.warns(UserWarning, match="the batches pass through `(islice|zip)`"):
        assert crashed_and_resumed(train) == -6


def test_a_sum_of_losses_puts_off_the_save_until_its_backward_pass():
    def train(crash):
        net, optimizer = falling()
        for _ in acp.train_epoch_range(1):
            total = 0
            for index, _ in enumerate(loader()):
                if crash and index == 3:
                    raise Crash
                total = total + net(paddle.ones([1, 1])).sum()
                if index % 2:
                    total.backward()
                    optimizer.step()
                    optimizer.clear_grad()
                    total = 0
        return net.weight.item()

    with pytest.warns(UserWarning, match="total is the history"):
        assert crashed_and_resumed(train) == -4


def test_a_queue_that_the_loop_fills_is_named_at_the_first_save():
    recent = queue.Queue()
    with pytest.warns(UserWarning, match=r"recent \(a Queue"):
        for epoch in acp.train_epoch_range(2):
            recent.put(epoch)


def test_what_cannot_be_saved_is_named_at_the_first_save():
    from sklearn.preprocessing import StandardScaler

    endless, scaler, net = itertools.cycle([1, 2]), StandardScaler(), nn.Linear(1, 1)
    with pytest.warns(UserWarning) as caught:
        for epoch in acp.train_epoch_range(2):
            scaler.partial_fit([[next(endless)]])
            net.register_forward_pre_hook(lambda *_: None)
            if epoch == 1:
                said = " ".join(str(each.message) for each in caught)
    assert all(name in said for name in ("endless (a running cycle)", "scaler (a StandardScaler", "_forward_pre_hooks"))


def test_state_that_could_not_be_loaded_is_refused_before_it_is_written(job):
    class Odd:
        def state_dict(self):
            return {"stream": itertools.count()}

        set_state_dict = print

    with pytest.raises(ValueError, match=r"cannot hold Odd#0.state_dict\(\)"):
        list(acp.train_epoch_range(2, state=[Odd()]))
    assert not list(job.rglob("__paddle*"))


def test_the_scripts_own_handler_gets_sigterm_after_the_save(job, monkeypatch):
    monkeypatch.delenv("PADDLEWHEEL_CHECKPOINT_WITHIN_EPOCH")
    saved = []
    before = signal.signal(signal.SIGTERM, handler := lambda *_: saved.append(len(list(job.rglob("objects.*")))))
    try:
        for _ in acp.train_epoch_range(1):
            for (row,) in loader():
                if row.item() == 1:
                    signal.raise_signal(signal.SIGTERM)
        assert (saved, signal.getsignal(signal.SIGTERM)) == ([1], handler)
    finally:
        signal.signal(signal.SIGTERM, before)


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_cell_that_is_run_again_resumes(rebuilt):
    build = "net, optimizer = falling(); optimizer = paddle.optimizer.Momentum(1.0, 0.5, net.parameters()); late = 0"
    loop = """for epoch in acp.train_epoch_range(3):
    step(net, optimizer)
    log.write(bytes([epoch]))
    late += epoch == 2
    if crash and epoch == 2:
        raise KeyboardInterrupt"""
    cells = {**globals(), "__name__": "__main__", "crash": True, "log": io.BytesIO()}
    exec(build, cells)
    with pytest.raises(KeyboardInterrupt):
        exec(loop, cells)
    cells["crash"] = False
    if rebuilt:
        exec(build, cells)
    exec(loop, cells)
    assert (list(cells["log"].getvalue()), cells["late"], cells["net"].weight.item()) == ([0, 1, 2, 2], 1, -4.25)


def test_the_next_trial_of_a_search_starts_afresh():
    def trial(rate, ending):
        net, optimizer = falling(rate)
        for epoch in acp.train_epoch_range(3):
            if epoch == 2 and ending == "break":
                break
            if epoch == 2 and ending == "raise":
                raise Crash
            step(net, optimizer)
        return net.weight.item()

    with pytest.raises(Crash):
        trial(1.0, "raise")
    assert [trial(2.0, "break"), trial(2.0, "end"), trial(3.0, "end")] == [-4, -6, -9]
    assert acp.generator("_range_") == "_range__4"


class Meter:
    count = 0


class Record(dict):
    __getattr__ = dict.__getitem__


def test_state_behind_decorators_and_in_functions_comes_back():
    def train(crash):
        evaluations = calls = 0

        @paddle.no_grad()
        def evaluate(seen=[]):
            nonlocal evaluations
            evaluations += 1
            seen.append(0)
            return evaluations, len(seen)

        @paddle.jit.to_static
        def counted():
            nonlocal calls
            calls += 1
            return calls

        def tick():
            tick.count += 1
            return tick.count

        tick.count = 0
        for epoch in acp.train_epoch_range(5):
            if crash and epoch == 3:
                raise Crash
            result = *evaluate(), counted(), tick()
        return result

    with pytest.warns(UserWarning, match="eagerly"):
        assert crashed_and_resumed(train) == (5, 5, 5, 5)


def test_changes_inside_long_lists_and_arrays_of_objects_come_back():
    def train(crash):
        samples, names = [{"weight": 1} for _ in range(5000)], np.array(["a", 1, None, "d", "e"], object)
        for epoch in acp.train_epoch_range(5):
            if crash and epoch == 3:
                raise Crash
            samples[epoch]["weight"] += 1
            names[:] = np.roll(names, 2)
        return sum(each["weight"] for each in samples), names.tolist()

    assert crashed_and_resumed(train) == (5005, ["a", 1, None, "d", "e"])


def test_a_long_list_that_is_only_shuffled_costs_its_order(job):
    samples = [(np.full(1000, index), paddle.ones([1]) if index < 9 else None) for index in range(5000)]
    for _ in acp.train_epoch_range(2):
        np.random.shuffle(samples)
    assert 5000 < sum(each.stat().st_size for each in job.rglob("objects.pdstate")) < 100_000


def test_tables_keep_their_classes_and_their_other_settings():
    def train(crash):
        config, meters, history = {"rate": 32, "is_first_run": crash}, None, []
        counts = collections.defaultdict(lambda: collections.defaultdict(lambda: 0))
        for epoch in acp.train_epoch_range(5):
            if crash and epoch == 3:
                raise Crash
            config["rate"] //= 2
            meters = meters or collections.defaultdict(Meter)
            meters[epoch].count += 1
            counts["loss"][epoch] += 1
            history.append(Record(epoch=epoch))
        return config, len(meters), len(counts["loss"]), [each.epoch for each in history]

    assert crashed_and_resumed(train) == ({"rate": 1, "is_first_run": False}, 5, 5, [0, 1, 2, 3, 4])


def test_an_ordered_dict_keeps_the_order_that_it_was_given():
    def train(crash):
        recent = collections.OrderedDict(a=1, b=2)
        for epoch in acp.train_epoch_range(5):
            if crash and epoch == 3:
                raise Crash
            recent.move_to_end(next(iter(recent)))
        return list(recent.items())

    assert crashed_and_resumed(train) == [("b", 2), ("a", 1)]


def test_the_best_copy_of_a_captured_layer_comes_back():
    def train(crash):
        (net, optimizer), best = falling(), None
        net = paddle.jit.to_static(net)
        for epoch in acp.train_epoch_range(5):
            if crash and epoch == 3:
                raise Crash
            step(net, optimizer)
            best = copy.deepcopy(net) if epoch == 1 else best
        return best(paddle.ones([1, 1])).item(), net.weight.item()

    assert crashed_and_resumed(train) == (-2, -5)


def test_a_signal_stops_only_the_job_that_got_it():
    def train(is_signalled):
        stop, epochs = types.SimpleNamespace(asked=False), []

        def ask(*_):
            stop.asked = True

        former = signal.signal(signal.SIGUSR1, ask)
        for epoch in acp.train_epoch_range(5):
            if stop.asked:
                break
            epochs.append(epoch)
            if is_signalled and epoch == 2:
                signal.raise_signal(signal.SIGUSR1)
        signal.signal(signal.SIGUSR1, former)
        return epochs

    assert train(True) == [0, 1, 2]
    restart()
    assert train(False) == [0, 1, 2, 3, 4]


def test_changed_buffers_and_sets_of_objects_are_named():
    data, seen = bytearray(1), set()
    with pytest.warns(UserWarning, match="cannot hold") as said:
        for _ in acp.train_epoch_range(2):
            data[0] += 1
            seen.add(Meter())
    assert sorted(str(each.message).split()[4] for each in said) == ["data", "seen"]


def test_a_class_of_the_api_that_is_first_used_in_the_loop_comes_back():
    script = """
import paddle
resize = other = None
for epoch in paddle.incubate.checkpoint.auto_checkpoint.train_epoch_range(3):
    resize = resize or paddle.vision.transforms.Resize(epoch + 7)
    other = other or paddle.optimizer.SGD(parameters=[paddle.create_parameter([1], "float32")])
    print(epoch, resize.size)
"""
    printed = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert printed == ["0 7\n1 7\n2 7\n", "2 7\n"]


class Noise(paddle.io.Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return np.array([index, np.random.rand(), random.random(), paddle.rand([1]).item()])


class NoiseStream(paddle.io.IterableDataset):
    def __iter__(self):
        yield Noise()[0]


@pytest.mark.parametrize("kind", [Noise, NoiseStream])
def test_persistent_workers_draw_as_in_an_unbroken_job(kind, monkeypatch):
    def train(crash):
        batches = paddle.io.DataLoader(kind(), shuffle=kind is Noise, num_workers=2, persistent_workers=True)
        drawn = []
        for epoch in acp.train_epoch_range(3):
            for batch in batches:
                if crash and len(drawn) == 3:
                    raise Crash
                drawn.append([epoch, *batch[0].tolist()])
        return drawn

    resumed = crashed_and_resumed(train)
    monkeypatch.delenv("PADDLEWHEEL_CHECKPOINT")
    restart()
    assert resumed == train(False)
    assert len({number for row in resumed for number in row[2:]}) == 18
