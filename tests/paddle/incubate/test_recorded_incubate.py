"""Sparsity masks, functional derivatives and graph operators, against recordings of Paddle 2.6.2 and 3.3.1."""

import numpy as np
from recording import Cases, filled, wave

import paddle
from paddle import incubate, nn
from paddle.incubate import asp, autograd

cases = Cases(__file__, "2.6 3.3")
WEIGHTS = abs(wave(4, 8))


def ints(*values):
    return paddle.to_tensor(np.array(values, "int64"))


def masked(algorithm):
    mask = asp.create_mask(WEIGHTS, algorithm)
    method = asp.CheckMethod.get_checking_method(algorithm)
    return mask, asp.calculate_density(mask), asp.check_sparsity(mask, method), asp.check_sparsity(WEIGHTS, method)


cases.add(
    mask_1d=lambda: masked(asp.MaskAlgo.MASK_1D),
    mask_2d_greedy=lambda: masked(asp.MaskAlgo.MASK_2D_GREEDY),
    mask_2d_best=lambda: masked(asp.MaskAlgo.MASK_2D_BEST),
    mask_of_filters=lambda: asp.create_mask(wave(1, 2, 3, 4)),
    vjp=lambda x, y: [each.detach() for each in autograd.vjp(paddle.sin, x, y)],
    jacobian=lambda v: autograd.Jacobian(lambda v: v * v.sum(), v)[:].detach(),
    hessian=lambda v: autograd.Hessian(lambda v: (v * v * v).sum(), v)[:].detach(),
    batched_jacobian=lambda x: autograd.Jacobian(paddle.sin, x, is_batched=True)[:, 1].detach(),
    send_recv=lambda x: incubate.graph_send_recv(x, ints(0, 1, 2, 0), ints(1, 2, 1, 0), "mean"),
    reindex=lambda: incubate.graph_reindex(ints(0, 5), ints(8, 0, 7), ints(2, 1).astype("int32")),
    reindex_kinds=lambda: paddle.geometric.reindex_heter_graph(
        ints(0, 5), [ints(8, 0, 7), ints(7, 9)], [ints(2, 1).astype("int32"), ints(1, 1).astype("int32")]
    ),
    identity_loss=lambda x: [incubate.identity_loss(x, each) for each in ("sum", "mean", "none")],
    segments=lambda x: [each(x, ints(0, 0, 2)) for each in (incubate.segment_min, incubate.segment_mean)],
)


@cases(releases="2.6")
def pruned_weights_stay_zero(x):
    network = filled(nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)))
    optimizer = asp.decorate(paddle.optimizer.SGD(0.1, network.parameters()))
    asp.set_excluded_layers([network[1].weight.name])
    asp.prune_model(network)
    asp.reset_excluded_layers()
    network(x).square().mean().backward()
    optimizer.step()
    return [each.weight.numpy() for each in network]


@cases()
def look_ahead(x):
    layer = filled(nn.Linear(4, 1))
    optimizer = incubate.LookAhead(paddle.optimizer.SGD(0.1, layer.parameters()), 0.3, 2)
    for _ in range(4):
        layer(x).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    return layer.weight.numpy()


test_as_recorded = cases.test()
