"""Build an activation written in C++, train a network through it, export the network and load it again."""

import tempfile
from pathlib import Path

import paddle
from paddle import nn
from paddle.utils.cpp_extension import load

ops = load("softsign_ops", [Path(__file__).with_name("softsign.cc")])


class Network(nn.Layer):
    def __init__(self):
        super().__init__()
        self.hidden, self.out = nn.Linear(1, 16), nn.Linear(16, 1)

    def forward(self, x):
        return self.out(ops.my_softsign(self.hidden(x)))


paddle.seed(0)
x = paddle.linspace(-3, 3, 64).unsqueeze(1)
network = Network()
optimizer = paddle.optimizer.Adam(0.03, parameters=network.parameters())
for step in range(301):
    loss = nn.functional.mse_loss(network(x), x.sin())
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    if step % 100 == 0:
        print(f"step {step}: loss {loss.item():.4f}")

with tempfile.TemporaryDirectory() as folder:
    paddle.jit.save(network, f"{folder}/sine", [paddle.static.InputSpec([None, 1])])
    loaded = paddle.jit.load(f"{folder}/sine")
print(f"sin(1) is about {loaded(paddle.ones([1, 1])).item():.2f}")
