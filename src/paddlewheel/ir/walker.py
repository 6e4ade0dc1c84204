"""The one way in which passes go through a block and edit it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from paddlewheel.ir.block import Block
from paddlewheel.ir.operation import Operation, Slots


class Walker:
    """Visits the operations that a block has at the start. New ones go before the current one, until it is `passed`."""

    def __init__(self, block: Block) -> None:
        self.block, self._position = block, 0
        self._removed: set[Operation] = set()

    def __iter__(self) -> Iterator[Operation]:
        self._position = 0
        for operation in list(self.block.operations):
            if operation not in self._removed:
                self._position = self.block.operations.index(operation, self._position)
                yield operation

    def passed(self) -> None:
        self._position += 1

    def insert(self, operation: Operation) -> None:
        self.block.operations.insert(self._position, operation)
        self._position += 1

    def emit(self, type_: str, inputs: Slots, outputs: Slots, attrs: Mapping[str, Any]) -> Operation:
        """Add an operation as it is given. It stems from no line of the script."""
        operation: Operation = self.block.add(type_, inputs, outputs, attrs, self._position)
        operation.built_at = None
        self._position += 1
        return operation

    def remove(self, operation: Operation) -> None:
        is_current = operation in self.block.operations[self._position : self._position + 1]
        index = self._position if is_current else operation.idx
        self._position -= index < self._position
        self._removed.add(operation)
        self.block._remove_op(index)
