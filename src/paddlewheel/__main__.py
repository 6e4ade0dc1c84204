"""`python -m paddlewheel` is the `paddlewheel` command."""

import sys

from paddlewheel.cli import main

sys.exit(main())
