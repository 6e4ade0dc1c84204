import multiprocessing
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, strategies as st

import paddle
from paddle import io, static


class Squares(io.Dataset):
    def __init__(self, count=7, at_five=lambda: None, width=2):
        self.count, self.at_five, self.width = count, at_five, width

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        if index == 5:
            self.at_five()
        return np.full(self.width, index**2, "float32"), index


class Stream(io.IterableDataset):
    def __iter__(self):
        worker = io.get_worker_info()
        for number in range(6) if worker is None else range(worker.id, 6, worker.num_workers):
            yield {"n": number, "text": str(number), "pid": os.getpid(), "noise": np.random.rand()}


@pytest.mark.parametrize("workers, width", [(0, 2), (2, 2), (2, 20000)])
def test_batches_come_whole_and_in_order(workers, width):
    loader = io.DataLoader(Squares(width=width), batch_size=3, num_workers=workers)
    batches = list(loader())
    assert len(loader) == 3
    assert [labels.tolist() for _, labels in batches] == [[0, 1, 2], [3, 4, 5], [6]]
    np.testing.assert_array_equal(batches[1][0].numpy(), np.repeat([[9], [16], [25]], width, 1))
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_share_a_stream_and_draw_their_own_numbers(persistent):
    loader = io.DataLoader(Stream(), batch_size=3, num_workers=2, persistent_workers=persistent)
    batches = [*loader, *loader]
    assert [batch["text"] for batch in batches[:2]] == [["0", "2", "4"], ["1", "3", "5"]]
    assert len({batch["pid"][0].item() for batch in batches}) == (2 if persistent else 4)
    assert len({noise for batch in batches for noise in batch["noise"].tolist()}) == 12
    del loader
    assert not multiprocessing.active_children()


def test_leaving_the_loop_ends_the_workers():
    for _ in io.DataLoader(Squares(100), num_workers=2):
        assert len(multiprocessing.active_children()) == 2
        break
    assert not multiprocessing.active_children()


def unreadable():
    raise OSError("five is unreadable")


@pytest.mark.parametrize(
    "fault, error, message",
    [(unreadable, OSError, "five is unreadable"), (lambda: signal.raise_signal(9), RuntimeError, "worker")],
)
def test_a_workers_failure_reaches_the_loop(fault, error, message):
    with pytest.raises(error, match=message):
        list(io.DataLoader(Squares(at_five=fault), num_workers=1))
    assert not multiprocessing.active_children()


def test_samples_of_different_shapes_are_named():
    with pytest.raises(ValueError, match=r"one shape.*\(1,\), \(2,\)"):
        next(iter(io.DataLoader([np.ones(1), np.ones(2)], batch_size=2)))


def test_a_batch_does_not_share_memory_with_the_data_set():
    data = np.zeros((2, 3), "float32")
    next(iter(io.DataLoader(data, batch_size=None))).fill_(1)
    assert not data.any()


def test_a_static_loader_gives_feeds(static_mode):
    x, label = static.data("x", [None, 2]), static.data("label", [None], "int64")
    total, loader = x.sum(), io.DataLoader(Squares(4), [x, label], return_list=False, batch_size=2)
    assert [static.Executor().run(feed=feed, fetch_list=[total])[0] for feed in loader] == [2, 26]


@given(st.integers(1, 30), st.integers(1, 5), st.integers(1, 4), st.booleans(), st.booleans())
def test_ranks_get_equal_shares_that_cover_the_data(count, size, ranks, shuffle, drop_last):
    samplers = [io.DistributedBatchSampler(range(count), size, ranks, r, shuffle, drop_last) for r in range(ranks)]
    shares = [list(sampler) for sampler in samplers]
    assert {tuple(map(len, share)) for share in shares} == {tuple(map(len, shares[0]))}
    assert len(shares[0]) == len(samplers[0])
    assert drop_last or {index for share in shares for batch in share for index in batch} == set(range(count))


def test_shuffling_follows_numpys_seed():
    order = [labels.item() for _, labels in io.DataLoader(Squares(), shuffle=True)]
    assert order == np.random.RandomState(0).permutation(7).tolist()


def test_data_sets_combine():
    first, second = io.random_split(Squares(), [0.5, 0.5])
    assert (len(first), len(second)) == (4, 3)
    joined = io.ConcatDataset([first, second])
    assert sorted(joined[index][1] for index in range(-7, 0)) == list(range(7))
    composed = io.ComposeDataset([Squares(), io.TensorDataset([paddle.arange(7) * 10])])
    assert [int(field) for field in composed[2][1:]] == [2, 20]
    assert len(list(io.ChainDataset([Stream(), Stream()]))) == 12
    assert set(io.WeightedRandomSampler([0, 1, 0, 2], 20)) == {1, 3}


@pytest.mark.release(None)
def test_workers_end_when_the_main_process_is_killed():
    code = """import os, signal, numpy, paddle
rows = numpy.ones((9, 1 << 17), "float32")
samples = paddle.reader.multiprocess_reader([lambda: rows])()
next(samples)
batches = iter(paddle.io.DataLoader(rows, num_workers=2, use_shared_memory=False))
print(next(batches).shape[1], flush=True)
os.kill(os.getpid(), signal.SIGKILL)"""
    # The output ends only once the workers, which share it, have ended.
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60).stdout == b"131072\n"
