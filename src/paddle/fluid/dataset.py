"""The datasets of parameter-server training, which is out of scope."""

from paddle.base.unsupported import PARAMETER_SERVERS, refused

DatasetFactory = refused("DatasetFactory", PARAMETER_SERVERS)
InMemoryDataset = refused("InMemoryDataset", PARAMETER_SERVERS)
QueueDataset = refused("QueueDataset", PARAMETER_SERVERS)
DataFeedDesc = refused("DataFeedDesc", PARAMETER_SERVERS)
