"""Each op's formula against its own kernel in float64, which other tests hold to recordings of Paddle."""

import inspect

import numpy as np
import pytest
import torch

import paddle
from paddlewheel.native import elementwise
from paddlewheel.native.planning import Planned
from paddlewheel.schema import registry

FUSED = {op.name: op for op in registry.all_types().values() if op.formula is not None}
SPECIAL = [0.0, -0.0, np.nan, np.inf, -np.inf, 1e-30, -1e-8, 3, -3, 6, 24, 20, -20, 87, -87, 100, -100, 1e15, -1e15]
OTHER_VALUES = {"min": -0.5, "max": 2.0, "t_min": -1.0, "bias": 0.3}


def settings(op):
    """The defaults, and each attribute off its default with all before it."""
    attrs = {name: each.default for name, each in op.attributes.items()}
    yield dict(attrs)
    for name in inspect.getfullargspec(op.formula).kwonlyargs:
        attrs[name] = OTHER_VALUES.get(name) or (
            not attrs[name] if isinstance(attrs[name], bool) else attrs[name] * 0.7
        )
        yield dict(attrs)


@pytest.mark.parametrize("name", sorted(FUSED))
def test_a_formula_equals_its_kernel(instructions, name):
    op, random = FUSED[name], np.random.default_rng(0)
    named = inspect.getfullargspec(op.formula).kwonlyargs
    assert set(op.attributes) - set(named) <= {"axis", "inclusive", "shared"}  # The last two are for gradients.
    x = np.concatenate([SPECIAL, random.standard_normal(2000) * 10.0 ** random.uniform(-3, 1.5, 2000)])
    x = torch.tensor(x, dtype=torch.float32)
    inputs = [x] if len(op.inputs) == 1 else [x[:60, None], x[None, :61]]
    for attrs in settings(op):
        term = elementwise.Term(op.formula, tuple(range(len(inputs))), tuple((key, attrs[key]) for key in named))
        (got,) = Planned(
            lambda plan, *arrays, term=term: elementwise.evaluate(plan, elementwise.Formula((term,)), arrays)
        )(*inputs)
        expected = op.kernel(*(each.double() for each in inputs), **attrs).float()
        is_gated = name in ("gelu", "hardsigmoid", "hardswish", "scale")  # These cancel near their roots.
        np.testing.assert_allclose(
            got, expected, rtol=1e-5 if name == "swish" else 1e-6, atol=1e-6 if is_gated else 1e-35
        )


@pytest.mark.parametrize("seed", range(6))
def test_a_chain_broadcasts_operands_of_any_layout(serve, seed):
    random = np.random.default_rng(seed)
    rank = seed % 4 + 1
    order = random.permutation(rank).tolist()

    def build(x, y, z):
        total = paddle.tanh(x + y.transpose(order))
        return [total * z - x, total]

    run = serve(build, *[[None] * rank] * 3, kernels=["transpose"])
    for _ in range(6):
        shape = random.choice([1, 2, 5, 19] if rank > 2 else [1, 7, 130, 9000 if rank == 1 else 300], rank)
        x, y, z = (random.standard_normal(np.where(random.random(rank) < 0.25, 1, shape), "float32") for _ in range(3))
        first, second = run(x, y.transpose(np.argsort(order)), z)
        np.testing.assert_allclose(second, np.tanh(x + y), atol=1e-6)
        np.testing.assert_allclose(first, np.tanh(x + y) * z - x, atol=2e-6)


def test_operands_line_up_at_an_axis(serve):
    run = serve(lambda x, y: paddle.fluid.layers.elementwise_mul(x, y, axis=1, act="relu"), [None, 3, None, 3], [3])
    x, y = np.arange(-27, 27, dtype="float32").reshape(2, 3, 3, 3), np.array([1, -2, 3], "float32")
    np.testing.assert_array_equal(run(x, y), np.maximum(x * y[:, None, None], 0))
