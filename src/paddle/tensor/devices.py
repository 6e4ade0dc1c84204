"""`x.device`: a place under the name and with the attributes that PyTorch gives it."""

from __future__ import annotations

from typing import Any

from paddlewheel.core import places
from paddlewheel.core.errors import InvalidArgument


class Device(str):
    """A string such as "cpu" or "cuda:0", which also serves as a place and equals it."""

    __slots__ = ()

    def __new__(cls, type: Any = None, index: int | None = None) -> Device:
        if isinstance(type, int):
            type, index = "cuda", type
        text = type if isinstance(type, str) else places.as_place(type).label
        kind, _, number = text.lower().replace("gpu", "cuda").partition(":")
        if kind not in ("cpu", "cuda") or (number and not (number.isdigit() and index is None)):
            raise InvalidArgument(
                f"Expected 'cpu', 'cuda' or 'cuda:N', or one of those kinds and an index, not {text!r}."
            )
        number = number if index is None else str(index)
        return super().__new__(cls, f"{kind}:{number}" if number and kind == "cuda" else kind)

    @property
    def type(self) -> str:
        return self.partition(":")[0]

    @property
    def index(self) -> int | None:  # type: ignore[override]
        return int(number) if (number := self.partition(":")[2]) else None

    def __eq__(self, other: object) -> bool:
        return str.__eq__(self, Device(other) if isinstance(other, places.Place) else other) is True

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(places.as_place(self), name)
