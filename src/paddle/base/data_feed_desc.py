"""Editing the text files that describe the slots of a data set."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from google.protobuf import text_format

from paddlewheel.core.errors import InvalidArgument, NotFound
from paddlewheel.formats import proto

__all__ = ["DataFeedDesc"]


class DataFeedDesc:
    """The description in `proto_file`. Changes show in `desc()`, and leave the file as it is."""

    def __init__(self, proto_file: str) -> None:
        try:
            text = Path(proto_file).read_text(encoding="utf-8-sig")
            self.proto_desc = text_format.Merge(text, proto.DataFeedDesc(pipe_command="cat"))
        except (text_format.ParseError, UnicodeDecodeError) as error:
            raise InvalidArgument(f"{proto_file} is not a DataFeedDesc in protobuf's text format: {error}") from None

    def set_batch_size(self, batch_size: int) -> None:
        self.proto_desc.batch_size = batch_size

    def _mark(self, names: Iterable[str], flag: str) -> None:
        slots = {slot.name: slot for slot in self.proto_desc.multi_slot_desc.slots}
        for name in names:
            if name not in slots:
                raise NotFound(f"There is no slot named {name!r}; there are {list(slots)}.")
            setattr(slots[name], flag, True)

    def set_dense_slots(self, dense_slots_name: Iterable[str]) -> None:
        self._mark(dense_slots_name, "is_dense")

    def set_use_slots(self, use_slots_name: Iterable[str]) -> None:
        self._mark(use_slots_name, "is_used")

    def desc(self) -> str:
        """The description as text."""
        return text_format.MessageToString(self.proto_desc)
