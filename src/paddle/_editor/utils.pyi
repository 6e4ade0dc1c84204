# Written by tools/editor_stubs.py.
from paddle.base.data_feeder import check_shape as check_shape
from paddle.base.framework import require_version as require_version
from paddle.utils.install_check import run_check as run_check
from paddle.utils.plot import Ploter as Ploter
