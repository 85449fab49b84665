"""`python -m stress [RUN ...]`. Data goes to the temporary folder, and is removed after each run."""

import argparse
import sys
from tempfile import TemporaryDirectory

from stress import busy_key, cluster, kills, memory, races, text
from stress.panel import SHAPES

RUNS = ("races", "kills", "memory", "text", "busy_key", "dask")


def main():
    parser = argparse.ArgumentParser(prog="python -m stress", description=__doc__)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"any of {', '.join(RUNS)}; by default all")
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--rows", type=int, default=100_000_000, help="with a fifth as many decisions")
    parser.add_argument("--memory-limit", type=int, default=4_000_000_000, help="in bytes")
    parser.add_argument("--shape", choices=SHAPES, action="append", help="by default each")
    given = parser.parse_args()
    if unknown := set(given.runs) - set(RUNS):
        parser.error(f"there is no run {', '.join(unknown)}")

    within = True
    for run in given.runs or RUNS:
        for shape in (given.shape or SHAPES) if run == "memory" else [None]:
            with TemporaryDirectory(prefix="asknown-stress-") as folder:
                match run:
                    case "races":
                        print(races.run(folder, processes=4, each=50))
                    case "kills":
                        print(kills.run(folder, given.kills))
                    case "memory":
                        within &= memory.run(folder, given.rows, shape, given.memory_limit)
                    case "text":
                        within &= text.run(folder)
                    case "busy_key":
                        within &= busy_key.run(folder)
                    case "dask":
                        print(cluster.run(folder, given.rows))
    sys.exit(None if within else "A peak was past the memory limit.")


if __name__ == "__main__":
    main()
