"""Finding out where the time of a training step goes."""

from paddle.profiler.profiler import *
from paddle.profiler.utils import RecordEvent, TracerEventType, load_profiler_result
