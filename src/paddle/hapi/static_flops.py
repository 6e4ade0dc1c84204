"""The table in which scripts print their own counts of operations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.hapi.model_summary import table_text
from paddlewheel.core.errors import InvalidArgument


class Table:
    def __init__(self, table_heads: Sequence[str]) -> None:
        self.table_heads = table_heads
        self.data: list[Sequence[Any]] = []

    def add_row(self, row_str: Sequence[Any]) -> None:
        if len(row_str) != len(self.table_heads):
            raise InvalidArgument(f"A row needs a cell for each of {list(self.table_heads)}, but it is {row_str}.")
        self.data.append(row_str)

    def print_table(self) -> None:
        print(table_text(self.table_heads, self.data))
