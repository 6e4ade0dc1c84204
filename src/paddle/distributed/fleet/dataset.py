"""The data sets of parameter servers."""

from paddle._core.unsupported import PARAMETER_SERVERS, refused

InMemoryDataset, QueueDataset, TreeIndex = (
    refused(name, PARAMETER_SERVERS) for name in ("InMemoryDataset", "QueueDataset", "TreeIndex")
)
