"""A program: a list of blocks, of which the first runs and the others are bodies of its control flow."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from paddlewheel.core import overriding
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.ir.block import Block
from paddlewheel.ir.operation import Operation, Role
from paddlewheel.ir.variable import ParameterVariable, Variable


class Supplier(Protocol):
    """Gives some variables of a program their values on each run, as a reader or a learning-rate schedule does."""

    names: Sequence[str]

    def __call__(self) -> Mapping[str, Any]: ...


class _Dialect(NamedTuple):
    """As much of a dialect as the engine reads. `paddle` puts its own record in this one's place."""

    zero_d: bool = True
    shows_pir: bool = True
    is_fluid: bool = False
    began_in_fluid: bool = False
    unknown_sizes: bool = False
    empty_broadcasts: bool = False

    def for_fluid(self, is_late: bool) -> _Dialect:
        return _Dialect(is_late, False, True, not is_late)


class Program:
    dialect: Any = _Dialect()  # That of the process, until `mark_fluid` gives a program its own.

    def __init__(self) -> None:
        self.compiled: dict[Any, Any] = {}  # What has been derived from the program since it last changed.
        self.blocks = [Block(self, 0)]
        self.current_block_idx = 0
        self.common_attrs: dict[str, Any] = {"op_role": int(Role.Forward)}  # Given to each new operation.
        self.suppliers: list[Supplier] = []
        self._seed = 0

    def changed(self) -> None:
        """Note an edit, so that the program is compiled again."""
        self.compiled.clear()

    @property
    def is_pir(self) -> bool:
        return bool(self.dialect.shows_pir)

    def mark_fluid(self, is_late: bool = False) -> None:
        """Note that `fluid` builds this program; `is_late` if other calls began it. Only the first note counts."""
        if not self.dialect.is_fluid:
            self.dialect = self.dialect.for_fluid(is_late)

    @property
    def random_seed(self) -> int:
        """With any seed but 0, the program draws the same random numbers in every process."""
        return self._seed

    @random_seed.setter
    def random_seed(self, seed: int) -> None:
        if not isinstance(seed, int):
            raise InvalidArgument(f"A program's random_seed must be an integer, but got {type(seed).__name__}.")
        self._seed = seed

    def global_seed(self, seed: int = 0) -> None:
        self.random_seed = seed

    @property
    def num_blocks(self) -> int:
        return len(self.blocks)

    def global_block(self) -> Block:
        return self.blocks[0]

    def block(self, index: int) -> Block:
        return self.blocks[index]

    def current_block(self) -> Block:
        return self.blocks[self.current_block_idx]

    def _create_block(self, parent_idx: int | None = None) -> Block:
        self.blocks.append(Block(self, len(self.blocks), self.current_block_idx if parent_idx is None else parent_idx))
        self.current_block_idx = len(self.blocks) - 1
        return self.current_block()

    def _rollback(self) -> None:
        self.current_block_idx = self.current_block().parent_idx

    def marked_names(self, marker: str) -> list[str]:
        """The variables of the "feed" or "fetch" operations, in the order of their columns."""
        operations = [each for each in self.global_block().operations if each.type == marker]
        operations.sort(key=lambda operation: operation.attributes.get("col", 0))
        return [name for each in operations for name in (each.output("Out") if marker == "feed" else each.input("X"))]

    @contextlib.contextmanager
    def inside(self, block: Block | None = None) -> Iterator[Block]:
        """Add operations to `block`, or to a new sub-block of the current one."""
        before = self.current_block_idx
        self.current_block_idx = (block or self._create_block()).idx
        try:
            yield self.current_block()
        finally:
            self.current_block_idx = before

    @contextlib.contextmanager
    def marking(self, **attrs: Any) -> Iterator[None]:
        """Give these attributes to each operation that is added meanwhile."""
        with overriding.attribute(self, "common_attrs", {**self.common_attrs, **attrs}):
            yield

    def role(self, role: Role) -> contextlib.AbstractContextManager[None]:
        return self.marking(op_role=int(role))

    def _optimized_guard(self, param_and_grads: Any = ()) -> contextlib.AbstractContextManager[None]:
        return self.role(Role.Optimize)

    def _lr_schedule_guard(self, is_with_opt: bool = False) -> contextlib.AbstractContextManager[None]:
        return self.role(Role.LRSched)

    def _backward_role_guard(self) -> contextlib.AbstractContextManager[None]:
        return self.role(Role.Backward)

    def list_vars(self) -> Iterator[Variable]:
        for block in self.blocks:
            yield from list(block.vars.values())

    def all_parameters(self) -> list[ParameterVariable]:
        return [parameter for block in self.blocks for parameter in block.all_parameters()]

    def get_all_parameter_values(self) -> dict[str, ParameterVariable]:
        return {parameter.name: parameter for parameter in self.all_parameters()}

    def get_parameter_value_by_name(self, name: str) -> Variable:
        return self.global_block().var(name)

    def parameters_num(self) -> int:
        return len(self.all_parameters())

    def num_ops(self) -> int:
        return len(self.global_block().ops)

    def all_operations(self) -> Iterator[Operation]:
        for block in self.blocks:
            yield from block.operations

    def clone(self, for_test: bool = False) -> Program:
        """A copy that shares parameters with this program by name.

        With `for_test` it has no gradients or updates, and its dropout and batch norm are in evaluation mode.
        """
        twin = self._copy(op for op in self.global_block().operations if not (for_test and op.is_training_only))
        if for_test:
            for block in twin.blocks:
                block.operations = [operation for operation in block.operations if not operation.is_training_only]
            twin.set_is_test_attr()
            idle = self._mentioned() - twin._mentioned()
            twin._drop_variables(lambda variable: variable.name in idle)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Program:
        return self.clone()

    def set_is_test_attr(self, is_test: bool = True) -> None:
        """Put dropout, batch norm and the like in evaluation mode, or back in training mode."""
        for operation in self.all_operations():
            if "is_test" in operation.attributes:
                operation._set_attr("is_test", is_test)

    def _inference_optimize(self, prune_read_op: bool = True) -> Program:
        return self.clone(for_test=True)

    def _mentioned(self) -> set[str]:
        return {name for operation in self.all_operations() for name in (*operation.reads(), *operation.writes())}

    def _drop_variables(self, unwanted: Any) -> None:
        for block in self.blocks:
            block.vars = {name: variable for name, variable in block.vars.items() if not unwanted(variable)}

    def _copy(self, operations: Iterable[Operation]) -> Program:
        """A copy whose first block has these operations, and whose other blocks are those that they reach."""
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self), blocks=[], compiled={}, current_block_idx=0, suppliers=list(self.suppliers))
        copies: dict[Block, Block] = {}

        def copy(block: Block, kept: Iterable[Operation], parent_idx: int) -> None:
            new = copies[block] = Block(twin, len(twin.blocks), parent_idx)
            twin.blocks.append(new)
            for variable in block.vars.values():
                variable.copy_to(new)
            for operation in kept:
                if operation.sub_block is not None and operation.sub_block not in copies:
                    copy(operation.sub_block, operation.sub_block.operations, new.idx)
                new.operations.append(operation.copy_to(new, copies))
                new.claim_outputs(new.operations[-1])

        copy(self.global_block(), operations, -1)
        return twin

    def to_string(self, throw_on_error: bool = True, with_details: bool = False) -> str:
        if not isinstance(throw_on_error, bool) or not isinstance(with_details, bool):
            raise WrongType(f"Both arguments must be bools, but got {throw_on_error!r} and {with_details!r}.")
        return "\n".join(block.to_string(with_details=with_details) for block in self.blocks)

    __repr__ = _to_readable_code = to_string
