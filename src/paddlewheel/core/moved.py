"""Modules of earlier releases that pickles and automatic checkpoints name, and where their members are now."""

HOMES = {
    "paddle.base.descs": "paddle._core.descs",
    "paddle.base.initializer": "paddle._core.initializer",
    "paddle.base.lazy": "paddle._core.lazy_parameters",
    "paddle.base.param_attr": "paddle._core.param_attr",
    "paddle.base.parameters": "paddle._core.parameters",
    "paddle.fluid.contrib.tools": """paddle.fluid.contrib.extend_optimizer paddle.fluid.contrib.memory_usage_calc
        paddle.fluid.contrib.op_frequence paddle.fluid.contrib.reader""",
    "paddle.fluid.layers.drawn": "paddle.fluid.layers.random_ops",
    "paddle.nn.initializer.drawn": "paddle.nn.initializer.random_init",
    "paddle.nn.initializer.given": "paddle.nn.initializer.constant_init",
    "paddle.optimizer.plain": "paddle.optimizer.sgd",
    "paddle.tensor.own_methods": "paddle._methods.gradients paddle._methods.storage",
    "paddle.vision.models.concatenating": """paddle.vision.models.densenet paddle.vision.models.shufflenetv2
        paddle.vision.models.squeezenet""",
}
_FIRST_PATHS = {home: first for first, homes in HOMES.items() for home in homes.split()}


def first_path(module: str) -> str:
    """The path by which a module's members compare equal in data of any release."""
    return _FIRST_PATHS.get(module, module)
