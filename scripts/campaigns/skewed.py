"""Run `claimbook` by a clock that is off by the size of a file, in seconds.

python skewed.py FILE ARGUMENTS...
"""

import sys
import time
from pathlib import Path

if __name__ == "__main__":
    skew, true_time = Path(sys.argv[1]), time.time
    time.time = lambda: true_time() + skew.stat().st_size  # before any import takes the true one

    from claimbook.cli import main

    main(sys.argv[2:])
