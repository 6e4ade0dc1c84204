"""The datasets of parameter-server training, which is out of scope."""

from paddle._core.importer import lazy
from paddle._core.unsupported import PARAMETER_SERVERS, refused

DatasetFactory = refused("DatasetFactory", PARAMETER_SERVERS)
InMemoryDataset = refused("InMemoryDataset", PARAMETER_SERVERS)
QueueDataset = refused("QueueDataset", PARAMETER_SERVERS)

__getattr__ = lazy(__name__, {"paddle.base.data_feed_desc": "DataFeedDesc"})
