"""Loaders that are filled from Python generators, which either are iterated over or feed a program by themselves."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

import paddle
from paddle._core import dialect
from paddle._core.importer import lazy
from paddle.base import trainer
from paddle.base.data_feeder import DataFeeder
from paddle.reader import decorator
from paddle.reader.decorator import Reader
from paddlewheel.core import places as known_places
from paddlewheel.core.errors import EOFException, InvalidArgument, PreconditionNotMet, Unimplemented, WrongType
from paddlewheel.dispatch import beside, mode
from paddlewheel.ir import Variable
from paddlewheel.values.handles import LoDTensor
from paddlewheel.values.tensor import Tensor

__all__ = ["DataLoader", "PyReader"]


def _array(field: Any, dtype: Any, label: str) -> Any:
    try:
        array = np.array(field, dtype, order="C")  # A copy, since generators often refill one buffer.
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"The data for {label} must be numbers of one shape: {error}") from None
    if array.dtype.kind not in "biufc":
        raise WrongType(f"The data for {label} must be numbers of one shape, but has the type {array.dtype}.")
    return array


class _Supply:
    """Gives a program one batch on each call, between a loader's `start` and `reset`."""

    def __init__(self, names: Sequence[str], drop_last: bool) -> None:
        self.names, self.drop_last = names, drop_last
        self.batches: Generator[list[Any]] | None = None

    def __call__(self) -> Mapping[str, Any]:
        if self.batches is None:
            raise PreconditionNotMet(f"The loader for {list(self.names)} has not been started.", "Call its start().")
        batch = next(self.batches, None)
        if batch is None:
            raise EOFException(f"The loader for {list(self.names)} has no more data.")
        return dict(zip(self.names, batch, strict=True))


class DataLoaderBase:
    """A loader is iterated over. Calling it gives the loader itself."""

    def __iter__(self) -> Iterator[Any]:
        raise Unimplemented(f"{type(self).__name__} does not define `__iter__`.")

    def __next__(self) -> Any:
        raise Unimplemented("A loader is no iterator.", "Call iter() on it first.")

    def __call__(self) -> Self:
        return self


class GeneratorLoader(DataLoaderBase):
    """What `DataLoader.from_generator` returns. A thread reads up to `capacity` batches ahead."""

    def __init__(
        self,
        feed_list: Sequence[Variable] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
        drop_last: bool = True,
    ) -> None:
        if not capacity or capacity < 0:
            raise InvalidArgument(f"`capacity` must be a positive number of batches, but it is {capacity}.")
        given = [] if mode.is_dygraph() else list(feed_list or ())
        self._variables = beside.variables(given)
        if mode.is_static() and (not given or len(given) != len(self._variables)):
            raise InvalidArgument(f"In static mode `feed_list` must be a list of variables, but got {feed_list!r}.")
        self._capacity, self._return_list, self.queue = capacity, return_list, decorator.Buffer(capacity)
        self.iterable = iterable or not self._variables
        self._source: Reader | None = None
        self._places: list[Any] = []
        self._supply = _Supply([each.name for each in self._variables], drop_last)
        if not self.iterable:
            self._variables[0].block.program.suppliers.append(self._supply)

    def set_batch_generator(self, reader: Reader, places: Any = None) -> GeneratorLoader:
        """`reader()` yields an array or a LoD tensor for each variable, in a list or by name."""
        if not callable(reader):
            raise WrongType(f"`reader` must be a function that returns an iterable, but got {type(reader).__name__}.")
        self._source = reader
        self._places = list(map(known_places.as_place, places if isinstance(places, list | tuple) else [places]))
        return self

    def set_sample_list_generator(self, reader: Reader, places: Any = None) -> GeneratorLoader:
        """`reader()` yields lists of samples, as `paddle.batch` makes them."""
        stack: Callable[[Any], Any] = DataFeeder(self._variables, known_places.CPUPlace()).feed
        if not self._variables:
            stack = lambda samples: list(zip(*samples, strict=True))  # noqa: E731
        return self.set_batch_generator(decorator.map_readers(stack, reader), places)

    def set_sample_generator(
        self, reader: Reader, batch_size: int, drop_last: bool = True, places: Any = None
    ) -> GeneratorLoader:
        """`reader()` yields single samples."""
        return self.set_sample_list_generator(decorator.batch(reader, batch_size, drop_last), places)

    def _converted(self, batch: Any) -> list[Any]:
        names = self._supply.names
        if isinstance(batch, Mapping):
            batch = [batch[name] for name in names if name in batch] if names else batch.values()
        fields = list(batch)
        if not names:
            arrays = (_array(field, None, f"field {number}") for number, field in enumerate(fields))
            return [Tensor(array, self._places[0]) for array in arrays]
        if len(fields) != len(names):
            raise InvalidArgument(f"A batch needs a field for each of {names}, but has {len(fields)}.")
        for number, (variable, field) in enumerate(zip(self._variables, fields, strict=True)):
            if not isinstance(field, LoDTensor):
                array = _array(field, variable.dtype.numpy, repr(variable.name))
                fields[number] = LoDTensor()
                fields[number].set(array, known_places.CPUPlace(), zero_copy=True)
        return fields

    def _batches(self) -> Generator[list[Any]]:
        if self._source is None:
            raise PreconditionNotMet("The loader has no source.", "Call set_batch_generator or one of its siblings.")
        return decorator.read_ahead(decorator.map_readers(self._converted, self._source), self._capacity, self.queue)

    def __iter__(self) -> Iterator[Any]:
        """Eagerly, each item is a list of tensors. For a program, it is a list with a feed for each place."""
        if not self.iterable:
            raise PreconditionNotMet("This loader feeds its program by itself.", "Call start(), or set iterable=True.")
        return self._by_place(self._batches()) if self._variables else self._batches()

    def _by_place(self, batches: Generator[list[Any]]) -> Iterator[list[Any]]:
        with contextlib.closing(batches):
            for group in decorator.groups(batches, len(self._places), self._supply.drop_last):
                yield (
                    group if self._return_list else [dict(zip(self._supply.names, each, strict=True)) for each in group]
                )

    def start(self) -> None:
        """Begin an epoch. Each run of the program then takes a batch, until one raises `EOFException`."""
        self.reset()
        self._supply.batches = self._batches()

    def reset(self) -> None:
        """End the epoch, whether or not its data has run out."""
        if self.iterable:
            raise PreconditionNotMet("start() and reset() are for loaders that were made with iterable=False.")
        batches, self._supply.batches = self._supply.batches, None
        if batches is not None:
            batches.close()


class PyReader(GeneratorLoader):
    """The loader of `DataLoader.from_generator`, under the names that it had before 1.6."""

    def __init__(
        self,
        feed_list: Sequence[Variable] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
    ) -> None:
        super().__init__(feed_list, capacity, use_double_buffer, iterable, return_list)

    decorate_batch_generator = GeneratorLoader.set_batch_generator
    decorate_sample_list_generator = GeneratorLoader.set_sample_list_generator
    decorate_tensor_provider, decorate_paddle_reader = decorate_batch_generator, decorate_sample_list_generator

    def decorate_sample_generator(
        self, sample_generator: Reader, batch_size: int, drop_last: bool = True, places: Any = None
    ) -> GeneratorLoader:
        return self.set_sample_generator(sample_generator, batch_size, drop_last, places)


class DatasetLoader(DataLoaderBase):
    """What `DataLoader.from_dataset` returns. Each item is a list with a feed for each place."""

    def __init__(self, dataset: Any, places: Any, drop_last: bool = True) -> None:
        trainer.require_dataset(dataset)
        self._dataset, self._drop_last = dataset, drop_last
        self._count = len(places) if isinstance(places, list | tuple) else 1

    def __iter__(self) -> Iterator[Any]:
        dataset = self._dataset
        with contextlib.closing(dataset._batches(self._count)) as batches:
            kept = (batch for batch in batches if batch.size == dataset._batch_size or not self._drop_last)
            yield from decorator.groups((batch.feed(dataset._slots) for batch in kept), self._count, self._drop_last)


class DataLoader:
    """Calling this class makes a `paddle.io.DataLoader`. As 1.8, batches for a `feed_list` are feeds by default."""

    def __new__(cls, dataset: Any, *args: Any, **settings: Any) -> Any:
        has_feeds = len(args) < 3 and (args[:1] or settings.get("feed_list"))
        if dialect.current.loader_gives_feeds and mode.is_static() and has_feeds:
            settings.setdefault("return_list", False)
        return paddle.io.DataLoader(dataset, *args, **settings)

    @staticmethod
    def from_generator(
        feed_list: Sequence[Variable] | None = None,
        capacity: int | None = None,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
        use_multiprocess: bool = False,
        drop_last: bool = True,
    ) -> GeneratorLoader:
        """A loader that gets its source from one of its `set_*_generator` methods.

        Without `iterable` it feeds the program of `feed_list` by itself. `drop_last` drops the last batches if they are
        fewer than the places. `use_double_buffer` and `use_multiprocess` are hints.
        """
        return GeneratorLoader(feed_list, capacity, use_double_buffer, iterable, return_list, drop_last)

    @staticmethod
    def from_dataset(dataset: Any, places: Any, drop_last: bool = True) -> Any:
        """A loader of a file dataset. `drop_last` drops short batches, and the last ones if fewer than the places."""
        return DatasetLoader(dataset, places, drop_last)


__getattr__ = lazy(__name__, {"paddle.io": "BatchSampler Dataset default_collate_fn"})
