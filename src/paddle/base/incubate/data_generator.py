"""The text writers of parameter-server datasets, which are out of scope."""

from paddle.base.unsupported import PARAMETER_SERVERS, refused

DataGenerator = refused("DataGenerator", PARAMETER_SERVERS)
MultiSlotDataGenerator = refused("MultiSlotDataGenerator", PARAMETER_SERVERS)
MultiSlotStringDataGenerator = refused("MultiSlotStringDataGenerator", PARAMETER_SERVERS)
