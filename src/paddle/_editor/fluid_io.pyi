# Written by tools/editor_stubs.py.
from paddle.base.reader import DataLoader as DataLoader, PyReader as PyReader
from paddle.io import BatchSampler as BatchSampler, Dataset as Dataset, default_collate_fn as default_collate_fn
from paddle.reader import (
    ComposeNotAligned as ComposeNotAligned,
    batch as batch,
    buffered as buffered,
    cache as cache,
    chain as chain,
    compose as compose,
    firstn as firstn,
    map_readers as map_readers,
    multiprocess_reader as multiprocess_reader,
    shuffle as shuffle,
    xmap_readers as xmap_readers,
)
