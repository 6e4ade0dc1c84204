"""The list of places that the `ParallelDo` of early 1.x took."""

from paddle._core.unsupported import refused

get_places = refused("get_places", "Use CompiledProgram.with_data_parallel, with fluid.cpu_places or cuda_places.")
