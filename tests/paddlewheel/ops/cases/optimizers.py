"""tests/paddle/optimizer holds whole runs to Paddle's. The formulas here are those of one step."""

import numpy as np
from op_cases import case, floats, ints, longs, real, unit

P, G, M, V, RATE = floats([1, -2]), floats([0.5, 0.25]), floats([0.1, -0.3]), floats([0.4, 0.2]), floats([0.1])
POWERS, BETAS = ([floats([0.5])], [floats([0.75])]), {"beta1": 0.5, "beta2": 0.75, "epsilon": 0.1}
MEAN, SQUARE, HALF = (M + G) / 2, 0.75 * V + G * G / 4, P.astype("float16")
STEP, ADAM = MEAN / 0.5 / (np.sqrt(SQUARE / 0.25) + 0.1), ([P], [G], RATE, [M], [V], *POWERS)
NEW_MOMENTS = MEAN, SQUARE, [0.25], [0.5625]

case("adam_", *ADAM, **BETAS, want=(P - STEP / 10, *NEW_MOMENTS))
case("adam_", *ADAM, **BETAS, raw_epsilon=True, want=P - 0.1 * MEAN / (np.sqrt(SQUARE) + 0.1))
case("adam_", *ADAM, **BETAS, step_ahead=True)
case("adamw_", *ADAM, **BETAS, coeff=0.5, lr_ratio=2.0, want=(0.9 * P - STEP / 5, *NEW_MOMENTS))
case("adamw_", *ADAM, **BETAS, coeff=0.5, with_decay=False, use_global_beta_pow=True,
     want=(P - STEP / 10, MEAN, SQUARE, [0.5]))
case("adam_", *ADAM, **BETAS, use_global_beta_pow=True, want=(P - STEP / 10, MEAN, SQUARE, [0.5]))
case("adam_ adamw_", [P[:, None]], [floats([[0], [1]])], RATE, [M[:, None]], [V[:, None]], *POWERS, sparse_rows=True,
     holds=lambda out: out[0] == 1 and out[1] != -2)
case("adam_ adamw_", [HALF], [G.astype("float16")], *ADAM[2:], [P], **BETAS, multi_precision=True,
     idle="multi_precision", want=P - STEP / 10)
case("merged_adam_", [P], [G], [RATE], *ADAM[3:], **BETAS, use_global_beta_pow=True,
     want=(P - STEP / 10, MEAN, SQUARE, [0.5]))
case("adamax_", *ADAM[:4], [2 * V], POWERS[0], **BETAS, want=P - MEAN / np.maximum(1.5 * V + 0.1, G) / 5)
LAMB = STEP + P / 2
case("lamb_", *ADAM, **BETAS, weight_decay=0.5, want=P - LAMB * np.linalg.norm(P) / np.linalg.norm(LAMB) / 10)
case("lamb_", *ADAM, **BETAS, always_adapt=True, want=P - STEP * np.linalg.norm(P) / np.linalg.norm(STEP) / 10)
case("lamb_", *ADAM, **BETAS, corrected=False)
ONE = [floats([1, 1])]
case("nadam_", [P], [G], RATE, ONE, ONE, ONE, [M], [V], **BETAS, momentum_decay=0.1)
case("radam_", [P], [G], RATE, ONE, ONE, ONE, [M], [V], **BETAS, want=P - MEAN / 5)

case("adagrad_", [P], [G], RATE, [V], epsilon=0.1, want=P - G / (np.sqrt(V + G * G) + 0.1) / 10)
case("decayed_adagrad_", [P], [G], RATE, [V], decay=0.75, epsilon=0.1, want=P - G / (np.sqrt(SQUARE) + 0.1) / 10)
case("adadelta_", [P], [G], RATE, [V], [V], rho=0.75, epsilon=0.1,
     want=P - G * np.sqrt((V + 0.1) / (SQUARE + 0.1)) / 10)
case("rmsprop_", [P], [G], RATE, [M], [V], [M], epsilon=0.1, decay=0.75, momentum=0.5, centered=True,
     want=P - M / 2 - G / np.sqrt(SQUARE - (0.75 * M + G / 4) ** 2 + 0.1) / 10)
PULL = M + G - 10 * G * G * P
case("ftrl_", [P], [G], RATE, [V], [M], l1=0.1, l2=0.5, lr_power=-1.0,
     want=(np.sign(PULL) / 10 - PULL) / (10 * (V + G * G) + 1))
case("rprop_", [P], [G], [M], [V], limits=[0.15, 0.6], etas=[0.5, 2.0], want=[0.4, -2])


def shrunk(x):
    return np.sign(x) * (abs(x) - 0.1) / 1.2


case("proximal_adagrad_", [P], [G], RATE, [V], l1=1.0, l2=2.0, want=shrunk(P - G / np.sqrt(V + G * G) / 10))
case("proximal_gd_", [P], [G], RATE, l1=1.0, l2=2.0, want=shrunk(P - G / 10))

case("average_accumulates_", [P], [G], [M], [V], [longs([1])], [longs([0])], [longs([3])], average_window=0.5,
     max_average_window=9, min_average_window=1, want=([0, 0], [0, 0], P + G + M, [0], [2], [4]))
case("average_accumulates_", [P], [G], [M], [V], [longs([1])], [longs([0])], [longs([3])], average_window=0.9,
     max_average_window=9, min_average_window=1, want=(P + G, M, V, [2], [0], [4]))
case("moving_average_", [M], [P], RATE, want=0.1 * M + 0.9 * P)
case("lookahead_", [P], [M], longs([4]), alpha=0.25, k=2, want=0.75 * M + P / 4)
case("lookahead_", [P], [M], longs([1]), alpha=0.25, k=2, start=1, want=(P, P))

case("squared_l2_norm", P, want=[5])
case("clip_by_norm", floats([3, 4]), max_norm=1.0, want=[0.6, 0.8])
case("sum_of_squares", [P, real(2, 2)], want=lambda x: 5 + (x[1] ** 2).sum())
case("limit_joint_norm", [P, G], floats(16), max_norm=2.0, want=(P / 2, G / 2))
case("add_decay", [G], [P], coeff=0.5, absolute=True, want=[1, -0.25])
case("cast_all", [P, unit(1)], dtype="float64", want=tuple)
case("copy_into_", [HALF], [G], want=G)
case("check_finite_and_unscale", [P, floats([np.inf])], floats([2]), want=(P / 2, None, [True]))
case("adapt_loss_scale_", np.array([True]), floats([8]), ints([1]), ints([1]), incr_every_n_steps=5,
     decr_every_n_nan_or_inf=2, incr_ratio=2.0, decr_ratio=0.25, want=([2], [0], [0]))

case("sgd_", [P, V], [G, M], RATE, want=(P - G / 10, V - M / 10))
case("sgd_", [HALF], [G.astype("float16")], RATE, [P], multi_precision=True, idle="multi_precision",
     want=(P - G / 10, P - G / 10))
PUSH, NESTEROV = 2 * G + P / 4, {"mu": 0.5, "use_nesterov": True, "rescale_grad": 2.0}
MOVED = P - (PUSH + (PUSH + M / 2) / 2) / 10, PUSH + M / 2
case("momentum_", [P], [G], [M], RATE, **NESTEROV, regularization_method="l2_decay", regularization_coeff=0.25,
     want=MOVED)
case("momentum_", [HALF], [G.astype("float16")], [M], RATE, [P], mu=0.5, multi_precision=True, idle="multi_precision",
     want=P - (G + M / 2) / 10)
case("merged_momentum_", [P], [G], [M], [RATE], **NESTEROV, regularization_method=["l2_decay"],
     regularization_coeff=[0.25], want=MOVED)
TRUST = 0.5 * 5**0.5 / (np.linalg.norm(2 * G) + 5**0.5 / 4 + 0.1)
case("lars_momentum_", [P], [G], RATE, [M], mu=0.5, lars_coeff=0.5, lars_weight_decay=0.25, epsilon=0.1,
     rescale_grad=2.0, want=P - M / 2 - TRUST * PUSH / 10)
case("dpsgd_", [P], [floats([3, 4])], RATE, clip=1.0, sigma=0.0, want=[0.94, -2.08])
case("dpsgd_", [P], [G], RATE, batch_size=2.0, seed=3)
case("asgd_", [P], [G], RATE, [M], [np.stack([M, 0 * M])], [longs([1])], want=P - MEAN / 10)
