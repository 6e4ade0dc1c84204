"""What Python and its libraries did in the time of an old Paddle release, and no longer do.

This package is imported when Python starts, so it imports no library before the script does.
"""

from paddlewheel.old_libraries.restoring import restore
from paddlewheel.old_libraries.table import HABITS, Habit, find

__all__ = ["HABITS", "Habit", "find", "restore"]
