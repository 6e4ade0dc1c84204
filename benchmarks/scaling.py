"""Samples per second of ResNet-18 under `DataParallel`, on one single-thread rank and on two.

Two ranks that exchange nothing show what the cores allow. The setups alternate, and the best round of each counts.
"""

import os
import statistics
import time

import numpy as np

import paddle

BATCH, SIDE, STEPS, ROUNDS = 32, 128, 3, 3
SETUPS = {"one rank": (1, True), "two ranks": (2, True), "two that exchange nothing": (2, False)}


def rate(together):
    paddle.distributed.init_parallel_env()
    model = paddle.vision.models.resnet18(num_classes=10)
    model = paddle.DataParallel(model) if together else model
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


def measure(ranks, together):
    return paddle.distributed.spawn(rate, (together,), nprocs=ranks).return_queues[0].get()


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    rounds = [{name: measure(*setup) for name, setup in SETUPS.items()} for _ in range(ROUNDS)]
    best = {name: max(each[name] for each in rounds) for name in SETUPS}
    for name, samples in best.items():
        print(f"{name}: {samples:.1f} samples/s, ratio {samples / best['one rank']:.2f}")
