"""Which Paddle release this process answers as. `PADDLEWHEEL_AS` chooses; the default serves all three generations."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TypeVar

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ir import ScriptVariable, Variable
from paddlewheel.values.tensor import Tensor

Result = TypeVar("Result", bound=Tensor)


@dataclass(frozen=True)
class Release:
    version: tuple[int, int, int]

    @property
    def text(self) -> str:
        return ".".join(map(str, self.version))

    @property
    def starts_static(self) -> bool:
        return self.version < (2, 0, 0)

    @property
    def has_zero_d(self) -> bool:
        """Up to 2.4, reductions, losses and single elements have the shape [1]."""
        return self.version >= (2, 5, 0)

    @property
    def is_3(self) -> bool:
        """Whether programs are PIR, and signatures and the results at ties are those that came after 2.6."""
        return self.version >= (3, 0, 0)


RELEASES = {"1.8": Release((1, 8, 5)), "2.4": Release((2, 4, 2)), "2.6": Release((2, 6, 2)), "3.3": Release((3, 3, 1))}

_chosen = os.environ.get("PADDLEWHEEL_AS") or "3.3"
if _chosen not in RELEASES:
    raise InvalidArgument(f"PADDLEWHEEL_AS must be one of {', '.join(RELEASES)}, but it is {_chosen!r}.")
RELEASE = RELEASES[_chosen]
IS_CHOSEN = bool(os.environ.get("PADDLEWHEEL_AS"))
"""Whether the user named the release. Otherwise the script may be of any generation."""
_HAS_ZERO_D = RELEASE.has_zero_d


def scalar(x: Result) -> Result:
    """Give a 0-d result the shape [1] where the script expects that: in a legacy program, or up to release 2.4."""
    if _HAS_ZERO_D and not (type(x) is ScriptVariable and x.block.program.is_legacy):
        return x
    if x.ndim:
        return x
    if isinstance(x, Variable) and x.op is not None and not x.persistable:
        x.set_shape([1])  # The compiler gives a 0-d result the shape [1] where it is declared so.
        return x
    return x.reshape([1])
