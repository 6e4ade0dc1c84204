"""A program's state in files. Every process holds all of it, so these are the functions of a single machine."""

from paddle.fluid.io import (
    load_inference_model as load_inference_model_distributed,
    load_persistables,
    save_persistables,
)
from paddle.static.variable_files import is_persistable

__all__ = ["is_persistable", "load_inference_model_distributed", "load_persistables", "save_persistables"]
