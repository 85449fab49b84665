"""Runs one of the other benchmark programs with the release in place of the working copy.

python -m benchmarks.release audit --scale 0.1
python -m benchmarks.release readers DATA_FOLDER
"""

import sys

from benchmarks.environments import RELEASE, run

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(run(RELEASE, "-m", f"benchmarks.{sys.argv[1]}", *sys.argv[2:]), end="")
