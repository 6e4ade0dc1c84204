import numpy as np
from op_cases import case, floats, ints, longs, real

import paddle
from paddle import static

X, YES = real(2, 3), np.array([True])
SWITCHES = {f"print_tensor_{name}": False for name in ("name", "type", "shape", "layout", "lod")}
SHOWN = {"first_n": 1, "message": "m", "summarize": 2, "print_phase": "BACKWARD", "is_forward": False}

case("print", X, **SWITCHES, **SHOWN, tensor_name="x", idle=" ".join([*SWITCHES, *SHOWN, "tensor_name"]), want=np.copy)
case("assert", YES, [X], summarize=2, idle="summarize", want=lambda _, data: data[0],
     via=lambda op, c, x, **attrs: op(c, x, **attrs) or x[0] + 0)


def doubled_in_python(op, x):
    out = static.default_main_program().current_block().create_var(dtype=x.dtype, shape=x.shape)
    return static.py_func(lambda value: 2 * np.array(value), x, out)


def doubled_thrice(op, x):
    return static.nn.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, 2 * x), [paddle.zeros([1], "int64"), x])[1]


def doubled_if(op, x, condition, is_scalar_condition):
    out = paddle.assign(x)
    with paddle.fluid.layers.control_flow.ConditionalBlock([condition], is_scalar_condition).block():
        paddle.assign(2 * x, out)
    return out


case("py_func", X, want=lambda x: 2 * x, via=doubled_in_python, only="memory")
case("while", X, want=lambda x: 8 * x, via=doubled_thrice)
case("if", X, YES, is_scalar_condition=True, want=lambda x, _: 2 * x, via=doubled_if, only="program")
case("if", X, ~YES, is_scalar_condition=True, want=lambda x, _: x, via=doubled_if, only="program")
case("if", X, ~YES, is_scalar_condition=False, want=lambda x, _: 2 * x, via=doubled_if, only="program")
case("select_input", [X, X], ints([1]), want=lambda x, _: x[1])
case("increment", floats([1]), step=2.5, want=[3.5])
case("pylayer", X, want=np.exp, via=lambda op, x: static.nn.static_pylayer(paddle.exp, [x], lambda grad: 2 * grad),
     only="program")


def written(items):
    array = paddle.tensor.create_array(items[0].dtype)
    for index, item in enumerate(items):
        paddle.tensor.array_write(item, paddle.full([1], index, "int64"), array)
    return array


case("array_write array_read", [X, X], longs([1]), want=lambda x, _: x[1],
     via=lambda _, x, i: paddle.tensor.array_read(written(x), i))
case("array_length", [X, X], want=[2], via=lambda op, x: op(written(x)))
case("array_to_tensor", [X, X], axis=1, want=lambda x: (np.hstack(x), [3, 3]),
     via=lambda op, x, **attrs: op(written(x), **attrs))
case("array_to_tensor", [X, X], axis=1, use_stack=True, want=lambda x: np.stack(x, 1),
     via=lambda op, x, **attrs: op(written(x), **attrs))
