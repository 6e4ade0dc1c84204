"""`python -m paddlewheel` is the `paddlewheel` command."""

import sys

# `-m` puts the working folder first, where a project's own `random.py` would be imported for Python's.
if not sys.flags.safe_path:
    del sys.path[0]

from paddlewheel.cli import main

sys.exit(main())
