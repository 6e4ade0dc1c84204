"""The engine behind Paddlewheel's `paddle` package: ops, programs, compiler, executor and file formats."""

import os
import sys

__version__ = "0.1.0"


def api_folder() -> str:
    """The folder that holds our `paddle` package: one of its own in an installation, `src` in a checkout."""
    parent = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    installed = os.path.join(parent, "paddlewheel_api")
    return installed if os.path.isdir(installed) else parent


def prefer_our_paddle() -> None:
    """Make `import paddle` find ours even where real Paddle is installed too."""
    sys.path[:] = [api_folder(), *(entry for entry in sys.path if entry != api_folder())]


def restore_old_libraries() -> None:
    """If a release is chosen, have libraries behave as they did in its time."""
    if release := os.environ.get("PADDLEWHEEL_AS"):
        from paddlewheel import old_libraries

        old_libraries.restore(release)


restore_old_libraries()  # With a release chosen, paddlewheel.pth gets here before the script's first import.
