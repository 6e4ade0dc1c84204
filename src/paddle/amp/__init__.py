"""Mixed precision."""

from paddle.amp import debugging
from paddle.amp.amp_lists import black_list, white_list
from paddle.amp.auto_cast import auto_cast  # The function hides the module of the same name.
from paddle.amp.casting import *
from paddle.amp.decorating import *
from paddle.amp.grad_scaler import *

get_autocast_cpu_dtype = get_autocast_gpu_dtype = get_autocast_dtype
