import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

import paddle

ROWS = np.random.RandomState(0).randn(5, 2).astype("float32")


def normalized(layer, rows):
    x = paddle.to_tensor(rows, stop_gradient=False)
    out = layer(x)
    (out**3).sum().backward()
    return np.hstack([out.numpy(), x.grad.numpy(), np.tile(layer._variance.numpy(), (len(rows), 1))])


def one_rank(rank, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    np.save(folder / f"{rank}.npy", normalized(paddle.nn.SyncBatchNorm(2), np.split(ROWS, [2])[rank]))
    torch.distributed.destroy_process_group()


def test_two_ranks_with_unequal_batches_equal_one_whole_batch(tmp_path):
    ranks = [subprocess.Popen([sys.executable, __file__, str(rank), tmp_path]) for rank in (0, 1)]
    assert [rank.wait(120) for rank in ranks] == [0, 0]
    found = np.vstack([np.load(tmp_path / f"{rank}.npy") for rank in (0, 1)])
    np.testing.assert_allclose(found, normalized(paddle.nn.BatchNorm1D(2), ROWS), atol=1e-4)


if __name__ == "__main__":
    one_rank(int(sys.argv[1]), Path(sys.argv[2]))
