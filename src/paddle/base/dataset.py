"""Datasets of slot files, which feed a program through `Executor.train_from_dataset` or `DataLoader.from_dataset`."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from google.protobuf import text_format

from paddle._core import dialect
from paddle._core.unsupported import PARAMETER_SERVERS, refused
from paddle.base.data_feed_desc import DataFeedDesc as DataFeedDesc
from paddle.reader import decorator
from paddlewheel.core.errors import InvalidArgument, NotFound, PreconditionNotMet, Unimplemented, WrongType, of_type
from paddlewheel.data import slot_files, slots
from paddlewheel.data.slots import Batch, Column, Records, Slot
from paddlewheel.data.words import Array
from paddlewheel.formats import proto
from paddlewheel.ir import Variable
from paddlewheel.parallel.lockstep import Replicas

__all__ = ["DatasetFactory", "InMemoryDataset", "QueueDataset"]

_BLOCKS_AHEAD = 4
_RECORDS_AT_ONCE = 2**15


def _positive(name: str, value: Any) -> int:
    if not isinstance(value, int | np.integer) or value < 1:
        raise InvalidArgument(f"`{name}` must be a positive integer, but it is {value!r}.")
    return int(value)


def _slot(variable: Any) -> Slot:
    of_type(variable, Variable, "variables of a program", "var_list")
    if (label := variable.dtype.label) not in ("float32", "int64"):
        raise InvalidArgument(f"A dataset feeds float32 or int64, but {variable.name!r} is {label}.")
    has_lod, row = variable.lod_level > 0, tuple(variable.shape[1:])
    if has_lod and (-1 in row or not variable.need_check_feed):
        row = (1,)  # Paddle's sequences are one column, whatever is declared.
    return Slot(variable.name, label == "int64", has_lod, row)


def _for_servers(name: str) -> Any:
    def refuse(self: Any, *args: Any, **keywords: Any) -> None:
        raise Unimplemented(f"`{name}` works only with parameter servers.", PARAMETER_SERVERS)

    return refuse


def _switch_for_servers(name: str) -> Any:
    def set_off(self: Any, value: Any, *args: Any, **keywords: Any) -> None:
        if value:
            _for_servers(name)(self)

    return set_off


class DatasetBase:
    """Each line of a file, or of what the pipe command makes of it, has a count and values for each variable."""

    _FEED = "MultiSlotDataFeed"

    def __init__(self) -> None:
        self.proto_desc = proto.DataFeedDesc(name=self._FEED, pipe_command="cat")
        self.thread_num = 1
        self.filelist: list[str] = []
        self.fea_eval = False
        self._slots: list[Slot] = []

    def set_pipe_command(self, pipe_command: str) -> None:
        """A bash command that gets a file as its input and prints slots. `python` in it is this interpreter."""
        self.proto_desc.pipe_command = pipe_command

    def set_batch_size(self, batch_size: int) -> None:
        self.proto_desc.batch_size = _positive("batch_size", batch_size)

    def set_thread(self, thread_num: int) -> None:
        """How many files are read at once. The program still takes one step at a time."""
        self.thread_num = _positive("thread_num", thread_num)

    def set_filelist(self, filelist: Iterable[Any]) -> None:
        if isinstance(filelist, str | bytes | os.PathLike):
            raise WrongType(f"`filelist` must be a list of files, but it is {filelist!r}.")
        self.filelist = list(map(os.fsdecode, filelist))

    def set_use_var(self, var_list: Iterable[Variable]) -> None:
        """The variables to feed, in the order of their slots in a line."""
        variables = list(var_list)
        self._slots = list(map(_slot, variables))
        self.proto_desc.ClearField("multi_slot_desc")
        for slot, variable in zip(self._slots, variables, strict=True):
            dense = {} if slot.has_lod else {"is_dense": True, "shape": list(variable.shape)}
            kind = "uint64" if slot.holds_ids else "float"
            self.proto_desc.multi_slot_desc.slots.add(name=slot.name, type=kind, is_used=True, **dense)

    def set_hdfs_config(self, fs_name: str, fs_ugi: str) -> None:
        """It bears only on `hdfs:` and `afs:` files, which are refused when they are read."""

    def set_download_cmd(self, download_cmd: str) -> None:
        """As `set_hdfs_config`."""

    def set_fea_eval(self, record_candidate_size: int, fea_eval: bool = True) -> None:
        """Allow `slots_shuffle`. It draws from all records, so `record_candidate_size` sets no limit."""
        self.fea_eval = fea_eval

    def set_pv_batch_size(self, pv_batch_size: int) -> None:
        """It bears only on merged page views, which `set_enable_pv_merge` refuses."""

    set_input_type = _switch_for_servers("set_input_type")
    set_rank_offset = _switch_for_servers("set_rank_offset")
    set_so_parser_name = _switch_for_servers("set_so_parser_name")

    def desc(self) -> str:
        """The settings, as the text of a `DataFeedDesc`."""
        return text_format.MessageToString(self.proto_desc)

    def local_shuffle(self) -> None:
        raise Unimplemented(f"A {type(self).__name__} streams its files, so it cannot shuffle.", "Use InMemoryDataset.")

    def global_shuffle(self, fleet: Any = None) -> None:
        DatasetBase.local_shuffle(self)

    def slots_shuffle(self, slots: Sequence[str]) -> None:
        DatasetBase.local_shuffle(self)

    @property
    def _batch_size(self) -> int:
        return self.proto_desc.batch_size or 32

    def _reader(self, skipped: Sequence[str] = ()) -> slot_files.Reader:
        if not self._slots:
            raise PreconditionNotMet("The dataset has no variables.", "Call set_use_var, or pass `use_var` to init.")
        slot_files.require_files(self.filelist)
        release = "{}.{}".format(*dialect.current.version) if dialect.current.is_chosen else ""
        return slot_files.Reader(self._slots, skipped, self.proto_desc.pipe_command, {"PADDLEWHEEL_AS": release})

    def _batches(self, threads: int, replicas: Replicas | None = None) -> Generator[Batch]:
        """Each thread reads every `threads`-th file. They take turns, so the order does not depend on their speed."""
        reader, size = self._reader(), self._batch_size
        if not self.filelist and not replicas:
            raise PreconditionNotMet("The dataset has no files.", "Call set_filelist.")
        files = [self.filelist[index] for index in replicas.share(self.filelist)] if replicas else self.filelist

        def read(paths: list[str]) -> Iterator[list[Batch]]:
            return slots.batches((part for path in paths for part in reader.read(path)), reader.slots, size)

        with contextlib.ExitStack() as stack:
            lanes = []
            for start in range(min(threads, len(files))):
                ahead = decorator.read_ahead(functools.partial(read, files[start::threads]), _BLOCKS_AHEAD)
                lanes.append(itertools.chain.from_iterable(stack.enter_context(contextlib.closing(ahead))))
            for turn in itertools.zip_longest(*lanes):
                yield from filter(None, turn)


class QueueDataset(DatasetBase):
    """Reads its files anew in each pass, a little ahead of the program."""


class FileInstantDataset(DatasetBase):
    """A `QueueDataset` under another name."""


class InMemoryDataset(DatasetBase):
    """Holds its records, so that they can be shuffled. As in Paddle, it drops zeros from slots that have a LoD."""

    _FEED = "MultiSlotInMemoryDataFeed"

    def __init__(self) -> None:
        super().__init__()
        self.parse_ins_id = self.parse_content = self.parse_logkey = False
        self._loading: Future[None] | None = None
        self.release_memory()

    def set_parse_ins_id(self, parse_ins_id: bool) -> None:
        """Whether a line starts with `1 ID`."""
        self.parse_ins_id = parse_ins_id

    def set_parse_content(self, parse_content: bool) -> None:
        """Whether `1 CONTENT` comes before the slots, after any id."""
        self.parse_content = parse_content

    def set_parse_logkey(self, parse_logkey: bool) -> None:
        """Whether `1 KEY` comes just before the slots."""
        self.parse_logkey = parse_logkey

    def set_feed_type(self, data_feed_type: str) -> None:
        if data_feed_type != self._FEED:
            raise Unimplemented(f"The only feed type is {self._FEED!r}, but got {data_feed_type!r}.")

    def set_queue_num(self, queue_num: int) -> None:
        """A hint, which changes nothing."""

    def set_fleet_send_batch_size(self, fleet_send_batch_size: int = 1024) -> None:
        """A hint, which changes nothing."""

    def set_fleet_send_sleep_seconds(self, fleet_send_sleep_seconds: int = 0) -> None:
        """A hint, which changes nothing."""

    def set_merge_by_sid(self, merge_by_sid: bool) -> None:
        """It bears only on merged page views, which `set_enable_pv_merge` refuses."""

    set_enable_pv_merge = _switch_for_servers("set_enable_pv_merge")
    set_generate_unique_feasigns = _switch_for_servers("set_generate_unique_feasigns")
    set_merge_by_lineid = _for_servers("set_merge_by_lineid")
    generate_local_tables_unlock = _for_servers("generate_local_tables_unlock")
    preprocess_instance = _for_servers("preprocess_instance")
    postprocess_instance = _for_servers("postprocess_instance")
    set_current_phase = _for_servers("set_current_phase")
    get_pv_data_size = _for_servers("get_pv_data_size")
    set_date = _for_servers("set_date")
    set_graph_config = _for_servers("set_graph_config")

    def release_memory(self) -> None:
        self.wait_preload_done()
        self._records: Records | None = None
        self._order = self._origins = np.zeros(0, np.int64)  # The records to feed, and the file that each came from.
        self._files: list[str] | None = None  # Until the ranks have divided them.
        self._swaps: dict[int, Array] = {}

    def load_into_memory(self, is_shuffle: bool = False) -> None:
        """Read the files, in place of what was held."""
        self.preload_into_memory()
        self.wait_preload_done()
        if is_shuffle:
            self.local_shuffle()

    def preload_into_memory(self, thread_num: int | None = None) -> None:
        """Begin to read the files. `wait_preload_done` waits for them."""
        self.release_memory()
        fields = {"the id": self.parse_ins_id, "the content": self.parse_content, "the log key": self.parse_logkey}
        reader = self._reader([label for label, is_there in fields.items() if is_there])
        pool = ThreadPoolExecutor(1)
        self._loading = pool.submit(self._load, reader, list(self.filelist), thread_num or self.thread_num)
        pool.shutdown(wait=False)

    def _load(self, reader: slot_files.Reader, files: list[str], threads: int) -> None:
        def cleaned(column: Column, slot: Slot) -> Column:
            return column.without_zeros() if slot.has_lod and slot.width == 1 else column

        def read(path: str) -> list[Records]:
            return [list(map(cleaned, part, reader.slots)) for part in reader.read(path)]

        with ThreadPoolExecutor(threads) as pool:
            parts = list(pool.map(read, files))
        sizes = np.array([sum(map(slots.count, each)) for each in parts], np.int64)
        self._hold(slots.join(itertools.chain.from_iterable(parts)))
        self._files, self._origins, self._held = files, np.repeat(np.arange(len(files)), sizes), reader.slots

    def _hold(self, records: Records) -> None:
        self._records, self._order, self._swaps = records, np.arange(slots.count(records)), {}

    def wait_preload_done(self) -> None:
        loading, self._loading = self._loading, None
        if loading:
            loading.result()

    def _loaded(self) -> Records:
        self.wait_preload_done()
        if self._records is None:
            raise PreconditionNotMet("The dataset holds no records.", "Call load_into_memory first.")
        if self._held != self._slots:
            raise PreconditionNotMet("The variables have changed since the load.", "Call load_into_memory again.")
        return self._records

    def _own_rows(self, replicas: Replicas | None) -> Array:
        if replicas is None or self._files is None:
            return self._order
        return self._order[np.isin(self._origins[self._order], replicas.share(self._files))]

    def local_shuffle(self) -> None:
        """Shuffle this process's records, with NumPy's generator."""
        self._loaded()
        self._order = np.random.permutation(self._order)

    def global_shuffle(self, fleet: Any = None, thread_num: int = 12) -> None:
        """With `fleet`, deal the records of all ranks out among them at random. Then shuffle locally."""
        records = self._loaded()
        if replicas := fleet and Replicas.in_ring(0):
            rows = np.random.permutation(self._own_rows(replicas))
            for rank in range(replicas.count):
                dealt = rows[(rank + replicas.rank) % replicas.count :: replicas.count]
                parts = replicas.gather(slots.take(records, dealt))
                if rank == replicas.rank:
                    self._hold(slots.join(parts))
            self._files = None
        self.local_shuffle()

    def slots_shuffle(self, slots: Sequence[str]) -> None:
        """Shuffle just these slots among the records, to see how much they matter. Those of earlier calls go back."""
        if not self.fea_eval:
            raise PreconditionNotMet("slots_shuffle has not been allowed.", "Call set_fea_eval first.")
        self._loaded()
        names = [slot.name for slot in self._slots]
        if unknown := set(slots) - set(names):
            raise NotFound(f"There are no slots named {sorted(unknown)}; there are {names}.")
        self._swaps = dict.fromkeys(map(names.index, slots), np.random.permutation(len(self._order)))

    def get_memory_data_size(self, fleet: Any = None) -> int:
        """The number of records in this process or, with `fleet`, that all ranks will train on together."""
        self.wait_preload_done()
        replicas = fleet and Replicas.in_ring(0)
        return sum(replicas.gather(len(self._own_rows(replicas)))) if replicas else len(self._order)

    get_shuffle_data_size = get_memory_data_size

    def _batches(self, threads: int, replicas: Replicas | None = None) -> Generator[Batch]:
        records, order, swaps = self._loaded(), self._own_rows(replicas), self._swaps
        step = self._batch_size * max(_RECORDS_AT_ONCE // self._batch_size, 1)
        parts = (
            [column.take(swaps[slot][rows] if slot in swaps else rows) for slot, column in enumerate(records)]
            for rows in np.split(order, range(step, len(order), step))
        )
        for ready in slots.batches(parts, self._slots, self._batch_size):
            yield from ready


BoxPSDataset = refused("BoxPSDataset", PARAMETER_SERVERS)


class DatasetFactory:
    def create_dataset(self, datafeed_class: str = "QueueDataset") -> Any:
        """A new dataset of the class with this name."""
        classes = {each.__name__: each for each in (QueueDataset, InMemoryDataset, FileInstantDataset, BoxPSDataset)}
        if datafeed_class not in classes:
            raise InvalidArgument(f"`datafeed_class` must be one of {list(classes)}, but it is {datafeed_class!r}.")
        return classes[datafeed_class]()
