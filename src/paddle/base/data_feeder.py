"""Turning lists of samples into feeds. The argument checks that libraries import from this module are here too."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from paddle._core import checks
from paddle.base import framework
from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.dispatch import mode
from paddlewheel.ir import Program, Variable
from paddlewheel.values.handles import LoDTensor
from paddlewheel.values.tensor import Tensor

__all__ = ["DataFeeder"]

Feed = dict[str, LoDTensor]


def convert_dtype(dtype: Any) -> str:
    """The name that NumPy has for an element type. That of bfloat16 is "uint16"."""
    found = dtypes.as_dtype(dtype)
    return "uint16" if found is dtypes.bfloat16 else found.label


def check_type(input: Any, input_name: str, expected_type: Any, op_name: str, extra_message: str = "") -> None:
    """Raise TypeError unless `input` has the expected class. An eager tensor passes for a variable."""
    if not isinstance(input, expected_type) and not (isinstance(input, Tensor) and issubclass(Variable, expected_type)):
        raise WrongType(f"`{input_name}` of {op_name} must be {expected_type}, but got {type(input)}. {extra_message}")


def check_dtype(
    input_dtype: Any, input_name: str, expected_dtype: Collection[str], op_name: str, extra_message: str = ""
) -> None:
    """In static mode, raise TypeError unless the element type is among those named."""
    if mode.is_static() and (label := convert_dtype(input_dtype)) not in expected_dtype:
        raise WrongType(f"`{input_name}` of {op_name} must hold {expected_dtype}, but holds {label}. {extra_message}")


def check_variable_and_dtype(
    input: Any, input_name: str, expected_dtype: Collection[str], op_name: str, extra_message: str = ""
) -> None:
    """Both checks, for a tensor argument."""
    check_type(input, input_name, Tensor, op_name, extra_message)
    check_dtype(input.dtype, input_name, expected_dtype, op_name, extra_message)


def check_shape(shape: Any, op_name: str) -> None:
    """In static mode, raise TypeError unless `shape` is an integer tensor, or a list of integers and tensors."""
    if not mode.is_static():
        return
    check_type(shape, "shape", (list, tuple, Tensor), op_name)
    for item in [shape] if isinstance(shape, Tensor) else shape:
        if not (item.dtype.is_integer if isinstance(item, Tensor) else isinstance(item, int | np.integer)):
            raise WrongType(f"`shape` of {op_name} must consist of integers, but got {shape!r}.")


def _stacked(variable: Variable, column: Sequence[Any], place: Any) -> LoDTensor:
    lengths = []
    try:
        for _ in range(variable.lod_level):
            lengths.append([len(sequence) for sequence in column])
            column = list(itertools.chain.from_iterable(column))
        array = np.array(column, variable.dtype.numpy)
    except (TypeError, ValueError) as error:
        raise InvalidArgument(
            f"The samples for {variable.name!r} must be numbers of one shape, inside {variable.lod_level} levels of "
            f"sequences: {error}"
        ) from None
    shape = tuple(variable.shape)
    if shape and array.ndim != len(shape) and shape.count(-1) <= 1:
        try:
            array = array.reshape(shape)
        except ValueError:
            message = f"The samples for {variable.name!r} make the shape {list(array.shape)}, not {list(shape)}."
            raise InvalidArgument(message) from None
    tensor = LoDTensor(lengths)
    tensor.set(array, place, zero_copy=True)
    return tensor


class DataFeeder:
    """Stacks samples into a feed. Each sample has one field for each variable, or name, in `feed_list`."""

    def __init__(self, feed_list: Sequence[Variable | str], place: Any, program: Program | None = None) -> None:
        block = (program or mode.main_program()).global_block()
        given = [block.var(each) if isinstance(each, str) else each for each in feed_list]
        self._variables = checks.variables(given, "feed_list")
        self.feed_names = [each.name for each in self._variables]
        self.place = place

    def feed(self, iterable: Iterable[Sequence[Any]]) -> Feed:
        """The feed for one batch, cast and reshaped to what the variables declare."""
        return self._feed(iterable, self.place)

    def _feed(self, batch: Iterable[Sequence[Any]], place: Any) -> Feed:
        samples = list(batch)
        for sample in samples:
            if len(sample) != len(self._variables):
                raise InvalidArgument(f"A sample needs a field for each of {self.feed_names}, but has {len(sample)}.")
        return {
            variable.name: _stacked(variable, [sample[field] for sample in samples], place)
            for field, variable in enumerate(self._variables)
        }

    def _places(self, count: int | None) -> list[Any]:
        if isinstance(places.as_place(self.place), places.CUDAPlace):
            return list(framework.cuda_places(None if count is None else list(range(count))))
        return list(framework.cpu_places(count))

    def feed_parallel(self, iterable: Sequence[Any], num_places: int | None = None) -> Iterator[Feed]:
        """A feed for each place, from a batch for each place."""
        targets = self._places(num_places)
        if len(iterable) != len(targets):
            raise InvalidArgument(f"There are {len(targets)} places to feed, but {len(iterable)} batches.")
        return map(self._feed, iterable, targets)

    def decorate_reader(
        self, reader: Callable[[], Any], multi_devices: bool, num_places: int | None = None, drop_last: bool = True
    ) -> Callable[[], Iterator[Any]]:
        """A reader of feeds from a reader of batches. With `multi_devices` each item has a feed for each place."""

        def feeds() -> Iterator[Any]:
            batches, count = iter(reader()), len(self._places(num_places))
            if not multi_devices:
                yield from map(self.feed, batches)
                return
            while len(group := list(itertools.islice(batches, count))) == count:
                yield list(self.feed_parallel(group, count))
            if group and not drop_last:
                raise InvalidArgument(f"The last {len(group)} batches cannot feed {count} places; set drop_last=True.")

        return feeds
