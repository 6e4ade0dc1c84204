"""The members that the API gives to the engine's classes. Importing this attaches them, and nothing else does."""

from __future__ import annotations

from collections.abc import Mapping
from types import FunctionType
from typing import Any

from paddle import tensor
from paddle._core import descs, dialect, lazy_parameters, modes
from paddle._core.public import DECLARED
from paddle._methods import conversions, elements, gradients, lazy_namespaces, operators, programs, storage, variables
from paddle.tensor.ops import _OPS
from paddle.tensor.sizes import TensorShape
from paddlewheel.dispatch import shortcuts
from paddlewheel.ir import Block, Operation, Program, Variable
from paddlewheel.ops.math import reduction
from paddlewheel.ops.shape import layout
from paddlewheel.transforms import pruning
from paddlewheel.values import memory
from paddlewheel.values.tensor import Parameter, Tensor

_OF_ANY_CLASS = {"__module__", "__dict__", "__weakref__", "__doc__", "__annotations__"}


def _attach(owner: type, *groups: Mapping[str, Any], **more: Any) -> None:
    for members in (*groups, more):
        for name in members.keys() - _OF_ANY_CLASS:
            setattr(owner, name, members[name])


Tensor.__module__ = "paddle"  # As `type(x)` prints in Paddle. Pickles that name the other module still load.
_FUNCTIONS = {name: DECLARED[each].method for name, each in tensor._public.items() if type(each) is FunctionType}
_attach(Tensor, {name: method for name, method in _FUNCTIONS.items() if method and name not in vars(Tensor)})
_attach(Tensor, *map(vars, (gradients.Gradients, elements.Elements, conversions.Conversions, storage.Storage)))
_attach(Tensor, conversions.CASTS, lazy_namespaces.MEMBERS)
_attach(Tensor, {name: shortcuts.of_each_element(op, getattr(Tensor, name)) for name, op in _OPS.items()})
_attach(
    Tensor,
    sum=shortcuts.of_all_elements(reduction.sum, Tensor.sum, dialect.scalar),
    mean=shortcuts.of_all_elements(reduction.mean, Tensor.mean, dialect.scalar),
    reshape=shortcuts.of_integers(layout.reshape, Tensor.reshape),
    transpose=shortcuts.of_integers(layout.transpose, Tensor.transpose),
)
_attach(Parameter, initialize=lazy_parameters.initialize)
_attach(Variable, vars(variables.InPrograms), desc=property(descs.VariableView))
_attach(Variable, get_value=programs.get_value, set_value=programs.set_value, __bool__=programs.__bool__)
_attach(Operation, desc=property(descs.OpDesc))
_attach(Block, desc=property(descs.BlockDesc), _sync_with_cpp=programs.in_step)
_attach(
    Program,
    desc=property(descs.ProgramDesc),
    state_dict=programs.state_dict,
    set_state_dict=programs.set_state_dict,
    serialize_to_string=programs.serialize_to_string,
    parse_from_string=staticmethod(programs.parse_from_string),
    _sync_with_cpp=programs.in_step,
    _prune=lambda self, targets: pruning.pruned(self, [], targets),
    _prune_with_input=pruning.pruned,
)


@dialect.follow
def _attach_for_dialect() -> None:
    current, (eager, static) = dialect.current, operators.tables()
    _attach(
        Tensor,
        eager,
        detach=memory.detached if current.views else gradients.detached_copy,
        _shape_type=TensorShape if current.torch_sizes else list,
    )
    _attach(Variable, static)
    _attach(Program, dialect=current)
