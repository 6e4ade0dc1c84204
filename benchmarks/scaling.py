"""Samples per second of ResNet-18 under `DataParallel`, on one single-thread rank and on two."""

import os
import statistics
import time

import numpy as np

import paddle

BATCH, SIDE, STEPS = 32, 128, 3


def rate():
    paddle.distributed.init_parallel_env()
    model = paddle.DataParallel(paddle.vision.models.resnet18(num_classes=10))
    optimizer = paddle.optimizer.Momentum(0.01, parameters=model.parameters())
    images, labels = paddle.randn([BATCH, 3, SIDE, SIDE]), paddle.to_tensor(np.arange(BATCH) % 10)
    times = []
    for _ in range(2 + STEPS):
        start = time.perf_counter()
        paddle.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        optimizer.clear_grad()
        times.append(time.perf_counter() - start)
    return BATCH * paddle.distributed.get_world_size() / statistics.median(times[2:])


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    one, two = (paddle.distributed.spawn(rate, nprocs=count).return_queues[0].get() for count in (1, 2))
    print(f"one rank {one:.1f} samples/s, two ranks {two:.1f} samples/s, ratio {two / one:.2f}")
