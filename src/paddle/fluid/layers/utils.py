"""Helpers for nested arguments, under the path that 1.x gave them."""

from paddle._core.importer import lazy
from paddle.static.nn.windows import convert_to_list as convert_to_list


def _is_symmetric_padding(padding: list[int], data_dim: int) -> bool:
    """Whether both ends of each axis get the same padding."""
    return len(padding) == data_dim or padding[::2] == padding[1::2]


__getattr__ = lazy(
    __name__, {"paddle.utils": "assert_same_structure flatten is_sequence map_structure pack_sequence_as"}
)
